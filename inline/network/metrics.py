"""The line's status as Prometheus metrics. docs/telemetry.md is checked against the table."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from inline.line.state import State
from inline.stages.faults import Fault

Status = dict[str, Any]
Samples = Iterable[tuple[str, float | None]]  # by the label's value


class Metric(NamedTuple):
    meaning: str
    read: Callable[[Status], Samples]
    label: str | None = None


def _count(meaning: str, name: str) -> Metric:
    return Metric(meaning, lambda now: [("", now["counters"].get(name, 0))])


def _counts(meaning: str, prefix: str, label: str) -> Metric:
    def read(now: Status) -> Samples:
        return [(name.removeprefix(prefix), n) for name, n in now["counters"].items() if name.startswith(prefix)]

    return Metric(meaning, read, label)


def _processes(meaning: str, key: str) -> Metric:
    return Metric(meaning, lambda now: [(one["name"], one[key]) for one in now["stages"] + now["readers"]], "process")


def _faults(now: Status) -> Samples:
    standing = {notice["code"] for notice in now["faults"] + now["alarms"]}
    return [(fault.key, fault.code in standing) for fault in Fault]


def _latency(now: Status) -> Samples:
    return [(name, ms and ms / 1000) for name, ms in now["latency_ms"].items()]


METRICS = {
    "inline_state": Metric(
        "1 for the line's state.", lambda now: [(one, one == now["state"]) for one in State], "state"
    ),
    "inline_ready": Metric("The ready output.", lambda now: [("", now["ready"])]),
    "inline_fault": Metric("1 while that fault or alarm stands.", _faults, "name"),
    "inline_lines_total": _count("Lines, inspected or lost.", "lines"),
    "inline_lines_lost_total": _counts("Lines that were not inspected.", "lost/", "cause"),
    "inline_pieces_total": _counts("Pieces graded.", "grade/", "grade"),
    "inline_ejected_total": _count("Pieces that were to be ejected.", "ejected"),
    "inline_over_limit_total": _counts("Pieces that a limit kept from a better grade.", "limit/", "limit"),
    "inline_shots_total": _count("Shots fired.", "shots"),
    "inline_unfired_total": _counts("Shots not fired.", "unfired/", "cause"),
    "inline_latency_seconds": Metric("From a piece's last line to its pulses.", _latency, "figure"),
    "inline_belt_meters_per_second": Metric(
        "The belt's speed.", lambda now: [("", now["gauges"].get("reject", {}).get("speed_m_per_s"))]
    ),
    "inline_process_up": _processes("1 while that process answers.", "up"),
    "inline_restarts_total": _processes("Restarts of that process.", "restarts"),
    "inline_uptime_seconds": Metric("Since the daemon started.", lambda now: [("", now["uptime_s"])]),
}


class LineCollector(Collector):
    """Gives nothing while the supervisor is silent, so that old figures are not taken for new."""

    def __init__(self, status: Callable[[], Status | None]):
        self._status = status

    def collect(self) -> Iterator[Family]:
        if not (now := self._status()):
            return
        for name, metric in METRICS.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(name, metric.meaning, labels=["line", *filter(None, [metric.label])])
            for label, value in metric.read(now):
                if value is not None:
                    family.add_metric([now["line"], label], float(value))
            yield family
