"""The simulated valve controllers, and what their air does to the simulated belt."""

import math
import time
from collections.abc import Iterator

from inline.grading.geometry import Nozzles
from inline.settings.line import Line
from inline.settings.places import state_folder
from inline.simulation.controller import Inputs, VirtualController
from inline.simulation.controller_cable import Cable
from inline.simulation.controller_pty import PtyServer
from inline.simulation.devices import SIMULATED_PORT, Simulation
from inline.simulation.world import IN_VIEW, World
from inline.stages.base import Context, Stage
from inline.stages.events import Event
from inline.stages.messages import Command, Expect, Message

FEED_LEAD_MM = 50.0
SERVE_S = 0.01


class Witnessed(Event, tag="simulation"):
    """Positions are the scene's."""

    passed_mm: float  # the belt at the farthest nozzles
    air: dict[str, list[tuple[float, float, float, float]]]  # by outlet: across from, across to, along from, along to
    longest_on_ms: float
    ready: list[tuple[float, bool]]  # each change, with the belt at the nearest nozzles
    travel_mm: float | None = None  # as the line reckons it, at the moment of `passed_mm`


def true_outlets(line: Line) -> dict[str, Nozzles]:
    """In the order of the belt."""
    outlets: dict[str, Nozzles] = {**line.outlets, **(line.simulation.outlets if line.simulation else {})}
    return dict(sorted(outlets.items(), key=lambda entry: entry[1].distance_mm))


class Plant:
    def __init__(self, line: Line, world: World, start_s: float):
        self._line, self._world, self._outlets = line, world, true_outlets(line)
        simulation = line.simulation or Simulation()
        self._stuck_mm, self._slipped_mm = math.nan, 0.0
        self.cables: dict[str, Cable] = {}
        self._controllers: dict[str, VirtualController] = {}
        for name, settings in line.controllers.items():
            if settings.port == SIMULATED_PORT and settings.driver == "serial":
                controller = VirtualController(start_s, encoder=self._count, clock_error_ppm=simulation.clock_error_ppm)
                self._controllers[name] = controller
                self.cables[name] = Cable(
                    controller,
                    baud=settings.baud,
                    usb_delay_ms=simulation.usb_delay_ms,
                    corrupted_share=simulation.corrupted_share,
                    seed=simulation.seed,
                )
        self._inputs: Inputs | None = None
        self._airless_s = -math.inf, -math.inf  # the last time without pressure: from and until
        if line.main_controller not in self.cables:
            self._feed(start_s)  # nothing here can see the ready output

    def _count(self, time_s: float) -> float:
        travel_mm = self._world.travel_mm(time_s) if math.isnan(self._stuck_mm) else self._stuck_mm
        return (travel_mm - self._slipped_mm) * (self._line.belt.encoder_counts_per_mm or 0)

    def _feed(self, now_s: float) -> None:
        """The infeed starts when the line is first ready."""
        if self._world.state["feed_mm"] == math.inf:
            feed_mm, simulation = (
                self._world.travel_mm(now_s) + FEED_LEAD_MM - self._line.upstream_mm,
                self._line.simulation,
            )
            if simulation and simulation.whole_fruit:  # the cups trigger the cameras
                feed_mm = math.ceil(feed_mm / simulation.cup_pitch_mm) * simulation.cup_pitch_mm
            self._world.state["feed_mm"] = feed_mm

    def follow_world(self, now_s: float) -> None:
        state, travel_mm = self._world.state, self._world.travel_mm(now_s)
        if state["encoder_stuck"] and math.isnan(self._stuck_mm):
            self._stuck_mm = travel_mm
        elif not state["encoder_stuck"] and not math.isnan(self._stuck_mm):
            self._slipped_mm, self._stuck_mm = self._slipped_mm + travel_mm - self._stuck_mm, math.nan
        running = self._world.speed_mm_s(now_s) > 0
        inputs = Inputs(bool(state["permit"]), bool(state["maintenance"]), bool(state["air"]), running)
        for name, controller in self._controllers.items():
            self.cables[name].plugged = not state["cable_pulled"]
            if inputs != self._inputs:
                controller.set_inputs(inputs)
        if self._inputs and inputs.air != self._inputs.air:
            self._airless_s = (self._airless_s[0], now_s) if inputs.air else (now_s, math.inf)
        self._inputs = inputs

    def witness(self, now_s: float) -> Witnessed:
        """What has happened since the last call."""
        scene_mm, outlets = self._world.scene_mm, list(self._outlets.values())
        seen = Witnessed(scene_mm(now_s) - outlets[-1].distance_mm, {}, 0.0, [])
        for name, controller in self._controllers.items():
            changes = controller.take_ready_changes()
            if name == self._line.main_controller and changes:
                self._feed(now_s)
                seen.ready = [(scene_mm(time_s) - outlets[0].distance_mm, high) for time_s, high in changes]
            for valve, opened_s, closed_s in controller.take_openings():
                seen.longest_on_ms = max(seen.longest_on_ms, 1000 * (closed_s - opened_s))
                if opened_s < self._airless_s[1] and self._airless_s[0] < closed_s:
                    closed_s = self._airless_s[0]
                for outlet_name in self._line.outlets_on(name):
                    outlet = self._outlets[outlet_name]
                    if 0 <= (lane := outlet.lane_of(valve)) < outlet.valves and opened_s < closed_s:
                        across_mm, delay_s = outlet.across_mm + lane * outlet.pitch_mm, outlet.response_ms / 1000
                        from_mm, to_mm = (
                            scene_mm(at_s + delay_s) - outlet.distance_mm for at_s in (opened_s, closed_s)
                        )
                        seen.air.setdefault(outlet_name, []).append(
                            (across_mm, across_mm + outlet.pitch_mm, from_mm, to_mm)
                        )
        return seen


class PlantStage(Stage):
    """Serves the controllers on ptys, beside a running line."""

    def __init__(self, context: Context):
        super().__init__(context)
        self._world = World.open(context.file)
        self._plant = Plant(self.line, self._world, time.monotonic())
        folder = state_folder(context.file.path)
        self._servers = [PtyServer(cable, folder / f"{name}.port") for name, cable in self._plant.cables.items()]

    def obey(self, command: Command) -> None:
        if isinstance(command, Expect):
            self._world.state["in_view"] = IN_VIEW.index(command.kind)

    def due_s(self) -> float:
        return -math.inf

    def poll(self) -> Iterator[Message]:
        until_s = time.monotonic() + SERVE_S
        self._plant.follow_world(time.monotonic())
        while (now_s := time.monotonic()) < until_s:
            for server in self._servers:
                server.serve(until_s if len(self._servers) == 1 else now_s + 0.0005)
            if not self._servers:
                time.sleep(SERVE_S)
        seen = self._plant.witness(now_s)
        seen.travel_mm = self.context.travel.at(now_s)
        if seen.air or seen.ready or not self.events:
            self.events.append(seen)
        return iter(())

    def close(self) -> None:
        for server in self._servers:
            server.close()
