"""Hands one controller its pulses, stamped with its encoder's count or with the time."""

import heapq
import math
from bisect import insort
from collections.abc import Sequence

from drivers.valves.base import Arming, Outcome, Pulse, ValveBank
from inline.grading.geometry import Outlet
from inline.grading.shots import Opening
from inline.settings.line import Line
from inline.stages.travel import EncoderTravel, Travel

AHEAD_S = 0.6  # a pulse that is further off waits here, since the controller's clock drifts
# A pulse that goes by time on a belt of changing speed is stamped as late as is safe.
GUESSED_AHEAD_S = 0.1
STANDING_MM = 100.0


class Dispatcher:
    def __init__(
        self, bank: ValveBank, line: Line, outlets: Sequence[Outlet], travel: Travel, encoder: EncoderTravel | None
    ):
        """`encoder` is given to the dispatcher whose controller reads it."""
        self.bank, self._travel, self._encoder = bank, travel, encoder
        self._guesses = isinstance(travel, EncoderTravel) and not encoder
        self._response_s = max(outlet.response_ms for outlet in line.outlets.values()) / 1000
        self._margin_mm = max(outlet.margin_mm for outlet in line.outlets.values())
        # What was seen before the encoder went out of hearing must count as past every nozzle.
        self._skip_mm = line.farthest_mm + line.belt.longest_piece_mm
        self._connection = 0
        self._held: list[tuple[float, int, Outlet, Opening]] = []  # by the travel at which each starts
        self._tests: list[Pulse] = []
        if encoder:
            bank.lead_s = outlets[0].response_ms / 1000

    def queue(self, pulse_id: int, outlet: Outlet, opening: Opening) -> None:
        heapq.heappush(self._held, (opening.from_mm + outlet.distance_mm, pulse_id, outlet, opening))

    def queue_test(self, pulse: Pulse) -> None:
        insort(self._tests, pulse, key=lambda test: test.start)

    def arm(self, arming: Arming, deliberate: bool) -> list[int]:
        """Returns the pulses that will now never be sent."""
        dropped = [pulse.id for pulse in self._tests] if arming != Arming.TEST else []
        self._tests = self._tests[len(dropped) :]
        if arming == Arming.DRAIN and not self._guesses:
            self.bank.submit(self._take_held(math.inf, 0.0))  # their stamps do not depend on the time
        if arming != Arming.LIVE:
            dropped += [pulse_id for _, pulse_id, *_ in self._held]
            self._held.clear()
        self.bank.arm(arming)
        if deliberate:
            self.bank.rearm()
        return dropped

    def service(self, now_s: float, ready: bool, inspected_mm: float) -> list[tuple[int, Outcome]]:
        """`inspected_mm` is the travel at which belt with no verdict yet reaches the nearest nozzles."""
        travel_mm, speed_mm_s = self._travel.at(now_s), self._travel.speed_mm_s()
        ahead_s = (GUESSED_AHEAD_S if self._guesses else AHEAD_S) + self._response_s
        # Pulses that go by count must be there before a standing belt starts.
        pulses = self._take_held(travel_mm + max(speed_mm_s, 0) * ahead_s + STANDING_MM * bool(self._encoder), now_s)
        while self._tests and self._tests[0].start <= now_s + AHEAD_S:
            pulses.append(self._tests.pop(0))
        if pulses:
            self.bank.submit(pulses)

        known = inspected_mm > -math.inf
        until = self._position(inspected_mm - self._margin_mm, self._response_s, now_s) if known else 0.0
        self.bank.set_ready(ready and known, until)
        outcomes = self.bank.service(now_s)
        if self._encoder and (readings := self.bank.take_readings()) and self.bank.status.connected:
            if self._connection != (connection := self.bank.counters.connections + self.bank.counters.resets):
                self._connection = connection
                self._encoder.resume(*readings[0], self._skip_mm)
            self._encoder.write(readings)
        return outcomes

    def _take_held(self, until_mm: float, now_s: float) -> list[Pulse]:
        pulses = []
        while self._held and self._held[0][0] <= until_mm:
            start_mm, pulse_id, outlet, opening = heapq.heappop(self._held)
            end_mm, response_s = opening.to_mm + outlet.distance_mm, outlet.response_ms / 1000
            edges = self._position(start_mm, response_s, now_s), self._position(end_mm, response_s, now_s)
            pulses.append(Pulse(pulse_id, opening.first_valve, opening.valve_count, *edges))
        return pulses

    def _position(self, travel_mm: float, response_s: float, now_s: float) -> float:
        if self._encoder:
            return self._encoder.count_of(travel_mm - (response_s - self.bank.lead_s) * self._encoder.speed_mm_s())
        return self._travel.time_of(travel_mm, now_s) - response_s
