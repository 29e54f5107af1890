"""A camera that plays a recording into the line."""

import time
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from numpy.typing import NDArray
from pydantic import Field, StrictBool, model_validator

from drivers.cameras.base import Camera, Frame, FrameFormat
from drivers.settings import Count, Positive, RelativePath, Settings
from inline.errors import InputError
from inline.files.captures import Capture, open_capture


class Recorded(Settings):
    """The camera that `inline ctl record` recorded. Its positions and references lie beside the capture."""

    rows: Annotated[Count, Field(le=8192)]
    samples: Count
    area: StrictBool
    triggered: StrictBool


class ReplaySettings(Settings):
    kind: Literal["replay"]
    capture: RelativePath
    rate_hz: Annotated[Positive, Field(le=1e6)]  # lines a second
    loop: StrictBool = False  # otherwise the daemon finishes when the recording does
    recorded: Recorded | None = None

    @cached_property
    def recording(self) -> Capture:
        return open_capture(self.capture)

    @model_validator(mode="after")
    def _opens(self) -> Self:
        if self.recorded and self.loop:
            raise ValueError("loop: a recording with positions plays once; to loop its lines alone, delete `recorded`")
        try:
            self.format()
        except (InputError, OSError) as error:
            raise ValueError(str(error)) from error
        return self

    @property
    def frames_per_s(self) -> float:
        return self.rate_hz / (self.recorded.rows if self.recorded else 1)

    @property
    def triggered(self) -> bool:
        return bool(self.recorded and self.recorded.triggered)

    @property
    def exposure_us(self) -> float | None:
        return self.recording.exposure_us

    def format(self) -> FrameFormat:
        capture = self.recording
        wavelengths_nm = None if capture.wavelengths_nm is None else tuple(capture.wavelengths_nm.tolist())
        full_scale = capture.full_scale or float("inf")
        form = FrameFormat(1, capture.bands, capture.samples, str(capture.dtype), full_scale, wavelengths_nm)
        return replace(form, **self.recorded.model_dump(exclude={"triggered"})) if self.recorded else form

    def open(self) -> Camera:
        return Replay(self)


class Pace:
    """Says which frames of a free-running camera are due. Frame n is exposed for the n-th period from the start."""

    def __init__(self, frames_per_s: float, start_s: float):
        self._period_s, self._start_s, self._next = 1 / frames_per_s, start_s, 0

    def due(self, now_s: float, most: int) -> list[Frame]:
        first = self._next
        self._next = max(first, min(first + most, int((now_s - self._start_s) / self._period_s + 1e-6)))
        return [Frame(number, self._start_s + (number + 0.5) * self._period_s) for number in range(first, self._next)]

    def wait(self, now_s: float, timeout_s: float) -> None:
        if (wait_s := self._start_s + (self._next + 1) * self._period_s - now_s) > 0:
            time.sleep(min(timeout_s, wait_s))

    def skip_until(self, time_s: float) -> None:
        self._next = max(self._next, int((time_s - self._start_s) / self._period_s))


class Replay:
    def __init__(self, settings: ReplaySettings):
        self._settings, self._capture = settings, settings.recording
        self.exposure_us = settings.exposure_us
        self._played = 0

    def start(self) -> None:
        self._pace = Pace(self._settings.rate_hz, time.monotonic())

    def grab(self, into: NDArray[Any], timeout_s: float) -> list[Frame]:
        if self._played == self._capture.lines:
            if not self._settings.loop:
                raise EOFError
            self._played = 0
        self._pace.wait(time.monotonic(), timeout_s)
        frames = self._pace.due(time.monotonic(), min(len(into), self._capture.lines - self._played))
        if frames:
            into[: len(frames), 0] = self._capture.read(self._played, self._played + len(frames))
            self._played += len(frames)
        return frames

    def shutter(self, closed: bool) -> bool:
        return False

    def close(self) -> None:
        pass
