"""Turns verdicts into valve pulses, keeps the controllers in step, and decides when the line is ready."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from drivers.valves.bank import open_valves
from drivers.valves.base import Arming, Outcome, Pulse, ValveBank
from inline.errors import InputError
from inline.grading.shots import Opening, ShotPlanner
from inline.settings.budget import WIRE_MS
from inline.stages.base import Context, Stage
from inline.stages.dispatch import Dispatcher
from inline.stages.events import ReadyChanged, ShotEnded
from inline.stages.faults import Fault
from inline.stages.forewarning import JoltWatch, Strain
from inline.stages.messages import (
    FIRED,
    LATE,
    OUT_OF_REACH,
    VALVES_OFF,
    Arm,
    Command,
    End,
    Fire,
    Message,
    Shot,
    ShotOutcome,
    Verdicts,
)
from inline.stages.travel import EncoderTravel

WHY_NOT = {
    Outcome.LATE: LATE,
    Outcome.FULL: "queue full",
    Outcome.LIMITED: "valve limit",
    Outcome.CLEARED: VALVES_OFF,
    Outcome.LOST: "controller lost",
}
LEAST_NOTICE_S = 0.002
SLOWEST_PLANNED = 0.1  # of the belt's highest speed
WATCH_S, ALARM_S = 0.02, 10.0
JOLT_FAULT_S = 1.1  # until the picture or the belt-running input can tell


@dataclass
class _Firing:
    shot: Shot
    openings: list[Opening]
    waiting: int = 0
    outcome: str = FIRED


class RejectStage(Stage):
    def __init__(self, context: Context, banks: Mapping[str, ValveBank] | None = None):
        super().__init__(context)
        line, travel = self.line, context.travel
        self._dispatchers: dict[str, Dispatcher] = {}
        self._outlets: dict[str, tuple[ShotPlanner, Dispatcher]] = {}
        self._strains: dict[str, Strain] = {}
        for name in line.controllers:
            settings, outlets = context.file.controller(name), line.outlets_on(name)
            encoder = travel if isinstance(travel, EncoderTravel) and name == line.main_controller else None
            bank = banks[name] if banks else open_valves(settings, line.valves_on(name), encoder=encoder is not None)
            self._dispatchers[name] = dispatcher = Dispatcher(bank, line, list(outlets.values()), travel, encoder)
            for outlet_name, outlet in outlets.items():
                self._outlets[outlet_name] = ShotPlanner(outlet, settings.longest_pulse_ms), dispatcher
                self._strains[outlet_name] = Strain(outlet, settings.longest_pulse_ms, settings.duty)
        self._main = self._dispatchers[line.main_controller].bank
        self._nearest_mm = min(outlet.distance_mm for outlet in line.outlets.values())
        self._farthest_mm = line.farthest_mm
        self._last_camera_mm = max(mount.offset_mm for mount in line.mounts)

        self._arming, self._lease_end_s = Arming.OFF, math.inf
        self._pulse_ids = itertools.count()
        self._firing: dict[int, _Firing] = {}  # by pulse
        self._outcomes: list[ShotOutcome] = []
        self._decided_mm = self._complete_mm = -math.inf
        self._blind_mm: float | None = None  # None while we cannot tell which shots we have missed
        self._captured_s: list[float] = []
        self._ready = self._ending = False
        self._next_watch_s = self._agreed_s = 0.0
        self._jolts, self._jolted_s = JoltWatch(line.belt.speed_mm_s), -math.inf

    def interrupted(self) -> None:
        self._blind_mm = None

    def receive(self, messages: Sequence[Message]) -> Iterator[Message]:
        for message in messages:
            if isinstance(message, Verdicts):
                self._decided_mm, self._complete_mm = message.decided_mm, message.complete_mm
                if self._blind_mm is None or not self._can_fire():
                    self._blind_mm = max(message.complete_mm, self._blind_mm or -math.inf)
                self._blind_mm = max(self._blind_mm, message.blind_mm)
                for shot in message.shots:
                    self._aim(shot)
            elif isinstance(message, End):
                self._ending = True
        return iter(())

    def _can_fire(self) -> bool:
        statuses = (dispatcher.bank.status for dispatcher in self._dispatchers.values())
        return self._arming == Arming.LIVE and all(one.connected and one.air and not one.latched for one in statuses)

    def _aim(self, shot: Shot) -> None:
        outlet, (planner, dispatcher) = self.line.outlets[shot.outlet], self._outlets[shot.outlet]
        if self._arming != Arming.LIVE:
            return self._conclude(_Firing(shot, [], outcome=VALVES_OFF))
        if not 0 <= shot.across_mm - outlet.across_mm <= outlet.valves * outlet.pitch_mm and shot.piece is not None:
            return self._conclude(_Firing(shot, [], outcome=OUT_OF_REACH))

        now_s, travel = self.context.clock(), self.context.travel
        speed_mm_s = travel.speed_mm_s()
        earliest_mm = travel.at(now_s) + speed_mm_s * (LEAST_NOTICE_S + outlet.response_ms / 1000) - outlet.distance_mm
        mm_per_ms = max(speed_mm_s, SLOWEST_PLANNED * self.line.belt.speed_mm_s) / 1000
        openings = planner.plan(shot.stretches, mm_per_ms, earliest_mm)
        if not openings:
            # With none, the valves are booked for all of it already.
            return self._conclude(_Firing(shot, [], outcome=LATE if openings is None else FIRED))
        firing = _Firing(shot, openings, len(openings))
        for opening in openings:
            pulse_id = next(self._pulse_ids)
            self._firing[pulse_id] = firing
            dispatcher.queue(pulse_id, outlet, opening)
            # We would hear only afterwards that a limit had cut it, or that it had reached the controller too late.
            hurried = opening.from_mm < earliest_mm + speed_mm_s * WIRE_MS / 2000
            if strained := self._strains[shot.outlet].book(opening, mm_per_ms):
                self.raise_fault(Fault.VALVE_STRAINED, f"{shot.outlet}, valve {opening.first_valve}", ALARM_S)
            if (strained or hurried) and self._blind_mm is not None:
                self._blind_mm = max(self._blind_mm, opening.to_mm + outlet.rest_ms * mm_per_ms)
        if shot.piece is not None:
            self._captured_s.append(shot.frame_s or travel.time_of(shot.seen_mm + self._last_camera_mm, now_s))
        return None

    def _conclude(self, firing: _Firing) -> None:
        shot, outcome = firing.shot, firing.outcome
        self.counts["shots" if outcome == FIRED else f"unfired/{outcome}"] += 1
        self.counts["pulses"] += len(firing.openings)
        self.counts["late"] += outcome == LATE
        self.events.append(ShotEnded(shot.piece, shot.outlet, outcome, [(*opening,) for opening in firing.openings]))
        outlet = self.line.outlets[shot.outlet]
        air = [(*outlet.across_of(*opening[:2]), *opening[2:]) for opening in firing.openings if outcome == FIRED]
        self._outcomes.append(ShotOutcome(shot.piece, shot.outlet, shot.along_mm, outcome, air))
        if outcome != FIRED and self._blind_mm is not None:
            self._blind_mm = max(self._blind_mm, shot.to_mm)
        if outcome not in (FIRED, VALVES_OFF):
            self.raise_fault(Fault.ESCAPED, f"{outcome}, at {shot.across_mm:.0f} mm across the belt", ALARM_S)

    def poll(self) -> Iterator[Message]:
        now_s, travel = self.context.clock(), self.context.travel
        travel_mm, speed_mm_s = travel.at(now_s), travel.speed_mm_s()
        clear = self._blind_mm is not None and travel_mm - self._farthest_mm >= self._blind_mm
        ready = clear and self._can_fire() and not self._ending
        # The controller must drop ready while a shot for the first undecided piece could still have been on time.
        inspected_mm = self._decided_mm + self._nearest_mm - speed_mm_s * WIRE_MS / 2000
        for dispatcher in self._dispatchers.values():
            for pulse_id, outcome in dispatcher.service(now_s, ready, inspected_mm):
                self._note(pulse_id, outcome)

        if self._captured_s:
            written_s = self.context.clock()
            self.gauges.setdefault("latencies_ms", []).extend((written_s - at_s) * 1000 for at_s in self._captured_s)
            self._captured_s.clear()
        if self._main.status.ready != self._ready:
            self._ready = self._main.status.ready
            self.events.append(ReadyChanged(self._ready, round(travel_mm - self._nearest_mm, 3)))
        if now_s >= self._next_watch_s:
            self._next_watch_s = now_s + WATCH_S
            self._watch(now_s, travel_mm, speed_mm_s)
        if self._ending and not self._firing:
            self.finished = all(dispatcher.bank.idle for dispatcher in self._dispatchers.values())
        outcomes, self._outcomes = self._outcomes, []
        return iter(outcomes)

    def _note(self, pulse_id: int, outcome: Outcome) -> None:
        if not (firing := self._firing.pop(pulse_id, None)):
            self.counts["test_shots/fired" if outcome == Outcome.FIRED else "test_shots/unfired"] += 1
            return
        if outcome != Outcome.FIRED:
            firing.outcome = WHY_NOT[outcome]
        firing.waiting -= 1
        if not firing.waiting:
            self._conclude(firing)

    def _watch(self, now_s: float, travel_mm: float, speed_mm_s: float) -> None:
        if self._arming == Arming.LIVE and now_s > self._lease_end_s:
            self._arm(Arming.DRAIN, deliberate=False)
        statuses = {name: dispatcher.bank.status for name, dispatcher in self._dispatchers.items()}
        heard = {name: status for name, status in statuses.items() if status.connected}
        lost = (f"{name}: {status.why_not}" for name, status in statuses.items() if not status.connected)
        self.set_fault(Fault.CONTROLLER_LOST, next(lost, None))
        self.set_fault(Fault.NO_AIR, next((name for name, status in heard.items() if not status.air), None))
        opened = (name for name, status in heard.items() if status.latched or not status.permit)
        self.set_fault(Fault.PERMIT_OPEN, next(opened, None))

        belt, main = self.line.belt, self._main.status
        if not (belt.running_input and main.belt_running and speed_mm_s <= 0):
            self._agreed_s = now_s
        if not (main.connected and self.context.travel.is_known(now_s)):
            self._jolts.forget()
        elif self._jolts.stopped_dead(now_s, speed_mm_s):
            self._jolted_s = now_s
        jolt = (
            "it stopped faster than a belt can" if speed_mm_s <= 0 and now_s - self._jolted_s < JOLT_FAULT_S else None
        )
        # A belt takes a moment to start after its contactor has closed.
        self.set_fault(Fault.ENCODER_DEAD, "the belt-running input is on" if now_s - self._agreed_s > 1 else jolt)
        if speed_mm_s > 1.25 * belt.speed_mm_s:
            self.raise_fault(Fault.BELT_TOO_FAST, f"{speed_mm_s / 1000:.2f} m/s", for_s=0.5)
        self.gauges.update(
            connected=len(heard) == len(statuses),
            ready=main.ready,
            maintenance=main.maintenance,
            travel_mm=travel_mm,
            speed_m_per_s=speed_mm_s / 1000,
            spare_mm=self._decided_mm + self._nearest_mm - travel_mm if self._decided_mm > -math.inf else None,
        )

    def obey(self, command: Command) -> Any:
        match command:
            case Arm(arming, deliberate, lease_s):
                self._lease_end_s = self.context.clock() + lease_s
                self._arm(arming, deliberate)
            case Fire():
                return self._fire(command)
        return None

    def _arm(self, arming: Arming, deliberate: bool) -> None:
        if arming != self._arming and self._blind_mm is not None:
            self._blind_mm = max(self._blind_mm, self._complete_mm)
        self._arming = arming
        for dispatcher in self._dispatchers.values():
            for pulse_id in dispatcher.arm(arming, deliberate):
                self._note(pulse_id, Outcome.CLEARED)
        if arming in (Arming.OFF, Arming.TEST):
            for planner, _ in self._outlets.values():
                planner.forget()

    def _fire(self, command: Fire) -> float:
        """Returns when the first starts."""
        dispatcher = self._dispatchers[command.controller]
        if self._arming != Arming.TEST:
            raise InputError("valves can be test-fired only in standby")
        if not dispatcher.bank.status.maintenance:
            raise InputError("valves can be test-fired only while the controller's maintenance input is on")
        start_s = self.context.clock() + 2 * WIRE_MS / 1000
        for index, valve in enumerate(command.valves):
            at_s = start_s + index * command.every_ms / 1000
            dispatcher.queue_test(Pulse(next(self._pulse_ids), valve, 1, at_s, at_s + command.on_ms / 1000))
        return start_s

    def due_s(self) -> float:
        return min(self._next_watch_s, *(dispatcher.bank.due_s() for dispatcher in self._dispatchers.values()))

    def descriptors(self) -> list[int]:
        numbers = (dispatcher.bank.fileno() for dispatcher in self._dispatchers.values())
        return [number for number in numbers if number is not None]

    def close(self) -> None:
        for dispatcher in self._dispatchers.values():
            dispatcher.bank.close()
