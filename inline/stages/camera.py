"""Unpacks a device's frames into the ring."""

import math
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any

from drivers.cameras.base import Camera, Frame
from inline.settings.budget import Budget
from inline.stages.base import Context, Stage
from inline.stages.faults import Fault
from inline.stages.folding import FoldedCamera
from inline.stages.messages import Command, End, Frames, Message, Shutter, Start, Stop
from inline.stages.sizes import most_frames

GRAB_S = 0.02
# Each message wakes every stage, which costs more than a line's work. So a fast camera's frames go several at a time,
# and so do any camera's once no product has been seen for a while. A pause takes this share of the software's time.
FAST_PER_S, FAST_SHARE, LONGEST_FAST_PAUSE_S = 1250, 0.1, 0.004
IDLE_AFTER_S, IDLE_SHARE, LONGEST_IDLE_PAUSE_S = 0.5, 0.12, 0.015


class CameraStage(Stage):
    def __init__(self, context: Context, device: Camera | None = None):
        super().__init__(context)
        assert context.raw
        self._ring, mount = context.raw, self.line.mounts[context.camera]
        self._rows, self._most_frames = mount.format.rows, most_frames(mount)
        software_s, fast = Budget.of(self.line).software_ms / 1000, mount.device.frames_per_s > FAST_PER_S
        self._pause_s = min(FAST_SHARE * software_s, LONGEST_FAST_PAUSE_S) if fast else 0.0
        self._idle_pause_s = min(IDLE_SHARE * software_s, LONGEST_IDLE_PAUSE_S)
        self._tiles_written, self._product_seen_s = -1, 0.0
        self._device = device or _open(context)
        if len(mount.views_deg) > 1:
            self._device = FoldedCamera(self._device, mount.device.format(), mount.white_strip)
        self._due_s, self._stopping = math.inf, False
        self.gauges["exposure_us"] = self._device.exposure_us

    def obey(self, command: Command) -> Any:
        match command:
            case Start():
                self._device.start()
                self._due_s = -math.inf
            case Stop():
                self._stopping, self._due_s = True, -math.inf
            case Shutter(closed):
                return self._device.shutter(closed)
        return None

    def due_s(self) -> float:
        return self._due_s

    def poll(self) -> Iterator[Message]:
        if self.context.clock() < self._due_s:
            return
        if not self._stopping:
            try:
                yield from self._grab()
            except EOFError:
                self._stopping = True
        if self._stopping:
            self.finished, self._due_s = True, math.inf
            yield End(self.context.camera)

    def _grab(self) -> Iterator[Frames]:
        count = min(self._most_frames, self._ring.room_before_wrap // self._rows)
        entry, slots = self._ring.claim(count * self._rows)
        frames = self._device.grab(slots.reshape(count, self._rows, *slots.shape[1:]), GRAB_S)
        if not frames:
            return
        self._ring.publish(entry, len(frames) * self._rows)
        now_s = self.context.clock()
        self._due_s = now_s + (self._pause(now_s, frames[-1]) if len(frames) < count else 0)
        damaged = [frame for frame in frames if frame.damage]
        if damaged:
            name = list(self.line.cameras)[self.context.camera]
            self.raise_fault(Fault.FRAMES_DAMAGED, f"{name}: {damaged[0].damage}", for_s=10)
        ids, times_s = [frame.id for frame in frames], [frame.time_s for frame in frames]
        yield Frames(self.context.camera, entry, ids, times_s, [frame.id for frame in damaged], self.context.restarts)

    def _pause(self, now_s: float, last: Frame) -> float:
        assert self.context.tiles
        if self._tiles_written != (written := self.context.tiles.written):
            self._tiles_written, self._product_seen_s = written, now_s
        if last.by_arrival:
            return min(self._pause_s, 1 / FAST_PER_S)
        return self._idle_pause_s if now_s - self._product_seen_s > IDLE_AFTER_S else self._pause_s

    def close(self) -> None:
        self._device.close()


def _open(context: Context) -> Camera:
    device = context.file.line.mounts[context.camera].device
    if device.kind != "simulated":
        return device.open()
    camera: Camera = resolve_name("inline.simulation.camera:SimulatedCamera")(context.file, context.camera)
    return camera
