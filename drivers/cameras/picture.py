"""Spots pictures that no lens and sensor could have made, in buffers that the producer calls complete."""

import numpy as np

from drivers.cameras.unpacking import Bytes, Counts, kernel

BLANK = "part of the picture is blank: data was lost between the camera and its producer"
SCRAMBLED = "the picture is scrambled: the producer's trial period may be over"
FROZEN = "the picture is frozen: the camera repeats one frame, or sends a test pattern"

FROZEN_AFTER_FRAMES = 4
PROBE_SPACING_BYTES = 256
HOLE_PROBES = 4  # a little under one network packet
PAIRS = 256


class PictureCheck:
    def __init__(self, rows: int, row_bytes: int, full_scale: int) -> None:
        self._rows, self._row_bytes, self._full_scale = rows, row_bytes, full_scale
        self._fingerprint = self._repeats = 0
        self._was_lit = False
        self.covered = False  # for a dark reference

    def warm(self, frame: Counts) -> None:
        _find_holes(np.frombuffer(bytes(8), np.uint8), 8, 1, 8)
        _survey(frame)

    def damage(self, raw: Bytes, stride: int, frame: Counts) -> str | None:
        holed, zero_share = _find_holes(raw, stride, self._rows, self._row_bytes)
        # A sensor that clips at zero gets there by degrees, within a picture and from one to the next.
        if holed or (zero_share == 1 and self._was_lit and not self.covered):
            return BLANK
        self._was_lit = zero_share == 0
        near, far, unequal, fingerprint = _survey(frame)
        if near > 0.7 * far and near > self._full_scale / 12:
            return SCRAMBLED
        # Noise changes every picture, except where it is clipped to black or to white.
        self._repeats = self._repeats + 1 if fingerprint == self._fingerprint and unequal > PAIRS / 16 else 0
        self._fingerprint = fingerprint
        return FROZEN if self._repeats >= FROZEN_AFTER_FRAMES else None


@kernel
def _find_holes(raw: Bytes, stride: int, rows: int, row_bytes: int) -> tuple[bool, float]:
    """Whether a run of zeros lies next to a row that has none, and the share of probes that read zero."""
    if row_bytes < 8:
        return False, 0.5
    probes = max(row_bytes // PROBE_SPACING_BYTES, HOLE_PROBES)
    spacing = (row_bytes - 8) // (probes - 1)
    holed, zeros, last_holed_row, last_lit_row = False, 0, -3, -3
    for row in range(rows):
        run, zeros_before = 0, zeros
        for probe in range(probes):
            start, bits = np.uint64(row * stride + probe * spacing), 0
            for byte in range(8):
                bits |= raw[start + np.uint64(byte)]
                if bits:
                    break
            run = 0 if bits else run + 1
            zeros += bits == 0
            if run >= HOLE_PROBES:
                last_holed_row = row
        if zeros == zeros_before:
            last_lit_row = row
        holed |= row - min(last_holed_row, last_lit_row) <= 2
    return holed, zeros / (rows * probes)


@kernel
def _survey(frame: Counts) -> tuple[float, float, int, int]:
    """Mean differences between neighbouring and between distant samples, how many neighbours differ, and a hash."""
    slices, channels, samples = frame.shape
    if samples < 2:
        return 0.0, 0.0, 0, 0
    near = far = unequal = fingerprint = np.int64(0)
    previous = np.int64(frame[0, 0, 0])
    for pair in range(PAIRS):
        # Odd multipliers visit the frame evenly, and in long jumps.
        line = frame[pair * 157 % PAIRS * slices // PAIRS, pair * 59 % PAIRS * channels // PAIRS]
        sample = pair * 99 % PAIRS * (samples - 1) // PAIRS
        value, neighbour = np.int64(line[sample]), np.int64(line[sample + 1])
        near += abs(value - neighbour)
        far += abs(value - previous)
        unequal += value != neighbour
        previous = value
        fingerprint = (fingerprint * 31 + (value << 16) + neighbour) & 0xFF_FFFF_FFFF_FFFF
    return near / PAIRS, far / PAIRS, int(unequal), int(fingerprint)
