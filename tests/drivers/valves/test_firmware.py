"""What only the real firmware can show."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from drivers.valves import wire
from drivers.valves.base import Outcome
from tests.rigs.valve_bench import Bench
from tests.rigs.valve_chip import FIRMWARE, Chip

ROOT = Path(__file__).parents[3]


def test_its_watchdog_closes_the_valves_when_it_hangs(caplog):
    bench = Bench(Chip).connect()
    bench.inspected_ahead_s = 0.1
    pulse = bench.shoot(3, 20, 200)
    bench.run(0.03)
    hung_s = bench.now_s
    bench.controller.hang()
    bench.run(0.05)
    ((_, _, closed_s),) = bench.controller.take_openings()
    assert 0.01 < closed_s - hung_s < 0.02
    assert not bench.controller.ready
    bench.run_until(lambda: bench.controller.ready)
    assert bench.outcomes == {pulse: Outcome.LOST}
    assert "own watchdog" in caplog.text


def test_two_thousand_pulses_a_second_all_fire_within_the_ram_that_the_manual_gives():
    bench = Bench(Chip).connect()
    for turn in range(2000):
        bench.shoot(turn * 3 % 252, 100 + turn / 2, 10, valve_count=3)
    bench.finish()
    assert list(bench.outcomes.values()) == [Outcome.FIRED] * 2000
    stated = re.search(r"RAM is ([\d,]+) of", (ROOT / "docs/protocol.md").read_text())[1]
    assert bench.controller.peak_ram_bytes() == pytest.approx(int(stated.replace(",", "")), rel=0.02)


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_the_core_builds_for_another_processor_and_survives_fuzzing_under_the_sanitizers(tmp_path):
    sources = [*FIRMWARE.glob("core/*.c"), ROOT / "tests/rigs/valve_fuzz_board.c"]
    flags = ["-O1", "-Wall", "-Wextra", "-Werror", "-fsanitize=undefined,bounds-strict", "-fno-sanitize-recover=all"]
    subprocess.run(["gcc", *flags, f"-I{FIRMWARE}/core", "-o", tmp_path / "fuzz", *sources], check=True)
    draw, stream, first = random.Random(0), bytearray(), 0
    while len(stream) < 3_000_000:
        if draw.random() < 0.002 or not stream:
            stream += wire.frame(
                bytes([wire.HELLO_KIND, wire.VERSION, 1, 0, 0, 0, draw.random() < 0.5]) + draw.randbytes(6)
            )
            first = 0
        elif draw.random() < 0.3:
            noise = draw.randbytes(draw.randrange(400))
            stream += draw.choice([noise, wire.frame(noise), wire.frame(bytes([draw.randrange(3)]) + noise)])
        else:
            pulses, base = draw.randrange(34), wire.FIRST_TICK + len(stream) + 200 & 0xFFFFFFFF
            flags = draw.randrange(64) * 4 + (draw.randrange(4) if draw.random() < 0.01 else 1)
            anything = draw.randrange(16), draw.randrange(256), draw.getrandbits(16), draw.getrandbits(32)
            header = wire.COMMAND.pack(wire.COMMAND_KIND, 0, flags, *anything, first, base)
            body = (draw.randbytes(4) + b"\0" + draw.randbytes(1) + b"\0" for _ in range(pulses))
            stream += wire.frame(header + b"".join(body))
            first += pulses
    done = subprocess.run([tmp_path / "fuzz"], input=stream, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    assert int(done.stdout) > 100_000
