"""What both controllers must do with frames that our own driver never sends."""

import random

import pytest

from drivers.valves import wire
from drivers.valves.base import Outcome
from drivers.valves.wire import Mode
from tests.rigs.valve_bench import START_S, Bench


class Raw:
    """A host that writes its own frames, so it can say what the driver never would."""

    def __init__(self, kind, greet=True):
        bench = Bench(kind)
        self.controller, self.cable, self.now_s = bench.controller, bench.cable, START_S
        self.deframer, self.outcomes, self.descriptions = wire.Deframer(), [], []
        self.run(0.02)
        if greet:
            self.hello()

    def run(self, span_s):
        self.now_s += span_s
        for message in self.deframer.feed(self.cable.read(self.now_s)[0]):
            if message[0] == wire.DESCRIPTION_KIND:
                self.descriptions.append(wire.DESCRIPTION.unpack(message))
            else:
                _, self.flags, self.ticks, _, _, _, self.next_pulse, *_, self.bad = wire.REPORT.unpack_from(message)
                pairs = message[wire.REPORT.size :]
                self.outcomes += zip(pairs[::2], pairs[1::2], strict=True)

    def write(self, data):
        self.cable.write(data, self.now_s)
        self.run(0.008 + len(data) * 20e-6)

    def hello(self, version=wire.VERSION, longest_on_ms=100):
        self.write(wire.frame(wire.HELLO.pack(wire.HELLO_KIND, version, 77, 0, longest_on_ms, 128, 1000)))

    def command(self, first, *pulses, flags=Mode.LIVE, inspected_ticks=0):
        ticks = self.ticks + inspected_ticks & 0xFFFFFFFF
        header = wire.COMMAND.pack(wire.COMMAND_KIND, 1, flags, 0, 0, 0, ticks, first, self.ticks)
        return wire.frame(header + b"".join(wire.PULSE.pack(*pulse) for pulse in pulses))


def test_a_command_sent_twice_or_out_of_turn_adds_no_pulse(kind):
    host = Raw(kind)
    command = host.command(0, (0, 9, 9, 4000, 300))
    for frame in command, command, host.command(2, (1, 10, 10, 4000, 300)):
        host.write(frame)
    host.run(0.1)
    assert host.next_pulse == 1
    assert host.outcomes == [(0, Outcome.FIRED)]
    assert [opening.valve for opening in host.controller.take_openings()] == [9]


def test_pulses_that_cannot_be_queued_are_answered(kind):
    host = Raw(kind)
    good, busy_slot, no_slot = (0, 1, 1, 3000, 100), (0, 2, 2, 3000, 100), (255, 3, 3, 3000, 100)
    backwards, empty, past = (1, 5, 4, 3000, 100), (2, 6, 6, 3000, 0), (3, 7, 7, 0, 5000)
    host.write(host.command(0, good, busy_slot, no_slot, backwards, empty, past))
    host.run(0.1)
    assert [Outcome(code).name for _, code in host.outcomes] == ["FULL", "FULL", "CLEARED", "CLEARED", "LATE", "FIRED"]
    assert [opening.valve for opening in host.controller.take_openings()] == [1]


def test_nothing_fires_before_a_hello_of_the_right_version(kind):
    host = Raw(kind, greet=False)
    host.hello(version=wire.VERSION + 1)
    assert host.descriptions == [(wire.DESCRIPTION_KIND, wire.VERSION, 0, 0, 62_500, 256, 255, 0)]
    host.write(host.command(0, (0, 0, 0, 2000, 100), flags=Mode.LIVE | wire.READY_WANTED, inspected_ticks=9000))
    host.run(0.1)
    assert not host.flags & wire.GREETED
    assert host.controller.take_openings() == host.controller.take_ready_changes() == []


def test_noise_and_oversized_frames_are_counted_and_ignored(kind):
    host, draw = Raw(kind), random.Random(1)
    command = host.command(0, (0, 0, 0, 60_000, 100))
    for at in range(1, len(command) - 1):
        host.write(command[:at] + bytes([command[at] ^ 1 << draw.randrange(8)]) + command[at + 1 :])
    host.write(host.command(0, *[(slot, 0, 0, 60_000, 100) for slot in range(34)]))
    assert host.bad >= len(command) - 1
    for _ in range(30):
        host.write(draw.randbytes(draw.randrange(600)))
    assert host.next_pulse == 0
    host.hello()
    host.write(host.command(0, (0, 8, 8, 2000, 100)))
    host.run(0.05)
    assert [opening.valve for opening in host.controller.take_openings()] == [8]


@pytest.mark.parametrize("seed", range(2))
def test_sound_frames_of_nonsense_break_no_limit(kind, seed):
    host, draw = Raw(kind), random.Random(seed)
    for _ in range(150):
        pulses = [wire.PULSE.unpack(draw.randbytes(7)) for _ in range(draw.randrange(34))]
        flags = draw.randrange(256) & ~wire.MODE_BITS | draw.choices(range(4), [1, 60, 1, 1])[0]
        host.write(
            host.command(host.next_pulse, *[(*pulse[:3], pulse[3] // 8, pulse[4]) for pulse in pulses], flags=flags)
        )
        host.write(wire.frame(bytes([draw.choice([0, 3, 0x81, 0x82])]) + draw.randbytes(draw.randrange(252))))
    for _ in range(50):
        host.write(wire.frame(bytes([wire.COMMAND_KIND]) + draw.randbytes(17 + draw.choice([0, 1, 7, 70, 231]))))
    host.run(1.1)
    openings = host.controller.take_openings()
    assert len(openings) > 100
    assert max(closed_s - opened_s for _, opened_s, closed_s in openings) <= 0.1
    assert not host.controller.open_valves()
    assert host.flags & wire.GREETED
