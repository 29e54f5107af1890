"""Fits a model that sees whole fruit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, starmap
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.linalg import block_diag

from inline.errors import InputError
from inline.models.forms import Ensemble, Form
from inline.models.fruit.features import mixture_of
from inline.models.fruit.method import SCALES, FruitMethod, SpotJudge
from inline.models.fruit.texture import contrasts, lab_of, roots
from inline.spectra.layers import Layer
from inline.spectra.preprocessing import Preprocessing
from inline.training.classifiers import Design, design_for
from inline.training.examples import Example, Material, gather
from inline.training.fitters import hidden_sizes
from inline.training.fruit_judge import TrueSpots, fit_judge, true_spots
from inline.training.fruit_lessons import Piece, balanced_rows, described, edge_rows, narrowed, pieces_of
from inline.training.fruit_options import FruitOptions
from inline.training.lessons import Lesson
from inline.training.moments import Reals
from inline.training.networks import BATCH, fit_network
from inline.training.options import NO_CROP, TrainingOptions
from inline.training.progress import Progress
from inline.training.scaling import behind, scaling, through, whitening
from inline.vectors import Floats

PER_CLASS = {"fruit": 1800, "texture": 40_000}  # the first is the paper's
VARY_LIGHT = {"fruit": 0.0, "texture": 0.3}
MOST_FOR_EDGES = 2_500_000
MOST_CHANNELS, MOST_COLOURS = 16, 4
LAB_SPREADS = np.array([25.0, 15.0, 15.0])  # as over a typical fruit
EPOCHS, LEAST_STEPS, DECAY = 10, 1500, 0.3  # the last is times the network's alpha
PIECES_SIZED, WIDEST_SHARE = 30, 0.25  # the second is the widest scale, against a typical fruit's side


@dataclass(frozen=True)
class _LongDescent(Design):
    """A rectifier network has the pixels here to gain from many steps at a falling rate."""

    method: FruitMethod | None = None  # of texture features

    def _fit_all(self, lesson: Lesson, seed: int) -> Form:
        """Each kind of colour has its own network, since they go wrong on different fruit."""
        first = contrasts(self.method) if self.method else np.eye(lesson.features.shape[1])
        if not (self.method and self.method.lab):
            return self._fit_on(first, lesson, seed)
        kinds = np.arange(len(first)) // self.method.channels % 2
        own = ((kinds == kind) | (np.arange(len(first)) == len(first) - 1) for kind in range(2))
        return Ensemble(tuple(self._fit_on(first[rows], lesson, seed) for rows in own), "average")

    def _fit_on(self, inputs: Reals, lesson: Lesson, seed: int) -> Form:
        """`inputs` makes the network's from the features."""
        given, steps = self.settled(), max(LEAST_STEPS, EPOCHS * len(lesson.classes) // BATCH)
        features = lesson.features @ inputs.T.astype(np.float32)
        layer = scaling(given["scale"], features, lesson.classes)
        task = through(layer, features), lesson.classes, len(lesson.sizes), hidden_sizes(given)
        network = fit_network(*task, steps=steps, seed=seed, decay=DECAY * given["alpha"])
        return behind(Layer(layer.weights @ inputs, layer.bias) if layer else Layer(inputs, inputs[:, 0] * 0), network)


class FruitLesson(NamedTuple):
    material: Material  # with only the pixels that were chosen
    lesson: Lesson  # their features
    preprocessing: Preprocessing
    method: FruitMethod
    judges_spots: bool

    @property
    def mixture(self) -> Floats:
        return _mixture(self.preprocessing, self.material)

    def method_with_judge(self, form: Form, seed: int) -> FruitMethod:
        pieces = ((index, piece) for index, (scan, _) in enumerate(self.material.examples) for piece in pieces_of(scan))
        return msgspec.structs.replace(self.method, judge=self.judge_for(form, seed, pieces))

    def judge_for(self, form: Form, seed: int, pieces: Iterable[tuple[int, Piece]]) -> SpotJudge | None:
        """Each piece comes with its capture."""
        mixture, examples, lookups = self.mixture, self.material.examples, self.material.classes.lookups

        def spots(capture: int, piece: Piece) -> TrueSpots:
            truth = lookups[capture][examples[capture][1].numbers[piece.box]]
            return true_spots(piece.seen(self.method, mixture), form, truth)

        return fit_judge(starmap(spots, pieces), self.material.classes.names, seed) if self.judges_spots else None


def gather_fruit(examples: Sequence[Example], options: TrainingOptions, progress: Progress) -> Material:
    """Edges need every class thinned alike; a balance needs enough of each that a small defect keeps some pixels."""
    if options.fruit and options.fruit.sampling == "edges":
        return gather(examples, options, progress, MOST_FOR_EDGES)
    return gather(examples, options, progress, least_share=1.0)


def fruit_lesson(material: Material, options: TrainingOptions, progress: Progress) -> FruitLesson:
    wanted, labelled = options.fruit, material.labelled
    assert wanted
    preprocessing = _preprocessing(material, options)
    sound, stems = wanted.sound_and_stems(material.classes.names, labelled.sizes.tolist())
    per_class = options.per_class or PER_CLASS[wanted.features]
    if wanted.sampling == "balanced":
        rows = balanced_rows(labelled, per_class, sound[0], options.seed)
    else:
        rows = edge_rows(material, per_class, options.seed)
    material, mixture = narrowed(material, rows), _mixture(preprocessing, material)

    belts = [scan.belt.spectrum for scan, _ in material.examples if scan.belt] or [np.zeros(material.bands)]
    channels, capture = material.labelled.features @ mixture.T, material.examples[0][0].capture
    is_linear = capture.scale != 255 or capture.wavelengths_nm is not None
    lab = wanted.features == "texture" and not is_linear and len(mixture) == 3
    colours = _colours(roots(channels) if is_linear else channels, lab) if wanted.features == "texture" else None
    looks = (
        wanted.neighbours,
        wanted.erosion,
        wanted.downsample,
        is_linear,
        all(scan.belt for scan, _ in material.examples),
        _scales(material, wanted) if colours else SCALES,
        lab,
        wanted.sampling == "edges",
    )
    method = FruitMethod(wanted.features, mixture @ np.mean(belts, axis=0), sound[0], colours, *looks)
    vary_light = VARY_LIGHT[wanted.features] if wanted.vary_light is None else wanted.vary_light
    material, lesson = described(material, method, mixture, vary_light, options.seed, progress)
    return FruitLesson(
        material, lesson, preprocessing, method, wanted.judged and (bool(stems) or wanted.sampling == "edges")
    )


def fruit_design(options: TrainingOptions, classes: int, method: FruitMethod) -> Design:
    """The pixels are chosen already, so only a classifier that keeps them takes fewer."""
    design = design_for(options.classifier, options.parameters, None, classes)
    if design.name == "mlp" and design.settled()["activation"] == "relu":
        # Validation tunes on a small sample, which would favour too small a network.
        return _LongDescent(
            "mlp", {"scale": "standard", "hidden": "32", **design.parameters}, method=method if method.colours else None
        )
    return replace(design, per_class=None) if design.name in ("mlp", "cascade") else design


def check_fruit_options(options: TrainingOptions) -> None:
    refused = {
        "--preprocess": options.preprocess not in (None, "none"),
        "--smoothing": options.smoothing,
        "--bands": options.bands,
        "--table": options.table,
        "--lines-per-s": options.lines_per_s,
    }
    for flag in (flag for flag, given in refused.items() if given):
        raise InputError(f"{flag} is for --features pixel; for whole fruit, use --binning, --crop or --downsample")


def _preprocessing(material: Material, options: TrainingOptions) -> Preprocessing:
    binning = options.binning if options.binning > 1 else -(-material.bands // MOST_CHANNELS)
    return Preprocessing(crop_nm=None if options.crop_nm == NO_CROP else options.crop_nm, binning=binning)


def _mixture(preprocessing: Preprocessing, material: Material) -> Floats:
    return mixture_of(preprocessing.plan(material.bands, material.wavelengths_nm), material.bands)


def _scales(material: Material, wanted: FruitOptions) -> tuple[float, ...]:
    """One that spans the fruit would only tell which fruit it is."""
    pieces = islice((piece for scan, _ in material.examples for piece in pieces_of(scan)), PIECES_SIZED)
    areas = np.array([1, *(np.count_nonzero(piece.mask) for piece in pieces)], np.float64)
    side = np.sqrt(np.average(areas, weights=areas)) / wanted.downsample
    return tuple(scale for scale in SCALES if scale <= max(min(WIDEST_SHARE * side, wanted.widest_scale), SCALES[0]))


def _colours(levels: Floats, lab: bool) -> Layer:
    values = levels.astype(np.float64)
    axes = whitening(values - values.mean(axis=0))[:MOST_COLOURS]
    if lab:
        values, axes = np.hstack([values, lab_of(levels[None])[0]]), block_diag(axes, np.diag(1 / LAB_SPREADS))
    return Layer(axes, -axes @ values.mean(axis=0))
