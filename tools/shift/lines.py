"""What the trials share: a line of their own, and their verdict."""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from typer import Option

from tests.rigs.daemon import edit

MOST_TOLD = 30
StarterOption = Annotated[Path | None, Option(help="A folder from `inline init`, which saves training a model.")]


@contextmanager
def own_line(starter: Path | None, changes: dict[str, Any]) -> Iterator[Path]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "line")
        if starter:
            shutil.copytree(starter, folder, ignore=shutil.ignore_patterns("*.state"))
        else:
            from inline.simulation.starter import write_starter

            write_starter(folder, "fries", classifier="lda")
        edit(folder / "line.toml", changes)
        yield folder


def conclude(figures: dict[str, Any], failures: list[str]) -> None:
    print(json.dumps(figures | {"failed": len(failures), "failures": failures[:MOST_TOLD]}, ensure_ascii=False))
    sys.exit(bool(failures))
