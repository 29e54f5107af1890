"""From captures and their labels to the pixels that a model learns from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from inline.errors import InputError
from inline.files.arrays import size_text
from inline.files.labels import Labels
from inline.parallel import in_threads
from inline.spectra.resampling import SAME_BAND_NM
from inline.spectra.scans import Scan
from inline.training.classes import UNUSED, Classes, find_classes
from inline.training.folds import Indices, make_folds
from inline.training.lessons import Lesson, in_proportion
from inline.training.options import TrainingOptions
from inline.training.progress import SILENT, Progress
from inline.training.seams import fill_seams
from inline.vectors import Floats

Example = tuple[Scan, Labels]
Mask = NDArray[np.bool_]

MOST_VALUES = 25_000_000  # labelled pixels × bands; beyond it the classes are sampled in proportion
MOST_PIXELS = 1_000_000
LEAST_SAMPLED = 2000
MOST_UNLABELLED = 40_000
RESERVED_ONE_IN = 3
REGIONS = ("piece", "block", "small block")
BLOCKS = (36, 900)  # of each size, in a capture
STRETCH_PIXELS, STRETCH_VALUES, AT_ONCE = 3 << 20, 1 << 28, 4  # a stretch takes about 100 MB while it is read
UNLABELLED_STRETCHES = 2


@dataclass(frozen=True, eq=False)
class Material:
    examples: Sequence[Example]
    classes: Classes
    labelled: Lesson  # its features are reflectance
    places: Indices  # of the labelled pixels in their captures: line × samples + sample
    in_seam: Mask  # of those, the ones whose class is inferred, and which are therefore not scored
    unlabelled: Lesson  # other product pixels, as one class, in the share that they have in the captures
    remarks: list[str]
    wavelengths_nm: tuple[float, ...] | None

    @property
    def bands(self) -> int:
        return int(self.labelled.features.shape[1])


class _Stretch(NamedTuple):
    """As much of a capture as is worked on at once."""

    capture: int
    scan: Scan
    numbers: NDArray[Any]
    lookup: NDArray[np.int16]
    first_line: int
    capture_lines: int


def gather(
    examples: Sequence[Example],
    options: TrainingOptions,
    progress: Progress = SILENT,
    most: int = MOST_PIXELS,
    least_share: float = 0.0,
) -> Material:
    """A labelled pixel is taken even if it looks like belt, but not if it is saturated.

    Where the pixels are sampled, each class keeps `least_share` of an equal part.
    """
    _check_alike(examples)
    classes = find_classes([labels for _, labels in examples], options.names, options.ignore)
    stretches = [one for index, example in enumerate(examples) for one in _stretches(index, example, classes)]
    sizes = np.sum(list(in_threads(lambda one: _sizes(one, len(classes.names)), stretches, AT_ONCE)), axis=0).clip(1)
    most = min(MOST_VALUES // examples[0][0].capture.bands, most)
    shares = in_proportion(sizes, most, max(LEAST_SAMPLED, int(least_share * most / len(sizes)))) / sizes
    spare = MOST_UNLABELLED // len(stretches) + 1

    def read(number: int) -> tuple[NDArray[Any], ...]:
        return _pixels(stretches[number], shares, spare, options.seams, np.random.default_rng([options.seed, number]))

    parts = progress.in_threads(read, range(len(stretches)), AT_ONCE)
    captures = np.repeat([one.capture for one in stretches], [len(part[0]) for part in parts])
    found, in_seam, places, *regions, labelled_spectra, other_spectra = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    if missing := [name for kind, name in enumerate(classes.names) if kind not in found]:
        raise InputError(f"the class {missing[0]} has no pixel to learn from: all of them are saturated, or are belt")

    groups = {"capture": captures} | {unit: captures << 40 | of for unit, of in zip(REGIONS, regions, strict=True)}
    groups["pixel"] = np.arange(len(found))
    if all(scan.belt is None for scan, _ in examples):
        del groups["piece"]
    reserved = make_folds(found.astype(np.intp) - UNUSED, groups, RESERVED_ONE_IN, options.seed).of_pixel <= 0

    def lesson(rows: Mask, spectra: Floats) -> Lesson:
        own = {unit: of[rows] for unit, of in groups.items()}
        return Lesson(spectra, found[rows].clip(0).astype(np.intp), own, reserved[rows])

    is_labelled = found != UNUSED
    labelled, unlabelled = lesson(is_labelled, labelled_spectra), lesson(~is_labelled, other_spectra)
    places, in_seam, nm = places[is_labelled], in_seam[is_labelled], examples[0][0].capture.wavelengths_nm
    remarks = [f"{np.sum(~in_seam):,} of {sizes.sum():,} labelled pixels were sampled."] if shares.min() < 1 else []
    wavelengths_nm = None if nm is None else tuple(nm.tolist())
    return Material(examples, classes, labelled, places, in_seam, unlabelled, remarks, wavelengths_nm)


def _check_alike(examples: Sequence[Example]) -> None:
    if not examples:
        raise InputError("training needs a capture and its labels")
    first = examples[0][0].capture
    for scan, labels in examples:
        capture = scan.capture
        if labels.numbers.shape != (capture.lines, capture.samples):
            raise InputError(
                f"the labels {labels.path or 'given'} are {size_text(labels.numbers.shape)}, "
                f"but {capture.path} is {capture.lines} × {capture.samples} (lines × samples)"
            )
        if capture.bands != first.bands:
            raise InputError(f"{capture.path} has {capture.bands} bands, but {first.path} has {first.bands}")
        ours, theirs = (np.zeros(1) if c.wavelengths_nm is None else c.wavelengths_nm for c in (capture, first))
        if np.abs(ours - theirs).max() > 10 * SAME_BAND_NM:
            raise InputError(f"{capture.path} has other wavelengths than {first.path}; a model is for one camera")


def _stretches(index: int, example: Example, classes: Classes) -> list[_Stretch]:
    """Of a long capture, those that have labels, and a few of the others."""
    (scan, labels), lookup = example, classes.lookups[index]
    capture, rows = scan.capture, scan.references.rows
    step = max(1, min(STRETCH_PIXELS, STRETCH_VALUES // capture.bands) // capture.samples // rows) * rows
    every = [range(capture.lines)[first : first + step] for first in range(0, capture.lines, step)]
    wanted = np.array([lookup[0] != UNUSED or labels.numbers[lines.start : lines.stop].any() for lines in every])
    others = np.flatnonzero(~wanted)
    wanted[others[:: len(others) // UNLABELLED_STRETCHES + 1]] = True
    return [
        _Stretch(index, scan.part(lines), labels.numbers[lines.start : lines.stop], lookup, lines.start, capture.lines)
        for lines in compress(every, wanted)
    ]


def _sizes(stretch: _Stretch, class_count: int) -> Indices:
    """Where 0 is a class, the belt is no part of it."""
    numbers, lookup = stretch.numbers, stretch.lookup
    found = lookup[numbers[numbers > 0 if lookup[0] == UNUSED else (numbers > 0) | stretch.scan.product_mask()]]
    return np.bincount(found[found != UNUSED], minlength=class_count)


def _pixels(
    stretch: _Stretch, shares: NDArray[Any], spare: int, seams: bool, rng: np.random.Generator
) -> tuple[NDArray[Any], ...]:
    """Of each pixel taken: its class, whether that is inferred, its place, piece and blocks.

    Then the spectra of those that have a class, and of the others.
    """
    scan, width = stretch.scan, stretch.scan.capture.samples
    product, readable = scan.product_masks(True, False)
    painted, glare = stretch.numbers > 0, product & ~readable
    found = np.where((painted | product) & ~glare, stretch.lookup[stretch.numbers], UNUSED)
    labelled = found != UNUSED
    if seams and scan.belt is not None and labelled.any():
        inner = cv2.erode(product.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
        fill_seams(scan, found, inner & ~(glare | painted | labelled), rng)
    taken = found != UNUSED
    if shares.min() < 1:
        taken &= rng.random(found.shape, np.float32) < shares.astype(np.float32)[found]
    others = np.flatnonzero(readable & ~painted & (found == UNUSED))
    taken.flat[rng.choice(others, min(math.ceil(len(others) * shares.min()), spare), replace=False)] = True
    own, start = np.flatnonzero(taken), stretch.first_line * width
    pieces = ndimage.label(product | painted, np.ones((3, 3)))[0].ravel()[own] + np.intp(start)
    lines, samples = np.divmod(own + start, width)
    sides = (max(2, math.ceil(math.sqrt(stretch.capture_lines * width / count))) for count in BLOCKS)
    blocks = (lines // side * (width // side + 1) + samples // side for side in sides)
    spectra, classes = scan.pixels(taken), found.ravel()[own]
    apart = spectra[classes != UNUSED], spectra[classes == UNUSED]
    return classes, ~labelled.ravel()[own], own + start, pieces, *blocks, *apart
