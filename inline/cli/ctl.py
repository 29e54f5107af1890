"""`inline ctl LINE ACTION`: each action is one request on the line's control socket."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Context, Option

from inline.cli.options import JsonOption, KeyOption, LineArgument
from inline.errors import InputError

if TYPE_CHECKING:
    from inline.line.control import Request

ctl = typer.Typer(help="Tell a running line to do something.", no_args_is_help=True, rich_markup_mode=None)
SLOW_S, RECORDING_S = 330.0, 2.0


@ctl.callback()
def _which_line(context: Context, line: LineArgument, key: KeyOption = None) -> None:
    context.obj = line, key


def ask_line(line: Path, key: Path | None, wish: "Request", within_s: float = 10.0) -> Any:
    from inline.line.control import ask
    from inline.settings.places import find_line_file

    if key:
        from inline.network.keys import ask_remotely

        return ask_remotely(str(line), key, wish, within_s)
    return ask(find_line_file(line), wish, within_s)


def request(context: Context, action: str, within_s: float = 10.0, **fields: Any) -> Any:
    import re

    import msgspec

    from inline.line.control import AnyRequest

    try:
        wish: Request = msgspec.convert({"action": action, "by": _user(), **fields}, AnyRequest)
        msgspec.json.encode(wish)
    except msgspec.ValidationError as error:
        raise InputError(re.sub(r"Expected `\w+` (.*) - at `\$\.(\w+)`", r"\2 must be \1", str(error))) from error
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object!a} is not UTF-8; set the terminal or the scanner to that") from error
    line, key = context.obj
    return ask_line(line, key, wish, within_s)


def _user() -> str:
    import getpass
    import os

    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # as in a container, whose user may have no name
        return ""


def describe_notice(notice: dict[str, Any]) -> str:
    kind = "Alarm" if notice["consequence"] == "alarm" else "Fault"
    return f"{kind} {notice['code']}: {notice['text']} ({notice['detail']}) {notice['advice']}"


def show(result: Any, as_json: bool, text: str) -> None:
    from inline.cli.output import console, print_json

    print_json(result) if as_json else console.print(text)


def _change_state(context: Context, action: str, as_json: bool) -> None:
    result = request(context, action, SLOW_S)
    if action == "start" and result["state"] == "fault":
        causes = "\n".join(map(describe_notice, result["faults"]))
        raise InputError(f"the line cannot sort yet:\n{causes}")
    show(result, as_json, "\n".join([f"State: {result['state']}", *map(describe_notice, result["faults"])]))


@ctl.command()
def start(context: Context, as_json: JsonOption = False) -> None:
    """Start sorting. Only this resumes after the permit input has opened."""
    _change_state(context, "start", as_json)


@ctl.command()
def stop(context: Context, as_json: JsonOption = False) -> None:
    """Go to standby: valves off, ready low."""
    _change_state(context, "stop", as_json)


@ctl.command()
def clean(context: Context, as_json: JsonOption = False) -> None:
    """Begin a wash-down, which `start` ends."""
    _change_state(context, "clean", as_json)


@ctl.command()
def ack(context: Context, as_json: JsonOption = False) -> None:
    """Acknowledge latched faults and alarms."""
    _change_state(context, "ack", as_json)


@ctl.command()
def recipe(
    context: Context,
    file: Annotated[Path | None, Argument(help="Without one, the recipe in use is read again.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Change recipe and models while sorting. A bad one is refused whole."""
    line, key = context.obj
    beside_line = file and (key or (not file.exists() and ((line if line.is_dir() else line.parent) / file).exists()))
    result = request(context, "recipe", SLOW_S, path=file and str(file if beside_line else file.absolute()))
    show(result, as_json, f"Recipe: {result['recipe']['name']}")


@ctl.command()
def lot(
    context: Context,
    name: Annotated[str | None, Argument(help="An earlier lot's name continues that lot.")] = None,
    product: Annotated[str | None, Option(help="Without one, the recipe's name.")] = None,
    close: Annotated[bool, Option("--close", help="Close the open lot, and open none.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Open a lot, which closes the one before."""
    if close == (name is not None):
        raise InputError("give the new lot's name, or --close")
    result = request(context, "lot", name=name, product=product)
    told = [f"Lot {result[key]} is {state}." for key, state in (("closed", "closed"), ("lot", "open")) if result[key]]
    show(result, as_json, "\n".join(told))


@ctl.command()
def record(
    context: Context,
    seconds: Annotated[float | None, Option(help="The next so many; 2 unless given.")] = None,
    ejections: Annotated[
        int | None, Option(help="Instead, one recording around each of the next so many; 0 calls that off.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Save raw lines with their references, positions and settings."""
    seconds = RECORDING_S if seconds is None and ejections is None else seconds
    result = request(context, "record", SLOW_S + (seconds or 0), seconds=seconds, ejections=ejections)
    if seconds is None:
        return show(result, as_json, f"Ejections still to be recorded: {ejections}. `inline status` shows the last.")
    early = f" It ended early: {result['ended_early']}." if result["ended_early"] else ""
    return show(result, as_json, f"Recorded {sum(result['lines'].values()):,} lines in {result['folder']}.{early}")


@ctl.command()
def reference(
    context: Context,
    kind: Annotated[Literal["dark", "white", "belt"], Argument(help="In this order, on a new line.")],
    camera: Annotated[str | None, Option(help="Without one, each in turn.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Take a dark, white or belt reference. Cap the lens, lay the white tile, or clear the belt."""
    result = request(context, "reference", SLOW_S, kind=kind, camera=camera)
    told = (
        f"{name}: the {kind} reference is stored, "
        + (f"and in use. {one['dead_cells']} dead cells are masked." if one["in_use"] else f"but {one['why_not']}")
        for name, one in result.items()
    )
    show(result, as_json, "\n".join(told))


@ctl.command()
def fire(
    context: Context,
    valve: Annotated[int | None, Argument(help="Its number on the controller. Without one, each in turn.")] = None,
    outlet: Annotated[str | None, Option(help="Without one, the first.")] = None,
    on_ms: Annotated[float | None, Option(help="How long each stays open; 20 unless the outlet needs more.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Test valves. The line must be in standby, with the controller's maintenance input on."""
    result = request(context, "fire", SLOW_S, valve=valve, outlet=outlet, on_ms=on_ms)
    valves = result["valves"]
    which = f"valve {valves[0]}" if len(valves) == 1 else f"{len(valves)} valves, {valves[0]} to {valves[-1]},"
    show(result, as_json, f"Fired {which} for {result['on_ms']:g} ms.")
