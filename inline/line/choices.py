"""What an operator has chosen, kept so that it survives a restart."""

from pathlib import Path
from typing import Self

import msgspec

from inline.errors import InputError
from inline.files.writing import replacing
from inline.line.state import State

FILE = "choices.json"


class Choices(msgspec.Struct):
    version: int = 1
    state: State | None = None
    washed: bool = False  # and not checked since
    permit_opened: bool = False  # and nobody has started the line since
    lot: str = ""
    product: str = ""  # of the lot
    recipe: str | None = None  # from the line's folder
    instead_of: str | None = None  # the line file's recipe at the time: naming another there outweighs the choice

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return msgspec.json.decode((folder / FILE).read_bytes(), type=cls)
        except FileNotFoundError:
            return cls()
        except msgspec.DecodeError as error:
            raise InputError(f"{folder / FILE} is damaged ({error}). Delete it to start from the line file.") from error

    def save(self, folder: Path) -> None:
        with replacing(folder / FILE) as path:
            path.write_bytes(msgspec.json.encode(self))
