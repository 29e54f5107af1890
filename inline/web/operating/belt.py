"""The live belt. A page asks for what it lacks, so a slow or stalled one has nothing queued for it."""

import math
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from inline.records.gallery import encoded
from inline.records.previews import PreviewRing
from inline.web.folder import LineFolder
from inline.web.operating.watcher import Watcher

MOST_PIXELS = 1 << 20


class Wanted(msgspec.Struct):
    camera: str
    length_mm: Annotated[float, Meta(gt=0, le=1e6)]  # that the page has room for
    run: str = ""  # of the daemon that `after_mm` and `after_shot` came from
    after_mm: Annotated[float, Meta(ge=-1e15, le=1e15)] | None = None
    after_shot: int = 0


class LiveBelt:
    def __init__(self, folder: LineFolder, watcher: Watcher):
        self._line, self._watcher = folder.file.line, watcher
        self._ring = lru_cache(len(self._line.cameras))(lambda run, address: PreviewRing.open(address))

    def news(self, wanted: Wanted) -> dict[str, Any] | None:
        self._line.camera_named(wanted.camera)
        status, run = self._watcher.status(), self._watcher.run
        if not status or not (address := status["previews"].get(wanted.camera)):
            self._ring.cache_clear()
            return None
        ring = self._ring(run, address)
        if (newest_mm := ring.newest_mm) == -math.inf:
            return None
        layout, known = ring.layout, wanted.run == run and wanted.after_mm is not None and wanted.after_mm <= newest_mm
        from_mm = newest_mm - min(wanted.length_mm, MOST_PIXELS / layout.columns * layout.mm_per_pixel)
        preview = ring.read(max(from_mm, wanted.after_mm or 0) if known else from_mm, newest_mm)
        shots = self._watcher.shots_after(wanted.after_shot if known else 0)
        return {
            "run": run,
            "afresh": not known,
            "from_mm": preview.from_mm,
            "to_mm": newest_mm,
            "across_mm": [preview.across_mm, preview.across_mm + layout.columns * layout.mm_per_pixel],
            "colours": encoded(preview.colours, "JPEG", quality=85) if len(preview.seen) else None,
            "labels": encoded(preview.labels, "PNG", compress_level=1) if len(preview.seen) else None,
            "last_shot": shots[-1][0] if shots else wanted.after_shot * known,
            "air": [patch for _, shot in shots for patch in self._air(shot) if patch["along_mm"][1] > from_mm],
        }

    def _air(self, shot: dict[str, Any]) -> list[dict[str, Any]]:
        if not (outlet := self._line.outlets.get(shot["outlet"])):
            return []
        patches = []
        for first, count, *along_mm in shot["pulses"]:
            place = {
                "along_mm": along_mm,
                "across_mm": outlet.across_of(first, count),
                "distance_mm": outlet.distance_mm,
            }
            patches.append(place | {"fired": shot["outcome"] == "fired"})
        return patches
