"""Puts the lines of cameras that reach a place at different times into one order along the belt."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from inline.grading.pieces import LINE, Records, lines_of
from inline.grading.runs import NO_RUNS, Runs


class LineMerger:
    def __init__(self, cameras: int):
        self.complete_mm = [-math.inf] * cameras
        self._rows = [0] * cameras
        self._waiting: list[deque[tuple[Records, Runs]]] = [deque() for _ in range(cameras)]

    def add(self, camera: int, edges_mm: NDArray[np.float64], runs: Runs) -> tuple[Records, Runs]:
        """Takes a camera's next strip, and returns the lines that every camera has now reached."""
        lines = lines_of(camera, self._rows[camera], edges_mm, runs)
        self._rows[camera] += len(lines)
        self.complete_mm[camera] = float(edges_mm[-1])
        if len(self._waiting) == 1:
            return lines, runs
        if len(lines):
            self._waiting[camera].append((lines, runs))
        return self._release(min(self.complete_mm))

    def _release(self, until_mm: float) -> tuple[Records, Runs]:
        all_lines, all_runs, run_count = [np.empty(0, LINE)], [NO_RUNS], 0
        for waiting in self._waiting:
            while waiting and waiting[0][0]["from_mm"][0] < until_mm:
                lines, runs = waiting.popleft()
                due = int(lines["from_mm"].searchsorted(until_mm))
                if due < len(lines):
                    waiting.appendleft((lines[due:], runs))
                lines = lines[:due]
                first, last = int(lines["first_run"][0]), int(lines["last_run"][-1])
                lines["first_run"] += run_count - first
                lines["last_run"] += run_count - first
                all_lines.append(lines)
                all_runs.append(runs[first:last])
                run_count += last - first
        lines = _joined(all_lines)
        return lines[lines["from_mm"].argsort(kind="stable")], _joined(all_runs)


def _joined(arrays: list[Records]) -> Records:
    # numpy's own concatenate compares record types field by field, which takes longer than the copy.
    return np.frombuffer(b"".join(array.tobytes() for array in arrays), arrays[0].dtype)
