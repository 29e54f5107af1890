"""How a simulated trial is told."""

from typing import Any

from inline.cli.output import console, print_table
from inline.simulation.scoring import Score, Tally
from inline.simulation.trial import Trial


def summary_of(trial: Trial, virtual: bool) -> dict[str, Any]:
    score, counts = trial.score(), trial.counts
    totals = "pieces", "defective", "defective_ejected", "good", "good_ejected", "foreign", "foreign_ejected"
    return {
        "simulated": True,
        "virtual_time": virtual,
        **{key: counts.get(key, 0) for key in ("lines", "lines_lost", "late", "shots", "escaped")},
        "lines_per_s": trial.lines_per_s,
        "latency_ms": trial.latency_ms,
        **{key: getattr(score, key) for key in totals},
        **{key: getattr(score, key) for key in ("by_class", "by_size", "by_foreign_kind")},
        "faults": trial.troubles,
    }


def print_score(trial: Trial, virtual: bool) -> None:
    counts, latency = trial.counts, trial.latency_ms
    console.print(f"\nOn the simulated belt, in {'virtual' if virtual else 'real'} time:")
    console.print(
        f"  {counts['lines']:,} lines at {trial.lines_per_s:,.0f} a second, {counts.get('lines_lost', 0):,} lost"
    )
    waits = (
        f"; camera to wire in {latency.p50:.1f} ms (p99 {latency.p99:.1f}, longest {latency.max:.1f})"
        if latency.p50
        else ""
    )
    console.print(f"  {counts.get('shots', 0):,} shots, {counts.get('late', 0):,} late{waits}")
    for text, detail in trial.troubles.items():
        console.print(f"  {text} ({detail})")
    console.print()
    print_ejections(trial.score())


def print_ejections(score: Score) -> None:
    rows = [_row(name, tally) for name, tally in score.by_state.items() if name == "good"]
    for state, tables in (("defective", (score.by_class, score.by_size)), ("foreign", (score.by_foreign_kind,))):
        if state in score.by_state:
            rows += [_row(state, score.by_state[state])]
            rows += [_row(f"  {name}", tally) for table in tables for name, tally in table.items()]
    print_table(["Pieces", "on the belt", "ejected", ""], rows)


def _row(name: str, tally: Tally) -> tuple[str, str, str, str]:
    return name, f"{tally.total:>11,}", f"{tally.ejected:>7,}", f"{tally.share or 0:>6.1%}"
