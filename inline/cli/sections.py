"""A summary's sections on the terminal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.cells import cell_len

from inline.cli.output import console

if TYPE_CHECKING:
    from inline.training.summary import Section


def print_sections(sections: Iterable["Section"]) -> None:
    for index, section in enumerate(sections):
        console.print("\n" * bool(index) + section.title, style="bold")
        for line in [*section.sentences, *_aligned(section.table or []), *(section.code or "").splitlines()]:
            console.print(f"  {line}")


def _aligned(table: list[list[str]]) -> list[str]:
    """Never folded to the terminal's width, which would break up the numbers of a confusion matrix."""
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        first, *gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        lines.append("  ".join([row[0] + first, *map(str.__add__, gaps, row[1:])]).rstrip())
    return lines
