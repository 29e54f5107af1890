"""A line that is offered more than it can process, and one that simply goes on."""

import statistics
import sys
import time
from typing import Any

import psutil

from inline.line.control import GetStatus, OpenLot, RecordLines, UseRecipe, ask
from inline.line.telemetry import subscribe
from inline.settings.line import LineFile
from inline.settings.places import state_folder
from inline.simulation.trial import daemon_of
from tests.rigs.daemon import edit, running
from tests.rigs.shifts import eventually
from tools.shift.lines import StarterOption, conclude, own_line

SAMPLES = 30
MOST_GROWTH_MB = 5.0


def footprint(status: dict[str, Any]) -> dict[str, tuple[float, int]]:
    """By process: megabytes of its own, and descriptors. The rings are shared, and of one size from the start."""
    pids = {"supervisor": status["pid"]} | {one["name"]: one["pid"] for one in status["stages"] + status["readers"]}
    assert all(pids.values())
    processes = {name: psutil.Process(pid) for name, pid in pids.items()}
    return {
        name: (((memory := one.memory_info()).rss - memory.shared) / 1e6, one.num_fds())
        for name, one in processes.items()
    }


def _tell(status: dict[str, Any], sample: dict[str, tuple[float, int]]) -> None:
    sizes = " ".join(f"{mb:.1f}/{count}" for mb, count in sample.values())
    standing = [notice["code"] for notice in status["faults"] + status["alarms"]]
    print(f"{status['uptime_s']:.0f} s: {status['lines_lost']} lost, {standing}, {sizes}", file=sys.stderr, flush=True)


def _growth(samples: list[dict[str, tuple[float, int]]], figure: int) -> dict[str, float]:
    """By process, from the second quarter of the samples to the last."""
    quarter = max(1, len(samples) // 4)
    parts = samples[quarter : 2 * quarter], samples[-quarter:]
    medians = [{name: statistics.median(one[name][figure] for one in part) for name in samples[0]} for part in parts]
    return {name: round(medians[1][name] - before, 1) for name, before in medians[0].items()}


def _flatness(samples: list[dict[str, tuple[float, int]]]) -> tuple[dict[str, Any], list[str]]:
    memory, descriptors = _growth(samples, 0), _growth(samples, 1)
    figures = {
        "own_memory_mb": round(sum(mb for mb, _ in samples[-1].values())),
        "memory_growth_mb": memory,
        "descriptors": sum(count for _, count in samples[-1].values()),
        "descriptor_growth": sum(descriptors.values()),
    }
    grown = [f"{name} grew by {mb} MB" for name, mb in memory.items() if mb > MOST_GROWTH_MB]
    return figures, grown + [
        f"{name} has {count} more descriptors" for name, count in descriptors.items() if count >= 1
    ]


def _when_all_up(file: LineFile) -> dict[str, Any]:
    def look() -> dict[str, Any] | None:
        status: dict[str, Any] = ask(file.path, GetStatus())
        return status if all(one["up"] for one in status["stages"] + status["readers"]) else None

    return eventually(look)


def soak(minutes: float = 30.0, speed: float = 1.0, starter: StarterOption = None) -> None:
    """Sort for a long time, with a new lot, a recipe change and a recording now and then. `speed` is in m/s."""
    changes = {"belt.speed_m_per_s": speed, "cameras.spectrograph.device.rate_hz": 1000 * speed}
    with own_line(starter, changes | {"records.recordings_mb": 100.0}) as folder:
        file, samples = LineFile.read(folder), []
        state_folder(file.path).mkdir()
        with subscribe(state_folder(file.path), "ready") as telemetry, daemon_of(file):
            next(telemetry.take(600))
            began_s = time.monotonic()
            for sample in range(1, SAMPLES + 1):
                for request in (OpenLot(name=f"soak {sample}"), UseRecipe(), RecordLines(ejections=1)):
                    ask(file.path, request, 60)
                time.sleep(max(0, began_s + 60 * minutes * sample / SAMPLES - time.monotonic()))
                samples.append(footprint(status := _when_all_up(file)))
                _tell(status, samples[-1])
            falls = sum(not message.data["ready"] for _, message in telemetry.take())
    figures, failures = _flatness(samples)
    restarts = sum(one["restarts"] for one in status["stages"] + status["readers"])
    troubles = {"lines_lost": status["lines_lost"], "late": status["late"], "restarts": restarts, "ready_fell": falls}
    figures |= {key: status[key] for key in ("uptime_s", "lines", "pieces", "latency_ms")} | troubles
    conclude(figures, failures + [f"{name}: {count}" for name, count in troubles.items() if count])


def overload(seconds: float = 30.0, times: float = 2.0, starter: StarterOption = None) -> None:
    """Offer a line `times` as many lines as its slowest stage can take with a core to itself."""
    device = "cameras.spectrograph.device"
    with own_line(starter, {f"{device}.loop_lines": 4000, "simulation.coverage": 0.25}) as folder:
        _use_slow_model(folder)
        with running(folder) as daemon:
            first = daemon.wait_for(lambda status: status["lines"], 240)
            stages = [psutil.Process(one["pid"]) for one in first["stages"]]
            before = [sum(one.cpu_times()[:2]) for one in stages]
            last = daemon.wait_for(lambda status: status["uptime_s"] > first["uptime_s"] + 4)
            busiest_s = max(sum(one.cpu_times()[:2]) - spent for one, spent in zip(stages, before, strict=True))
        capacity = (last["lines"] - last["lines_lost"] - first["lines"] + first["lines_lost"]) / busiest_s
        rate = round(times * capacity)
        # The belt is as much faster, and the nozzles as much further off, so that only the work grows.
        faster = {"belt.speed_m_per_s": rate / 1000, f"{device}.rate_hz": float(rate)}
        distances = {f"{table}.reject.distance_mm": 0.3 * rate for table in ("outlets", "simulation.outlets")}
        edit(folder / "line.toml", faster | distances)
        with running(folder) as daemon:
            daemon.wait_for(lambda status: status["lines"] and all(one["up"] for one in status["readers"]), 240)
            time.sleep(2)
            known, statuses, samples = len(daemon.heard("simulation")), [], []
            for _ in range(SAMPLES):
                time.sleep(seconds / SAMPLES)
                daemon.heard("status")  # or the supervisor would hold its 20,000 messages for us
                statuses.append(daemon.ask("status"))
                samples.append(footprint(statuses[-1]))
                _tell(statuses[-1], samples[-1])
            rises = sum(high for one in daemon.heard("simulation")[known:] for _, high in one["ready"])
    figures, failures = _flatness(samples)
    behind_ms = [300 - 1000 * status["gauges"]["reject"]["spare_mm"] / rate for status in statuses]
    lines, lost = (statuses[-1][key] - statuses[0][key] for key in ("lines", "lines_lost"))
    figures |= {
        "capacity_lines_per_s": round(capacity),
        "offered_lines_per_s": rate,
        "share_lost": round(lost / lines, 2),
        "faults": sorted({one["text"] for status in statuses for one in status["faults"]}),
        "verdicts_behind_ms": {"median": round(statistics.median(behind_ms)), "max": round(max(behind_ms))},
        "restarts": sum(one["restarts"] for one in statuses[-1]["stages"]),
    }
    checks = {
        "ready was high": rises or any(status["ready"] for status in statuses),
        "it did not say why": any("overloaded" not in {one["name"] for one in s["faults"]} for s in statuses),
        "verdicts fell more than a second behind": max(behind_ms) > 1000,
        "a stage was restarted": figures["restarts"],
    }
    conclude(figures, failures + [text for text, failed in checks.items() if failed])


def _use_slow_model(folder: Any) -> None:
    """Exact nearest neighbours among many spectra, so that the overload comes at a speed that a belt can have."""
    from inline.files.labels import read_labels
    from inline.spectra.scans import open_scan
    from inline.training.options import TrainingOptions
    from inline.training.train import train

    references, teaching = folder / "references" / "spectrograph", folder / "teaching"
    scan = open_scan(teaching / "spectrograph.hdr", references / "dark.hdr", references / "white.hdr")
    options = TrainingOptions(classifier="knn", per_class=1500, folds=0)
    train([(scan, read_labels(teaching / "spectrograph-labels.png"))], options).save(folder / "fries.model")
