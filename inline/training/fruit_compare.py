"""Unay and Gosselin's experiment on a user's own fruit: classifiers, thresholds and clusterings, ranked by E-3."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from inline.errors import InputError
from inline.labels import FIRST_CLASS
from inline.models.forms import Form
from inline.models.fruit.labeller import fruit_codes
from inline.models.fruit.method import SpotJudge
from inline.models.fruit.region import Mask, with_holes_filled, without_rim
from inline.segmentation.methods import segment
from inline.training.classifiers import CLASSIFIERS, design_for, predict
from inline.training.examples import Example, Material
from inline.training.folds import Indices, make_folds
from inline.training.fruit import FruitLesson, check_fruit_options, fruit_design, fruit_lesson, gather_fruit
from inline.training.fruit_errors import HEALTHY, Errors, Result
from inline.training.fruit_lessons import Piece, pieces_of
from inline.training.options import TrainingOptions
from inline.training.progress import Listener, Progress
from inline.training.summary import Section, percent
from inline.training.train import steady_numerics
from inline.training.validation import tuned
from inline.vectors import Floats

Sight = Literal["pixel", "fruit", "texture"]

THRESHOLDS = ("otsu", "isodata", "entropy", "niblack")
CLUSTERINGS = ("kmeans", "competitive", "som")
LEAST_FRUIT, LEAST_PIXELS = 0.1, 64  # the first is of the capture's largest piece
MOST_BANDS_TRIED = 4


class _Specimen(NamedTuple):
    capture: int
    piece: Piece
    known: Mask  # its pixels that are labelled
    defects: Mask  # of those
    kind: str


class _Fitted(NamedTuple):
    classifier: str
    form: Form
    present: Indices  # the classes that it was shown
    judge: SpotJudge | None


def compare_fruit(
    examples: Sequence[Example],
    options: TrainingOptions,
    sights: Sequence[Sight],
    classifiers: Sequence[str] = (),
    listener: Listener | None = None,
) -> list[Result]:
    """The best first. Each classifier is tested on fruit that it never saw; the other methods use no labels."""
    assert options.fruit
    check_fruit_options(options)
    classifiers, sights = list(dict.fromkeys(classifiers or CLASSIFIERS)), list(dict.fromkeys(sights))
    for classifier in classifiers:
        design_for(classifier, {}, None, 2)
    progress = Progress(listener)
    with steady_numerics():
        material = gather_fruit(examples, options, progress.part("reading pixels", 0, 0.05))
        names = material.classes.names
        sound, stems = options.fruit.sound_and_stems(names, material.labelled.sizes.tolist())
        is_defect = np.isin(np.arange(256), [kind for kind in range(len(names)) if kind not in (*sound, *stems)])
        if not is_defect.any():
            raise InputError("every class is sound skin or a stem, so there is no defect to find")
        specimens = list(_specimens(material, is_defect))
        folds = _folds(specimens, options)
        results = _unsupervised(specimens, material, options, progress.part("thresholds and clusters", 0.05, 0.2))
        for sight in progress.part("classifiers", 0.2, 1).over(sights):
            results += _supervised(specimens, folds, is_defect, material, options, sight, classifiers)
    return sorted(results, key=lambda result: result.errors.e3)


def _specimens(material: Material, is_defect: Mask) -> Iterator[_Specimen]:
    for index, ((scan, labels), lookup) in enumerate(zip(material.examples, material.classes.lookups, strict=True)):
        pieces = list(pieces_of(scan))
        least = max([LEAST_PIXELS, *(LEAST_FRUIT * piece.mask.sum() for piece in pieces)])
        for piece in (piece for piece in pieces if piece.mask.sum() >= least):
            truth = lookup[labels.numbers[piece.box]]
            if (known := with_holes_filled(piece.mask) & (truth >= 0)).any():
                sizes = np.bincount(truth[known], minlength=len(is_defect)) * is_defect
                kind = material.classes.names[sizes.argmax()] if sizes.any() else HEALTHY
                yield _Specimen(index, piece, known, is_defect[truth[known]], kind)


def _folds(specimens: Sequence[_Specimen], options: TrainingOptions) -> Indices:
    """Whole captures are held out where there are enough, since two may show the same fruit."""
    if len(specimens) < 2:
        raise InputError(f"comparing needs two labelled fruit or more, and the captures show {len(specimens)}")
    groups = {"capture": np.array([one.capture for one in specimens]), "piece": np.arange(len(specimens))}
    return make_folds(np.zeros(len(specimens), np.intp), groups, options.folds, options.seed).of_pixel


def _supervised(
    specimens: Sequence[_Specimen],
    folds: Indices,
    is_defect: Mask,
    material: Material,
    options: TrainingOptions,
    sight: Sight,
    classifiers: Sequence[str],
) -> list[Result]:
    assert options.fruit
    options = replace(options, fruit=replace(options.fruit, features="fruit" if sight == "pixel" else sight))
    seen = fruit_lesson(material, options, Progress())
    lesson, mixture = seen.lesson, seen.mixture
    if sight == "pixel":
        lesson = lesson.seen_as(seen.material.labelled.features @ mixture.T)
    fold_of_row = _folds_of_pixels(specimens, folds, seen)
    each = (replace(options, classifier=name) for name in classifiers)
    designs = [tuned(fruit_design(own, len(lesson.sizes), seen.method), lesson, options.seed) for own in each]
    errors = defaultdict(list)
    for fold in np.unique(folds):
        taught = lesson.take(np.flatnonzero(fold_of_row != fold))
        present, classes = np.unique(taught.classes, return_inverse=True)
        if len(present) < 2:
            raise InputError("with some fruit held out, only one class is left to learn; label more fruit")
        taught, fitted = replace(taught, classes=classes), []
        others = [(one.capture, one.piece) for one, its in zip(specimens, folds, strict=True) if its != fold]
        for name, design in zip(classifiers, designs, strict=True):
            form = design.fit(taught, options.seed)
            complete = sight != "pixel" and len(present) == len(lesson.sizes)
            fitted.append(
                _Fitted(name, form, present, seen.judge_for(form, options.seed, others) if complete else None)
            )
        for one in (one for one, its in zip(specimens, folds, strict=True) if its == fold):
            for name, found in _answers(one.piece, fitted, seen, is_defect, sight):
                errors[name].append((one.kind, Errors.of(one.defects, found[one.known])))
    return [Result.of(name, sight, True, each) for name, each in errors.items()]


def _folds_of_pixels(specimens: Sequence[_Specimen], folds: Indices, seen: FruitLesson) -> Indices:
    of_row = np.full(len(seen.material.places), -1)
    for index, (_, labels) in enumerate(seen.material.examples):
        of_pixel, own = np.full(labels.numbers.shape, -1, np.int8), seen.lesson.groups["capture"] == index
        for one, fold in zip(specimens, folds, strict=True):
            if one.capture == index:
                of_pixel[one.piece.box][one.known] = fold
        of_row[own] = of_pixel.ravel()[seen.material.places[own]]
    return of_row


def _answers(
    piece: Piece, fitted: Sequence[_Fitted], seen: FruitLesson, is_defect: Mask, sight: Sight
) -> Iterator[tuple[str, Mask]]:
    mixture = seen.mixture
    fruit = piece.seen(seen.method, mixture)
    for classifier, form, present, judge in fitted:
        if sight == "pixel":
            found = np.zeros_like(piece.mask)
            found[piece.mask] = is_defect[present[predict(form, piece.picture[piece.mask] @ mixture.T)]]
            yield classifier, found & fruit.judged
        else:
            by_code = np.zeros(256, np.bool_)
            by_code[FIRST_CLASS:][: len(present)] = is_defect[present]
            yield classifier, by_code[fruit_codes(fruit, form, judge)]


def _unsupervised(
    specimens: Sequence[_Specimen], material: Material, options: TrainingOptions, progress: Progress
) -> list[Result]:
    """Of two classes in a fruit, the darker is the defect. Each threshold is reported in its best band."""
    assert options.fruit
    bands = np.linspace(0, material.bands - 1, min(material.bands, MOST_BANDS_TRIED)).round().astype(int).tolist()
    nm, side = material.wavelengths_nm, options.fruit.downsample
    trials = [(method, f"{nm[b]:g} nm" if nm else f"band {b + 1}", [b]) for method in THRESHOLDS for b in bands]
    trials += [(method, "pixel", bands) for method in CLUSTERINGS]
    errors = defaultdict(list)
    for one in progress.over(specimens):
        judged = without_rim(with_holes_filled(one.piece.mask), options.fruit.erosion)
        picture, mask = one.piece.picture[::side, ::side], judged[::side, ::side]
        for method, sees, chosen in trials:
            dark = _darker_class(picture[..., chosen], mask, method, options.seed)
            found = dark.repeat(side, 0).repeat(side, 1)[: len(judged), : judged.shape[1]] & judged
            errors[method, sees].append((one.kind, Errors.of(one.defects, found[one.known])))
    results = [Result.of(method, sees, False, each) for (method, sees), each in errors.items()]
    return list({one.method: one for one in sorted(results, key=lambda result: -result.errors.e3)}.values())


def _darker_class(picture: Floats, mask: Mask, method: str, seed: int) -> Mask:
    if np.count_nonzero(mask) < 2:
        return np.zeros_like(mask)
    two: dict[str, Any] = {"classes": 2, "seed": seed} if method in CLUSTERINGS else {}
    labels = segment(picture, method, mask=mask, **two).labels
    classes = [mask & (labels == number) for number in np.unique(labels[mask])]
    return min(classes, key=lambda own: float(picture[own].mean())) if len(classes) > 1 else np.zeros_like(mask)


def describe_results(results: Sequence[Result]) -> list[Section]:
    first = results[0]
    best = next(result for result in results if result.supervised)
    sentences = [
        f"Means over {first.errors.fruit} fruit. Classifiers are tested on fruit that they never saw.",
        "E-1 is the error in the defect's size, and E-2 the share of wrong pixels; both flatter finding nothing.",
        "E-3, the mean of the two classes' error rates, is the one to trust.",
        "Thresholds, each in its best band, and clusterings take the darker class for the defect, stems included.",
    ]
    totals = [[r.method, r.sees, *map(percent, (r.errors.e1, r.errors.e2, r.errors.e3))] for r in results]
    kinds = [f"{kind} ({errors.fruit})" for kind, errors in first.by_defect.items()]
    by_defect = [[r.method, r.sees, *(percent(errors.e3) for errors in r.by_defect.values())] for r in results]
    advice = f"--classifier {best.method} --features {best.sees}"
    return [
        Section("Errors of segmentation", sentences, [["method", "on", "E-1", "E-2", "E-3"], *totals]),
        Section("E-3 by defect", ["A fruit counts under its largest defect."], [["method", "on", *kinds], *by_defect]),
        Section("Recommendation", ["Give `inline train` the same captures and options, and:"], code=advice),
    ]
