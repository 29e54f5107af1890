"""From a camera's buffers to frames in ring memory, against harvesters' own decoding. Streaming needs gcc."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import numpy as np
from harvesters.core import Harvester
from harvesters.util.pfnc import Dictionary
from numpy.typing import NDArray

from drivers.cameras.settings import GenICamSettings, ImSpectorSettings, PrismSettings
from drivers.cameras.unpacking import Unpacker
from tests.cameras.streams import pictures
from tests.rigs.gentl.playback import PlaybackRig
from tools.benchmarks.timing import Row, rates

RING_FRAMES = 64
STREAM_S = 2


def rows() -> Iterator[Row]:
    yield from unpacking()
    yield from streaming()


def unpacking() -> Iterator[Row]:
    np.ones(30 << 20, np.uint8)  # once this is freed, malloc reuses memory for the peer, as in a long run
    for name in ("Mono12Packed", "Mono12p", "Mono10p"):
        yield _unpack(
            ImSpectorSettings(samples=1024, bands=448, rate_hz=1, pixel_format=name, wavelength_polynomial=(400, 1))
        )
    for name in ("RGB8", "RGB10p32"):
        yield _unpack(PrismSettings(samples=4096, rows=64, scan="line", rate_hz=1, pixel_format=name))


def streaming() -> Iterator[Row]:
    """In real time. Both sides' CPU time includes the test producer's one copy of each frame."""
    for bands, name, rate_hz in ((448, "Mono12Packed", 330), (8, "Mono12", 10_000), (3, "RGB8", 18_000)):
        with tempfile.TemporaryDirectory() as folder:
            rig = PlaybackRig(folder)
            if name == "RGB8":
                device = rig.prism("A", pictures(256, 3, 4096, bits=8), 16, "line", rate_hz)
            else:
                device = rig.spectrograph("A", pictures(16, bands, 1024), 400 + np.arange(bands), rate_hz, name)
            settings = device.settings()
            ours, lost = _stream_ours(settings), device["overruns"]
            peers = {"harvesters' fetch, then a copy": _stream_harvesters(settings)}
        title = f"Stream {_title(settings)} at {settings.frames_per_s:,.0f} frames/s"
        yield Row(
            title, "frames per CPU second", ours, peers, note=f"{lost} frames lost; ours are timed and checked too"
        )


def _title(settings: GenICamSettings) -> str:
    layout = settings.layout()
    return f"{layout.width} × {layout.height} {settings.pixel_format}"


def _ring(settings: GenICamSettings) -> NDArray[Any]:
    frame = settings.format()
    return np.ones((RING_FRAMES, frame.rows, frame.bands, frame.samples), frame.dtype)


def _copy(values: NDArray[Any], settings: GenICamSettings, into: NDArray[Any]) -> None:
    colour = isinstance(settings, PrismSettings)
    into[:] = values.reshape(len(into), -1, 3).transpose(0, 2, 1) if colour else values.reshape(into.shape)


def _unpack(settings: GenICamSettings) -> Row:
    layout, ring, random = settings.layout(), _ring(settings), np.random.default_rng(0)
    buffers = [np.frombuffer(random.bytes(layout.stored_rows * layout.row_bytes), np.uint8) for _ in ring]
    unpacker, decoder = Unpacker(layout), Dictionary.get_proxy(settings.pixel_format)

    def ours() -> None:
        for raw, frame in zip(buffers, ring, strict=True):
            unpacker.unpack(raw, layout.row_bytes, frame)

    def theirs() -> None:
        for raw, frame in zip(buffers, ring, strict=True):
            _copy(decoder.expand(raw), settings, frame)

    jobs = {"ours": ours} | ({"harvesters, then a copy": theirs} if decoder else {})
    measured = rates({name: (work, RING_FRAMES) for name, work in jobs.items()}, rounds=3)
    return Row(f"Unpack {_title(settings)}", "frames/s", measured.pop("ours"), measured)


def _cpu_rate(settings: GenICamSettings, take: Callable[[int], int]) -> float:
    count, start = 0, time.process_time()
    while count < STREAM_S * settings.frames_per_s:
        count += take(count % RING_FRAMES)
    return count / (time.process_time() - start)


def _stream_ours(settings: GenICamSettings) -> float:
    ring = _ring(settings)
    with closing(settings.open()) as camera:
        camera.start()
        return _cpu_rate(settings, lambda slot: len(camera.grab(ring[slot:], 0.1)))


def _stream_harvesters(settings: GenICamSettings) -> float:
    """From the camera as our driver left it."""
    ring = _ring(settings)
    with Harvester() as harvester:
        harvester.add_file(str(settings.producer))
        harvester.update()
        acquirer = harvester.create(0)
        acquirer.num_buffers = 200
        acquirer.start()

        def take(slot: int) -> int:
            with acquirer.fetch(timeout=5) as buffer:
                _copy(buffer.payload.components[0].data, settings, ring[slot])
            return 1

        return _cpu_rate(settings, take)
