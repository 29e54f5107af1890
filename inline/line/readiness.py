"""Follows the ready output, also while the stage that hears the controller is down."""

from collections.abc import Iterator

import msgspec

from inline.line.reports import Report
from inline.settings.line import Line
from inline.stages.events import ReadyChanged


class ReadyWatch:
    """Gives each change with its UTC time.

    A controller that is cut off drops ready before we can know, so a fall is dated from when ready was surely high.
    """

    def __init__(self, line: Line):
        self._nearest_mm = min(outlet.distance_mm for outlet in line.outlets.values())
        self._unsure_s = getattr(line.controllers[line.main_controller], "silence_ms", 250.0) / 1000
        self._surely_high: tuple[float, float] | None = None  # the time, and the belt at the nozzles

    def hear(self, report: Report) -> Iterator[tuple[float, ReadyChanged]]:
        for topic, content in report.events:
            if topic == "ready":
                change = msgspec.json.decode(content, type=ReadyChanged)
                if change.ready:
                    self._surely_high = report.time, change.along_mm
                    yield report.time, change
                else:
                    yield from self.fall()
        if self._surely_high and "travel_mm" in report.gauges:
            along_mm = report.gauges["travel_mm"] - self._nearest_mm
            unsure_mm = 1000 * report.gauges["speed_m_per_s"] * self._unsure_s
            self._surely_high = max(self._surely_high, (report.time - self._unsure_s, along_mm - unsure_mm))

    def fall(self) -> Iterator[tuple[float, ReadyChanged]]:
        if self._surely_high:
            (at, along_mm), self._surely_high = self._surely_high, None
            yield at, ReadyChanged(False, round(along_mm, 3))
