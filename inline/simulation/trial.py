"""Runs a simulated line, as the daemon or in virtual time, and scores it by where the air really went."""

import math
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from tempfile import TemporaryFile
from typing import Any

import msgspec

from drivers.valves.bank import open_valves
from drivers.valves.base import Arming
from inline.errors import InputError
from inline.files.settings import read_settings
from inline.grading.recipe import REJECT, Recipe
from inline.line.inventory import Inventory
from inline.line.priority import dependent_command
from inline.line.status import Latency
from inline.line.telemetry import subscribe
from inline.line.virtual import VirtualLine
from inline.settings.bundles import Bundle
from inline.settings.line import LineFile
from inline.settings.places import state_folder
from inline.simulation.camera import SimulatedCamera
from inline.simulation.cups import CupScene
from inline.simulation.plant import Plant, Witnessed, true_outlets
from inline.simulation.scene import Scene
from inline.simulation.scoring import STRAIGHT_ON, Score, score
from inline.simulation.truth import TruePiece
from inline.simulation.world import World
from inline.stages.events import Event
from inline.stages.messages import Arm, Start

RUN_OUT_MM = 300.0  # for the shots at the last pieces to end
CONNECTING_STEP_S = 0.001  # the first fit of the controller's clock needs prompt reads
START_S, STALL_S = 600.0, 30.0


@dataclass
class Trial:
    """The pieces whose centres lie in the scene's first `length_mm`, and what happened to them."""

    file: LineFile
    length_mm: float
    passed_mm: float = -math.inf
    air: dict[str, list[tuple[float, float, float, float]]] = field(default_factory=lambda: defaultdict(list))
    ready: list[tuple[float, bool]] = field(default_factory=list)
    longest_on_ms: float = 0.0
    counts: dict[str, int] = field(default_factory=dict)
    latency_ms: Latency = field(default_factory=Latency)
    lines_per_s: float = 0.0
    troubles: dict[str, str] = field(default_factory=dict)  # each fault or alarm that came, with its first detail

    def witness(self, seen: Witnessed) -> None:
        self.passed_mm, self.longest_on_ms = seen.passed_mm, max(self.longest_on_ms, seen.longest_on_ms)
        self.ready += seen.ready
        for outlet, air in seen.air.items():
            self.air[outlet] += air

    @property
    def done_share(self) -> float:
        return min(max(self.passed_mm / (self.length_mm + RUN_OUT_MM), 0), 1)

    def pieces(self) -> list[TruePiece]:
        return self._pieces

    @cached_property
    def _pieces(self) -> list[TruePiece]:
        settings = self.file.line.simulation
        assert settings
        return (CupScene(settings) if settings.whole_fruit else Scene(settings)).pieces(0, self.length_mm)

    def air_in_order(self) -> dict[str, list[tuple[float, float, float, float]]]:
        return {name: self.air.get(name, []) for name in true_outlets(self.file.line)}

    def right_outlets(self) -> dict[str, str]:
        """Where the recipe sends each grade."""
        recipe = read_settings(self.file.line.recipe, Recipe)
        outlets = {grade.name: grade.outlet for grade in recipe.grades} | {REJECT: recipe.reject_outlet}
        return {grade: outlet if outlet in recipe.outlets else STRAIGHT_ON for grade, outlet in outlets.items()}

    def score(self) -> Score:
        return score(self.pieces(), [shot for air in self.air.values() for shot in air])


Progress = Callable[[Trial], None]


@contextmanager
def daemon_of(file: LineFile, *options: str) -> Iterator[Callable[[], None]]:
    """Runs `inline run`. Gives a function that raises, with the daemon's log, if the daemon has gone."""
    with TemporaryFile("w+") as log:
        command = dependent_command("run", file.path, *options)
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

        def require_running() -> None:
            if process.poll() is not None:
                log.seek(0)
                raise InputError(f"the line stopped:\n{log.read()[-2000:].removeprefix('inline: ')}")

        try:
            yield require_running
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def run_in_real_time(file: LineFile, length_mm: float, progress: Progress = lambda _: None) -> Trial:
    """As one more subscriber to the daemon's telemetry."""
    trial, folder = Trial(file, length_mm), state_folder(file.path)
    folder.mkdir(exist_ok=True)
    sorting: list[dict[str, Any]] = []
    give_up_s, sequence = time.monotonic() + START_S, None
    with subscribe(folder, "status", "simulation", "fault") as telemetry:

        def take() -> None:
            nonlocal give_up_s, sequence
            for topic, message in telemetry.take(0.1):
                data = message.data
                if topic == "simulation":
                    if trial.air and sequence != message.sequence - 1:
                        raise InputError("the score would be wrong: this process fell behind the line's telemetry")
                    sequence = message.sequence
                    trial.witness(msgspec.convert(data, Witnessed))
                elif topic == "fault":
                    trial.troubles.setdefault(data["text"], data["detail"])
                else:
                    trial.counts, trial.latency_ms = data["counters"], Latency(**data["latency_ms"])
                    if data["state"] == "fault":
                        give_up_s = min(give_up_s, time.monotonic() + STALL_S)
                    elif data["state"] == "sorting" and data["lines"]:
                        sorting[1:] = [data]
                        give_up_s = (
                            time.monotonic() + STALL_S if data["ready"] else min(give_up_s, time.monotonic() + STALL_S)
                        )

        with daemon_of(file) as require_running:
            while trial.done_share < 1:
                take()
                require_running()
                if time.monotonic() > give_up_s:
                    causes = "; ".join(f"{text} ({detail})" for text, detail in trial.troubles.items())
                    raise InputError(f"the line is not sorting. {causes or 'Does its file say start_in = standby?'}")
                progress(trial)
        take()
    if len(sorting) == 2:
        trial.lines_per_s = round(
            (sorting[1]["lines"] - sorting[0]["lines"]) / (sorting[1]["uptime_s"] - sorting[0]["uptime_s"])
        )
    return trial


class VirtualTrial:
    """The same stages, controller and protocol in one process, as fast as it goes. It starts with the valves live."""

    def __init__(
        self, file: LineFile, length_mm: float, step_s: float = 0.004, bundles: Sequence[Bundle] | None = None
    ):
        self.now_s, self._step_s, line = 0.0, CONNECTING_STEP_S, file.line
        self.trial, self.events = Trial(file, length_mm), list[Event]()
        self.world = World.create(file, 0.0, shared=False)
        self.plant = Plant(line, self.world, 0.0)
        self.cameras = [SimulatedCamera(file, camera, self.world, self._clock) for camera in range(len(line.cameras))]
        encoded = {line.main_controller} if line.belt.encoder_counts_per_mm else set()
        banks = {
            name: open_valves(line.controllers[name], line.valves_on(name), name in encoded, self.plant.cables[name])
            for name in line.controllers
        }
        self.line = VirtualLine(file, bundles or Inventory(file).load(lenient=False), self._clock, self.cameras, banks)
        while not all(bank.status.connected for bank in banks.values()) and self.now_s < STALL_S:
            self.run_for(0.05)
        self.run_for(0.05)
        self.trial.troubles.clear()
        self._step_s = step_s
        self.line.tell("reject", Arm(Arming.LIVE))
        self.line.tell("camera", Start())

    def _clock(self) -> float:
        return self.now_s

    def run_for(self, seconds: float) -> None:
        for _ in range(math.ceil(seconds / self._step_s)):
            self.now_s += self._step_s
            self.plant.follow_world(self.now_s)
            self.line.step()
        self.trial.witness(self.plant.witness(self.now_s))
        self.events += self.line.take_events()
        self.trial.counts = self.line.tally.counts
        for fault, detail in self.line.faults().items():
            self.trial.troubles.setdefault(fault.text, detail)

    def run(self, progress: Progress = lambda _: None, keep_events: bool = True) -> Trial:
        started_s, began_s = time.perf_counter(), self.now_s
        while self.trial.done_share < 1:
            self.run_for(0.1)
            if self.trial.passed_mm < -1e6 and self.now_s - began_s > STALL_S:
                raise InputError(f"the line never became ready: {self.trial.troubles}")
            if not keep_events:
                self.events.clear()
            progress(self.trial)
        self.trial.lines_per_s = round(self.trial.counts["lines"] / (time.perf_counter() - started_s))
        return self.trial
