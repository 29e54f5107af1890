"""Orders frames, finds gaps, gives rows their place on the belt, and stamps them with the settings in force there."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from inline.stages.base import Context, Stage
from inline.stages.faults import Fault
from inline.stages.messages import Command, Commit, End, Frames, Message, Start, Strip
from inline.stages.placing import Placer

SILENCE_S, FIRST_FRAME_S = 0.25, 3.0


class _Stretch(NamedTuple):
    from_mm: float
    setup: int
    former_setup: int
    setup_from_mm: float


class AssembleStage(Stage):
    def __init__(self, context: Context):
        super().__init__(context)
        cameras = enumerate(zip(self.line.mounts, self.line.geometries, strict=True))
        self._placers = [Placer(camera, mount, geometry, context.travel) for camera, (mount, geometry) in cameras]
        self._calibrations = [0] * len(self._placers)
        self._stretches: list[_Stretch] = []
        self._heard: dict[int, float] = {}  # by camera: the last time that it spoke, or had no reason to
        self._running = set(range(len(self._placers)))
        self._next_watch_s = 0.0

    def receive(self, messages: Sequence[Message]) -> Iterator[Message]:
        for message in messages:
            if isinstance(message, Frames):
                self._heard[message.camera] = self.context.clock()
                for strip in self._placers[message.camera].place(message):
                    yield from self._stamped(strip)
            elif isinstance(message, Strip):  # a recording's lines have their places already
                self._placers[message.camera].complete_mm = message.edges_mm[-1]
                yield from self._stamped(message)
            elif isinstance(message, End):
                self._running.discard(message.camera)
                self.finished = not self._running
                yield message

    def obey(self, command: Command) -> Any:
        if isinstance(command, Start):  # any other camera's driver notices that no first frame comes
            for camera, mount in enumerate(self.line.mounts):
                if mount.device.triggered and mount.device.kind != "replay":
                    self._heard.setdefault(camera, self.context.clock() + FIRST_FRAME_S)
        if not isinstance(command, Commit):
            return None
        if command.camera is not None:
            self._calibrations[command.camera] = command.number
            return None
        return self._commit(command.number)

    def _commit(self, setup: int) -> float | None:
        """Returns where the setup starts, unless that is with the first line."""
        ahead_mm = max(placer.complete_mm for placer in self._placers)
        behind_mm = min(placer.complete_mm for placer in self._placers)
        if ahead_mm == -math.inf or not self._stretches:
            self._stretches = [_Stretch(-math.inf, setup, setup, -math.inf)]
            return None
        while len(self._stretches) > 1 and self._stretches[1].from_mm < behind_mm:
            del self._stretches[0]
        if self._stretches[-1].setup_from_mm > ahead_mm:
            del self._stretches[-2:]  # no line has had that one

        # A piece must never span two changes, nor the double labels of one and the start of the next.
        last, longest_mm = self._stretches[-1], 1.1 * self.line.belt.longest_piece_mm
        from_mm = max(ahead_mm + 0.001, last.setup_from_mm + 2 * longest_mm)
        self._stretches.append(_Stretch(from_mm, setup, last.setup, from_mm))
        self._stretches.append(_Stretch(from_mm + longest_mm, setup, setup, from_mm))
        return from_mm

    def _stamped(self, strip: Strip) -> Iterator[Strip]:
        strip.calibration = self._calibrations[strip.camera]
        index = len(self._stretches) - 1
        while index and self._stretches[index].from_mm > strip.edges_mm[0]:
            index -= 1
        _, strip.setup, strip.former_setup, strip.setup_from_mm = self._stretches[index]
        if not strip.loss and index + 1 < len(self._stretches):
            cut = bisect_left(strip.edges_mm, self._stretches[index + 1].from_mm)
            if cut < strip.lines:
                yield strip.part(0, cut)
                yield from self._stamped(strip.part(cut, strip.lines))
                return
        yield strip

    def due_s(self) -> float:
        return self._next_watch_s

    def poll(self) -> Iterator[Message]:
        now_s = self.context.clock()
        if now_s >= self._next_watch_s:
            self._next_watch_s = now_s + SILENCE_S / 5
            self.set_fault(Fault.CAMERA_LOST, next(self._silent_cameras(now_s), None))
        return iter(())

    def _silent_cameras(self, now_s: float) -> Iterator[str]:
        """A triggered camera is as much slower as the belt is, and silent while that stands."""
        pace = self.context.travel.speed_mm_s() / self.line.belt.speed_mm_s
        for camera, (name, mount) in enumerate(self.line.cameras.items()):
            if camera not in self._heard or camera not in self._running:
                continue
            if mount.device.triggered and pace < 0.05:
                self._heard[camera] = now_s
            frame_s = 1 / mount.device.frames_per_s / (max(pace, 0.05) if mount.device.triggered else 1)
            if now_s - self._heard[camera] > SILENCE_S + 2 * frame_s:
                yield f"{name}: no frames" + " although the belt is moving" * mount.device.triggered
