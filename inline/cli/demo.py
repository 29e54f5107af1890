"""`inline init` and `inline demo`: the simulated line."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from inline.cli.options import JsonOption
from inline.cli.web import show_demo
from inline.errors import InputError

if TYPE_CHECKING:
    from inline.settings.line import LineFile
    from inline.simulation.trial import Trial

PICTURE = Path("inline-demo.png")


class Product(StrEnum):
    FRIES = "fries"
    POTATOES = "potatoes"
    APPLES = "apples"


ProductOption = Annotated[Product | None, Option(help="What lies on the simulated belt.  [default: fries]")]
ClassifierOption = Annotated[
    str | None, Option(help="Any of `inline train`'s.  [default: svc, accelerated; for whole fruit mlp]")
]


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write. Nothing there is replaced.")],
    product: ProductOption = None,
    classifier: ClassifierOption = None,
) -> None:
    """Make a line that runs on the simulator.

    It has a line file, recipes, a model, references and a labelled recording.
    """
    import shlex

    from inline.cli.output import console, remarks
    from inline.simulation.starter import write_starter

    remarks.print("Teaching a model on the simulated belt. The first time also compiles the kernels.")
    write_starter(folder, product or Product.FRIES, classifier=classifier)
    line = shlex.quote(str(folder / "line.toml"))
    console.print(
        f"Wrote {line}, with its recipe, model and references. Next:\n  inline check {line}\n  inline run {line}"
    )


def demo(
    product: ProductOption = None,
    classifier: ClassifierOption = None,
    seconds: Annotated[float, Option(help="Of product on the belt.")] = 15.0,
    seed: Annotated[int | None, Option(min=0, help="The same seed lays the same belt.  [default: 1]")] = None,
    line: Annotated[Path | None, Option(help="Score this simulated line, such as one from `inline init`.")] = None,
    virtual: Annotated[
        bool, Option("--virtual", help="In one process and in virtual time, as fast as it goes.")
    ] = False,
    picture: Annotated[
        Path | None, Option(help=f"Where the picture goes.  [default: {PICTURE}; none with --json]")
    ] = None,
    web: Annotated[
        bool, Option("--web", help="Run until Ctrl-C with the operator's and the teaching pages, and score nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Sort a simulated belt, and score it by where the air went."""
    from tempfile import TemporaryDirectory

    from inline.cli.output import console, print_json, remarks
    from inline.cli.scores import print_score, summary_of
    from inline.files.writing import check_output
    from inline.settings.line import LineFile
    from inline.simulation.starter import write_starter

    if not 0 < seconds <= 86_400:
        raise InputError(f"--seconds must be above 0 and at most a day's 86,400, not {seconds:g}")
    if line and (classifier, seed) != (None, None):
        raise InputError("--line has its own model and seed, so it does not go with --classifier or --seed")
    if web and (virtual or picture or as_json):
        raise InputError("--web shows the running line, so it does not go with --virtual, --picture or --json")
    if picture:
        check_output(picture)
    with TemporaryDirectory(prefix="inline-demo-") as folder:
        if not line:
            remarks.print(
                "Teaching a model on another belt. The first time also compiles the kernels, for a minute or so."
            )
        file = LineFile.read(line) if line else write_starter(Path(folder), product or Product.FRIES, seed, classifier)
        _require_simulated(file, product)
        if web:
            show_demo(file)
            return
        trial = _run(file, seconds, virtual)
        print_json(summary_of(trial, virtual)) if as_json else print_score(trial, virtual)
        if picture or not as_json:
            from inline.simulation.fruit_picture import draw_fruit
            from inline.simulation.picture import draw

            (draw_fruit if file.line.mounts[0].views_deg else draw)(trial, picture or PICTURE)
            (remarks if as_json else console).print(f"The belt, its classes and the shots: {picture or PICTURE}")


def _require_simulated(file: "LineFile", product: Product | None) -> None:
    from inline.settings.budget import Budget
    from inline.simulation.devices import SIMULATED_PORT

    line = file.line
    real = [name for name, mount in line.cameras.items() if mount.device.kind != "simulated"]
    real += [name for name, controller in line.controllers.items() if controller.port != SIMULATED_PORT]
    if real:
        raise InputError(f"{file.path}: only a simulated line can be scored, and {real[0]} is not simulated")
    if line.simulation and product not in (None, line.simulation.product):
        raise InputError(f"{file.path} simulates {line.simulation.product}, not {product}")
    Budget.of(line).require(file.path)


def _run(file: "LineFile", seconds: float, virtual: bool) -> "Trial":
    from inline.cli.output import progress_bar, remarks
    from inline.simulation.trial import Trial, VirtualTrial, run_in_real_time

    length_mm, told_share = seconds * file.line.belt.speed_mm_s, 0.0
    with progress_bar() as bar:
        task = bar.add_task("Starting the line", total=1)

        def progress(trial: Trial) -> None:
            nonlocal told_share
            if trial.counts.get("lines"):
                seen = [trial.counts.get(key, 0) for key in ("lines", "lines_lost", "pieces", "ejected")]
                text = "{:,} lines, {:,} lost; {:,} pieces, {:,} ejected".format(*seen)
                bar.update(task, completed=trial.done_share, description=text)
                if not remarks.is_terminal and trial.done_share >= told_share + 0.2:
                    told_share += 0.2
                    remarks.print(f"{trial.done_share:4.0%}  {text}")

        if virtual:
            return VirtualTrial(file, length_mm).run(progress, keep_events=False)
        return run_in_real_time(file, length_mm, progress)
