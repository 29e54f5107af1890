"""How large strips and rings are, from the line file alone."""

import math

from inline.lanes import LANES
from inline.settings.line import CameraMount, Line
from inline.spectra.tiles import Tiles
from inline.stages.ring import RingShape

STRIP_BYTES = 32 << 20
STRIP_S = 0.02
RINGS_BYTES, LEAST_RINGS_BYTES = 800e6, 280e6
PROCESSES_BYTES = 260e6  # that each camera's three take of those
RAW_SHARE = 0.68
READERS_S = 1.5  # of raw lines, where they fit: readers come late, and record what was before an ejection


def _ring_bytes(line: Line) -> float:
    """For each camera's two rings, unless that is too little to work at all. A line stays within 1.5 GB if it can."""
    cameras = len(line.cameras)
    return max(RINGS_BYTES - cameras * PROCESSES_BYTES, LEAST_RINGS_BYTES) / cameras


def most_lines(mount: CameraMount) -> int:
    """In a strip."""
    return max(1, min(STRIP_BYTES // mount.line_bytes, max(8, math.ceil(mount.lines_per_s * STRIP_S))))


def most_frames(mount: CameraMount) -> int:
    return max(1, most_lines(mount) // mount.format.rows)


def _lines_to_keep(line: Line, mount: CameraMount) -> float:
    farthest_mm = line.farthest_mm - mount.offset_mm
    return mount.lines_per_s * min(max(farthest_mm / line.belt.speed_mm_s, 0.6), 2)


def raw_ring(line: Line, mount: CameraMount) -> RingShape:
    form = mount.format
    wanted = max(_lines_to_keep(line, mount), mount.lines_per_s * READERS_S)
    lines = min(wanted, RAW_SHARE * _ring_bytes(line) / mount.line_bytes)
    frames = max(math.ceil(lines / form.rows), 6 * most_frames(mount))
    return RingShape(frames * form.rows, (form.bands, form.samples), form.dtype)


def tile_ring(line: Line, mount: CameraMount) -> RingShape:
    tile_bytes, tiles_per_line = Tiles.bytes_per_tile(mount.format.bands), math.ceil(mount.format.samples / LANES) + 1
    tiles = min(_lines_to_keep(line, mount) * tiles_per_line / 2, (1 - RAW_SHARE) * _ring_bytes(line) / tile_bytes)
    return RingShape(max(math.ceil(tiles), 3 * most_lines(mount) * tiles_per_line), (tile_bytes,), "uint8")
