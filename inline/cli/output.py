"""Results go to standard output; progress and remarks go to standard error. Users' text is never markup."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec
from rich.cells import cell_len
from rich.console import Console

if TYPE_CHECKING:
    from rich.progress import Progress

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
remarks = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(result: object) -> None:
    print(msgspec.json.encode(result).decode())


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Folded to the terminal's width. It takes a millisecond a row, so it is for short tables."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console.print(table)


def width_of(texts: Iterable[str]) -> int:
    return max(map(cell_len, texts))


def padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def progress_bar() -> "Progress":
    from rich.progress import Progress

    return Progress(console=remarks, transient=True, disable=not remarks.is_terminal)
