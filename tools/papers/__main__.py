"""python -m tools.papers: prints each published table beside ours, and draws the thesis's figure 3.5."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tools.papers import claims, split_merge, thesis

DATA = Path(os.environ.get("INLINE_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))


def main(
    seeds: Annotated[int, Option(min=2, help="Noisy images for each row.")] = 10,
    figure: Annotated[Path, Option(help="Where to draw figure 3.5.")] = Path("figure-3.5.png"),
    data: Annotated[Path, Option(help="The folder that holds bsds-three.", show_default=False)] = DATA,
) -> None:
    """Repeat the experiments of Noordam (2005) and of the split-and-merge paper (2015)."""
    thesis.tables_2_2_and_2_3(range(seeds))
    thesis.figure_3_5(range(seeds), figure)
    thesis.table_4_1(range(seeds))
    claims.sweets(range(seeds))
    claims.small_classes(range(seeds))
    split_merge.table_1(data)


if __name__ == "__main__":
    typer.run(main)
