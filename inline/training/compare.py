"""The thesis's experiment on a user's own data: every classifier with every preprocessing, and spectra against RGB."""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import msgspec
import numpy as np

from inline.errors import InputError
from inline.parallel import cores, thread_pool
from inline.spectra.colour import CHANNELS_NM, colour_weights
from inline.spectra.preprocessing import METHODS, Method
from inline.spectra.scans import Scan
from inline.training.classifiers import CLASSIFIERS, design_for
from inline.training.examples import Example, Material, gather
from inline.training.lessons import Lesson
from inline.training.options import TrainingOptions
from inline.training.progress import Listener, Progress
from inline.training.scores import Acceleration, Validation
from inline.training.speed import Stopwatch
from inline.training.train import Taught, fit_exact, for_the_line, preprocessing_for, steady_numerics
from inline.vectors import Floats

Series = tuple[Material, TrainingOptions, list[Method]]

RGB = "rgb"
LEAST_BANDS = {"snv": 3, "snv-mod": 3, "d1": 8, "d2": 8}
MOST_LABELLED = 20_000
TIE = 0.002  # of merit: of results this close, one that is clearly faster is better
CLEARLY_FASTER = 1.5
MOST_ACCELERATED = 3
MOST_THREADS = 8


class Result(msgspec.Struct, frozen=True):
    classifier: str
    preprocess: str  # or "rgb"
    parameters: dict[str, Any]
    validation: Validation
    lines_per_s: float

    @property
    def merit(self) -> float:
        return (self.validation.accuracy + self.validation.balanced_accuracy) / 2


class Recommendation(msgspec.Struct, frozen=True):
    result: Result
    acceleration: Acceleration | None
    keeps_up: bool


@dataclass(frozen=True)
class Comparison:
    results: list[Result]  # the best first
    recommendation: Recommendation
    taught: Taught  # the recommended model
    material: Material
    options: TrainingOptions
    samples: int
    rgb_source: str  # in words


def compare(
    examples: Sequence[Example],
    options: TrainingOptions,
    classifiers: Sequence[str] = (),
    methods: Sequence[Method] = (),
    colour_scans: Sequence[Scan] = (),
    listener: Listener | None = None,
) -> Comparison:
    """All on the same pixels and folds. `colour_scans` show the same belt as the examples, through a colour camera."""
    classifiers = list(dict.fromkeys(classifiers or CLASSIFIERS))
    for classifier in classifiers:
        design_for(classifier, {}, options.per_class, 2)
    progress = Progress(listener)
    with steady_numerics():
        material = gather(examples, options, progress.part("reading pixels", 0, 0.02), MOST_LABELLED)
        colour, rgb_source = _in_colour(material, colour_scans)
        methods = list(dict.fromkeys(methods)) or [m for m in METHODS if _suits(m, material, options)]
        usual = preprocessing_for(material, replace(options, bands=None)).method
        methods.sort(key=lambda method: method != usual)
        series: list[Series] = [(material, replace(options, classifier=name), methods) for name in classifiers]
        if colour:
            plain = TrainingOptions(per_class=options.per_class, folds=options.folds, seed=options.seed)
            series += [(colour, replace(plain, classifier=name), ["none"]) for name in classifiers]
        ranked = _run(series, colour, options, progress.part("comparing", 0.02, 0.85))
        spectral = [pair for pair in ranked if pair[0].preprocess != RGB]
        recommendation, taught = _recommend(spectral, material, options, progress.part("", 0.85, 1))
    samples = options.samples or examples[0][0].capture.samples
    return Comparison([result for result, _ in ranked], recommendation, taught, material, options, samples, rgb_source)


def _suits(method: Method, material: Material, options: TrainingOptions) -> bool:
    """A derivative needs neighbouring bands. In RGB, SNV would throw away two of three numbers."""
    if options.bands and method in ("d1", "d2"):
        return False
    return method == "none" or (options.bands or material.bands // options.binning) > LEAST_BANDS[method]


def _run(
    series: Sequence[Series], colour: Material | None, options: TrainingOptions, progress: Progress
) -> list[tuple[Result, Taught]]:
    """Threads share out the classifiers."""
    total, stop, finished = sum(len(methods) for *_, methods in series), Event(), list[tuple[Material, Taught]]()
    with thread_pool(min(cores(), MOST_THREADS)) as pool:
        futures = [pool.submit(_each_method, *one, finished, stop) for one in series]
        try:
            while waiting := wait(futures, timeout=0.2, return_when=FIRST_EXCEPTION).not_done:
                progress.at(len(finished) / total)
                if any(future.exception() for future in set(futures) - waiting):
                    break
        finally:
            stop.set()
    for future in futures:
        future.result()
    ranked, stopwatches = [], dict[Material, Stopwatch]()
    for material, taught in finished:
        scores, model = taught.scores, taught.model
        if scores.validation is None:
            raise InputError("no class has two labelled pixels, so there is nothing to compare on")
        if material not in stopwatches:
            stopwatches[material] = Stopwatch(material, options.samples, model.preprocessing.bands)
        method, speed = RGB if material is colour else model.preprocessing.method, stopwatches[material].speed(model)
        ranked.append(
            (Result(scores.classifier, method, scores.parameters, scores.validation, speed.lines_per_s), taught)
        )
    return sorted(ranked, key=lambda pair: (-pair[0].merit, pair[0].classifier, pair[0].preprocess))


def _each_method(
    material: Material,
    options: TrainingOptions,
    methods: list[Method],
    into: list[tuple[Material, Taught]],
    stop: Event,
) -> None:
    """The parameters are chosen with the first method, and kept for the others."""
    for method in methods:
        if not stop.is_set():
            taught = fit_exact(material, replace(options, preprocess=method))
            options = replace(options, parameters=taught.scores.parameters)
            into.append((material, taught))


def _recommend(
    ranked: list[tuple[Result, Taught]], material: Material, options: TrainingOptions, progress: Progress
) -> tuple[Recommendation, Taught]:
    """The best that keeps up, as it is or accelerated. Failing that, the fastest."""
    wanted, accelerated = options.lines_per_s or 0, 0
    for result, taught in ranked:
        close = [pair for pair in ranked if pair[0].merit >= result.merit - TIE and pair[0].lines_per_s >= wanted]
        if close:
            fastest = max(pair[0].lines_per_s for pair in close)
            result, taught = next(pair for pair in close if pair[0].lines_per_s * CLEARLY_FASTER >= fastest)
            return Recommendation(result, None, True), taught
        if accelerated < MOST_ACCELERATED:
            part = progress.part("", accelerated / MOST_ACCELERATED, (accelerated + 1) / MOST_ACCELERATED)
            quick, accelerated = for_the_line(taught, material, options, part), accelerated + 1
            if quick.scores.acceleration and quick.scores.acceleration.keeps_up:
                return Recommendation(result, quick.scores.acceleration, True), quick
    result, taught = max(ranked, key=lambda pair: pair[0].lines_per_s)
    return Recommendation(result, None, False), taught


def _in_colour(material: Material, colour_scans: Sequence[Scan]) -> tuple[Material | None, str]:
    """The same labelled pixels as a colour camera sees them."""
    nm = material.wavelengths_nm
    if colour_scans:
        colours, source = _carried_over(material, colour_scans), "the colour captures, with the labels carried over"
    elif material.bands <= 3:
        return None, "not compared, since the captures have no more bands than that"
    elif nm is None or not all(any(low <= band < high for band in nm) for low, high in CHANNELS_NM):
        return None, "not compared, since the captures' wavelengths are not stated or do not cover it; give --rgb"
    else:
        colours = material.labelled.features @ colour_weights(material.bands, nm)
        source = "the same spectra, averaged into red, green and blue"
    labelled = material.labelled.seen_as(colours)
    nothing = Lesson(colours[:0], labelled.classes[:0], {})
    return replace(material, labelled=labelled, unlabelled=nothing, wavelengths_nm=None), source


def _carried_over(material: Material, colour_scans: Sequence[Scan]) -> Floats:
    if len(colour_scans) != len(material.examples):
        raise InputError(f"there are {len(colour_scans)} colour captures for {len(material.examples)} captures")
    colours = np.empty((len(material.places), 3), np.float32)
    for index, ((scan, _), colour) in enumerate(zip(material.examples, colour_scans, strict=True)):
        ours, theirs = scan.capture, colour.capture
        if theirs.bands != 3:
            raise InputError(f"{theirs.path} has {theirs.bands} bands, and a colour capture has 3")
        rows = material.labelled.groups["capture"] == index
        lines, samples = np.divmod(material.places[rows], ours.samples)
        lines = ((lines + 0.5) * theirs.lines / ours.lines).astype(np.intp)
        samples = ((samples + 0.5) * theirs.samples / ours.samples).astype(np.intp)
        mask = np.zeros((theirs.lines, theirs.samples), bool)
        mask[lines, samples] = True
        colours[rows] = colour.pixels(mask)[np.unique(lines * theirs.samples + samples, return_inverse=True)[1]]
    return colours
