"""python -m tools.trials COMMAND. The exit status is 1 if a target is missed."""

from pathlib import Path

import typer

from inline.cli.output import console
from inline.cli.scores import print_ejections
from tools.trials import crowding, lines, lot

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.command()
def score(classifier: str = "svc", first_seed: int = 1001, metres: float = 35, foreign_share: float = 0.0) -> None:
    """The demo's line, pooled over ten seeds: 99% of the bad pieces must go, and at most 1% of the good."""
    with lines.taught(classifier) as folder:
        found = lines.pooled(
            folder, range(first_seed, first_seed + 10), metres, {"simulation.foreign_share": foreign_share}
        )
    print_ejections(found)
    met = found.defective_ejected >= 0.99 * found.defective and found.foreign_ejected >= 0.99 * found.foreign
    raise typer.Exit(not (met and found.good_ejected <= 0.01 * found.good))


@app.command()
def tolerance(classifier: str = "svc", seed: int = 1001, minutes: float = 8) -> None:
    """Minor defects swing between 2% and 20%: every minute must be within 5%, at a yield near the best."""
    with lines.taught(classifier) as folder:
        found = lot.sort_to_grade(folder, seed, minutes)
    console.print(
        f"On the simulated belt, of {found.pieces:,} pieces: the worst minute has {found.worst_minute:.2%} with minor "
        f"defects, and {found.severe_passed} of {found.severe:,} severe ones passed.\n"
        f"Yield is {found.yield_share:.2%}; the best that the truth allows is {found.best_yield_share:.2%}."
    )
    raise typer.Exit(bool(found.worst_minute > lot.TOLERANCE or found.best_yield_share - found.yield_share > 0.01))


@app.command()
def crowded(classifier: str = "svc", pieces: int = 5000, chart: Path = Path("docs/crowding.png")) -> None:
    """Defects removed and good product lost against coverage, and the ways of aiming at equal removal."""
    with lines.taught(classifier) as folder:
        crowding.report(folder, pieces, chart)


app()
