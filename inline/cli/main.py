"""The table of commands, and the one place where a refusal becomes a message and an exit status."""

import sys

import typer

from drivers.errors import DeviceError
from inline.cli.cameras import cameras
from inline.cli.segment import segment
from inline.cli.spectra import calibrate, classify
from inline.errors import InputError

app = typer.Typer(
    help="The software of an optical food sorter, from camera to valve.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

COMMANDS = (cameras, segment, calibrate, classify)
for command in COMMANDS:
    app.command()(command)


@app.callback()
def _always_a_group() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="inline")
    except (InputError, DeviceError, OSError) as error:
        sys.exit(f"inline: {error}")
