"""`inline segment`."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from inline.cli.captures import open_scans, own_references
from inline.cli.options import (
    Background,
    BackgroundOption,
    CapturesArgument,
    JsonOption,
    SeedOption,
)
from inline.cli.output import console, print_json, print_table, remarks
from inline.cli.teaching_options import DarksOption, WhitesOption
from inline.errors import InputError
from inline.segmentation.options import Criterion, Distance, Method, Options, Rule, Shape, Space

if TYPE_CHECKING:
    from inline.segmentation.summary import Summary
    from inline.spectra.scans import Scan

MOST_ROWS = 40
PICTURE_SUFFIXES = (".png", ".jpg", ".pdf", ".svg")
OUTPUT_HELP = "The labels: .png, .hdr, .npy or .tif. Several captures give NAME-1, NAME-2 and so on, in their order."


def segment(
    captures: CapturesArgument,
    output: Annotated[Path, Option("--output", "-o", help=OUTPUT_HELP)],
    method: Annotated[Method, Option(metavar="NAME", help=f"One of {', '.join(Method)}.")] = Method.FEMOS,
    classes: Annotated[int | None, Option(help="How many to find: usually 4. For femos, the most: usually 30.")] = None,
    seed: SeedOption = 0,
    dark: DarksOption = None,
    white: WhitesOption = None,
    background: BackgroundOption = Background.BORDER,
    picture: Annotated[Path | None, Option(help="Where to draw the classes. Usually NAME.picture.png.")] = None,
    draw: Annotated[bool, Option("--draw/--no-draw", help="Whether to draw that picture.")] = True,
    most_bands: Annotated[int | None, Option(help="Average neighbouring bands, down to this many at most.")] = None,
    distance: Annotated[Distance | None, Option(help="For the fuzzy methods. Usually euclidean.")] = None,
    window: Annotated[int | None, Option(help="Its side, in pixels: usually 3, and 23 for niblack.")] = None,
    shape: Annotated[Shape | None, Option(help="sg-fcm: what guides a pixel. Usually its window.")] = None,
    alpha: Annotated[float | None, Option(help="sg-fcm: the guide's strength. Usually 1, and 2 for circles.")] = None,
    labels: Annotated[list[Path] | None, Option(help="ss-fcm: some labelled pixels. Once for each capture.")] = None,
    criterion: Annotated[Criterion | None, Option(help="femos: what scores a class. Usually variance.")] = None,
    rule: Annotated[Rule | None, Option(help="femos: thesis leaves out the search for faint classes.")] = None,
    opening: Annotated[int | None, Option(help="femos: the spatial filter's side. Usually 3; 1 is none.")] = None,
    stop_share: Annotated[float | None, Option(help="femos: stop when no class scores more. Usually 0.25.")] = None,
    sample_size: Annotated[int | None, Option(help="femos: pixels drawn for each split. Usually 1000.")] = None,
    min_size: Annotated[int | None, Option(help="split-merge: in pixels. Usually chosen to suit.")] = None,
    threshold: Annotated[float | None, Option(help="split-merge: in levels of 255. Usually chosen to suit.")] = None,
    space: Annotated[Space | None, Option(help="split-merge: the colours to split by. Usually lab.")] = None,
    defects: Annotated[bool, Option("--defects", help="split-merge: label sound and defect, not regions.")] = False,
    band: Annotated[float | None, Option(help="Thresholds: in nm, or from 1. Usually the mean of all.")] = None,
    json: JsonOption = False,
) -> None:
    """Find the classes in captures, without labels."""
    from inline.files.labels import check_labels_output
    from inline.files.writing import check_output, replacing

    options = Options(
        method=method,
        seed=seed,
        classes=classes,
        most_bands=most_bands,
        distance=distance,
        window=window,
        shape=shape,
        alpha=alpha,
        criterion=criterion,
        rule=rule,
        opening=opening,
        stop_share=stop_share,
        sample_size=sample_size,
        min_size=min_size,
        threshold=threshold,
        space=space,
        defects=defects or None,
        band=band,
    )
    scans = open_scans(captures, dark, white, background)
    inputs = [*captures, *(labels or ()), *(dark or ()), *(white or ())]
    inputs += own_references(scans)
    check_labels_output(output, inputs if len(captures) == 1 else ())
    outputs = _numbered(output, len(captures))
    for path in outputs:
        check_labels_output(path, inputs)
    picture = (picture or output.with_suffix(".picture.png")) if draw else None
    if picture:
        _check_picture(picture, outputs)
        check_output(picture, inputs)

    summary, names, facts = _write_labels(scans, options, labels or [], outputs, inputs)
    if picture:
        from inline.segmentation.picture import draw as draw_picture

        with replacing(picture, inputs) as temporary:
            draw_picture(temporary, [path.name for path in captures], names, summary)
    report = {"method": method, "labels": list(map(str, outputs)), "picture": picture and str(picture), **facts}
    if json:
        print_json(report | {"classes": _rows(names, summary)})
    else:
        _print(_rows(names, summary), report, options)


def _write_labels(
    scans: list[Scan], options: Options, labels: list[Path], outputs: list[Path], inputs: list[Path]
) -> tuple[Summary, dict[int, str], dict[str, Any]]:
    """Gives the classes, their names, and the facts to report."""
    from threadpoolctl import threadpool_limits

    from inline.files.labels import labels_writer, read_labels
    from inline.segmentation.methods import learn
    from inline.segmentation.sources import Source
    from inline.segmentation.summary import Survey

    with threadpool_limits(1), ExitStack() as stack:  # the cores share out strips, and BLAS would only spin
        # Glare would use up FEMOS's classes, and is no class to teach. The other methods show it, or clear it.
        sources = [stack.enter_context(Source.of_long_scan(scan, options.method != Method.FEMOS)) for scan in scans]
        product = sum(int(source.line_counts.sum()) for source in sources)
        if scans[0].belt is not None and not product:
            raise InputError(
                f"all of {sources[0].name} looks like its border, so like belt; if it is not, use --background none"
            )
        taught = [read_labels(path) for path in labels]
        learnt = learn(sources, options, [each.numbers for each in taught] or None)
        names = _agreed_names([each.names for each in taught]) if taught else learnt.names
        survey = Survey(sources, learnt.highest)
        for path, blocks in zip(outputs, learnt.each, strict=True):
            with labels_writer(path, blocks.source.mask.shape, learnt.highest, names, inputs) as append:
                for block in survey.through(blocks):
                    append(block)
    summary = survey.summary()
    return summary, names, {"unlabelled": product - int(summary.sizes.sum()), **learnt.facts}


def _numbered(output: Path, count: int) -> list[Path]:
    """The numbers have one width, so that a shell lists the files in the captures' order."""
    if count == 1:
        return [output]
    return [output.with_stem(f"{output.stem}-{number:0{len(str(count))}}") for number in range(1, count + 1)]


def _check_picture(picture: Path, outputs: list[Path]) -> None:
    if picture.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"cannot draw {picture}; end its name with {', '.join(PICTURE_SUFFIXES)}")
    if picture.resolve() in [output.resolve() for output in outputs]:
        raise InputError(f"the picture would replace the labels, {picture}; give it another name")


def _agreed_names(each: list[dict[int, str]]) -> dict[int, str]:
    names: dict[int, str] = {}
    for number, name in (item for own in each for item in own.items()):
        if names.setdefault(number, name) != name:
            raise InputError(f"label {number} is {names[number]} in one file and {name} in another; make them agree")
    return names


def _rows(names: dict[int, str], summary: Summary) -> list[dict[str, Any]]:
    return [
        {
            "number": number,
            "name": names.get(number),
            "pixels": int(summary.sizes[row]),
            "share": float(summary.sizes[row] / summary.sizes.sum()),
            "rim_share": float(summary.rim_shares[row]),
            "colour": "#" + summary.colours[row].tobytes().hex(),
            "spectrum": summary.spectra[row].tolist(),
        }
        for row, number in enumerate(summary.numbers.tolist())
    ]


def _print(rows: list[dict[str, Any]], report: dict[str, Any], options: Options) -> None:
    columns = {"class": "{number}", "pixels": "{pixels:,}", "share": "{share:.2%}", "on the rim": "{rim_share:.0%}"}
    columns |= {"own colour": "{colour}"} | ({"name": "{name}"} if any(row["name"] for row in rows) else {})
    shown = [row | {"name": row["name"] or ""} for row in rows[:MOST_ROWS]]
    print_table(columns, ([form.format(**row) for form in columns.values()] for row in shown))
    if len(rows) > MOST_ROWS:
        console.print(f"and {len(rows) - MOST_ROWS:,} smaller ones")
    for key, value in report.items():
        items = value if isinstance(value, list) else [value]
        if value is not None and items:
            texts = (f"{item:g}" if isinstance(item, float) else str(item) for item in items)
            console.print(f"{key.replace('_', ' ')}: {', '.join(texts)}")
    if options.classes and len(rows) < options.classes and options.method not in (Method.FEMOS, Method.SPLIT_MERGE):
        remarks.print(f"Only {len(rows)} of the {options.classes} classes could be told apart.")
