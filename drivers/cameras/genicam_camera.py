"""What every GenICam camera shares: set-up, streaming, and noticing that it has failed."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from drivers.cameras.base import Frame
from drivers.cameras.buffers import Buffers, IncompleteError, MisfitError
from drivers.cameras.configuration import configure, exposure_of, rate_of
from drivers.cameras.features import GENICAM_ERRORS, cause_of
from drivers.cameras.frame_ids import FrameIds
from drivers.cameras.picture import PictureCheck
from drivers.cameras.pixel_formats import name_of
from drivers.cameras.producers import find_device
from drivers.cameras.settings import GenICamSettings
from drivers.cameras.timing import FrameClock, Latch, Timing
from drivers.cameras.unpacking import Unpacker
from drivers.errors import DeviceError

INCOMPLETE = "a frame arrived incomplete: packets are being lost, so check the cable, the packet size and the load"

BUFFERED_S = 0.5
FEWEST_BUFFERS, MOST_BUFFERS, MOST_BUFFER_BYTES = 8, 4096, 192 << 20
SILENCE_S = 0.4  # beyond two frames' time
FIRST_FRAME_S = 2.0
LASTING_DAMAGE_S, LASTING_DAMAGE_FRAMES = 1.0, 4
CHECK_EVERY_S = 0.2
LATCHES = (("TimestampLatch", "TimestampLatchValue"), ("GevTimestampControlLatch", "GevTimestampValue"))

SettingsT = TypeVar("SettingsT", bound=GenICamSettings)


class GenICamCamera(ABC, Generic[SettingsT]):
    """Needs a spawned process of its own: a waiting fetch holds the GIL, and a lost device stays lost until exit."""

    exposure_us: float | None

    def __init__(self, settings: SettingsT) -> None:
        self.settings = settings
        self._layout, frame = settings.layout(), settings.format()
        self._frame_type = ((frame.rows, frame.bands, frame.samples), np.dtype(frame.dtype))
        self._unpacker = Unpacker(self._layout)
        self._picture = PictureCheck(self._layout.stored_rows, self._layout.row_bytes, settings.saturation)
        self._picture.warm(self._unpacker.warm())
        self._closed = False
        self._producer, self.device = find_device(settings.producer, settings.serial)
        try:
            self._acquirer, self.features = self._producer.open(self.device, chunks=settings.timestamps == "chunk")
        except DeviceError:
            self._producer.close()
            raise
        try:
            with self._failing_as("cannot be set up"):
                self._set_up()
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def _shape_image(self) -> None:
        """Sets the features that decide the image's size."""

    def _rate_features(self) -> tuple[str, ...]:
        return ("AcquisitionFrameRate", "AcquisitionFrameRateAbs")

    def _trigger_selector(self) -> str:
        return "FrameStart"

    def _declared_size(self) -> tuple[int | None, int | None]:
        return self.features.read_any("Width"), self.features.read_any("Height")

    def _set_up(self) -> None:
        settings, features = self.settings, self.features
        if len(self._acquirer.data_streams) != 1:
            raise DeviceError(f"{self.device} has {len(self._acquirer.data_streams)} streams, and one is needed")
        configure(features, settings, self._shape_image, self._trigger_selector(), self._rate_features())
        self.exposure_us = exposure_of(features)
        exposure_s = (self.exposure_us or 0) / 1e6
        line_s = 1 / rate_of(features, settings, self._rate_features())
        lines = settings.exposures_per_frame
        self._timing = Timing(
            period_s=lines * line_s,
            triggered=settings.triggered,
            stamp_s=exposure_s / 2 * (1 if settings.stamped_at == "exposure end" else -1),
            arrival_s=(lines - 1) * line_s + exposure_s / 2 + settings.delivery_ms / 1000,
            open_ended=settings.triggered and lines > 1,
        )
        self._latch_names = next((pair for pair in LATCHES if features.read_any(pair[1]) is not None), None)
        self._buffers = Buffers(self._acquirer, self._layout)
        if self._timing.open_ended and (not self._latch_names or settings.timestamps == "none"):
            raise self._untimed()
        self._check_declared_image()
        if not settings.triggered:
            self._check_delivered_image()

    def _check_declared_image(self) -> None:
        layout, (width, height) = self._layout, self._declared_size()
        code = self.features.choices("PixelFormat").get(self.features.read("PixelFormat"), layout.pixels.code)
        found = (layout.width if width is None else width, layout.height if height is None else height, code)
        if found != (layout.width, layout.height, layout.pixels.code):
            raise DeviceError(
                f"{self.device} is set to {found[0]} × {found[1]} {name_of(code)}, "
                f"but its settings give {layout.width} × {layout.height} {layout.pixels.name}"
            )

    def _check_delivered_image(self) -> None:
        """Some devices accept a format and send another."""
        self._start_stream(FEWEST_BUFFERS)
        limit_s, buffer, cause = FIRST_FRAME_S + 2 * self._timing.period_s, None, None
        end_s = time.monotonic() + limit_s
        while buffer is None and (time.monotonic() < end_s or (not cause and self._buffers.waiting())):
            try:
                buffer = self._buffers.fetch()
            except IncompleteError:
                cause = INCOMPLETE
        if buffer is None:
            cause = cause or f"it sent no frame in {limit_s:.1f} s: check the firewall, the packet size and any trigger"
            raise DeviceError(f"{self.device}: {cause}")
        try:
            self._buffers.image(buffer)
        except MisfitError as misfit:
            raise DeviceError(f"{self.device}: {misfit}") from None
        self._acquirer.stop()

    def _start_stream(self, buffers: int) -> None:
        self._acquirer.num_buffers = max(buffers, self._acquirer.min_num_buffers)
        self._acquirer.start()

    def start(self) -> None:
        if self._acquirer.is_acquiring():
            return
        self._ids = FrameIds()
        self._clock: FrameClock | None = None
        self._damaged, self._damaged_since_s = 0, 0.0
        self._alert: str | None = None
        with self._failing_as("does not start"):
            self._missed = self._missed_triggers()
            size = self.features.read_any("PayloadSize") or self._layout.stored_rows * self._layout.row_bytes
            wanted = min(round(BUFFERED_S / self._timing.period_s), MOST_BUFFERS, MOST_BUFFER_BYTES // size)
            self._empty_s = time.monotonic()
            self._start_stream(max(wanted, FEWEST_BUFFERS))
        self._checked_s = time.monotonic()
        self._heard_s = self._checked_s + FIRST_FRAME_S

    @property
    def timed_by(self) -> str | None:
        """What the frames' times come from, once there has been a frame."""
        return self._clock.method if self._clock else None

    def grab(self, into: NDArray[Any], timeout_s: float) -> list[Frame]:
        if (into.shape[1:], into.dtype) != self._frame_type or not into.flags.c_contiguous:
            raise ValueError(f"frames need contiguous memory of shape and type {self._frame_type}")
        frames: list[Frame] = []
        end_s, waiting = time.monotonic() + timeout_s, 0
        try:
            while len(frames) < len(into):
                asked_s = time.monotonic()
                if frame := self._next(into[len(frames)]):
                    frames.append(frame)
                    asked_s = self._heard_s = time.monotonic()
                    waiting = waiting - 1 if waiting > 1 else self._buffers.waiting()
                else:
                    waiting = self._buffers.waiting()
                if not waiting:
                    self._empty_s = asked_s
                    if frames or asked_s >= end_s:
                        break
                    self._check_device(asked_s, heard=False)
                elif not frame and asked_s >= end_s:
                    break
            self._check_device(time.monotonic(), heard=bool(frames))
        except GENICAM_ERRORS as error:
            raise DeviceError(f"{self.device} is lost; check its cable and power: {cause_of(error)}") from None
        return frames

    def _next(self, into: NDArray[Any]) -> Frame | None:
        buffers = self._buffers
        try:
            buffer = buffers.fetch()
        except IncompleteError:
            now_s = time.monotonic()
            time_s = (
                self._clock.guess_s(now_s, self._empty_s) if self._clock else self._empty_s - self._timing.arrival_s
            )
            return self._noted(Frame(self._ids.next(None), time_s, INCOMPLETE, by_arrival=True), now_s)
        if buffer is None:
            return None
        arrived_s = time.monotonic()
        try:
            if self._clock is None:
                self._clock, self._ticks_of = self._choose_clock(buffer)
            frame_id = self._ids.next(buffers.ask(buffer, "frame_id"))
            time_s = self._clock.time_s(frame_id, self._ticks_of(buffer), arrived_s, self._empty_s)
            if self._timing.open_ended and not self._clock.latched:
                raise self._untimed()
            raw, stride = buffers.image(buffer)
            unpacked = self._unpacker.unpack(raw, stride, into)
            damage = self._picture.damage(raw, stride, unpacked) if self.settings.check_picture else None
        except MisfitError as misfit:
            damage = str(misfit)
        finally:
            buffers.give_back(buffer)
        damage, self._alert = damage or self._alert, None
        return self._noted(Frame(frame_id, time_s, damage, not (self._clock and self._clock.latched)), arrived_s)

    def _noted(self, frame: Frame, now_s: float) -> Frame:
        """Damage that lasts is a failure of the device, which setting it up again may cure."""
        if not frame.damage:
            self._damaged = 0
            return frame
        if not self._damaged:
            self._damaged_since_s = now_s
        self._damaged += 1
        if self._damaged >= LASTING_DAMAGE_FRAMES and now_s - self._damaged_since_s > LASTING_DAMAGE_S:
            raise DeviceError(f"{self.device} sends only damaged frames: {frame.damage}")
        return frame

    def _choose_clock(self, buffer: Any) -> tuple[FrameClock, Callable[[Any], int | None]]:
        """Ticks come first, since a latch counts the same ones. A producer's nanoseconds may be its own clock's."""
        ask, source = self._buffers.ask, self.settings.timestamps
        ticks_per_s = self.features.read_any("GevTimestampTickFrequency", "DeviceTimestampFrequency")
        ticks_per_s = ticks_per_s or ask(self._acquirer.device.module, "timestamp_frequency")
        latch = self._latch if self._latch_names else None
        if source == "chunk":
            return FrameClock(self._timing, ticks_per_s or 1e9, latch), lambda _: self.features.read("ChunkTimestamp")
        if source == "buffer" and ticks_per_s and ask(buffer, "timestamp"):
            return FrameClock(self._timing, ticks_per_s, latch), lambda buffer: ask(buffer, "timestamp")
        # Without a tick frequency, the standard has a camera count nanoseconds.
        question = "timestamp_ns" if ask(buffer, "timestamp_ns") else "timestamp"
        return FrameClock(self._timing, 1e9 if source == "buffer" else 0, latch), lambda buffer: ask(buffer, question)

    def _latch(self) -> Latch:
        assert self._latch_names
        command, value = self._latch_names
        node = self.features.node(command)
        before_s = time.monotonic()
        node.execute()
        after_s = time.monotonic()
        return Latch(self.features.read(value), before_s, after_s)

    def _check_device(self, now_s: float, heard: bool) -> None:
        """To harvesters, an unplugged camera is one more timeout."""
        silent_s = self._empty_s - self._heard_s
        too_silent = not self.settings.triggered and silent_s > SILENCE_S + 2 * self._timing.period_s
        if now_s - self._checked_s < CHECK_EVERY_S and not too_silent:
            return
        self._checked_s = now_s
        if not heard and not self._answers():
            raise DeviceError(f"{self.device} no longer answers: it is unplugged, or has lost power")
        if too_silent:
            raise DeviceError(
                f"{self.device} answers, but has sent no frame for {silent_s:.1f} s: "
                "it may have overheated, or its stream is blocked"
            )
        if self._clock:
            self._clock.synchronise()
        missed, before = self._missed_triggers(), self._missed
        self._missed = missed
        if missed > before:
            self._alert = f"the camera missed {missed - before} triggers: shorten the exposure, or slow the belt"

    def _untimed(self) -> DeviceError:
        return DeviceError(
            f"{self.device} has no timestamps with a latch, so a frame of several triggered lines cannot be timed; "
            "set rows = 1, or let it run free"
        )

    def _missed_triggers(self) -> int:
        trigger = self.settings.trigger
        return int(self.features.read(trigger.missed_counter)) if trigger and trigger.missed_counter else 0

    def _answers(self) -> bool:
        try:
            return self.features.read_any("Width", "PixelFormat", "PayloadSize") is not None
        except GENICAM_ERRORS:
            return False

    def shutter(self, closed: bool) -> bool:
        self._picture.covered = closed
        return False

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            if self._answers():
                self._producer.close()
            else:
                self._producer.abandon()

    @contextmanager
    def _failing_as(self, failure: str) -> Iterator[None]:
        try:
            yield
        except GENICAM_ERRORS as error:
            raise DeviceError(f"{self.device} {failure}: {cause_of(error)}") from None
