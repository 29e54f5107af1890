"""The real firmware on a simulated chip, with the same methods as the virtual controller."""

import ctypes
import functools
import shutil
import struct
import subprocess
import tempfile
import threading
import time
import weakref
from collections import deque
from concurrent.futures import Future
from pathlib import Path

import pytest

import drivers
from inline.simulation.controller import Inputs, Opening
from inline.simulation.controller_cable import Cable
from inline.simulation.controller_pty import PtyServer
from tests.rigs.priority import DEVICE, come_first

FIRMWARE = Path(drivers.__file__).parent / "firmware"
STEP_S = 0.002  # the encoder moves evenly within a step
BYTE_S = 10 / 500_000
_EVENT = struct.Struct("QHHHxx")
_VALVE, _READY, _BYTE = range(3)
_END = 0xC0


@functools.cache
def _build():
    if not (all(map(shutil.which, ("make", "gcc", "avr-gcc"))) and Path("/usr/include/simavr").is_dir()):
        pytest.skip("the firmware's tests need make, gcc, gcc-avr, avr-libc and libsimavr-dev")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(__file__).with_name("valve_board.c")
        for command in (
            ["make", "-s", "-C", FIRMWARE, f"BUILD={folder}"],
            ["avr-objcopy", "-I", "ihex", "-O", "binary", "valves.hex", "valves.bin"],
            ["gcc", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-o", "board.so", source, "-lsimavr", "-lm"],
        ):
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        board, program = ctypes.CDLL(f"{folder}/board.so"), Path(folder, "valves.bin").read_bytes()
    board.board_new.restype = board.board_events.restype = ctypes.c_void_p
    board.board_new.argtypes = ctypes.c_char_p, ctypes.c_uint32, ctypes.c_double
    board.board_run.argtypes = ctypes.c_void_p, ctypes.c_uint64, ctypes.c_double, ctypes.c_uint8
    return board, program


class Chip:
    """Runs only in `advance`, so it keeps in step with virtual time on any machine. All logs come from its pins."""

    paces_input = True

    def __init__(self, start_s=0.0, *, encoder=lambda _: 0.0, clock_error_ppm=100.0):
        self._library, program = _build()
        self._board = ctypes.c_void_p(self._library.board_new(program, len(program), encoder(start_s)))
        weakref.finalize(self, self._library.board_free, self._board)
        self._events = self._library.board_events(self._board)
        self._start_s = self.now_s = start_s
        self._cycles_per_s = 16e6 * (1 + clock_error_ppm / 1e6)
        self.encoder = encoder
        self.ready = False
        self.sent = deque()
        self._frame = bytearray()
        self._openings, self._ready_changes, self._open_since_s = [], [], {}
        self.set_inputs(Inputs())

    def set_inputs(self, inputs):
        self.inputs = inputs
        on = inputs.permit, inputs.maintenance, inputs.air, inputs.belt_running
        self._levels = 0xFF ^ sum(is_on << pin for pin, is_on in enumerate(on))

    def receive(self, data):
        self._library.board_receive(self._board, data, len(data))

    def advance(self, until_s):
        while self.now_s < until_s:
            self.now_s = min(until_s, self.now_s + STEP_S)
            cycle = int((self.now_s - self._start_s) * self._cycles_per_s)
            count = self._library.board_run(self._board, cycle, self.encoder(self.now_s), self._levels)
            assert count >= 0, "the firmware has crashed"
            for event in _EVENT.iter_unpack(ctypes.string_at(self._events, count * _EVENT.size)):
                self._note(*event)

    def _note(self, cycle, kind, value, level):
        if kind == _BYTE:
            self._frame.append(value)
            if value != _END or len(self._frame) == 1:
                return
        time_s = self._start_s + cycle / self._cycles_per_s
        if kind == _BYTE:
            self.sent.append((time_s - (len(self._frame) - 1) * BYTE_S, bytes(self._frame)))
            self._frame.clear()
        elif kind == _READY:
            self.ready = bool(level)
            self._ready_changes.append((time_s, self.ready))
        elif level:
            self._open_since_s[value] = time_s
        else:
            self._openings.append(Opening(value, self._open_since_s.pop(value), time_s))

    def take_openings(self):
        openings, self._openings = self._openings, []
        return openings

    def take_ready_changes(self):
        changes, self._ready_changes = self._ready_changes, []
        return changes

    def open_valves(self):
        return dict(self._open_since_s)

    def reset(self):
        self._library.board_reset(self._board)

    def hang(self):
        self._library.board_hang(self._board)

    def peak_ram_bytes(self):
        return self._library.board_peak_ram(self._board)


class Served:
    """A controller on a pty at `path`, in real time, while the `with` block lasts. Its times are time.monotonic().

    `encoder` gives the count at such a time. Setting `cable.plugged` pulls and replaces the plug.
    """

    def __init__(self, path, kind=Chip, *, encoder=lambda _: 0.0, clock_error_ppm=100.0, **cable):
        if kind is Chip:
            _build()
        self.path = path
        self._controller = kind(time.monotonic(), encoder=encoder, clock_error_ppm=clock_error_ppm)
        self.cable = Cable(self._controller, **cable)
        self._calls = deque()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._serving = True

    def __enter__(self):
        self._server = PtyServer(self.cable, self.path)
        self._thread.start()
        return self

    def run_first(self):
        """A real chip does not wait for the host's processes."""
        come_first(DEVICE, self._thread)

    def __exit__(self, *_):
        self._serving = False
        self._thread.join()
        self._server.close()

    def __getattr__(self, name):
        """The controller's own, with its methods run between two steps."""
        attribute = getattr(self._controller, name)
        return functools.partial(self._call, attribute) if callable(attribute) else attribute

    def _call(self, method, *arguments):
        if not self._thread.is_alive():
            return method(*arguments)
        result = Future()
        self._calls.append((result, method, arguments))
        return result.result(timeout=30)

    def _serve(self):
        while self._serving:
            self._server.serve(time.monotonic() + 0.005)
            while self._calls:
                result, method, arguments = self._calls.popleft()
                result.set_result(method(*arguments))
