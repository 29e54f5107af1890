"""The table of commands, and the one place where a refusal becomes a message and an exit status."""

import atexit
import gc
import io
import sys

import typer

from drivers.errors import DeviceError
from inline.cli.align import align
from inline.cli.cameras import cameras
from inline.cli.check import check
from inline.cli.ctl import ctl
from inline.cli.demo import demo, init
from inline.cli.info import info
from inline.cli.report import report
from inline.cli.run import run
from inline.cli.segment import segment
from inline.cli.sort import sort
from inline.cli.spectra import calibrate, classify
from inline.cli.status import status, watch
from inline.cli.teaching import compare, train
from inline.cli.teaching_options import ListingCommand
from inline.cli.web import web
from inline.errors import InputError

YOUNG_OBJECTS = 50_000  # between collections. At the usual 700, they take a fifth of a short command's time

app = typer.Typer(
    help="The software of an optical food sorter, from camera to valve.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

COMMANDS = (demo, init, check, run, status, watch, report, web, cameras, info, segment, calibrate, classify, sort)
for command in COMMANDS:
    app.command()(command)
app.command(cls=ListingCommand)(train)
app.command(cls=ListingCommand)(compare)
app.add_typer(ctl, name="ctl")
app.add_typer(align, name="align")


def run_command(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="inline")
    except (InputError, DeviceError, OSError) as error:
        of_a_file = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        sys.exit(f"inline: {of_a_file or error}")


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # else Python's exit searches all that was imported for cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # whatever the locale, since names are any text
    run_command()
