"""Labelled recordings to train on, from a belt that is never scored."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inline.simulation import fries
from inline.simulation.cups import CupScene
from inline.simulation.optics import Optics
from inline.simulation.rendering import Renderer
from inline.simulation.scene import Scene
from inline.simulation.settings import MOST_COVERAGE_APART, BeltSettings
from inline.simulation.views import ViewRenderer

_STREAM = "teaching"
_PICKED = {
    "length_mm": None,
    "coverage": MOST_COVERAGE_APART,
    "placement": "apart",
    "defective_share": 0.9,
    "minor_share": None,
    "foreign_share": 0.0,
    "filled_share": 1.0,
    "blemished_share": 1.0,
    "each_kind_share": 0.7,
}
_REFERENCE_LINES = 64
_REFERENCE_FRAMES = 4
_BELT_LINES = 256


@dataclass(frozen=True)
class TeachingSet:
    """Recordings are lines × bands × samples; an area camera's frames follow each other."""

    raw: NDArray[Any]
    dark: NDArray[Any]
    white: NDArray[Any]
    empty_belt: NDArray[Any]
    labels: NDArray[np.uint8]  # lines × samples; 0 is belt, or a pixel that no class fills
    class_names: dict[int, str]  # those that occur


def teaching_set(
    settings: BeltSettings,
    optics: Optics,
    lines: int,
    purity: float = 0.9,
    faint_apart: bool = False,
    edges_apart: bool = False,
) -> TeachingSet:
    """Pieces picked for their defects and laid apart, with no foreign material. Pixels are square.

    A pixel is labelled when one class fills `purity` of it. `faint_apart` makes faint greening a class of its own.
    `edges_apart` does so for the pixels where flesh meets peel, whose mixture looks like damage.
    Whole fruit comes in whole frames, of a new row of cups each, so `lines` is rounded up.
    """
    settings = settings.model_copy(update=_PICKED)
    renderer: Renderer | ViewRenderer
    if settings.whole_fruit:
        renderer = ViewRenderer(CupScene(settings, _STREAM), optics)
        raw, labels = labelled_frames(renderer, math.ceil(lines / optics.rows), purity)
    else:
        renderer = Renderer(Scene(settings, _STREAM), optics)
        along_mm = (np.arange(lines, dtype=np.float64) + 0.5) * optics.mm_per_pixel
        raw, labels = renderer.lines(along_mm), renderer.truth(along_mm, purity)
    if settings.product == "fries" and not faint_apart:
        labels[labels == fries.NUMBERS["faint greening"]] = fries.NUMBERS["greening"]
    names = dict(renderer.scene.class_names)
    if settings.product == "fries" and edges_apart:
        labels[(labels == 0) & _where_flesh_meets_peel(renderer.truth(along_mm, 0.5))] = number = max(names) + 1
        names[number] = "peel edge"
    names = {number: name for number, name in names.items() if (labels == number).any()}
    reference_lines = _REFERENCE_LINES if optics.rows == 1 else _REFERENCE_FRAMES * optics.rows
    empty_belt = renderer.empty_belt(_BELT_LINES if optics.rows == 1 else optics.rows)
    return TeachingSet(raw, renderer.dark(reference_lines), renderer.white(reference_lines), empty_belt, labels, names)


def labelled_frames(
    camera: ViewRenderer, frames: int, purity: float, views: int = 1
) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Raw lines and their labels. Each row of cups is shown in so many views, one after another."""
    both = []
    for frame in range(frames):
        along_mm, camera.views = camera.frame_mm(frame // views), [frame % views]
        both.append((camera.lines(along_mm, frame * len(along_mm)), camera.truth(along_mm, purity)))
    raw, labels = (np.concatenate(arrays) for arrays in zip(*both, strict=True))
    if not purity:  # the lens spreads a fruit's outline by a pixel
        labels = np.where(labels, labels, cv2.dilate(labels, np.ones((3, 3), np.uint8)))
    return raw, labels


def _where_flesh_meets_peel(labels: NDArray[np.uint8]) -> NDArray[np.bool_]:
    flesh, peel = labels == fries.NUMBERS["flesh"], labels == fries.NUMBERS["peel"]
    near = [cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0 for mask in (flesh, peel, ~(flesh | peel))]
    return np.asarray(near[0] & near[1] & ~near[2])
