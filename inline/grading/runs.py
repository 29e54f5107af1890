"""Label images as runs, which is how they travel from `classify` to `grade`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.labels import BELT
from inline.vectors import ALL_LANES, LANES, first_lane, kernel, load_within, step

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
def _changes(labels: NDArray[np.uint8], former: NDArray[np.uint8], line: int, column: int) -> int:
    """The mask of the sixteen pixels from this one that end a run, or a stretch of belt."""
    here, after, left = (line, column), (line, column + 1), labels.shape[1] - column
    alike = load_within(labels, here) == load_within(labels, after)
    alike &= load_within(former, here) == load_within(former, after)
    return int(~alike & ALL_LANES if left > LANES else ~alike & ((1 << left) - 1) | 1 << left - 1)


@kernel
def _encode(labels: NDArray[np.uint8], former: NDArray[np.uint8]) -> Runs:
    lines, samples = labels.shape
    changes = 0
    for line in range(lines):
        new, old = labels[line], former[line]
        for left in range(samples - 1):
            changes += (new[left] != new[left + 1]) | (old[left] != old[left + 1])

    runs = np.zeros(changes + lines, RUN)
    count = 0
    for line in range(lines):
        start = 0
        for column in range(0, samples, LANES):
            ends = _changes(labels, former, line, column)
            while ends:
                stop, ends = column + first_lane(ends) + 1, ends & (ends - 1)
                if labels[line, start] != BELT:
                    run = runs[count]
                    run.line, run.start, run.stop = line, start, stop
                    run.label, run.former = labels[line, start], former[line, start]
                    count += 1
                start = stop
    return runs[:count]
