"""Tells product from belt, and turns product pixels into tiles of reflectance."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from inline.settings.budget import Budget
from inline.settings.bundles import Bundle, Calibration
from inline.settings.line import CameraMount
from inline.sharing import Sharing
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References
from inline.stages.base import Context, Prepared, Stage
from inline.stages.messages import End, Loss, Message, Strip, Tiled
from inline.stages.sizes import most_lines
from inline.stages.watch import PictureWatch


def calibrator_of(calibration: Calibration, mount: CameraMount) -> Calibrator:
    references, belt = References.from_bytes(calibration.references), Belt.from_bytes(calibration.belt)
    return Calibrator(references, belt, mount.white_strip)


class CalibrateStage(Stage):
    def __init__(self, context: Context):
        super().__init__(context)
        assert context.raw
        assert context.tiles
        self._raw, self._tiles = context.raw, context.tiles
        self._name, self._mount = list(self.line.cameras.items())[context.camera]
        self._most_lines, self._last_chance_mm = most_lines(self._mount), Budget.of(self.line).last_chance_mm
        self._pool = ThreadPoolExecutor(context.workers)
        self._sharing = Sharing((self._pool, context.workers))
        self._calibrators: Prepared[Calibrator] = Prepared()
        self._calibration = 0
        self._watch = PictureWatch(self._mount)
        self._looked_at_mm = -math.inf

    def prepare(self, bundle: Bundle) -> None:
        if isinstance(bundle, Calibration) and bundle.camera == self.context.camera:
            calibrator = calibrator_of(bundle, self._mount)
            calibrator.warm(self._mount.format.dtype)
            PictureWatch(self._mount).warm(self._raw.view(0, 1)[0], calibrator)
            self._calibrators[bundle.number] = calibrator

    def receive(self, messages: Sequence[Message]) -> Iterator[Message]:
        for message in self._joined(messages):
            if isinstance(message, Strip):
                for part in self._parts(message):
                    yield from self._calibrate(part)
            elif isinstance(message, End):
                self.finished = True
                yield message

    def _joined(self, messages: Sequence[Message]) -> Iterator[Message]:
        """Makes one strip of those that waited, where they lie side by side in the ring."""
        for message, following in pairwise([*messages, None]):
            if (
                isinstance(message, Strip)
                and isinstance(following, Strip)
                and following.entry % self._raw.size
                and following.continues(message)
            ):
                following.entry, following.lines = message.entry, message.lines + following.lines
                message.edges_mm[-1:] = following.edges_mm
                following.edges_mm = message.edges_mm
            elif message:
                yield message

    def _parts(self, strip: Strip) -> Iterator[Strip]:
        """Cuts a strip to size, and where each of the watch's stretches ends."""
        start, every = 0, self._watch.every
        while not strip.loss:
            stop = start + min(self._most_lines, every - (strip.entry + start) % every)
            if stop >= strip.lines:
                break
            yield strip.part(start, stop)
            start = stop
        yield strip.part(start, strip.lines) if start else strip

    def _calibrate(self, strip: Strip) -> Iterator[Tiled]:
        if loss := strip.loss or self._why_not(strip):
            yield Tiled(strip.lost(loss))
            return
        calibrator = self._calibrators[strip.calibration]
        lamp = strip.lamp = strip.lamp or self._watch.lamp
        entry, tiles = self._tiles.claim(calibrator.most_tiles(strip.lines))

        def run(start: int, stop: int) -> Tiled:
            raw, first = self._raw.view(strip.entry + start, stop - start), calibrator.most_tiles(start)
            count = calibrator.run(raw, tiles[first : calibrator.most_tiles(stop)], strip.entry + start, lamp)
            return Tiled(strip.part(start, stop) if stop - start < strip.lines else strip, entry + first, count)

        done = self._sharing.parts(strip.lines, run)
        self._tiles.publish(entry, done[-1].entry + done[-1].tiles - entry)
        yield from done if self._raw.holds(strip.entry) else [Tiled(strip.lost(Loss.OVERLOAD))]
        following = strip.entry + strip.lines
        if self._watch.is_due(following) and not self._mount.format.area:
            self._look(strip, strip.lines - 1, following)  # so that the next line need not wait for a look

    def _why_not(self, strip: Strip) -> Loss | None:
        if not strip.calibration:
            return Loss.NO_REFERENCES
        travel_mm = self.context.travel.at(self.context.clock())
        if travel_mm - strip.edges_mm[-1] > self._last_chance_mm or not self._raw.holds(strip.entry):
            return Loss.OVERLOAD
        watch = self._watch
        if strip.calibration != self._calibration:
            self._calibration = strip.calibration
            watch.forget_lamp()
        if watch.is_due(strip.entry):
            self._look(strip, 0, strip.entry)
        return watch.trouble[1] if watch.trouble else None

    def _look(self, strip: Strip, line: int, for_entry: int) -> None:
        watch, entry, to_mm = self._watch, strip.entry + line, strip.edges_mm[line + 1]
        standing, self._looked_at_mm = to_mm == self._looked_at_mm, to_mm
        watch.look(self._raw.view(entry, 1)[0], entry, for_entry, self._calibrators[strip.calibration], standing)
        self.gauges["lamp"] = watch.level
        if watch.trouble:
            self.raise_fault(watch.trouble[0], f"{self._name}: {watch.trouble[2]}", for_s=0.5)

    def close(self) -> None:
        self._pool.shutdown()
