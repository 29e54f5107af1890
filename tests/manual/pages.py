"""The manual's pages, and the examples on them."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
FENCED = re.compile(r"^ *```(.*?)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


class Example(NamedTuple):
    page: str
    line: int
    kind: str  # what follows the opening fence
    source: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def page(name):
    return PAGES[name].read_text("utf-8")


def examples(*kinds):
    found = (
        Example(name, page(name).count("\n", 0, block.start()) + 1, block[1], textwrap.dedent(block[2]))
        for name in PAGES
        for block in FENCED.finditer(page(name))
    )
    return [example for example in found if not kinds or example.kind in kinds]


def quoted(name):
    """What a page's prose and tables have between backticks."""
    return [" ".join(span.split()) for span in re.findall("`(.*?)`", FENCED.sub("", page(name)), re.DOTALL)]
