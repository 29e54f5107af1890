"""From labelled captures to a validated model."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from inline.errors import InputError
from inline.models.forms import Linear
from inline.models.model import Model
from inline.models.novelty_fitting import fit_novelty, widened
from inline.spectra.preprocessing import Preprocessing
from inline.training.acceleration import accelerate, as_table, can_tabulate, is_eight_bit
from inline.training.bands import choose_bands
from inline.training.classifiers import design_for
from inline.training.examples import Example, Mask, Material, gather
from inline.training.folds import Indices
from inline.training.fruit import FruitLesson, check_fruit_options, fruit_design, fruit_lesson, gather_fruit
from inline.training.lessons import sample_rows
from inline.training.options import NO_CROP, TrainingOptions
from inline.training.progress import SILENT, Listener, Progress
from inline.training.scores import Scores, confusion_of, summarise
from inline.training.validation import NOT_TESTED, held_out_labels, tuned

NOVELTY_PER_CLASS = 20_000
FRUIT_ROOM = 3.0  # for unknown: curved skin has glints and deep shade, and a large piece has many chances of an alarm
BANDS_PER_CLASS = 3000


@dataclass(frozen=True)
class Taught:
    model: Model
    scores: Scores
    held_out: Indices | None  # each labelled pixel's class according to validation
    by_heart: Mask | None = None  # the pixels that the model stores, and that validation shows it would otherwise miss


def train(
    examples: Sequence[Example], options: TrainingOptions | None = None, progress: Listener | None = None
) -> Model:
    """The model holds its scores, which `Scores.of(model.scores)` reads."""
    return teach(examples, options or TrainingOptions(), progress)[0].model


def teach(
    examples: Sequence[Example], options: TrainingOptions, listener: Listener | None = None
) -> tuple[Taught, Material]:
    """As `train`, with all that a report needs."""
    design_for(options.classifier, options.parameters, options.per_class, 2)  # refuses a mistake before any work
    if options.fruit:
        check_fruit_options(options)
    progress = Progress(listener)
    with steady_numerics():
        reading = progress.part("reading pixels", 0, 0.1)
        material = (gather_fruit if options.fruit else gather)(examples, options, reading)
        if options.fruit:
            fruit = fruit_lesson(material, options, progress.part("describing the fruit", 0.1, 0.3))
            return fit_exact(fruit.material, options, progress.part("", 0.3, 1), fruit), fruit.material
        taught = fit_exact(material, options, progress.part("", 0.1, 0.6 if options.lines_per_s else 0.95))
        taught = for_the_line(taught, material, options, progress.part("", 0.6 if options.lines_per_s else 0.95, 1))
    progress.part("done", 1, 1)
    return taught, material


@contextmanager
def steady_numerics() -> Iterator[None]:
    """One thread gives the same model on any machine. Validation judges a fit, so its warnings add nothing."""
    import scipy.linalg  # noqa: F401  # loads its own thread pool, so that it is limited too

    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        yield


def fit_exact(
    material: Material, options: TrainingOptions, progress: Progress = SILENT, fruit: FruitLesson | None = None
) -> Taught:
    names, numbers, seed = material.classes.names, material.classes.numbers, options.seed
    spectra, wavelengths_nm = material.labelled, material.wavelengths_nm
    if fruit:
        preprocessing, lesson, design = (
            fruit.preprocessing,
            fruit.lesson,
            fruit_design(options, len(names), fruit.method),
        )
    else:
        preprocessing = preprocessing_for(material, options)
        lesson = spectra.seen_as(preprocessing.apply(spectra.features, wavelengths_nm))
        design = design_for(options.classifier, options.parameters, options.per_class, len(names))
    design = tuned(design, lesson, seed, progress.part(f"choosing {design.name}'s parameters", 0, 0.5))

    held_out = validation = by_heart = None
    remarks = list(material.remarks)
    if options.folds and any((folds := lesson.folds(options.folds, seed)).units):
        held_out = held_out_labels(design, lesson, folds, seed, progress.part("validating", 0.5, 0.85))
        held_out[material.in_seam] = NOT_TESTED
        tested = held_out != NOT_TESTED
        by_heart = tested & (held_out != lesson.classes) & design.remembers(lesson, seed)
        confusion = confusion_of(lesson.classes[tested], held_out[tested], len(names))
        validation = summarise(confusion, names, numbers, folds.units, len(folds.splits()))
        if flattered := [name for name, unit in zip(names, folds.units, strict=True) if unit in ("pixel", None)]:
            remarks.append(f"Label {', '.join(flattered)} in more places: one patch cannot show how well it is learnt.")

    progress.part("fitting", 0.85, 1)
    scores = Scores(design.name, design.described(), validation, remarks=remarks)
    key = "novelty", preprocessing.plan(material.bands, wavelengths_nm).sources.tobytes()
    if key not in spectra.fitted:  # it depends only on the bands that are read, so a comparison's models share it
        given = np.flatnonzero(~material.in_seam)
        sample = spectra.take(given[sample_rows(spectra.classes[given], NOVELTY_PER_CLASS, seed)])
        spectra.fitted[key] = fit_novelty(sample.features, sample.classes, preprocessing, wavelengths_nm)
    form, novelty = design.fit(lesson, seed), spectra.fitted[key]
    novelty = widened(novelty, FRUIT_ROOM) if fruit else novelty
    method = fruit.method_with_judge(form, seed) if fruit else None
    made = preprocessing, form, novelty
    model = Model(
        names, numbers, wavelengths_nm, material.bands, *made, "piece" if fruit else "pixel", scores.stored(), method
    )
    return Taught(model, scores, held_out, by_heart)


def for_the_line(taught: Taught, material: Material, options: TrainingOptions, progress: Progress = SILENT) -> Taught:
    """Accelerates the model, if a rate is asked for or a look-up table costs no accuracy."""
    model, scores = taught.model, taught.scores
    exact_table = can_tabulate(model) and is_eight_bit(material) and not isinstance(model.form, Linear)
    if options.table or (options.table is None and exact_table):
        progress.part("filling a look-up table", 0, 1)
        model = as_table(model, material)
    if options.lines_per_s:
        model, acceleration = accelerate(model, material, options, progress.part("accelerating", 0, 1), taught.by_heart)
        scores = replace(scores, acceleration=acceleration)
    return Taught(replace(model, scores=scores.stored()), scores, taught.held_out)


def preprocessing_for(material: Material, options: TrainingOptions) -> Preprocessing:
    usual = Preprocessing.default_for(None if options.bands else material.wavelengths_nm, options.preprocess)
    smoothing = usual.smoothing if options.smoothing is None else options.smoothing
    crop_nm = None if options.crop_nm == NO_CROP else options.crop_nm or usual.crop_nm
    if not options.bands:
        return Preprocessing(usual.method, smoothing, crop_nm, options.binning)
    if smoothing or options.binning > 1 or usual.method in ("d1", "d2"):
        raise InputError("a few chosen bands have no neighbours to smooth, bin or differentiate with")
    allowed = Preprocessing(crop_nm=crop_nm).plan(material.bands, material.wavelengths_nm).sources[:, 0]
    if options.bands > len(allowed):
        raise InputError(f"cannot choose {options.bands} bands from {len(allowed)}")
    sample = material.labelled.at_most(BANDS_PER_CLASS, options.seed)
    chosen = allowed[choose_bands(sample.features[:, allowed], sample.classes, options.bands)]
    return Preprocessing(usual.method, bands=tuple(chosen.tolist()))
