"""The whole line as the daemon, on every core, against ZeroMQ relays that do no work."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from inline.simulation.settings import MOST_COVERAGE_APART
from inline.simulation.starter import write_starter
from inline.stages.dispatch import AHEAD_S
from tests.rigs.daemon import running
from tools.benchmarks.daemons import RIG, Bench, Held, bench
from tools.benchmarks.relays import relay
from tools.benchmarks.timing import Row

SECONDS = float(os.environ.get("INLINE_BENCHMARK_SECONDS", 60))
TRIAL_S = SECONDS / 12  # while a rate is sought
WIDE_BYTES = 1024 * 224 * 2
MOST_MEGABYTES, LONGEST_START_S = 1500, 5


def rows() -> Iterator[Row]:
    for benchmark in (wide, latency, narrow, start, limits):
        yield from benchmark()


def wide() -> Iterator[Row]:
    """Tries well above the target, and then lower rates until one holds."""
    relayed = relay(4, WIDE_BYTES, None)[0]
    with bench("wide") as line:
        tries = (line.hold(ratio * relayed, SECONDS) for ratio in (3.2, 2.9, 2.75, 2.6, 2.5, 2.25, 2, 1.5, 1))
        held = next((one for one in tries if one.kept_up and not one.late), None)
    peers = {"four hops, no work": relayed}
    yield Row("The whole line, wide", "lines/s", held.lines_per_s if held else 0, peers, 2.5, str(held or ""))
    if held:
        yield _memory("wide", held)


def latency() -> Iterator[Row]:
    """A clump is taken apart before any of its pieces is shot, so there are two belts. Also an idle line's CPU.

    The nozzles are near enough for each pulse to be written at once, and not held back.
    """
    with bench("wide") as line:
        for placement, coverage in (("apart", MOST_COVERAGE_APART), ("touching", 0.3)):
            held, peers = (
                line.hold(670, SECONDS, placement=placement, coverage=coverage, travel_s=AHEAD_S),
                {"five hops, no work": relay(5, 100, 670, SECONDS / 2)[1]},
            )
            name = f"Last line to pulse, p99, pieces {placement} on {coverage:.0%} of the belt"
            yield Row(name, "ms", held.latency_ms["p99"], peers, 2.5, str(held), lower_is_better=True)
        held = line.hold(670, TRIAL_S, coverage=0.0)
        yield Row(
            "An empty belt at 670 wide lines/s", "cores", sum(held.cores.values()) - held.cores[RIG], note=str(held)
        )


def narrow() -> Iterator[Row]:
    with bench("narrow") as line:
        held = line.hold(10_000, SECONDS)
    yield Row("The whole line, narrow", "lines/s", held.lines_per_s * held.kept_up, note=str(held), least=10_000)


def start() -> Iterator[Row]:
    """The second start of the demo's line, so that its kernels are cached."""
    with TemporaryDirectory() as folder:
        file = write_starter(Path(folder), "fries")
        for _ in range(2):
            started_s = time.monotonic()
            with running(file.path) as daemon:
                daemon.wait_until_ready()
                seconds = time.monotonic() - started_s
    yield Row("From `inline run` to sorting, with ready high", "s", seconds, most=LONGEST_START_S)


def limits() -> Iterator[Row]:
    """The highest rate with no line lost, beside what `inline check` predicts."""
    for cameras, classifier in (
        (("wide",), "lda"),
        (("thesis",), "svc"),
        (("narrow",), "lda"),
        (("colour",), "qda"),
        (("thesis", "colour"), "qda"),
    ):
        with bench(*cameras, classifier=classifier) as line:
            yield from _limit(line, f"{' and '.join(cameras)}, {classifier}")


def _limit(line: Bench, name: str) -> Iterator[Row]:
    predicted = line.predicted()
    most = line.most_held(predicted, TRIAL_S)
    held = line.hold(0.9 * most or 1000, TRIAL_S)
    yield Row(f"The whole line at its limit, {name}", "lines/s", most, note=f"At nine tenths of that: {held}")
    if most < line.fastest:
        yield Row(
            f"What `inline check` predicts, {name}", "of the limit", predicted / max(most, 1), least=0.75, most=1.25
        )
    yield _memory(name, held)


def _memory(name: str, held: Held) -> Row:
    return Row(f"Memory, {name}", "MB", held.megabytes, most=MOST_MEGABYTES)
