"""The real host driver and a controller, joined by a simulated cable in virtual time."""

from drivers.valves.bank import open_valves
from drivers.valves.base import Arming, Pulse
from drivers.valves.settings import SerialValves
from inline.simulation.controller import VirtualController
from inline.simulation.controller_cable import Cable
from tests.rigs.valve_chip import Chip

CONTROLLERS = {"virtual": VirtualController, "firmware": Chip}
START_S = 1000.0


class Bench:
    def __init__(self, kind=VirtualController, *, encoder=None, cable=None, controller=None, **limits):
        self.now_s = START_S
        self.controller = kind(START_S, encoder=encoder or (lambda _: 0.0), **controller or {})
        self.cable = Cable(self.controller, **cable or {})
        self.settings = SerialValves(port="simulated", **limits)
        self.outcomes = {}
        self.inspected_ahead_s = None  # when set, a host that keeps up
        self._has_encoder = encoder is not None
        self._ids = 0
        self.restart_host()

    def restart_host(self):
        self.bank = open_valves(self.settings, 256, self._has_encoder, self.cable)

    def connect(self, arming=Arming.LIVE):
        self.bank.arm(arming)
        self.run_until(lambda: self.bank.status.connected and self.bank.idle, 12)
        return self

    def step(self):
        """Wakes as a polling host does: on input, when the driver asks, and each millisecond."""
        wake_s = min(self.now_s + 0.001, self.cable.next_arrival_s(), self.bank.due_s())
        self.now_s = max(wake_s, self.now_s + 30e-6)
        self.cable.advance(self.now_s)
        if self.inspected_ahead_s is not None:
            self.bank.set_ready(True, self.now_s + self.inspected_ahead_s)
        for pulse_id, outcome in self.bank.service(self.now_s):
            assert pulse_id not in self.outcomes, "a pulse has had two outcomes"
            self.outcomes[pulse_id] = outcome

    def run(self, span_s):
        until_s = self.now_s + span_s
        while self.now_s < until_s:
            self.step()

    def run_until(self, condition, limit_s=2):
        until_s = self.now_s + limit_s
        while not condition():
            assert self.now_s < until_s, f"waited in vain; {self.bank.status}"
            self.step()

    def finish(self, limit_s=2):
        self.run_until(lambda: self.bank.idle, limit_s)

    def stall(self, span_s):
        """Time passes without the host."""
        self.now_s += span_s
        self.cable.advance(self.now_s)

    def submit(self, first_valve, valve_count, start, end):
        self._ids += 1
        self.bank.submit([Pulse(self._ids, first_valve, valve_count, start, end)])
        return self._ids

    def shoot(self, first_valve, after_ms, for_ms, valve_count=1):
        start_s = self.now_s + after_ms / 1000
        return self.submit(first_valve, valve_count, start_s, start_s + for_ms / 1000)
