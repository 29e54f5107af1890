"""Holds what a line did under the campaign against the simulator's truth. Positions are the scene's."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from inline.settings.line import LineFile
from inline.simulation.scene import Scene
from inline.simulation.scoring import ejected
from inline.simulation.truth import TruePiece

Stretch = tuple[float, float]
LATE_MM = 3.0  # what the clocks' and the encoder's grain can explain
SAME_PULSE_MM = 60.0


class Episode(NamedTuple):
    name: str
    from_mm: float  # the belt under the camera as the upset began
    to_mm: float  # and as its cause cleared


class Audit:
    """`seen`, `shots` and `verdicts` are the telemetry topics `simulation`, `shot` and `verdict`."""

    def __init__(self, file: LineFile, seen: list[dict[str, Any]], shots: list[dict[str, Any]], verdicts: list[Any]):
        assert file.line.simulation
        self._outlet, self._shots, self._verdicts = file.line.outlets["reject"], shots, verdicts
        self.air = np.array([shot for one in seen for shot in one["air"].get("reject", ())])
        self.end_mm, self.longest_on_ms = seen[-1]["passed_mm"], max(one["longest_on_ms"] for one in seen)
        changes = [change for one in seen for change in one["ready"]]
        stretches = list(pairwise([*changes, (self.end_mm, False)]))
        self.high: list[Stretch] = [(start, stop) for (start, high), (stop, _) in stretches if high]
        self.low: list[Stretch] = [(start, stop) for (start, high), (stop, _) in stretches if not high]
        self.pieces = Scene(file.line.simulation).pieces(0, self.end_mm - 300)
        # Where the line's reckoning of the travel stood on the scene, as it changed with each upset.
        fed = [one for one in seen if one["passed_mm"] > -1e6]
        self._travel_mm = np.maximum.accumulate([one["travel_mm"] for one in fed])
        self._shift_mm = [one["passed_mm"] + self._outlet.distance_mm - one["travel_mm"] for one in fed]

    def with_ready_high(self, pieces: list[TruePiece]) -> list[TruePiece]:
        return [one for one in pieces if any(start <= one.along_mm < stop for start, stop in self.high)]

    def missed(self) -> list[TruePiece]:
        """Defective pieces that the air did not reach."""
        hits = zip(self.pieces, ejected(self.pieces, self.air), strict=True)
        return [piece for piece, hit in hits if piece.defective and not hit]

    def story_of(self, piece: TruePiece) -> str:
        """For whoever must find out why it passed."""
        start, stop = next(stretch for stretch in self.high if stretch[0] <= piece.along_mm < stretch[1])
        sample = int((self._travel_mm + self._shift_mm).searchsorted(piece.along_mm))
        place = piece.along_mm - self._shift_mm[sample], piece.across_mm
        near = [v for v in self._verdicts if math.dist(place, (v["piece"]["along_mm"], v["piece"]["across_mm"])) < 30]
        shots = [shot for shot in self._shots if shot["piece"] in {one["piece"]["id"] for one in near}]
        ready = f"ready from {start - piece.along_mm:+.0f} to {stop - piece.along_mm:+.0f} mm"
        return f"{piece}, at {place[0]:.0f} mm for the line; {ready}; verdicts {near}; shots {shots}"

    def longest_unguarded_mm(self, blind: Stretch) -> float:
        """Of belt that nobody saw: the most that passed some nozzle with ready high and no air."""
        longest_mm = 0.0
        for lane in range(self._outlet.valves):
            across_mm = (lane + 0.5) * self._outlet.pitch_mm
            air = self.air[(self.air[:, 0] < across_mm) & (across_mm < self.air[:, 1]), 2:].tolist()
            guarded_mm = blind[0]
            for start, stop in sorted([*self.low, *map(tuple, air), (blind[1], math.inf)]):
                longest_mm = max(longest_mm, min(start, blind[1]) - guarded_mm)
                guarded_mm = max(guarded_mm, stop)
        return longest_mm

    def lateness(self) -> Iterator[tuple[float, float]]:
        """For each opening: where it began, and how far behind its plan. Infinite if no shot that was told of fits."""
        planned = defaultdict(list)
        for shot in self._shots:
            for first, count, from_mm, _ in shot["pulses"]:
                under_camera = int(self._travel_mm.searchsorted(from_mm))
                # The reckoning may have jumped just as the piece was seen.
                sides = self._shift_mm[max(under_camera - 4, 0) : under_camera], self._shift_mm[under_camera:][:4]
                for valve in range(first, first + count):
                    planned[valve] += [from_mm + statistics.median_low(side) for side in sides if side]
        for across_mm, _, from_mm, _ in self.air.tolist():
            behind_mm = (from_mm - start for start in planned[round(across_mm / self._outlet.pitch_mm)])
            yield from_mm, min((mm for mm in behind_mm if -LATE_MM < mm < SAME_PULSE_MM), default=math.inf)

    def hits_a_piece(self, from_mm: float) -> bool:
        """Whether the opening that began there met a piece that was really defective."""
        across_mm, _, _, to_mm = self.air[self.air[:, 2] == from_mm][0]
        places = [(across_mm, from_mm), (across_mm, to_mm)]
        return any(
            all(math.dist(place, (one.across_mm, one.along_mm)) < one.length_mm / 2 + 15 for place in places)
            for one in self.pieces
        )
