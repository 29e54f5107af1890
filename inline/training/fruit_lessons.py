"""From labelled captures to the features of chosen pixels of whole fruit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from inline.errors import InputError
from inline.grading.labelling import MOST_PIECE_VALUES
from inline.models.fruit.features import Fruit
from inline.models.fruit.method import FruitMethod
from inline.models.fruit.region import Mask
from inline.spectra.scans import Scan
from inline.training.examples import AT_ONCE, Material
from inline.training.folds import Indices
from inline.training.lessons import Lesson
from inline.training.progress import Progress
from inline.vectors import Floats

Box = tuple[slice, slice]

LIGHTS, TINT = 5, 0.25  # the second is how much a channel varies by itself, against how much all do
LEAST_WEIGHED = 50  # pixels of a class on one fruit: a speck does not count as much as a fruit
EDGE_PIXELS = 7  # the side of the window in which two classes make an edge
EDGE_PER_CLASS = 5  # edge pixels in all, as a multiple of the pixels for each class


class Piece(NamedTuple):
    box: Box
    lines: Floats  # that it lies in, from side to side
    mask: Mask

    @property
    def picture(self) -> Floats:
        """Its box, as lines × samples × bands."""
        return self.lines[..., self.box[1]].swapaxes(1, 2) * self.mask[..., None]

    def seen(self, method: FruitMethod, mixture: Floats) -> Fruit:
        return Fruit(method, mixture, self.lines, self.mask, int(self.box[1].start))


def pieces_of(scan: Scan) -> Iterator[Piece]:
    """As the line would hand them to a model."""
    numbers, _ = ndimage.label(scan.product_mask(), np.ones((3, 3)))
    capture, read, strip = scan.capture, slice(0, 0), np.empty((0, 0, 0), np.float32)
    for number, (lines, samples) in enumerate(ndimage.find_objects(numbers), 1):
        if (lines.stop - lines.start) * capture.samples * capture.bands > MOST_PIECE_VALUES:
            raise InputError(
                f"{capture.path} has a piece {lines.stop - lines.start:,} lines long, too large to be seen whole; "
                "crop or shrink the picture, or let the background part the fruit"
            )
        if lines.stop > read.stop:
            read, strip = lines, scan.calibrator.reflectance(capture.read(lines.start, lines.stop), lines.start)
            strip[~np.isfinite(strip)] = 0
        mask = numbers[lines, samples] == number
        yield Piece((lines, samples), strip[lines.start - read.start : lines.stop - read.start], mask)


def balanced_rows(lesson: Lesson, per_class: int, sound: int, seed: int) -> Indices:
    """So many pixels of each class, and as many of sound skin as of all the others, spread evenly over the fruit."""
    fruit = lesson.groups.get("piece", lesson.groups["capture"])
    rng, chosen = np.random.default_rng(seed), dict[int, Indices]()
    for kind in sorted(range(len(lesson.sizes)), key=lambda kind: kind == sound):
        rows = np.flatnonzero(lesson.classes == kind)
        _, owners, counts = np.unique(fruit[rows], return_inverse=True, return_counts=True)
        turns = rng.random(len(rows)) * np.maximum(counts, LEAST_WEIGHED)[owners]
        chosen[kind] = rows[np.argsort(turns)[: sum(map(len, chosen.values())) if kind == sound else per_class]]
    return np.sort(np.concatenate(list(chosen.values())))


def edge_rows(material: Material, per_class: int, seed: int) -> Indices:
    """Both sides of every edge are sampled alike, so that a defect comes out neither larger nor smaller than it is."""
    lesson, at_edge = material.labelled, np.zeros(len(material.places), np.bool_)
    for index, ((_, labels), lookup) in enumerate(zip(material.examples, material.classes.lookups, strict=True)):
        own, found = lesson.groups["capture"] == index, lookup[labels.numbers]
        edges = cv2.morphologyEx(found, cv2.MORPH_GRADIENT, np.ones((EDGE_PIXELS, EDGE_PIXELS), np.uint8)) > 0
        at_edge[own] = edges.ravel()[material.places[own]]
    edge_share = min(1.0, EDGE_PER_CLASS * per_class / max(int(at_edge.sum()), 1))
    inner_sizes = np.bincount(lesson.classes[~at_edge], minlength=len(lesson.sizes))
    inner_shares = np.minimum(per_class * (1 + (inner_sizes == inner_sizes.max())) / (inner_sizes + 1), edge_share)
    chances = np.where(at_edge, edge_share, inner_shares[lesson.classes])
    return np.flatnonzero(np.random.default_rng(seed).random(len(chances)) < chances)


def narrowed(material: Material, rows: Indices) -> Material:
    labelled = material.labelled.take(rows)
    return replace(material, labelled=labelled, places=material.places[rows], in_seam=material.in_seam[rows])


def described(
    material: Material, method: FruitMethod, mixture: Floats, vary_light: float, seed: int, progress: Progress
) -> tuple[Material, Lesson]:
    """The labelled pixels that lie on fruit and off its eroded rim, and their features.

    Each pixel sees its fruit in one of a few lights, so that a model leans on contrast more than on exact colour.
    """
    features = np.empty((len(material.places), method.feature_count), np.float32)
    reached = np.zeros(len(features), np.bool_)

    def describe(index: int) -> None:
        (scan, labels), rng = material.examples[index], np.random.default_rng([seed, index])
        own = np.flatnonzero(material.labelled.groups["capture"] == index)
        rows: NDArray[np.int32] = np.full(labels.numbers.shape, -1, np.int32)
        rows.flat[material.places[own]] = own
        for piece in pieces_of(scan):
            if (rows[piece.box] >= 0).any():
                fruit = piece.seen(method, mixture)
                lines, samples = np.nonzero((rows[piece.box] >= 0) & fruit.judged)
                found = rows[piece.box][lines, samples]
                reached[found], rows[piece.box][lines, samples] = True, -1
                for part in np.array_split(rng.permutation(len(found)), LIGHTS) if vary_light else [slice(None)]:
                    lit = piece.seen(method, mixture * _gains(len(mixture), vary_light, rng)) if vary_light else fruit
                    features[found[part]] = lit.features_at(lines[part], samples[part])

    progress.in_threads(describe, range(len(material.examples)), AT_ONCE)
    classes = material.labelled.classes[reached]
    for kind, name in enumerate(material.classes.names):
        if kind not in classes:
            where = "on the eroded rim or " * bool(method.erosion)
            raise InputError(f"the class {name} has no pixel to learn from: all lie {where}off the fruit")
    material = narrowed(material, np.flatnonzero(reached))
    return material, material.labelled.seen_as(features if reached.all() else features[reached])


def _gains(channels: int, spread: float, rng: np.random.Generator) -> Floats:
    return np.exp(rng.normal(0, spread) + rng.normal(0, TINT * spread, (channels, 1))).astype(np.float32)
