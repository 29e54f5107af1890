"""A comparison as sentences and tables."""

import shlex
from collections.abc import Iterator

from inline.training.compare import RGB, Comparison, Result
from inline.training.summary import Section, parameters_text, percent, validation_sections

MOST_RANKED = 10


def describe_comparison(done: Comparison) -> list[Section]:
    return [
        _grid(done),
        _ranking(done),
        _against_rgb(done),
        *validation_sections(done.recommendation.result.validation, " of the recommended model"),
        _recommendation(done),
    ]


def _grid(done: Comparison) -> Section:
    cells = {(result.classifier, result.preprocess): result.validation for result in done.results}
    classifiers = dict.fromkeys(result.classifier for result in done.results)
    methods = sorted(
        {result.preprocess for result in done.results}, key=["none", "snv", "snv-mod", "d1", "d2", RGB].index
    )
    rows = [
        [name, *(f"{100 * cells[name, m].accuracy:.1f} {100 * cells[name, m].balanced_accuracy:.1f}" for m in methods)]
        for name in classifiers
    ]
    found = done.results[0].validation
    sentences = [
        f"Held out by {found.held_out_by}, in {found.folds} folds.",
        *done.material.remarks,
        "Each cell has the accuracy, then the mean recall of the classes, in %.",
    ]
    return Section("Every classifier with every preprocessing", sentences, [["", *methods], *rows])


def _ranking(done: Comparison) -> Section:
    rows = [
        [
            _title(result),
            percent(result.validation.accuracy),
            percent(result.validation.balanced_accuracy),
            f"{result.lines_per_s:,.0f}",
            parameters_text(result.parameters),
        ]
        for result in done.results[:MOST_RANKED]
    ]
    sentences = [f"By the mean of both scores. Speeds are of {done.samples} samples, on one core, with the belt full."]
    return Section("The best", sentences, [["", "accuracy", "recall", "lines/s", "parameters"], *rows])


def _title(result: Result) -> str:
    return f"{result.classifier} on {'reflectance' if result.preprocess == 'none' else result.preprocess}"


def _against_rgb(done: Comparison) -> Section:
    sentences = [f"RGB is {done.rgb_source}."]
    colour = next((result for result in done.results if result.preprocess == RGB), None)
    if colour is None:
        return Section("Spectra against RGB", sentences)
    spectral = next(result for result in done.results if result.preprocess != RGB)
    pairs = zip(spectral.validation.classes, colour.validation.classes, strict=True)
    rows = [[ours.name, percent(ours.alpha), percent(theirs.alpha)] for ours, theirs in pairs]
    sentences.append("The share of each class that the best of each misses:")
    return Section("Spectra against RGB", sentences, [["class", _title(spectral), _title(colour)], *rows])


def _recommendation(done: Comparison) -> Section:
    advice, rate = done.recommendation, done.options.lines_per_s
    result, quick = advice.result, advice.acceleration and advice.acceleration.chosen
    sentences = [
        f"Use {_title(result)}: accuracy {percent(result.validation.accuracy)}, mean recall "
        f"{percent(result.validation.balanced_accuracy)}, {(quick or result).lines_per_s:,.0f} lines/s."
    ]
    if quick:
        sentences.append(f"That is accelerated, and agrees with the exact model on {percent(quick.agreement, 2)}.")
    if not advice.keeps_up:
        sentences.insert(0, f"Nothing reaches {rate:,.0f} lines/s on one core; try --bands. This is the fastest.")
    elif rate:
        sentences.append(f"It keeps up with the {rate:,.0f} lines/s asked for.")
    else:
        sentences.append("Give --lines-per-s to have the line's rate taken into account.")
    sentences.append("Give `inline train` the same captures, labels and options, and these:")
    return Section("Recommendation", sentences, code=shlex.join(train_arguments(result)))


def train_arguments(result: Result) -> Iterator[str]:
    yield from ("--classifier", result.classifier, "--preprocess", result.preprocess)
    for setting in parameters_text(result.parameters).split():
        yield from ("--set", setting)
