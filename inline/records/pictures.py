"""The process that looks at the raw lines after the stages have: it draws the previews, and makes recordings."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import msgspec

from inline.errors import InputError
from inline.records.orders import Overheard, Reader, Record, Store
from inline.records.previewing import Previewer
from inline.records.previews import PreviewRing
from inline.records.take import Take, bytes_a_second
from inline.settings.bundles import Bundle, Calibration, Setup
from inline.stages.base import Context, Prepared
from inline.stages.events import VerdictGiven
from inline.stages.faults import Fault
from inline.stages.messages import Message, Strip
from inline.stages.ring import Ring

AROUND_MM = 100.0  # before and after an ejected piece
RECENT_BATCHES = 40
SILENT_S, ALARM_S = 5.0, 10.0


class PicturesStage(Reader):
    def __init__(self, context: Context, raw: Sequence[Ring], previews: Sequence[PreviewRing]):
        super().__init__(context)
        self._raw = raw
        self._previewers = [Previewer(*parts) for parts in zip(self.line.mounts, raw, previews, strict=True)]
        self._setups: Prepared[Setup] = Prepared()
        self._calibrations: list[Prepared[Calibration]] = [Prepared() for _ in raw]
        for camera, calibrations in enumerate(self._calibrations):
            calibrations[0] = Calibration(0, camera)
        self._settings: tuple[Setup, list[Calibration]] | None = None  # those in force, once every camera agrees
        self._latest: dict[int, Strip] = {}  # by camera
        self._recent: deque[tuple[list[Strip], list[bytes]]] = deque(maxlen=RECENT_BATCHES)
        self._disk = ThreadPoolExecutor(1)
        self._take: Take | None = None
        self._end_s = math.inf
        self._wanted: tuple[float, Future[dict[str, Any]]] | None = None  # seconds that are yet to begin
        self.gauges.update(recording=False, ejections_to_record=0, last_recording=None)

    def prepare(self, bundle: Bundle) -> None:
        if isinstance(bundle, Setup):
            self._setups[bundle.number] = bundle
        else:
            self._calibrations[bundle.camera][bundle.number] = bundle
            self._previewers[bundle.camera].prepare(bundle)

    def carry_out(self, order: Store | Record) -> Any:
        assert isinstance(order, Record)
        if order.seconds is None:
            self.gauges["ejections_to_record"] = order.ejections
            return {"ejections": order.ejections}
        if self._take or self._wanted:
            raise InputError("a recording is being made already")
        if (size_mb := order.seconds * bytes_a_second(self.line) / 1e6) > (quota := self.line.records.recordings_mb):
            raise InputError(f"{order.seconds:g} s would take {size_mb:,.0f} MB, and recordings_mb is {quota:,.0f}")
        self._wanted, self._end_s = (order.seconds, Future()), self.context.clock() + SILENT_S
        return self._wanted[1]

    def interrupted(self) -> None:
        self._recent.clear()
        if self._take:
            self._take.end("news of some lines did not reach the recorder")

    def overhear(self, heard: Overheard) -> None:
        strips = [one.strip for one in heard.labelled]
        self._latest |= {strip.camera: strip for strip in strips}
        self._recent.append((strips, heard.verdicts))
        self._follow_settings()
        if self._take and not self._take.ended:
            self._take.add(strips, heard.verdicts)
        elif self._settings and not self._take:
            self._begin(heard.verdicts)
        for camera, previewer in enumerate(self._previewers):
            previewer.draw([one for one in heard.labelled if one.camera == camera])

    def _follow_settings(self) -> None:
        try:
            strips = [self._latest[camera] for camera in range(len(self._raw))]
            calibrations = [self._calibrations[strip.camera][strip.calibration] for strip in strips]
            setups = {number for strip in strips for number in (strip.setup, strip.former_setup)}
            self._settings = (self._setups[setups.pop()], calibrations) if len(setups) == 1 else None
        except KeyError:
            self._settings = None

    def _begin(self, verdicts: list[bytes]) -> None:
        if self._wanted:
            (seconds, answer), self._wanted = self._wanted, None
            from_mm = min(strip.edges_mm[-1] for strip in self._latest.values())
            take = self._start((from_mm, math.inf), seconds, "on demand")
            take.done.add_done_callback(lambda done: _pass_on(done, answer))
        elif self.gauges["ejections_to_record"]:
            for verdict in (msgspec.json.decode(one, type=VerdictGiven) for one in verdicts):
                if verdict.verdict == "eject":
                    self.gauges["ejections_to_record"] -= 1
                    piece, reach_mm = verdict.piece, verdict.piece.length_mm / 2 + AROUND_MM
                    stretch_mm = piece.along_mm - reach_mm, piece.along_mm + reach_mm
                    why = f"piece {piece.id} at {piece.along_mm:.0f} mm was ejected: {verdict.reason}"
                    self._start(stretch_mm, 2 * reach_mm / self.line.belt.speed_mm_s, why)
                    self._end_s += SILENT_S
                    return

    def _start(self, stretch_mm: tuple[float, float], seconds: float, why: str) -> Take:
        assert self._settings
        take = self._take = Take(self.context.file, self._raw, self._disk, self._settings, stretch_mm, seconds, why)
        self._end_s = self.context.clock() + seconds
        strips = [strip for strips, _ in self._recent for strip in strips if take.suits(strip)]
        take.add(strips, [verdict for _, verdicts in self._recent for verdict in verdicts])
        return take

    def poll(self) -> Iterator[Message]:
        if self.context.clock() > self._end_s:
            self._end_s = math.inf
            if self._take:
                self._take.end()
            elif self._wanted:
                self._wanted[1].set_exception(InputError("no lines came; a triggered camera needs the belt to run"))
                self._wanted = None
        if self._take and self._take.done.done():
            if error := self._take.done.exception():
                self.raise_fault(Fault.RECORDING_LOST, str(error), ALARM_S)
            else:
                self.gauges["last_recording"] = self._take.done.result()["folder"]
                if self._take.outran_the_disk:
                    self.raise_fault(Fault.RECORDING_LOST, "the disk is too slow", ALARM_S)
            self._take = None
        self.gauges["recording"] = bool(self._take)
        return iter(())

    def close(self) -> None:
        if self._take:
            self._take.end("the line was shut down")
        self._disk.shutdown()


def _pass_on(done: Future[dict[str, Any]], answer: Future[dict[str, Any]]) -> None:
    if error := done.exception():
        answer.set_exception(error)
    else:
        answer.set_result(done.result())
