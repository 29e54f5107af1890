"""`inline sort` and the daemon on real recordings."""

import json

import numpy as np
import pytest
from scipy import ndimage

from inline.files.captures import capture_writer, open_capture
from inline.simulation.world import NOT_FED_MM
from tests.rigs.commands import inline
from tests.rigs.daemon import running

MM, COLUMNS, CELL = 0.05, 3, 260  # kernels lie in cells of 13 mm
LINE = """
recipe = "recipe.toml"
belt.speed_m_per_s = 0.1
controllers.valves.port = "simulated"
[cameras.spectrograph]
mm_per_pixel = 0.05
device = { kind = "replay", capture = "wheat.hdr", rate_hz = 2000.0 }
[outlets.reject]
distance_mm = 60.0
valves = 39
pitch_mm = 1.0
margin_mm = 0.5
group_mm = 1.0
"""
RECIPE = """
ignore_below_mm2 = 2.0
unknown_spot_mm2 = 3.0
smallest_defect_mm = 0.5
models.spectrograph = "wheat.model"
[[grades]]
name = "plump"
width_mm = { min = 4.2 }
defects = [{ classes = ["dull"], share = 0.6 }]
"""


def test_sort_finds_the_400_lemons(data):
    pieces = json.loads(inline("sort", data / "lemon-sheet/lemon-dataset-raw-sprite.png", "--json").stdout)["pieces"]
    assert len(pieces) == len({(piece["along_mm"] // 96, piece["across_mm"] // 96) for piece in pieces}) == 400
    assert all(15 < piece["width_mm"] <= piece["length_mm"] < 96 for piece in pieces)


@pytest.fixture
def wheat(data, tmp_path):
    """The kernels on a dark, slightly noisy belt, with a model that tells their dull parts from their bright."""
    kernels = [open_capture(path) for path in sorted(data.glob("wheat*/cubes/*.hdr"))]
    belt = np.random.default_rng(0).normal(300, 10, (26 * CELL, 10, COLUMNS * CELL)).astype(np.uint16)
    laid = np.zeros((len(belt), belt.shape[2]), bool)
    for index, kernel in enumerate(kernels):
        line, column = (40 + CELL * step for step in divmod(index, COLUMNS))
        place = slice(line, line + kernel.lines), slice(column, column + kernel.samples)
        laid[place] = kernel.read().any(axis=1)
        np.copyto(belt[place[0], :, place[1]], kernel.read(), where=laid[place][:, None])
    fields = {"reflectance scale factor": 10_000}
    with capture_writer(
        tmp_path / "wheat.hdr", belt.shape[2], 10, belt.dtype, kernels[0].wavelengths_nm, fields
    ) as append:
        append(belt)
    brightness = belt.mean(axis=1, dtype=np.float32)
    np.save(tmp_path / "labels.npy", laid * np.where(brightness > np.median(brightness[laid]), 1, 2).astype(np.uint8))
    inline(
        "train", "wheat.hdr", "--labels", "labels.npy", "--name", "1=bright,2=dull", "-o", "wheat.model", cwd=tmp_path
    )
    (tmp_path / "line.toml").write_text(LINE)
    (tmp_path / "recipe.toml").write_text(RECIPE)
    return laid


@pytest.mark.real_time
def test_wheat_replayed_through_the_daemon_gets_the_verdicts_of_sort_and_air_in_the_right_places(wheat, tmp_path):
    options = "--recipe", "recipe.toml", "--mm-per-pixel", MM, "--json"
    expected = json.loads(inline("sort", "wheat.hdr", *options, cwd=tmp_path).stdout)["pieces"]
    assert len(expected) == 75
    assert 5 < sum(piece["verdict"] == "eject" for piece in expected) < 70

    with running(tmp_path) as daemon:
        last = daemon.wait_for(lambda status: status["state"] == "stopped", within_s=240)
        assert daemon.process.wait(30) == 0
        verdicts = daemon.heard("verdict")
        air = np.array([shot for seen in daemon.heard("simulation") for shot in seen["air"].get("reject", [])])
        feed_mm = float(daemon.world.state["feed_mm"])
    assert (last["lines"], last["lines_lost"], last["late"]) == (len(wheat), 0, 0)
    assert [(one["verdict"], one["reason"]) for one in verdicts] == [
        (one["verdict"], one["reason"]) for one in expected
    ]
    for key in ("area_mm2", "length_mm", "width_mm", "across_mm"):
        assert [one["piece"][key] for one in verdicts] == pytest.approx([one[key] for one in expected], abs=0.01)

    # The recording began at some moment of the run; the simulated plant counts from another.
    air[:, 2:] += np.where(air[:, 2:] < -NOT_FED_MM / 2, NOT_FED_MM, feed_mm)
    air[:, 2:] -= verdicts[0]["piece"]["along_mm"] - expected[0]["along_mm"]
    blown = np.zeros_like(wheat)
    for left, right, start, stop in np.maximum(air / MM, 0).round().astype(int):
        blown[start:stop, left:right] = True
    numbers, _ = ndimage.label(wheat)
    unwanted = [
        numbers[round(one["along_mm"] / MM), round(one["across_mm"] / MM)]
        for one in expected
        if one["verdict"] == "eject"
    ]
    bad = np.isin(numbers, unwanted)
    assert blown[bad].mean() > 0.999
    assert not blown[wheat & ~bad].any()
    assert not (blown & ~ndimage.maximum_filter(bad, round(2 * 2.0 / MM))).any()
