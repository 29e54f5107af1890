"""The seeded fault campaign. Each round starts a daemon, and does every upset to it once, in an order of its own."""

import math
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Annotated

from typer import Option

from inline.records.reading import open_records
from tests.rigs.daemon import Daemon, running
from tools.shift.audit import LATE_MM, Audit, Episode
from tools.shift.lines import StarterOption, conclude, own_line
from tools.shift.upsets import UPSETS

RESUME_S, STEADY_S, GIVE_UP_S, CLOCKS_S = 5.0, 0.5, 30.0, 0.005
SMALLEST_DEFECT_MM, DISK_MB, LOT = 4.0, 48, "campaign"
ON_OWN_DISK = "INLINE_CAMPAIGN_MOUNTS"
# A belt dense with plain defects: the model misses none, so any that passes is the line's fault.
LINE = {
    "belt.encoder_counts_per_mm": 10.0,
    "belt.running_input": True,
    "records.least_free_mb": 8.0,
    "simulation.coverage": 0.15,
    "simulation.defective_share": 0.4,
    "simulation.smallest_defect_mm": 7.0,
    "simulation.faint_share": 0.0,
    "simulation.defect_kinds": ["greening", "rot"],
}


def campaign(
    rounds: Annotated[int, Option(help=f"Of {len(UPSETS)} faults each.")] = 8,
    seed: Annotated[int, Option(help="Of the first round; each further one takes the next.")] = 1,
    only: Annotated[list[str] | None, Option(help="Just the upsets of these names.")] = None,
    untimed: Annotated[bool, Option(help="Judge what passed, but not how long anything took.")] = False,
    starter: StarterOption = None,
) -> None:
    """Upset a running line again and again, and check what passed against the simulator's truth."""
    names = only or list(UPSETS)
    if "fill the disk" in names and ON_OWN_DISK not in os.environ:
        private = ["unshare", "--mount", *["--map-root-user"] * bool(os.getuid())]
        os.execvpe(private[0], [*private, *sys.orig_argv], os.environ | {ON_OWN_DISK: "1"})
    totals, worst, failures = Counter[str](), dict[str, float](), list[str]()
    for number in range(seed, seed + rounds):
        with own_line(starter, LINE | {"simulation.seed": number}) as folder, _small_disk(folder / "line.state"):
            one = Round(number, untimed)
            one.run(folder, names)
        totals += one.totals
        worst = {name: round(max(value, worst.get(name, 0)), 2) for name, value in one.worst.items()}
        failures += one.failures
    conclude({**totals, "worst": worst}, failures)


@contextmanager
def _small_disk(folder: Path) -> Iterator[None]:
    if ON_OWN_DISK not in os.environ:
        yield
        return
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m", "campaign", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Round:
    def __init__(self, seed: int, untimed: bool):
        self._seed, self._random, self._untimed = seed, Random(seed), untimed
        self._episodes: list[Episode] = []
        self.totals, self.failures = Counter[str](), list[str]()
        self.worst = dict.fromkeys(("noticed_s", "resumed_s", "unguarded_mm", "late_mm", "valve_on_ms"), 0.0)

    def _fail(self, along_mm: float, text: str) -> None:
        """Blames the last upset that can have touched that belt."""
        episode = next((one for one in reversed(self._episodes) if one.from_mm - 350 < along_mm), None)
        place = f"{episode.name}, {along_mm - episode.from_mm:+.0f} mm" if episode else "before any upset"
        self.failures.append(f"seed {self._seed}, {place}: {text}")

    def _note(self, name: str, value: float, most: float, along_mm: float) -> None:
        self.worst[name] = max(self.worst[name], value)
        if value > most and not (self._untimed and name in ("noticed_s", "resumed_s") and value < math.inf):
            self._fail(along_mm, f"{name} is {value:.2f}, over {most:g}")

    def run(self, folder: Path, names: list[str]) -> None:
        with running(folder) as daemon:
            daemon.wait_for(lambda status: status["ready"] and all(one["up"] for one in status["readers"]), 240)
            daemon.ask("lot", name=LOT)
            self._scene_mm = daemon.world.scene_mm
            time.sleep(STEADY_S)
            for name in self._random.sample(names, len(names)):
                self._upset(daemon, name)
            audit = Audit(daemon.file, daemon.heard("simulation"), daemon.heard("shot"), daemon.heard("verdict"))
            pieces = daemon.ask("status")["pieces"]
            if daemon.stop() or "Traceback" in daemon.log:
                self._fail(math.inf, f"the daemon did not end well:\n{daemon.log[-3000:]}")
        self._check_belt(daemon, audit)
        self._check_records(daemon, audit, pieces)

    def _upset(self, daemon: Daemon, name: str) -> None:
        upset, before = UPSETS[name], daemon.ask("status")
        lasts_s, known = self._random.uniform(*upset.lasts_s), len(daemon.heard("fault"))
        standing = {one["name"] for one in before["alarms"]}
        noticed_s = 0.0 if standing.intersection(upset.says) else math.inf

        def listen() -> None:
            nonlocal noticed_s
            time.sleep(0.01)
            if any(one["active"] and one["name"] in upset.says for one in daemon.heard("fault")[known:]):
                noticed_s = min(noticed_s, time.monotonic() - began_s)

        with upset.apply(daemon, self._random, lasts_s):
            began_s = time.monotonic()
            while (ended_s := time.monotonic()) < began_s + lasts_s:
                listen()
        episode = Episode(name, self._scene_mm(began_s), self._scene_mm(ended_s))
        self._episodes.append(episode)
        while (resumed_s := self._resumed_s(daemon, ended_s)) is None:
            listen()
            if time.monotonic() > ended_s + GIVE_UP_S:
                raise RuntimeError(f"seed {self._seed}: no sorting after {name!r}:\n{daemon.log[-3000:]}")

        self.totals["faults"] += 1
        self._note("resumed_s", resumed_s, RESUME_S, episode.from_mm)
        if upset.noticed_s:
            self._note("noticed_s", noticed_s, upset.noticed_s, episode.from_mm)
        elif upset.says and noticed_s == math.inf:
            self._fail(episode.from_mm, f"the line did not say {upset.says[0]}")
        if upset.harmless and (lost := daemon.ask("status")["lines_lost"] - before["lines_lost"]):
            self._fail(episode.from_mm, f"{lost} lines were lost; the last gap is {daemon.heard('gap')[-1:]}")
        told = f"noticed in {noticed_s:.2f} s, " * (noticed_s < math.inf)
        print(f"{name}: {told}sorting {resumed_s:.2f} s after its cause cleared", file=sys.stderr)

    def _resumed_s(self, daemon: Daemon, ended_s: float) -> float | None:
        """How long the true ready output took to rise, once it has stayed high."""
        rise_mm, high = next(one["ready"][-1] for one in reversed(daemon.heard("simulation")) if one["ready"])
        rose_s = max(ended_s, self._time_at_nozzles(daemon, rise_mm))
        steady = high and time.monotonic() > rose_s + STEADY_S and daemon.heard("status")[-1]["state"] == "sorting"
        return rose_s - ended_s if steady else None

    def _time_at_nozzles(self, daemon: Daemon, along_mm: float) -> float:
        line = daemon.file.line
        return (along_mm + line.outlets["reject"].distance_mm - self._scene_mm(1e9)) / line.belt.speed_mm_s + 1e9

    def _check_belt(self, daemon: Daemon, audit: Audit) -> None:
        line, missed = daemon.file.line, audit.missed()
        distance_mm = line.outlets["reject"].distance_mm
        self._note("valve_on_ms", audit.longest_on_ms, line.controllers["valves"].longest_on_ms, math.inf)
        for episode in self._episodes:
            if UPSETS[episode.name].blinds:
                self._note("unguarded_mm", audit.longest_unguarded_mm(episode[1:]), SMALLEST_DEFECT_MM, episode.from_mm)
            falls = (episode.from_mm - distance_mm < start < episode.to_mm for start, _ in audit.low)
            if UPSETS[episode.name].harmless and any(falls):
                self._fail(episode.from_mm, "ready fell")

        # Pieces that had been inspected when the encoder stopped lose their shots, until the stop is noticed.
        stops_mm = [one.from_mm for one in self._episodes if one.name == "freeze the encoder"]
        self._stranded = []
        for piece in audit.with_ready_high(missed):
            if any(stop_mm - distance_mm <= piece.along_mm < stop_mm for stop_mm in stops_mm):
                self._stranded.append(piece)
            else:
                self._fail(piece.along_mm, f"a defective piece passed with ready high: {audit.story_of(piece)}")

        # A `reject` that was ended never told of its last shots, so those are held against the pieces alone.
        endings_mm = [one.from_mm for one in self._episodes if one.name.endswith(" reject")]
        for from_mm, late_mm in audit.lateness():
            untold = any(end_mm - distance_mm - 250 < from_mm < end_mm for end_mm in endings_mm)
            if from_mm < audit.end_mm - 500 and not (untold and audit.hits_a_piece(from_mm)):
                self._note("late_mm", late_mm, LATE_MM, from_mm)
        defective = [piece for piece in audit.pieces if piece.defective]
        self.totals.update(
            metres=round(audit.end_mm / 1000),
            openings=len(audit.air),
            defective_with_ready_high=len(audit.with_ready_high(defective)),
            stranded_by_the_encoder=len(self._stranded),
            times_ready_was_low=len(audit.low),
        )

    def _check_records(self, daemon: Daemon, audit: Audit, pieces: int) -> None:
        with open_records(daemon.file.path) as records:
            unready, counts, (lot,) = records.log("unready"), records.counts(), records.lots()
        utc_s = time.time() - time.monotonic()

        def is_recorded(from_mm: float, to_mm: float) -> bool:
            start, stop = (self._time_at_nozzles(daemon, mm) + utc_s for mm in (from_mm, to_mm))
            covered = start
            for row in reversed(unready):  # one may begin where another ends, if ready was high for only a moment
                if row["lot"] == LOT and row["time"] <= covered + CLOCKS_S and (row["until"] or math.inf) >= covered:
                    covered = row["until"] or math.inf
            return covered > start and covered + CLOCKS_S >= stop

        for from_mm, to_mm in [*audit.low, *((piece.along_mm,) * 2 for piece in self._stranded)]:
            if not is_recorded(from_mm, to_mm):
                self._fail(from_mm, f"the records lack {to_mm - from_mm:.0f} mm that passed unsorted")
        if audit.low and not lot["marked"]:
            self._fail(math.inf, "the lot is not marked")
        measured = sum(count for name, count in counts.items() if name.startswith("length/"))
        if not pieces <= counts["pieces"] == measured:
            self._fail(math.inf, f"{pieces} pieces were graded, {counts['pieces']} counted and {measured} measured")
