"""What an alignment has measured, as settings of the line file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from inline.errors import InputError
from inline.files.text import read_text
from inline.files.writing import replacing
from inline.settings.budget import Budget
from inline.settings.line import LineFile

Key = tuple[str, ...]


@dataclass
class Result:
    values: dict[Key, tuple[Any, Any]] = field(default_factory=dict)  # as it was, and as measured
    remarks: list[str] = field(default_factory=list)

    def set(self, key: Key, old: float, new: float, digits: int) -> None:
        self.values[key] = old, round(float(new), digits)

    def write(self, path: Path) -> None:
        """Keeps the file's comments and order. Leaves it alone if the line would refuse the new values."""
        document = tomlkit.parse(read_text(path))
        for (*tables, key), (_, value) in self.values.items():
            table: Any = document
            for name in tables:
                if (table := table.get(name)) is None:
                    raise InputError(f"{path} no longer has [{'.'.join(tables)}], which was measured")
            table[key] = value
        text = tomlkit.dumps(document)
        Budget.of(LineFile.parse(path, text).line).require(path)
        with replacing(path) as temporary:
            temporary.write_text(text, "utf-8")
