"""How a simulated trial is told."""

from collections import Counter
from typing import Any

from inline.cli.output import console, print_table
from inline.grading.recipe import REJECT
from inline.simulation.scoring import STRAIGHT_ON, Score, Tally, score_outlets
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
        **(_by_outlet(trial) if trial.file.line.mounts[0].views_deg else {}),
    }


def _by_outlet(trial: Trial) -> dict[str, Any]:
    """For whole fruit. A defect in view counts as right if its fruit is rejected."""
    air, right = trial.air_in_order(), trial.right_outlets()
    score, outlets = score_outlets(trial.pieces(), air), [*air, STRAIGHT_ON]

    def table(counts: Counter[tuple[str, str]], wanted: dict[str, str]) -> dict[str, dict[str, Any]]:
        rows = {name: {outlet: counts[name, outlet] for outlet in outlets} for name in wanted}
        return {
            name: {"total": sum(row.values()), "right": row[wanted[name]], "outlets": row}
            for name, row in rows.items()
            if any(row.values())
        }

    grades = right | {grade: right[REJECT] for grade, _ in score.by_grade if grade not in right}
    return {
        "fruit_per_s": round(len(trial.pieces()) * trial.file.line.belt.speed_mm_s / trial.length_mm, 1),
        "by_grade": table(score.by_grade, grades),
        "by_grade_in_view": table(score.by_grade_in_view, grades),
        "rot_in_view": table(score.by_defect_in_view, {"rot": right[REJECT]}).get("rot"),
    }


def _print_outlets(trial: Trial) -> None:
    found = _by_outlet(trial)
    rows = {
        **found["by_grade"],
        **{f"{grade}, by what is in view": row for grade, row in found["by_grade_in_view"].items()},
        **({"rot in view": found["rot_in_view"]} if found["rot_in_view"] else {}),
    }
    console.print(
        f"{len(trial.pieces()):,} fruit at {found['fruit_per_s']:g} a second, by the outlet that they reached:"
    )
    print_table(
        ["True grade", "fruit", *trial.air_in_order(), STRAIGHT_ON, "right"],
        [
            [name, row["total"], *row["outlets"].values(), f"{row['right'] / row['total']:.1%}"]
            for name, row in rows.items()
        ],
    )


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
    _print_outlets(trial) if trial.file.line.mounts[0].views_deg else print_ejections(trial.score())


def print_ejections(score: Score) -> None:
    rows = [_row(name, tally) for name, tally in score.by_state.items() if name == "good"]
    for state, tables in (("defective", (score.by_class, score.by_size)), ("foreign", (score.by_foreign_kind,))):
        if state in score.by_state:
            rows += [_row(state, score.by_state[state])]
            rows += [_row(f"  {name}", tally) for table in tables for name, tally in table.items()]
    print_table(["Pieces", "on the belt", "ejected", ""], rows)


def _row(name: str, tally: Tally) -> tuple[str, str, str, str]:
    return name, f"{tally.total:>11,}", f"{tally.ejected:>7,}", f"{tally.share or 0:>6.1%}"
