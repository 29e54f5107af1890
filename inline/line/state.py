"""The line's state, from what the operator wants and which faults stand. No input or output."""

from collections.abc import Mapping
from enum import StrEnum

from drivers.valves.base import Arming
from inline.stages.faults import Consequence, Fault


class State(StrEnum):
    STANDBY = "standby"
    SORTING = "sorting"
    CLEANING = "cleaning"
    FAULT = "fault"


ARMING = {State.STANDBY: Arming.TEST, State.SORTING: Arming.LIVE, State.CLEANING: Arming.OFF, State.FAULT: Arming.DRAIN}


class Machine:
    def __init__(self, wanted: State):
        self.wanted = wanted
        self.paused = False  # for a reference
        self.faults: dict[Fault, str] = {}  # with their details; alarms too
        self._latched: dict[Fault, str] = {}

    @property
    def state(self) -> State:
        if self.paused and self.wanted == State.SORTING:
            return State.STANDBY
        stopped = any(fault.consequence != Consequence.ALARM for fault in self.faults)
        return State.FAULT if stopped and self.wanted == State.SORTING else self.wanted

    @property
    def arming(self) -> Arming:
        """Shots that wait for a dead encoder's counts would hit other pieces when it counts again."""
        return Arming.OFF if self.state == State.FAULT and Fault.ENCODER_DEAD in self.faults else ARMING[self.state]

    def observe(self, present: Mapping[Fault, str]) -> None:
        if Fault.PERMIT_OPEN in present:
            self._latched[Fault.PERMIT_OPEN] = present[Fault.PERMIT_OPEN]
        self.faults = {**self._latched, **present}

    def latch(self, fault: Fault, detail: str) -> None:
        """It stands until it is acknowledged."""
        self._latched[fault] = self.faults[fault] = detail

    def release(self, fault: Fault) -> None:
        self._latched.pop(fault, None)

    def acknowledge(self) -> None:
        """An open permit is not acknowledged away: only a start clears it."""
        self._latched = {fault: detail for fault, detail in self._latched.items() if fault == Fault.PERMIT_OPEN}

    def start(self) -> None:
        self.wanted = State.SORTING
        self.release(Fault.PERMIT_OPEN)
