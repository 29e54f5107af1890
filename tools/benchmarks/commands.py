"""The commands on files, each as a process of its own, from its start to its exit. Captures are in the page cache."""

import os
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from inline.parallel import SETTING, cores
from inline.records.database import FILE
from inline.segmentation.options import Method
from tests.rigs.daemon import edit, running
from tests.rigs.shifts import all_up
from tools.benchmarks.recordings import PATTERN_LINES, Belt
from tools.benchmarks.timing import Row

MB = 10**6
USUAL_BYTES = 200 * MB
WORKLOADS = {
    "wide": Belt(),
    "thesis": Belt(1320, 104),
    "narrow": Belt(1024, 8),
    "colour": Belt(4096, 3, dtype="uint8"),
}
UNTUNED = (Belt(333, 3, 2), Belt(1001, 37, 20), Belt(777, 448, 5))
STREAMING = ("calibrate", "classify", "sort", "train")
LINEAR = 1.25  # allows for caches, which a larger input fits less well
RESOLUTION_S = 0.1  # start-up varies by this much, which a tenfold extrapolation magnifies
MEMORY_MB = 1000

# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)[1:]
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6, flush=True)
os._exit(status != 0)
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float  # resident, mapped files included


def cost_of(*arguments: object, cores: int | None = 1, tries: int = 1) -> Cost:
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, "-m", "inline", *map(str, arguments)]
    environment, costs = os.environ | {SETTING: str(cores or "")}, []
    for _ in range(tries):
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        if done.returncode:
            raise RuntimeError(f"inline {' '.join(map(str, arguments))}: {done.stderr}")
        costs.append(Cost(*map(float, done.stdout.split())))
    return Cost(*map(min, zip(*costs, strict=True)))


@dataclass
class Lab:
    """A folder with a belt's references and a model, where captures are made and commands timed."""

    belt: Belt
    folder: Path
    suffix: str = ".bil"  # of the capture that the model is taught on. A .npy has no scale, so it is taught on counts

    def __post_init__(self) -> None:
        self.references, self.model = self.belt.write_references(self.folder), self.folder / "taught.model"
        (self.folder / "nowhere.raw").symlink_to(os.devnull)
        self.record(PATTERN_LINES, self.suffix)
        cost_of("train", self.capture, *self.references, "--labels", self.labels, "-o", self.model)

    def record(self, lines: int, suffix: str = ".bil", labels_suffix: str = ".png") -> None:
        for earlier in self.folder.glob("capture.*"):
            earlier.unlink()
        self.lines, self.capture = lines, self.belt.write(self.folder / f"capture{suffix}", lines)
        self.labels = self.belt.write_labels(self.folder / f"labels{labels_suffix}", lines)

    def lines_in(self, size: int) -> int:
        """Whole patterns."""
        return max(1, round(size / self.belt.pattern.nbytes)) * PATTERN_LINES

    def cost(self, command: str, *more: object, copies: int = 1, **how: int | None) -> Cost:
        """`calibrate` writes to nowhere, so that the disk is not what is timed."""
        labels, out = ["--labels", *[self.labels] * copies], self.folder
        own = {
            "calibrate": ["-o", out / "nowhere.raw"],
            "classify": ["--model", self.model, "-o", out / "found.png"],
            "sort": ["--model", self.model],
            "train": [*labels, "-o", out / "other.model"],
            "compare": [*labels, "-o", out / "comparison.html"],
            "segment": ["-o", out / "found.png"],
        }
        given = [] if command == "info" else [*self.references, *own[command]]
        return cost_of(command, *[self.capture] * copies, *given, *more, **how)


@contextmanager
def lab_of(belt: Belt, suffix: str = ".bil") -> Iterator[Lab]:
    with TemporaryDirectory() as folder:
        yield Lab(belt, Path(folder), suffix)


def rows() -> Iterator[Row]:
    for benchmark in (start_up, workloads, untuned, formats, growth, methods, of_a_line, spreading, memory):
        yield from benchmark()


def start_up() -> Iterator[Row]:
    yield _within("inline --help", "s", cost_of("--help", tries=5).wall_s, 0.3)
    with lab_of(Belt(64, 16, 2)) as lab:
        for command in ("info", *STREAMING, "segment"):
            cost = lab.cost(command, tries=3)
            yield Row(f"{command}, 160 × 64 × 16", "s of CPU", cost.cpu_s, note=f"{cost.peak_mb:.0f} MB")


def workloads() -> Iterator[Row]:
    for name, belt in WORKLOADS.items():
        yield from _tenfold(name, belt, STREAMING)


def untuned() -> Iterator[Row]:
    for belt in UNTUNED:
        yield from _tenfold(f"{belt.samples} × {belt.bands}, {belt.classes} classes", belt, STREAMING)


def growth() -> Iterator[Row]:
    narrow = WORKLOADS["narrow"]
    yield from _tenfold("narrow, pieces of 4 × 4", replace(narrow, piece=(4, 4)), ["sort"], USUAL_BYTES // 10)
    yield from _tenfold("narrow, one endless piece", replace(narrow, piece=None), ["classify", "sort"])
    yield from _tenfold("wide", WORKLOADS["wide"], ["segment"])
    with lab_of(Belt(318, 104)) as lab:
        for command in ("sort", "train"):
            costs = [lab.cost(command, copies=copies, tries=2) for copies in (1, 20, 200)]
            yield _growth_row(f"{command}, captures of 160 × 318 × 104", "captures", (1, 20, 200), costs)


def formats() -> Iterator[Row]:
    with lab_of(WORKLOADS["wide"]) as lab:
        start = lab.cost("classify", tries=3)
        for suffix in (".bil", ".bip", ".bsq", ".npy", ".tif"):
            lab.record(lab.lines_in(10 * USUAL_BYTES), suffix)
            cost = lab.cost("classify", tries=2)
            rate = (lab.lines - PATTERN_LINES) / (cost.cpu_s - start.cpu_s)
            yield Row(f"classify, wide, from {suffix}", "lines/s", rate, note=f"{cost.peak_mb:.0f} MB")


def methods() -> Iterator[Row]:
    with lab_of(Belt(318, 104)) as lab:
        for method in Method:
            costs, options = [], ["--method", method, "--no-draw"]
            for lines in (sizes := (PATTERN_LINES, 5 * PATTERN_LINES, 50 * PATTERN_LINES)):
                lab.record(lines)
                labels = ["--labels", lab.labels] * (method == Method.SS_FCM)
                costs.append(lab.cost("segment", *options, *labels, tries=2 if lines < sizes[-1] else 1))
            yield _growth_row(f"segment --method {method}, 318 × 104", "lines", sizes, costs)


def of_a_line() -> Iterator[Row]:
    """`init`, and then what the line that it makes has kept. It runs for some seconds, in real time."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "line")
        for classifier in ("lda", "svc"):
            shutil.rmtree(folder, ignore_errors=True)
            cost = cost_of("init", folder, "--classifier", classifier)
            yield Row(f"init --classifier {classifier}", "s of CPU", cost.cpu_s, note=f"{cost.peak_mb:.0f} MB")
        with running(edit(folder / "line.toml", {"real_time": False})) as daemon:
            daemon.wait_for(all_up, 240)
            taken = [daemon.ask("record", seconds=seconds) for seconds in (0.1, 1.0, 10.0)]
            daemon.stop()
        sizes = tuple(sum(one["lines"].values()) for one in taken)
        costs = [cost_of("sort", one["folder"], tries=2) for one in taken]
        yield _growth_row("sort, a line's recording", "lines", sizes, costs)
        costs = []
        for days in (sizes := (1, 30, 300)):
            _repeat_counts(folder / "line.state" / FILE, days * 24 * 60)
            costs.append(cost_of("report", folder, "--since", "1971-01-01", "-o", folder / "report.html", tries=2))
        yield _growth_row("report", "days", sizes, costs)


def _repeat_counts(path: Path, minutes: int) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        time, counts = database.execute("SELECT time, counts FROM counts ORDER BY length(counts) DESC").fetchone()
        database.execute("DELETE FROM counts")
        database.executemany("INSERT INTO counts VALUES (?, '', ?)", ((time - 60 * n, counts) for n in range(minutes)))


def spreading() -> Iterator[Row]:
    """By the clock, so the machine must be idle."""

    def on_all_cores(name: str, lab: Lab, command: str, *more: object, copies: int = 1) -> Row:
        one, every = (lab.cost(command, *more, copies=copies, cores=count, tries=2).wall_s for count in (1, None))
        return Row(f"{name}, on {cores()} cores", "s", every, {"on one": one}, lower_is_better=True)

    with lab_of(WORKLOADS["wide"]) as lab:
        lab.record(lab.lines_in(20 * USUAL_BYTES), ".npy")
        for command in STREAMING:
            yield on_all_cores(f"{command}, 4 GB of wide .npy", lab, command)
    with lab_of(Belt(318, 104)) as lab:
        lab.record(5 * PATTERN_LINES)
        yield on_all_cores("sort, 200 captures", lab, "sort", copies=200)
        yield on_all_cores("train, 40 captures", lab, "train", copies=40)
        yield on_all_cores("compare", lab, "compare", "--classifier", "lda,knn,svc,lvq")


def memory() -> Iterator[Row]:
    """Each capture is one stretch of belt, repeated. Three of those stretches are labelled."""
    for name, suffix, labels in (("wide", ".bsq", ".png"), ("narrow", ".bil", ".png"), ("colour", ".npy", ".npy")):
        with lab_of(WORKLOADS[name], suffix) as lab:
            lab.record(lab.lines_in(10_000 * MB), suffix, labels)
            for command in ("info", *STREAMING, "segment"):
                cost = lab.cost(command, cores=None)
                row = _within(f"{command}, 10 GB of {name} {suffix}", "MB", cost.peak_mb, MEMORY_MB)
                yield replace(row, note=f"{cost.cpu_s:.1f} s of CPU")


def _within(name: str, unit: str, value: float, limit: float) -> Row:
    return Row(name, unit, value, {"the limit": limit}, target=1, lower_is_better=True)


def _tenfold(name: str, belt: Belt, commands: Sequence[str], usual: int = USUAL_BYTES) -> Iterator[Row]:
    with lab_of(belt) as lab:
        sizes, costs = (PATTERN_LINES, *(times * max(lab.lines_in(usual), 3 * PATTERN_LINES) for times in (1, 10))), []
        for lines in sizes:
            lab.record(lines)
            costs.append([lab.cost(command, tries=2) for command in commands])
        for command, own in zip(commands, zip(*costs, strict=True), strict=True):
            yield _growth_row(f"{command}, {name}", "lines", sizes, own)


def _growth_row(name: str, unit: str, sizes: tuple[int, ...], costs: Sequence[Cost]) -> Row:
    """The largest input's time, against a straight line through the other two."""
    (least, usual, most), (start, before, after) = sizes, costs
    expected_s = start.cpu_s + (max(before.cpu_s - start.cpu_s, 0) + RESOLUTION_S) * (most - least) / (usual - least)
    told = (f"{size:,} {unit}: {one.cpu_s:.2f} s, {one.peak_mb:.0f} MB" for size, one in zip(sizes, costs, strict=True))
    peers = {"the most that is in proportion": expected_s}
    return Row(name, "s of CPU", after.cpu_s, peers, target=LINEAR, note="; ".join(told), lower_is_better=True)
