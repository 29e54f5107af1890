"""The shared memory of one run, and each stage's part of it."""

from collections.abc import Callable

from inline.records.previews import Layout, PreviewRing
from inline.settings.line import Line, LineFile
from inline.stages.base import Context
from inline.stages.ring import Ring
from inline.stages.sizes import raw_ring, tile_ring
from inline.stages.table import Post
from inline.stages.travel import RECORD_BYTES, travel_of

TRAVEL = "travel"
_RINGS = {"raw": raw_ring, "tiles": tile_ring}


def memory_sizes(line: Line) -> dict[str, int]:
    """In bytes, by name."""
    rings = {
        f"{name}-{camera}": shape_of(line, mount).bytes
        for camera, mount in enumerate(line.mounts)
        for name, shape_of in _RINGS.items()
    }
    return {TRAVEL: RECORD_BYTES, **rings}


def preview_layouts(line: Line) -> dict[str, Layout]:
    """By the name of their memory."""
    return {f"previews-{camera}": Layout.of(line, camera) for camera in range(len(line.cameras))}


def rings_in(line: Line, name: str, memory: Callable[[str], memoryview]) -> list[Ring] | list[PreviewRing]:
    """Every camera's."""
    if name == "previews":
        return [PreviewRing(memory(one)) for one in preview_layouts(line)]
    return [ring_in(line, name, camera, memory) for camera in range(len(line.cameras))]


def ring_in(line: Line, name: str, camera: int, memory: Callable[[str], memoryview]) -> Ring:
    return Ring(_RINGS[name](line, line.mounts[camera]), memory(f"{name}-{camera}"))


def context_for(
    file: LineFile,
    post: Post,
    memory: Callable[[str], memoryview],
    clock: Callable[[], float],
    restarts: int = 0,
    workers: int = 1,
) -> Context:
    rings = {name: ring_in(file.line, name, post.camera, memory) for name in post.kind.rings}
    travel = travel_of(file.line.belt, memory(TRAVEL))
    return Context(file, clock, travel, post.camera, rings.get("raw"), rings.get("tiles"), restarts, workers)
