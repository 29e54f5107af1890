"""The whole line as the daemon, fed from lines drawn beforehand, against ZeroMQ relays that do no work."""

import multiprocessing
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tools.benchmarks.timing import Row

SECONDS = float(os.environ.get("INLINE_BENCHMARK_SECONDS", 60))
WIDE, NARROW = (
    {"from_nm": 400.0, "to_nm": 1000.0, "bands": 224},
    [460.0, 520.0, 580.0, 640.0, 675.0, 720.0, 800.0, 880.0],
)
SAMPLES, MM_PER_PIXEL = 1024, 0.4
LINE_BYTES = SAMPLES * 224 * 2
RIGS = ("simulated-plant",)


class Held(NamedTuple):
    lines_per_s: float
    lines_lost: int
    late: int
    latency_ms: dict
    cores: dict[str, float]
    megabytes: float

    def __str__(self) -> str:
        cores = ", ".join(f"{name} {share:.0%}" for name, share in self.cores.items())
        return (
            f"simulated; {self.lines_lost} lines lost and {self.late} shots late in {SECONDS:g} s, p99 latency "
            f"{self.latency_ms['p99']} ms, {self.megabytes:.0f} MB. Of a core: {cores}"
        )


def rows() -> Iterator[Row]:
    for benchmark in (wide, narrow, latency):
        yield from benchmark()


def wide() -> Iterator[Row]:
    """Tries the target first, and then lower rates until one holds."""
    relayed = relay(4, LINE_BYTES, None)[0]
    for rate in (2.55 * relayed, 2 * relayed, 1.5 * relayed, relayed, 830):
        if not (held := hold(WIDE, rate)).lines_lost + held.late:
            break
    ours = 0 if held.lines_lost + held.late else held.lines_per_s
    yield Row("The whole line, wide, 30% covered", "lines/s", ours, {"four hops, no work": relayed}, 2.5, str(held))


def narrow() -> Iterator[Row]:
    held = hold(NARROW, 10_000)
    yield Row(
        "The whole line, narrow, 30% covered", "lines/s", 0 if held.lines_lost else held.lines_per_s, note=str(held)
    )


def latency() -> Iterator[Row]:
    held, peers = hold(WIDE, 670), {"five hops, no work": relay(5, 100, 670)[1]}
    yield Row("Last line to pulse, p99", "ms", held.latency_ms["p99"], peers, 2.5, str(held), lower_is_better=True)


def line_in(folder: Path, spectrum, lines_per_s: float, changes=()):
    """The demo's line, wider and faster, with a linear model taught for it."""
    import shutil

    from inline.settings.line import LineFile
    from inline.simulation.starter import TEMPLATES, teach
    from tests.rigs.daemon import edit

    shutil.copytree(TEMPLATES / "fries", folder, dirs_exist_ok=True)
    device = {"kind": "simulated", "samples": SAMPLES, "spectrum": spectrum, "mm_per_pixel": MM_PER_PIXEL}
    device |= {"rate_hz": float(round(lines_per_s)), "loop_lines": 1009, "exposure_us": 50.0}
    settings = {
        "belt.speed_m_per_s": round(lines_per_s) * MM_PER_PIXEL / 1000,
        "cameras.spectrograph": {"mm_per_pixel": MM_PER_PIXEL, "device": device},
        "outlets.reject.valves": 82,
        "outlets.reject.distance_mm": 400.0,
        "simulation": {"width_mm": SAMPLES * MM_PER_PIXEL, "coverage": 0.3, "placement": "touching", "seed": 1},
    }
    edit(folder / "recipe.toml", {"rim_pixels": 2, "ejected_share": None})
    file = LineFile.read(edit(folder / "line.toml", settings | dict(changes)))
    teach(file, "lda")
    return file


def hold(spectrum, lines_per_s: float, changes=()) -> Held:
    import psutil

    from tests.rigs.daemon import running

    with TemporaryDirectory() as folder, running(line_in(Path(folder), spectrum, lines_per_s, changes).path) as daemon:
        first = daemon.wait_for(lambda status: status["lines"], within_s=600)
        pids = {"supervisor": first["pid"]} | {one["name"]: one["pid"] for one in first["stages"] + first["readers"]}
        processes = {name: psutil.Process(pid) for name, pid in pids.items()}
        for process in processes.values():
            process.cpu_percent()
        until_s, last = time.monotonic() + SECONDS, first
        while time.monotonic() < until_s and not last["lines_lost"]:
            time.sleep(0.5)
            last = daemon.heard("status")[-1]
            daemon.heard("verdict").clear()
        cores = {name: process.cpu_percent() / 100 for name, process in processes.items()}
        megabytes = sum(one.memory_full_info().pss for name, one in processes.items() if name not in RIGS) / 1e6
        megabytes -= 1009 * SAMPLES * daemon.file.line.mounts[0].format.bands * 2 / 1e6  # the lines drawn beforehand
    rate = (last["lines"] - first["lines"]) / max(last["uptime_s"] - first["uptime_s"], 0.1)
    return Held(min(rate, lines_per_s), last["lines_lost"], last["late"], last["latency_ms"], cores, megabytes)


def relay(hops: int, size: int, per_s: float | None, seconds: float = 5) -> tuple[float, float]:
    """Messages a second and their p99 delay in ms, at the line's own priority. With no rate, as fast as it goes."""
    spawn = multiprocessing.get_context("spawn")
    results, ready = spawn.Queue(), spawn.Barrier(hops + 1)
    arguments = hops, size, per_s, seconds, os.getpid(), ready, results
    processes = [spawn.Process(target=_hop, args=(place, *arguments), daemon=True) for place in range(hops + 1)]
    for process in processes:
        process.start()
    try:
        return results.get(timeout=seconds + 60)
    finally:
        for process in processes:
            process.kill()


def _hop(place, hops, size, per_s, seconds, run, ready, results) -> None:
    import struct

    import zmq

    from inline.line.priority import be_punctual

    context = zmq.Context()
    inbox, outbox = context.socket(zmq.PULL), context.socket(zmq.PUSH)
    inbox.rcvhwm = outbox.sndhwm = 16
    inbox.bind(f"ipc://@inline-relay-{run}-{place}")
    outbox.connect(f"ipc://@inline-relay-{run}-{min(place + 1, hops)}")
    with suppress(PermissionError):
        be_punctual(40)
    ready.wait()
    time.sleep(0.5)  # for every hop to connect
    started_s, delays_s, content = time.monotonic(), [], bytearray(size)
    while place == 0 and time.monotonic() < started_s + seconds + 1:
        time.sleep(1 / per_s if per_s else 0)
        struct.pack_into("d", content, 0, time.monotonic())
        outbox.send(content, copy=size < 65_536)
    while 0 < place < hops:
        outbox.send(inbox.recv(copy=size < 65_536), copy=size < 65_536)
    while place == hops and time.monotonic() < started_s + seconds:
        (sent_s,) = struct.unpack_from("d", inbox.recv(copy=size < 65_536))
        delays_s.append(time.monotonic() - sent_s)
    if delays_s:
        results.put((len(delays_s) / seconds, 1000 * sorted(delays_s)[int(0.99 * len(delays_s))]))
    time.sleep(5)
