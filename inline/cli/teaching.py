"""`inline train` and `inline compare`."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

from inline.cli import fruit_options as whole
from inline.cli import teaching_options as shared
from inline.cli.captures import open_scans, own_references
from inline.cli.options import Background, BackgroundOption, CapturesArgument, JsonOption, SeedOption
from inline.cli.output import print_json, progress_bar, remarks
from inline.cli.sections import print_sections
from inline.errors import InputError

if TYPE_CHECKING:
    from inline.spectra.preprocessing import Method
    from inline.training.examples import Example
    from inline.training.options import TrainingOptions
    from inline.training.progress import Listener

SECONDS_BETWEEN_REMARKS = 5


def train(
    captures: CapturesArgument,
    labels: shared.LabelsOption,
    output: Annotated[Path, Option("--output", "-o", help="Where to write the model.")],
    classifier: Annotated[
        str | None, Option(help=f"{shared.CLASSIFIER_HELP} By default lda, or mlp for whole fruit.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Fixes a parameter: k=3. Validation picks the rest."),
    ] = None,
    preprocess: Annotated[
        shared.Preprocess | None, Option(help="By default snv-mod for dense spectra, and otherwise none.")
    ] = None,
    smoothing: shared.SmoothingOption = None,
    crop: shared.CropOption = None,
    binning: shared.BinningOption = 1,
    bands: shared.BandsOption = None,
    name: shared.NameOption = None,
    merge: shared.MergeOption = None,
    ignore: shared.IgnoreOption = None,
    per_class: shared.PerClassOption = None,
    lines_per_s: shared.RateOption = None,
    samples: shared.SamplesOption = None,
    least_agreement: Annotated[
        float, shared.number_option("--least-agreement", "Of an accelerated model with the exact one, in %.", 50, 100)
    ] = 99.5,
    most_recall_lost: Annotated[
        float, shared.number_option("--most-recall-lost", "By acceleration, in any class, in points.", 0, 100)
    ] = 0.5,
    table: Annotated[bool | None, Option(help="Runs a model of three bands as a look-up table.")] = None,
    seams: Annotated[bool, Option(help="Also learns from unlabelled pixels that lie between two classes.")] = True,
    folds: Annotated[int, Option(min=2, max=100, help="Of validation.")] = 5,
    report: Annotated[Path | None, Option(help="The HTML report; by default the model's name and .html.")] = None,
    dark: shared.DarksOption = None,
    white: shared.WhitesOption = None,
    background: BackgroundOption = Background.BORDER,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    features: whole.FeaturesOption = whole.Features.PIXEL,
    neighbours: whole.NeighboursOption = None,
    erode: whole.ErodeOption = None,
    downsample: whole.DownsampleOption = None,
    sampling: whole.SamplingOption = None,
    vary_light: whole.VaryLightOption = None,
    sound: whole.SoundOption = None,
    stem: whole.StemOption = None,
) -> None:
    """Fit and validate a model."""
    from inline.files.writing import check_output
    from inline.training.options import TrainingOptions
    from inline.training.report import report_html
    from inline.training.speed import Stopwatch
    from inline.training.summary import camera_regions_nm, describe
    from inline.training.train import teach

    sights = [features] * (features != whole.Features.PIXEL)
    fruit = whole.fruit_options(sights, neighbours, erode, downsample, sampling, vary_light, sound, stem)
    options = TrainingOptions(
        classifier=classifier or ("mlp" if fruit else "lda"),
        fruit=fruit,
        parameters=dict(shared.pair(part, "--set", "k=3") for part in shared.listed_labels(settings)),
        per_class=per_class,
        preprocess=cast("Method | None", preprocess and preprocess.value),
        smoothing=smoothing,
        crop_nm=shared.crop_range(crop),
        binning=binning,
        bands=bands,
        names=shared.class_names(name, merge),
        ignore=shared.listed_labels(ignore),
        lines_per_s=lines_per_s,
        samples=samples,
        least_agreement=least_agreement / 100,
        most_recall_lost=most_recall_lost / 100,
        table=table,
        seams=seams,
        folds=folds,
        seed=seed,
    )
    inputs = [*captures, *labels, *(dark or ()), *(white or ())]
    check_output(output, inputs)
    report = report or output.with_name(f"{output.name}.html")
    if report.resolve() == output.resolve():
        raise InputError(f"the report and the model are both {output}; give them different names")
    check_output(report, inputs)
    examples = _examples(captures, labels, dark, white, background)
    inputs += own_references(scan for scan, _ in examples)
    with _shown_progress() as listener:
        taught, material = teach(examples, options, listener)
    model = taught.model
    model.save(output, inputs)
    speed = None if fruit else Stopwatch(material, samples, model.preprocessing.bands).speed(model)
    sections = describe(model, speed)
    _write_page(report, report_html(f"The model {output.name}", sections, taught, material), inputs)
    if as_json:
        chosen = {"chosen_bands": model.preprocessing.bands, "regions_nm": camera_regions_nm(model)}
        print_json(
            model.scores | chosen | {"preprocessing": model.preprocessing, "speed": speed, "report": str(report)}
        )
    else:
        print_sections(sections)
        remarks.print(f"\nWrote {output}, and the report {report}.")


def compare(
    captures: CapturesArgument,
    labels: shared.LabelsOption,
    classifier: Annotated[list[str] | None, Option(help=f"Only these; repeat it. {shared.CLASSIFIER_HELP}")] = None,
    preprocess: Annotated[list[shared.Preprocess] | None, Option(help="Only these; repeat it.")] = None,
    smoothing: shared.SmoothingOption = None,
    crop: shared.CropOption = None,
    binning: shared.BinningOption = 1,
    bands: shared.BandsOption = None,
    name: shared.NameOption = None,
    merge: shared.MergeOption = None,
    ignore: shared.IgnoreOption = None,
    per_class: shared.PerClassOption = None,
    lines_per_s: shared.RateOption = None,
    samples: shared.SamplesOption = None,
    rgb: Annotated[
        list[Path] | None, Option(metavar="CAPTURE...", help="A colour picture of the same belt as each capture.")
    ] = None,
    folds: Annotated[int, Option(min=2, max=100, help="Of validation.")] = 3,
    report: Annotated[Path, Option("--report", "--output", "-o", help="The HTML report.")] = Path("comparison.html"),
    dark: shared.DarksOption = None,
    white: shared.WhitesOption = None,
    background: BackgroundOption = Background.BORDER,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    features: whole.ComparedFeaturesOption = None,
    neighbours: whole.NeighboursOption = None,
    erode: whole.ErodeOption = None,
    downsample: whole.DownsampleOption = None,
    sampling: whole.SamplingOption = None,
    vary_light: whole.VaryLightOption = None,
    sound: whole.SoundOption = None,
    stem: whole.StemOption = None,
) -> None:
    """Rank classifiers and preprocessing, and recommend one."""
    from inline.files.writing import check_output
    from inline.training import compare as comparing
    from inline.training.options import TrainingOptions
    from inline.training.ranking import describe_comparison, train_arguments
    from inline.training.report import report_html

    options = TrainingOptions(
        fruit=whole.fruit_options(features or [], neighbours, erode, downsample, sampling, vary_light, sound, stem),
        names=shared.class_names(name, merge),
        ignore=shared.listed_labels(ignore),
        crop_nm=shared.crop_range(crop),
        smoothing=smoothing,
        binning=binning,
        bands=bands,
        per_class=per_class,
        lines_per_s=lines_per_s,
        samples=samples,
        folds=folds,
        seed=seed,
    )
    inputs = [*captures, *labels, *(dark or ()), *(white or ()), *(rgb or ())]
    check_output(report, inputs)
    examples = _examples(captures, labels, dark, white, background)
    inputs += own_references(scan for scan, _ in examples)
    if features:
        if rgb or preprocess:
            raise InputError("--rgb and --preprocess do not go with --features")
        _compare_fruit(examples, options, features, shared.listed_labels(classifier), report, inputs, as_json)
        return
    colour_scans = open_scans(rgb or (), None, None, Background.NONE)
    methods: list[Method] = [method.value for method in preprocess or ()]
    with _shown_progress() as listener:
        done = comparing.compare(examples, options, shared.listed_labels(classifier), methods, colour_scans, listener)
    sections = describe_comparison(done)
    page = report_html("Classifiers compared", [sections[-1], *sections[:-1]], done.taught, done.material)
    _write_page(report, page, inputs)
    if as_json:
        advice = {
            "recommendation": done.recommendation,
            "train_arguments": [*train_arguments(done.recommendation.result)],
        }
        print_json({"results": done.results, **advice, "report": str(report)})
    else:
        print_sections(sections)
        remarks.print(f"\nWrote the report {report}.")


def _compare_fruit(
    examples: list["Example"],
    options: "TrainingOptions",
    features: list[whole.Features],
    classifiers: Sequence[str],
    report: Path,
    inputs: list[Path],
    as_json: bool,
) -> None:
    from inline.training.fruit_compare import compare_fruit, describe_results
    from inline.training.report import page_html

    with _shown_progress() as listener:
        results = compare_fruit(examples, options, [one.value for one in features], classifiers, listener)
    sections = describe_results(results)
    _write_page(report, page_html("Segmentations of whole fruit compared", sections), inputs)
    if as_json:
        print_json({"results": results, "report": str(report)})
    else:
        print_sections(sections)
        remarks.print(f"\nWrote the report {report}.")


def _write_page(path: Path, page: str, inputs: list[Path]) -> None:
    from inline.files.writing import replacing

    with replacing(path, inputs) as temporary:
        temporary.write_text(page, "utf-8", "replace")


def _examples(
    captures: list[Path],
    labels: list[Path],
    darks: list[Path] | None,
    whites: list[Path] | None,
    background: Background,
) -> list["Example"]:
    from inline.files.labels import read_labels
    from inline.parallel import in_threads

    if len(labels) != len(captures):
        raise InputError(f"give a label image for each capture: there are {len(labels)} for {len(captures)}")
    return list(zip(open_scans(captures, darks, whites, background), in_threads(read_labels, labels), strict=True))


@contextmanager
def _shown_progress() -> Iterator["Listener"]:
    """A bar on a terminal, and a line now and then in a log."""
    with progress_bar() as bar:
        task, last_remark = bar.add_task("", total=1), time.monotonic()

        def show(doing: str, share: float) -> None:
            nonlocal last_remark
            bar.update(task, description=doing, completed=share)
            if bar.disable and time.monotonic() > last_remark + SECONDS_BETWEEN_REMARKS:
                remarks.print(f"{share:4.0%} {doing}")
                last_remark = time.monotonic()

        yield show
