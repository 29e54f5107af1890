"""Where a line keeps its things. Quick to import, for the commands that only talk to a running line."""

from pathlib import Path

from inline.errors import InputError


def find_line_file(given: Path) -> Path:
    path = given / "line.toml" if given.is_dir() else given
    if not path.is_file():
        raise InputError(f"{path}: there is no such line file. `inline init DIR` writes one to start from.")
    return path.resolve()


def state_folder(line_path: Path) -> Path:
    """The daemon's own folder: its sockets, the choices that survive a restart, and its records."""
    return line_path.with_suffix(".state")
