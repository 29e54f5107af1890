"""Crowded belts: what coverage costs, and which way of aiming loses least."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from inline.cli.output import console, print_table
from tools.trials import lines

COVERAGES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
AIMED_AT = 0.2  # the coverage at which the ways of aiming are compared
PIECES_A_METRE = 480  # on a full belt
AIMS = ("piece", "centre", "defect")
# Each way of aiming is tried with the same outlets, from little air to much.
OUTLETS = [
    {"margin_mm": along_mm, "side_margin_mm": side_mm, "group_mm": group_mm}
    for along_mm, side_mm, group_mm in ((0.0, -4.0, 0.0), (2.0, 0.0, 8.0), (6.0, 4.0, 8.0), (14.0, 12.0, 8.0))
]


def _shares(folder: Path, pieces: int, placement: str, coverage: float, recipe=(), outlet=()) -> tuple[float, float]:
    """Of the defective pieces removed, and of the good ones lost."""
    line = {"simulation.placement": placement, "simulation.coverage": coverage}
    line |= {f"outlets.reject.{key}": value for key, value in dict(outlet).items()}
    score = lines.pooled(folder, range(1001, 1002), pieces / PIECES_A_METRE / coverage, line, dict(recipe))
    return score.defective_ejected / score.defective, score.good_ejected / score.good


def report(folder: Path, pieces: int, chart: Path) -> None:
    belts = {
        "touching": [_shares(folder, pieces, "touching", coverage) for coverage in COVERAGES],
        "at random": [_shares(folder, pieces, "random", coverage) for coverage in COVERAGES],
        "at random, clumps whole": [
            _shares(folder, pieces, "random", coverage, {"piece_width_mm": None}) for coverage in COVERAGES
        ],
    }
    console.print("On the simulated belt: defective pieces removed, and good ones lost.")
    rows = zip(COVERAGES, *belts.values(), strict=True)
    print_table(
        ["coverage", *belts],
        ([f"{coverage:.0%}", *(f"{bad:.1%}, {good:.1%}" for bad, good in row)] for coverage, *row in rows),
    )

    aims = {
        aim: sorted(_shares(folder, pieces, "random", AIMED_AT, {"aim": aim}, outlet) for outlet in OUTLETS)
        for aim in AIMS
    }
    console.print(f"\nGood pieces lost at equal removal, with pieces at random on {AIMED_AT:.0%} of the belt.")
    levels = np.arange(0.86, 0.98, 0.01)
    lost = [np.interp(levels, *zip(*points, strict=True), left=np.nan, right=np.nan) for points in aims.values()]
    print_table(
        ["removed", *aims],
        (["" if np.isnan(one) else f"{one:.1%}" for one in row] for row in zip(levels, *lost, strict=True)),
    )
    _draw(belts, aims, chart)


def _draw(belts, aims, chart: Path) -> None:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    removed, lost, aimed = figure.subplots(1, 3)
    for name, points in belts.items():
        for axes, shares in zip((removed, lost), zip(*points, strict=True), strict=True):
            axes.plot(COVERAGES, shares, "o-", label=name)
    for (aim, points), colour in zip(aims.items(), ("C3", "C4", "C5"), strict=True):
        aimed.plot(*zip(*points, strict=True), "o-", color=colour, label=f"aim = {aim}")
    removed.set(title="Defective pieces removed", xlabel="belt covered")
    lost.set(title="Good pieces lost", xlabel="belt covered")
    aimed.set(title=f"Good pieces lost: {AIMED_AT:.0%} covered, at random", xlabel="defective pieces removed")
    for axes in figure.axes:
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.grid(alpha=0.3)
    removed.legend(frameon=False)
    aimed.legend(frameon=False)
    figure.suptitle("Simulated fries, a fifth of them defective")
    figure.savefig(chart, dpi=90)
