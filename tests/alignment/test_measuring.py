"""Alignment from recordings whose true geometry differs from the line file's."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inline.alignment.cameras import align_cameras
from inline.alignment.finding import Sighting, find_sheets
from inline.alignment.nozzles import align_nozzles, require_true_scale, strike_of
from inline.alignment.recorded import Recorded
from inline.alignment.results import Result
from inline.alignment.sheet import write_sheet
from inline.alignment.trains import plan_trains
from inline.errors import InputError
from inline.files.captures import capture_of
from inline.grading.geometry import Geometry
from inline.settings.line import LineFile
from inline.simulation.optics import Optics
from inline.simulation.rendering import Renderer
from inline.simulation.scene import Scene
from inline.simulation.settings import BeltSettings

LINE = """
recipe = "recipe.toml"
simulation = {}
controllers.valves.port = "simulated"

[belt]
speed_m_per_s = 1.0 # from the drive's plate

[cameras.first]
mm_per_pixel = 1.0
across_mm = 5.0
device = { kind = "simulated", samples = 318 }

# The colour camera
[cameras.second]
mm_per_pixel = 0.5
offset_mm = 50.0 # by tape
white_strip = [0, 10]
device = { kind = "3ccd", scan = "line", samples = 1200, rows = 4, rate_hz = 4000 }

[outlets.reject]
distance_mm = 400.0
valves = 64
pitch_mm = 5.0
response_ms = 3.0
"""


def line_of(folder, text=LINE):
    (folder / "line.toml").write_text(text)
    return LineFile.read(folder).line


def recording(line, name, mm_per_pixel, offset_mm, across_mm, m_per_s=1.0, mirrored=False, product="target"):
    geometry = line.geometries[list(line.cameras).index(name)]
    optics = Optics(
        samples=geometry.samples, mm_per_pixel=mm_per_pixel, across_offset_mm=across_mm, wavelengths_nm=None
    )
    travel_mm = np.arange(100, 700, geometry.mm_per_line)
    raw = Renderer(Scene(BeltSettings(product=product)), optics).lines(travel_mm * m_per_s - offset_mm)
    spans_mm = travel_mm[:, None] + np.array([-0.5, 0.5]) * geometry.mm_per_line - line.cameras[name].offset_mm
    return Recorded(name, capture_of(raw[..., :: -1 if mirrored else 1].swapaxes(1, 2)), geometry, spans_mm)


def measured(result):
    return {".".join(key): new for key, (_, new) in result.values.items()}


@pytest.mark.parametrize(("m_per_s", "mirrored"), [(1.0, False), (1.06, True)])
def test_cameras_are_measured_and_written_with_the_comments_kept(tmp_path, m_per_s, mirrored):
    line = line_of(tmp_path)
    recordings = {
        "first": recording(line, "first", 0.96, 0.0, 5.0, m_per_s),
        "second": recording(line, "second", 0.27, 131.0, -8.0, m_per_s, mirrored),
    }
    align_cameras(line, recordings).write(tmp_path / "line.toml")
    file = LineFile.read(tmp_path)
    first, second = file.line.mounts
    assert (first.offset_mm, first.across_mm) == (0, 5)
    assert (first.mm_per_pixel, second.mm_per_pixel) == pytest.approx((0.96, 0.27), rel=0.002)
    assert (second.offset_mm, second.across_mm) == pytest.approx((131, -8), abs=0.4)
    assert file.line.belt.speed_m_per_s == pytest.approx(m_per_s, rel=0.002)
    assert (second.device.flip_across, second.white_strip) == (mirrored, (1190, 1200) if mirrored else (0, 10))
    assert all(comment in file.text for comment in ("# from the drive's plate", "# The colour camera", "# by tape"))


def test_an_encoder_gets_the_belts_scale(tmp_path):
    line = line_of(tmp_path, LINE.replace("[belt]", "[belt]\nencoder_counts_per_mm = 4.0"))
    recordings = {name: recording(line, name, mount.mm_per_pixel, 0, 0, 0.8) for name, mount in line.cameras.items()}
    assert measured(align_cameras(line, recordings))["belt.encoder_counts_per_mm"] == pytest.approx(5, rel=0.002)


def test_a_belt_without_the_sheet_is_refused(tmp_path):
    with pytest.raises(InputError, match="first did not see the sheet's 7 discs"):
        find_sheets(recording(line_of(tmp_path), "first", 1.0, 0, 0, product="fries"))


def test_a_result_that_the_line_would_refuse_is_not_written(tmp_path):
    line_of(tmp_path)
    with pytest.raises(InputError, match="too little"):
        Result({("outlets", "reject", "distance_mm"): (400, 60.0)}).write(tmp_path / "line.toml")
    with pytest.raises(InputError, match=r"no longer has \[cameras.third\]"):
        Result({("cameras", "third", "offset_mm"): (0, 60.0)}).write(tmp_path / "line.toml")
    assert (tmp_path / "line.toml").read_text() == LINE


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """At 2 pixels a millimetre."""
    path = tmp_path_factory.mktemp("sheet") / "sheet.png"
    write_sheet(path)
    return cv2.resize(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize(("turn_deg", "twist_deg", "belt"), [(0, 0, 20), (97, 0, 255), (200, 1.5, 90)])
def test_the_sheet_as_printed_is_found_however_it_lies(printed, turn_deg, twist_deg, belt):
    turn = np.vstack([cv2.getRotationMatrix2D((209.5, 269.5), turn_deg, 1), [0, 0, 1]])
    placed = np.array([[1, 0, 150], [np.tan(np.radians(twist_deg)), 1, 200]]) @ turn
    picture = cv2.warpAffine(printed, placed, (720, 1000), borderValue=belt) * np.linspace(1, 0.45, 720)
    spans_mm = (np.arange(1000)[:, None] + [0, 1]) / 2
    (sheet,) = find_sheets(Recorded("one", capture_of(picture[..., None]), Geometry(720, 0.5, 0.5), spans_mm))
    assert (sheet.mm_per_pixel, sheet.stretch) == pytest.approx((0.5, 1), rel=0.002)
    assert abs(sheet.twist_deg) == pytest.approx(twist_deg, abs=0.15)
    column, row = placed @ [2 * (30 + 40) - 0.5, 2 * (235 - 120) - 0.5, 1] + 0.5  # x = 40, y = 120 on the grid
    assert sheet.place_of(40, 120) == pytest.approx((row / 2, column), abs=0.4)


SQUARE_SHEET = Sighting(2000.0, 155.0, np.array([1.0, 0]), np.array([0, 1.0]))  # its corner is at 1925, 60 mm


def marked(line, true, speed_mm_s):
    """The trains of one pass, and the marks as read to the nearest millimetre."""
    trains, marks = plan_trains("reject", line.outlets["reject"], speed_mm_s, 240), []
    for train in trains:
        train.middles_mm = (17 + np.arange(50) * train.every_ms * speed_mm_s / 1000).tolist()
        x_mm = np.array(train.middles_mm) + speed_mm_s * true.response_ms / 1000 - true.distance_mm - 1925
        marks.append((round(x_mm[x_mm > 0][0]), round(true.across_mm + (true.lane_of(train.valve) + 0.5) * 5 - 60)))
    return trains, marks


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    return line_of(tmp_path_factory.mktemp("line"))


@given(st.floats(240, 620), st.floats(0, 25), st.floats(-40, 40), st.booleans())
def test_two_passes_give_the_nozzles_distance_delay_place_and_direction(line, distance, response, across, turned):
    truth = {"distance_mm": distance, "response_ms": response, "across_mm": across, "reversed": turned}
    true = line.outlets["reject"].model_copy(update=truth)
    strikes = [strike_of(line, "reject", SQUARE_SHEET, *marked(line, true, speed)) for speed in (3000, 1000)]
    found = measured(align_nozzles(line, "reject", strikes))
    assert found.pop("outlets.reject.reversed") is truth.pop("reversed")
    assert found == pytest.approx({f"outlets.reject.{key}": value for key, value in truth.items()}, abs=1.1)


def test_one_speed_keeps_the_response_and_aims_true_at_that_speed(line):
    true = line.outlets["reject"].model_copy(update={"distance_mm": 430.0, "response_ms": 13.0})
    found = measured(
        align_nozzles(line, "reject", [strike_of(line, "reject", SQUARE_SHEET, *marked(line, true, 2000))])
    )
    assert "outlets.reject.response_ms" not in found
    assert found["outlets.reject.distance_mm"] == pytest.approx(430 - 2 * (13 - 3), abs=0.6)


@pytest.mark.parametrize(("slip", "cause"), [((9, 0), "no shots fit both marks"), ((0, 10), "pitch_mm")])
def test_marks_that_do_not_fit_are_refused(line, slip, cause):
    trains, (dot, dash) = marked(line, line.outlets["reject"], 1000)
    with pytest.raises(InputError, match=cause):
        strike_of(line, "reject", SQUARE_SHEET, trains, [dot, np.add(dash, slip)])


def test_nozzles_wait_for_the_cameras_scale_and_a_running_belt(line):
    with pytest.raises(InputError, match=r"along the belt is out by 4\.0%"):
        require_true_scale(line, SQUARE_SHEET._replace(along_per_mm=np.array([1.04, 0])))
    with pytest.raises(InputError, match="must run"):
        plan_trains("reject", line.outlets["reject"], 0, 240)
