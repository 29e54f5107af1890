"""Commissions and runs a line through its real drivers, and scores it from the valve chip's pins.

    python -m tools.end_to_end [--metres 30] [--speed 1.0] [--seed 1]

Two cameras play simulated fries through harvesters and the GenTL test producer, and the firmware runs under simavr.
The recording takes 70 MB of temporary disk for each metre.
"""

import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from inline.simulation.controller import Inputs
from tests.rigs.daemon import edit, running
from tests.rigs.hardware import hardware_line

LEAST_DEFECTIVE_EJECTED, MOST_GOOD_EJECTED = 0.99, 0.01
REELS = {"dark": "dark", "white": "white", "belt": "idle"}


def inline(*arguments: object) -> None:
    print("$ inline", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "inline", *map(str, arguments)], check=True)


def main(metres: float = 30.0, speed: float = 1.0, seed: int = 1) -> None:
    with (
        TemporaryDirectory() as folder,
        hardware_line(Path(folder), 1000 * metres, speed, seed, references=False) as hardware,
    ):
        line = edit(hardware.file.path, {"real_time": True})
        inline("cameras", "--producer", hardware.cameras["spectral"].table["producer"])
        with running(line, "--standby") as daemon, ExitStack() as afterwards:
            afterwards.callback(lambda: print(f"\nThe daemon's log:\n{daemon.log}"))
            daemon.wait_for(lambda status: status["state"] == "standby" and status["lines"], within_s=240)
            for kind, reel in REELS.items():
                for camera in hardware.cameras.values():
                    camera.show(reel)
                inline("ctl", line, "reference", kind)
            hardware.chip.set_inputs(Inputs(maintenance=True))
            time.sleep(0.2)
            inline("ctl", line, "fire", 5)
            hardware.chip.set_inputs(Inputs())
            for camera in hardware.cameras.values():
                camera.show("scene")
            daemon.wait_for(lambda status: not status["faults"])
            inline("ctl", line, "start")
            daemon.wait_until_ready()
            daemon.wait_for(lambda _: hardware.ready_mm() > 1000 * metres, within_s=2 * metres / speed + 10)
            score, spans = hardware.score(most_mm=1000 * metres), hardware.ready_spans_mm()
            inline("status", line)

    print(f"\nSimulated, {metres:g} m at {speed:g} m/s. Ready fell {len(spans) - 1} times.")
    defective, good = score.by_state["defective"], score.by_state["good"]
    for name, tally in (("Defective", defective), ("Good", good)):
        print(f"{name} ejected: {tally.ejected} of {tally.total} ({tally.share:.2%})")
    if defective.share < LEAST_DEFECTIVE_EJECTED or good.share > MOST_GOOD_EJECTED:
        sys.exit(f"That misses the score: {LEAST_DEFECTIVE_EJECTED:.0%} of defective, {MOST_GOOD_EJECTED:.0%} of good.")


if __name__ == "__main__":
    typer.run(main)
