"""A capture's labels while they are edited. Each edit is on disk before it is answered, and can be undone."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.arrays import size_text
from inline.files.colours import hex_colour
from inline.files.labels import Labels, read_labels, write_labels
from inline.labels import MOST_CLASSES, RESERVED_NAMES

MOST_STEPS, MOST_REMEMBERED_PIXELS = 200, 8_000_000
PLACEHOLDER = re.compile(r"class \d+")

Numbers = NDArray[np.uint8]


class Step(NamedTuple):
    """What some pixels, and the names, were before an edit."""

    places: NDArray[np.intp]
    numbers: Numbers
    names: dict[int, str]


class Sheet:
    def __init__(self, path: Path, shape: tuple[int, int]):
        self.path, self.revision = path, self._stamp(path)
        stored = read_labels(path) if path.exists() else Labels(np.zeros(shape, np.uint8))
        if stored.numbers.shape != shape:
            raise InputError(f"{path.name} is {size_text(stored.numbers.shape)}, and its capture {size_text(shape)}")
        if stored.numbers.dtype != np.uint8:
            raise InputError(f"{path.name} has labels above 255, which this page cannot edit")
        self.numbers: Numbers = stored.numbers
        used = np.flatnonzero(np.bincount(self.numbers.ravel())).tolist()
        self.names = {n: stored.names.get(n, str(n)) for n in sorted({*used, *stored.names}) if 0 < n < 256}
        self._undo, self._redo = deque[Step](), deque[Step]()

    @staticmethod
    def _stamp(path: Path) -> str:
        return f"{(stat := path.stat()).st_ino}-{stat.st_mtime_ns}" if path.exists() else ""

    @property
    def is_stale(self) -> bool:
        """Another program has written the file."""
        return self.revision != self._stamp(self.path)

    def summary(self) -> dict[str, Any]:
        sizes = np.bincount(self.numbers.ravel(), minlength=256).tolist()
        classes = [
            {"number": number, "name": name, "colour": hex_colour(number), "pixels": sizes[number]}
            for number, name in sorted(self.names.items())
        ]
        return {"revision": self.revision, "classes": classes, "undo": len(self._undo), "redo": len(self._redo)}

    def paint(self, number: int, first: int, chosen: NDArray[np.intp]) -> None:
        """`chosen` counts pixels in reading order from `first`. Number 0 erases."""
        if number:
            self._require(number)
        if len(chosen) and first + chosen[-1] >= self.numbers.size:
            raise InputError("that is outside the picture")
        with self._editing() as (numbers, _):
            numbers.ravel()[first + chosen] = number

    def add(self, name: str) -> None:
        if (name := _checked(name)) in self.names.values():
            raise InputError(f"there is a class {name} already")
        with self._editing() as (_, names):
            names[self._free(names)] = name

    def rename(self, number: int, name: str) -> None:
        """Giving it the name of another class merges it into that one."""
        self._require(number)
        name = _checked(name)
        with self._editing() as (numbers, names):
            del names[number]
            into = next((other for other, taken in names.items() if taken == name), number)
            numbers[numbers == number], names[into] = into, name

    def remove(self, number: int | None) -> None:
        """One class, or all."""
        with self._editing() as (numbers, names):
            for one in list(names) if number is None else [self._require(number)]:
                numbers[numbers == one] = 0
                del names[one]

    def adopt(self, proposal: Numbers, first_line: int, within: int) -> None:
        """Proposed classes take only the pixels that are still of class `within`, so no one's work is overwritten."""
        with self._editing() as (numbers, names):
            part = numbers[first_line : first_line + len(proposal)]
            proposal = np.where(part == within, proposal, 0)
            for found in np.unique(proposal[proposal > 0])[1 if within else 0 :]:  # the largest keeps the class's name
                number = self._free(names)
                part[proposal == found] = number
                names[number] = next(name for n in count(number) if (name := f"class {n}") not in names.values())

    def undo(self) -> None:
        if self._undo:
            self._redo.append(self._restore(self._undo[-1]))
            self._undo.pop()

    def redo(self) -> None:
        if self._redo:
            self._undo.append(self._restore(self._redo[-1]))
            self._redo.pop()

    def _require(self, number: int) -> int:
        if number not in self.names:
            raise InputError("that class is gone: it has been merged or removed")
        return number

    @staticmethod
    def _free(names: dict[int, str]) -> int:
        if len(names) >= MOST_CLASSES:
            raise InputError(f"a model has {MOST_CLASSES} classes at most")
        return next(number for number in count(1) if number not in names)

    @contextmanager
    def _editing(self) -> Iterator[tuple[Numbers, dict[int, str]]]:
        numbers, names = self.numbers.copy(), dict(self.names)
        yield numbers, names
        if names == self.names and np.array_equal(numbers, self.numbers):
            return
        self._undo.append(self._commit(numbers, names))
        self._redo.clear()
        while len(self._undo) > MOST_STEPS or (
            len(self._undo) > 1 and sum(len(step.places) for step in self._undo) > MOST_REMEMBERED_PIXELS
        ):
            self._undo.popleft()

    def _restore(self, step: Step) -> Step:
        numbers = self.numbers.copy()
        numbers.ravel()[step.places] = step.numbers
        return self._commit(numbers, step.names)

    def _commit(self, numbers: Numbers, names: dict[int, str]) -> Step:
        """Gives the way back. If the file cannot be written, nothing has changed."""
        write_labels(self.path, Labels(numbers, names))
        places = np.flatnonzero(numbers != self.numbers)
        back = Step(places, self.numbers.ravel()[places], self.names)
        self.numbers, self.names, self.revision = numbers, names, self._stamp(self.path)
        return back


def _checked(name: str) -> str:
    name = " ".join(name.split())
    if not name or not name.isprintable():
        raise InputError("a class needs a name that can be printed")
    if name in RESERVED_NAMES:
        raise InputError(f"the line uses the name {name} itself; choose another, or remove the class")
    return name
