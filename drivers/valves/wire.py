"""The frames and messages of docs/protocol.md. `drivers/firmware/core/protocol.h` says the same in C."""

import struct
import zlib
from enum import IntEnum

VERSION = 1
LONGEST_FRAME = 256  # bytes of message and CRC, before escaping
MOST_VALVES = 256
MOST_PULSES = 32  # in a command
MOST_OUTCOMES = 32  # in a report
LONGEST_PULSE = 0xFFFF  # ticks or counts
BITS_PER_BYTE = 10

HEARTBEAT_S = 0.010  # the host sends a command at least this often
BATCH_S = 0.002  # and new pulses at most this often
BUSIEST_SHARE = 0.4  # of the wire that the host fills, which leaves a small processor time to fire

# A controller's clock and count start just short of their wrap, so that every run proves that a wrap is harmless.
FIRST_TICK = 2**32 - 625_000
FIRST_COUNT = 2**32 - 5000

HELLO_KIND, COMMAND_KIND, DESCRIPTION_KIND, REPORT_KIND = 0x01, 0x02, 0x81, 0x82

# kind, version, session, flags, longest on-time ms, duty in 256ths, silence ms
HELLO = struct.Struct("<BBIBHHH")
HAS_ENCODER, KEEP_LATCHED = 0x01, 0x02

# kind, version, session, first session since reset, ticks a second, valves, slots, whether its watchdog reset it
DESCRIPTION = struct.Struct("<BBIIIHBB")

# kind, command number, flags, trip acknowledged, next outcome, lead ticks, inspected until, first pulse number, base
COMMAND = struct.Struct("<BHBBBHIHI")
MODE_BITS, READY_WANTED, REPEAT_OUTCOMES, HALF_PACE = 0x03, 0x04, 0x08, 0x10
# slot, first valve, last valve, start after base, length
PULSE = struct.Struct("<BBBHH")

# kind, flags, ticks, count, last command's number and age in ticks, next pulse number, first outcome number,
# trip number, lapses, bad frames; then a slot and an outcome, a byte each, for each finished pulse
REPORT = struct.Struct("<BBIIHHHBBBB")
PERMIT, MAINTENANCE, AIR, BELT_RUNNING, READY, LATCHED, GREETED = (1 << bit for bit in range(7))
OLDEST_AGE = 0xFFFF  # no command yet, or too long ago to say

_END, _ESCAPE, _ESCAPED_END, _ESCAPED_ESCAPE = b"\xc0", b"\xdb", b"\xdb\xdc", b"\xdb\xdd"
_CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any message followed by its own
FRAMING_BYTES = 6


class Mode(IntEnum):
    OFF = 0
    LIVE = 1
    TEST = 2


def frame(message: bytes) -> bytes:
    checked = message + zlib.crc32(message).to_bytes(4, "little")
    return _END + checked.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_END, _ESCAPED_END) + _END


class Deframer:
    """Finds the sound messages in a stream of bytes, and counts the rest."""

    def __init__(self) -> None:
        self.bad_frames = 0
        self._partial = b""

    def feed(self, data: bytes) -> list[bytes]:
        *frames, partial = (self._partial + data).split(_END)
        self._partial = partial[: 2 * LONGEST_FRAME + 2]  # still too long once unescaped
        messages = []
        for escaped in filter(None, frames):
            checked = escaped.replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE)
            if 4 < len(checked) <= LONGEST_FRAME and zlib.crc32(checked) == _CRC_RESIDUE:
                messages.append(checked[:-4])
            else:
                self.bad_frames += 1
        return messages


def bytes_per_s(pulses_per_s: float) -> float:
    """The wire capacity, `baud / 10`, that a pulse rate needs. Batches grow with the load, and some wire stays idle."""
    commands_per_s = pulses_per_s / MOST_PULSES + 1 / HEARTBEAT_S
    escaping = 1 + 2 / 256
    return escaping * (commands_per_s * (COMMAND.size + FRAMING_BYTES) + pulses_per_s * PULSE.size) / BUSIEST_SHARE
