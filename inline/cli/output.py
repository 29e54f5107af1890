"""Results go to standard output; progress and remarks go to standard error. Users' text is never markup."""

from collections.abc import Iterable

import msgspec
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
remarks = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(result: object) -> None:
    print(msgspec.json.encode(result).decode())


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console.print(table)


def progress_bar() -> Progress:
    return Progress(console=remarks, transient=True, disable=not remarks.is_terminal)
