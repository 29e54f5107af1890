"""The drivers' readers of text, with their refusals turned into ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drivers import text
from inline.errors import InputError


@contextmanager
def refusing_bad_files() -> Iterator[None]:
    try:
        yield
    except text.FileError as error:
        raise InputError(str(error)) from error


@refusing_bad_files()
def read_text(path: Path) -> str:
    content = text.read_text(path)
    if not content.strip():  # as a failed save leaves it; an empty recipe would pass every defect
        raise InputError(f"{path} is empty")
    return content
