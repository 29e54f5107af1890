"""Label images as runs, which is how they travel from `classify` to `grade`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.labels import BELT
from inline.vectors import ALL_LANES, LANES, first_lane, kernel, lane_count, load_within, routine, step

# `former` is the label under the model that was just replaced, for pieces that began before the change.
RUN = np.dtype([("line", "i4"), ("start", "i4"), ("stop", "i4"), ("label", "u1"), ("former", "u1")], align=True)

Runs = NDArray[Any]
NO_RUNS: Runs = np.frombuffer(b"", RUN)  # read-only, as runs from a message are, so that kernels compile once


def runs_of(labels: NDArray[np.uint8], former: NDArray[np.uint8]) -> Runs:
    """The product in two label images of one strip, ordered by line and then by column."""
    runs = _encode(labels, former)
    runs.flags.writeable = False
    return runs


@step
def _changes(image: NDArray[np.uint8], first: int) -> int:
    """The mask of the sixteen pixels from this one that differ from their next."""
    return int((load_within(image, (first,)) == load_within(image, (first + 1,))) ^ ALL_LANES)


@routine
def _mark_ends(labels: NDArray[np.uint8], former: NDArray[np.uint8], samples: int, ends: NDArray[np.uint16]) -> int:
    """For each line's tiles, the lanes that end a run or a stretch of belt. Returns a bound on the runs."""
    last, count = 1 << (samples - 1) % LANES, 0
    for line in range(len(ends)):
        for tile in range(ends.shape[1]):
            first = line * samples + tile * LANES
            lanes = _changes(labels, first) | (0 if former is labels else _changes(former, first))
            ends[line, tile] = lanes = lanes if tile + 1 < ends.shape[1] else lanes & (last - 1) | last
            count += lane_count(lanes)
    return count


@kernel
def _encode(labels: NDArray[np.uint8], former: NDArray[np.uint8]) -> Runs:
    lines, samples = labels.shape
    ends, count = np.empty((lines, (samples + LANES - 1) // LANES), np.uint16), 0
    runs = np.zeros(_mark_ends(labels.ravel(), former.ravel(), samples, ends), RUN)
    for line in range(lines):
        start = 0
        for tile in range(ends.shape[1]):
            lanes = np.intp(ends[line, tile])
            while lanes:
                stop, lanes = tile * LANES + first_lane(lanes) + 1, lanes & (lanes - 1)
                if labels[line, start] != BELT:
                    run = runs[count]
                    run.line, run.start, run.stop = line, start, stop
                    run.label, run.former = labels[line, start], former[line, start]
                    count += 1
                start = stop
    return runs[:count]
