"""No output replaces an input, and a failed write leaves the old file whole."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from inline.errors import InputError
from inline.files.envi_names import files_of

Inputs = Iterable[Path | None]


def check_output(path: Path, inputs: Inputs = ()) -> None:
    """Call it before long work, to refuse early what `replacing` would refuse at the end."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not path.exists():
        return
    for source in filter(None, inputs):
        if any(file.exists() and path.samefile(file) for file in files_of(Path(source))):
            raise InputError(f"writing {path} would replace the input {source}; choose another name")


@contextmanager
def replacing(path: Path, inputs: Inputs = ()) -> Iterator[Path]:
    """Yields a temporary path with the same suffix, which becomes `path` if the block succeeds."""
    check_output(path, inputs)
    if path.exists() and not path.is_file():  # a device or a pipe is written to, never replaced
        yield path
        return
    target = path.resolve()
    temporary = target.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        if error.filename is not None and Path(error.filename) != temporary:
            raise
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        temporary.unlink(missing_ok=True)
