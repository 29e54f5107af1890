"""The line's folder, which is all that the pages may read and write."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from inline.errors import InputError
from inline.files.envi_names import files_of
from inline.settings.line import LineFile
from inline.settings.places import state_folder

MOST_FILES = 20_000
Relative = Annotated[str, Meta(min_length=1, max_length=1024, pattern=r"^[^\x00]*$")]  # from the line's folder


class LineFolder:
    def __init__(self, file: LineFile):
        self.file, self.root, self.state = file, file.path.parent, state_folder(file.path)
        self.own = self.state / "web"
        self.own.mkdir(parents=True, exist_ok=True)

    def inside(self, given: str | Path) -> Path:
        """Refuses a path that leads out of the folder, or whose header or data file does, even through a link."""
        path = Path(os.path.normpath(self.root / given))
        if not (self._holds(path) and all(map(self._holds, files_of(path)))):
            raise InputError(f"{given} is outside the line's folder, and these pages use only what is in it")
        return path

    def _holds(self, path: Path) -> bool:
        return path.is_relative_to(self.root) and Path(os.path.realpath(path)).is_relative_to(self.root)

    def name_of(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

    def files(self, *suffixes: str) -> list[Path]:
        found = (path for path in islice(self._walk(), MOST_FILES) if path.suffix.lower() in suffixes)
        return [path for path in found if path.is_file() and self._holds(path) and str(path).isprintable()]

    def _walk(self) -> Iterator[Path]:
        for folder, folders, names in os.walk(self.root):
            folders[:] = sorted(name for name in folders if name[0] != "." and Path(folder, name) != self.state)
            yield from (Path(folder, name) for name in sorted(names) if name[0] != ".")
