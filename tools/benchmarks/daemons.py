"""The daemon on a simulated belt whose lines are drawn beforehand, and what it achieves at a line rate."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from inline.line.fitness import examine
from inline.line.priority import be_punctual, stand_back
from inline.settings.line import LineFile
from inline.simulation.starter import TEMPLATES, teach
from tests.rigs.daemon import edit, running
from tests.rigs.shifts import all_up

BELT_MM, LOOP_MM = 409.6, 403.6  # across, and along until the picture repeats
LEAST_DISTANCE_MM, LEAST_TRAVEL_S = 400.0, 0.1  # from the camera to the nozzles
SLOW_M_PER_S, FASTEST_M_PER_S = 0.2, 19.99
RIG = "simulated-plant"
CAMERAS = {
    "wide": {"samples": 1024, "spectrum": {"from_nm": 400.0, "to_nm": 1000.0, "bands": 224}},
    "thesis": {"samples": 1320},
    "narrow": {"samples": 1024, "spectrum": [460.0, 520.0, 580.0, 640.0, 675.0, 720.0, 800.0, 880.0]},
    "colour": {"samples": 4096, "spectrum": "colour", "bits": 8, "rows": 16},
}


class Held(NamedTuple):
    lines_per_s: float  # of the first camera
    seconds: float
    lines_lost: int
    late: int
    faults: list[str]
    latency_ms: dict
    cores: dict[str, float]
    megabytes: float

    @property
    def kept_up(self) -> bool:
        return not (self.lines_lost or self.faults)

    def __str__(self) -> str:
        cores = ", ".join(f"{name} {share:.0%}" for name, share in self.cores.items())
        return (
            f"Simulated; {self.lines_lost} lines lost and {self.late} shots late in {self.seconds:.0f} s; latency "
            f"{self.latency_ms['p50']} ms, p99 {self.latency_ms['p99']}; {self.megabytes:.0f} MB. Of a core: {cores}"
            + "".join(f". Fault: {name}" for name in self.faults)
        )


class Bench:
    """The demo's line with other cameras, whose pixels stay square at any rate."""

    def __init__(self, folder: Path, cameras: tuple[str, ...], classifier: str):
        self._folder, self._cameras = folder, cameras
        shutil.copytree(TEMPLATES / "fries", folder, dirs_exist_ok=True)
        rim_pixels = round(0.8 / min(map(_mm_per_pixel, cameras)))
        models = {name: f"{name}.model" for name in cameras}
        edit(folder / "recipe.toml", {"rim_pixels": rim_pixels, "ejected_share": None, "models": models})
        teach(self.file(1000), classifier)

    def file(
        self, lines_per_s: float, coverage: float = 0.3, placement: str = "touching", travel_s: float = 0
    ) -> LineFile:
        speed_mm_s, cameras = lines_per_s * _mm_per_pixel(self._cameras[0]), {}
        for name in self._cameras:
            size = {"mm_per_pixel": (pixel_mm := _mm_per_pixel(name))}
            pace = {"rate_hz": speed_mm_s / pixel_mm, "loop_lines": round(LOOP_MM / pixel_mm), "exposure_us": 10.0}
            cameras[name] = size | {"device": {"kind": "simulated"} | CAMERAS[name] | size | pace}
        settings = {
            "belt.speed_m_per_s": speed_mm_s / 1000,
            "cameras": cameras,
            "controllers.valves.longest_on_ms": 1000.0,  # for a slow belt
            "outlets.reject.valves": 82,
            "outlets.reject.distance_mm": travel_s * speed_mm_s or max(LEAST_DISTANCE_MM, LEAST_TRAVEL_S * speed_mm_s),
            "simulation": {"width_mm": BELT_MM, "coverage": coverage, "placement": placement, "seed": 1},
        }
        return LineFile.read(edit(self._folder / "line.toml", settings))

    def predicted(self) -> float:
        """By `inline check`, once some product has been recorded on a slow belt."""
        file = self.file(1000 * SLOW_M_PER_S / _mm_per_pixel(self._cameras[0]))
        with running(file.path, topics=("status",)) as daemon:
            daemon.wait_for(all_up, within_s=600)
            daemon.ask("record", seconds=LOOP_MM / SLOW_M_PER_S / 1000)
        return next(one.figures["lines_per_s"] for one in examine(file) if one.topic == "Speed")

    @property
    def fastest(self) -> float:
        """The lines a second of the fastest belt that a line file can have."""
        return 1000 * FASTEST_M_PER_S / _mm_per_pixel(self._cameras[0])

    def most_held(self, guess: float, seconds: float) -> float:
        """The highest rate with no line lost and no fault, to within a tenth, up to that of the fastest belt."""
        held, lost, rate = 0.0, float("inf"), guess
        while lost > 1.1 * held and rate > guess / 8 and held < self.fastest:
            rate = min(rate, self.fastest)
            held, lost = (rate, lost) if self.hold(rate, seconds).kept_up else (held, rate)
            rate = 1.2 * held if lost == float("inf") else (held * lost) ** 0.5 or lost / 1.2
        return held

    def hold(self, lines_per_s: float, seconds: float, **belt) -> Held:
        """Gives up at the first line lost, or fault."""
        file = self.file(lines_per_s, **belt)
        with ExitStack() as priority, running(file.path, topics=("status", "fault")) as daemon:
            daemon.wait_for(lambda status: status["state"], within_s=600)
            priority.enter_context(_coming_first())
            first = daemon.wait_for(lambda status: status["lines"], within_s=600)
            named = [{"name": "supervisor", **first}, *first["stages"], *first["readers"]]
            processes = {one["name"]: psutil.Process(one["pid"]) for one in named}
            for process in processes.values():
                process.cpu_percent()
            started_s, last, faults = time.monotonic(), first, []
            while (held_s := time.monotonic() - started_s) < seconds and not (last["lines_lost"] or faults):
                time.sleep(0.5)
                last = daemon.heard("status")[-1]
                faults = [one["name"] for one in daemon.heard("fault") if one["consequence"] != "alarm"]
            if gone := [name for name, process in processes.items() if not process.is_running()]:
                processes, faults = {}, [f"{gone[0]} was restarted"]
            cores = {name: process.cpu_percent() / 100 for name, process in processes.items()}
            memory = sum(one.memory_full_info().pss for name, one in processes.items() if name != RIG)
        memory -= sum(mount.device.loop_lines * mount.line_bytes for mount in file.line.mounts)
        return Held(
            lines_per_s, held_s, last["lines_lost"], last["late"], faults[:1], last["latency_ms"], cores, memory / 1e6
        )


def _mm_per_pixel(camera: str) -> float:
    return BELT_MM / CAMERAS[camera]["samples"]


@contextmanager
def _coming_first() -> Iterator[None]:
    """An overloaded line at real-time priority could keep us from ever ending it."""
    be_punctual(47, hand_down=False)
    try:
        yield
    finally:
        stand_back()


@contextmanager
def bench(*cameras: str, classifier: str = "lda") -> Iterator[Bench]:
    with TemporaryDirectory() as folder:
        yield Bench(Path(folder), cameras, classifier)
