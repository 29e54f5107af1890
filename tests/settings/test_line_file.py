"""Mistakes in a line's files, as `inline check` and `inline run` report them."""

import json
import re
import shutil

import numpy as np
import pytest

from inline.errors import InputError
from inline.files.captures import open_capture
from inline.line.fitness import examine
from inline.settings.line import LineFile
from inline.settings.loading import load_calibration
from inline.settings.reference_files import write_reference
from tests.rigs.daemon import edit

GATE = {"distance_mm": 500.0, "valves": 2, "pitch_mm": 160.0}


def refusal(folder):
    with pytest.raises(InputError) as refused:
        list(examine(LineFile.read(folder)))
    return str(refused.value)


@pytest.mark.parametrize(
    ("name", "changes", "told"),
    [
        ("line", {"belt.speed_m_per_s": -1.0}, "belt.speed_m_per_s: should be greater than 0"),
        ("line", {"belt.speed_m_per_s": "1"}, "belt.speed_m_per_s: should be a valid number"),
        ("line", {"outlets.reject.pich_mm": 5.0}, "outlets.reject.pich_mm: is not a setting; did you mean pitch_mm?"),
        ("line", {"outlets.reject.distance_mm": None}, "outlets.reject.distance_mm: is missing"),
        ("line", {"outlets.reject.distance_mm": 40.0}, "outlets.reject.distance_mm: the belt takes 40 ms"),
        ("line", {"outlets.reject.controller": "other"}, "outlets.reject.controller: there is no [controllers.other]"),
        ("line", {"outlets.gate": GATE}, "outlets.gate.first_valve: valve 0 belongs to outlets.reject"),
        ("line", {"cameras.spectrograph.device.kind": "webcam"}, "cameras.spectrograph.device"),
        ("line", {"cameras.spectrograph.mm_per_line": 2.0}, "cameras.spectrograph.mm_per_line: leave it out"),
        ("line", {"recipe": "line.toml"}, "line.toml is a line file, not a recipe"),
        ("line", {"simulation": None}, "needs a [simulation] table"),
        ("line", {"cameras.spectrograph.device.samples": 300}, "is 318 samples × 104 bands, but the camera gives 300"),
        ("line", {"cameras.spectrograph.device.exposure_us": 250.0}, "is 500 µs, but the picture's is 250 µs"),
        ("line", {"cameras.spectrograph.device.spectrum.to_nm": 800.0}, "other wavelengths"),
        ("line", {"cameras.spectrograph.white": "lost.hdr"}, "lost.hdr is missing"),
        ("recipe", {"grades.0.defects.1.classes": ["mould"]}, "limits on 'mould', which no model knows"),
        ("recipe", {"grades.0.defects.0.spot_mm2": None}, "grades[1].defects[1]: give at least one of"),
        ("recipe", {"grades.0.length_mm.max": 10.0}, "grades[1].length_mm: min (15) is above max (10)"),
        ("recipe", {"grades.0.outlet": "rejects"}, "no outlet 'rejects'; did you mean reject?"),
        ("recipe", {"models.spectrograph": "lost.model"}, "models.spectrograph: "),
        ("recipe", {"models.spectrograph": None}, "models.spectrograph: is missing"),
        ("recipe", {"models.colour": "fries.model"}, "models.colour: the line's cameras are spectrograph"),
    ],
)
def test_a_mistake_is_reported_with_its_file_key_and_cause(line_folder, name, changes, told):
    message = refusal(edit(line_folder / f"{name}.toml", changes).parent)
    assert f"{name}.toml" in message
    assert told in message


@pytest.mark.parametrize(
    ("spoil", "told"), [(lambda white: white / 100, "near the dark"), (lambda white: white * 9, "saturated")]
)
def test_useless_references_are_refused(line_folder, spoil, told):
    file = LineFile.read(line_folder)
    white = open_capture(file.reference_path("spectrograph", "white")).read()
    dark = open_capture(file.reference_path("spectrograph", "dark")).read()
    write_reference(file, "spectrograph", "white", np.minimum(dark + spoil(white), 4095), 500.0)
    assert told in refusal(line_folder)


def test_a_belt_too_black_to_show_a_failed_lamp_needs_a_white_strip(line_folder):
    black = np.random.default_rng(0).normal(0.015, 0.003, (32, 104, 318)).astype(np.float32)
    write_reference(LineFile.read(line_folder), "spectrograph", "belt", black, None)
    assert "a failed lamp would look like empty belt" in refusal(line_folder)


def test_a_dead_cell_is_masked_and_reported(line_folder):
    file = LineFile.read(line_folder)
    before = next(examine(file)).figures["dead_cells"]
    white = open_capture(file.reference_path("spectrograph", "white")).read().copy()
    white[0, 50, 100] = 0
    write_reference(file, "spectrograph", "white", white, 500.0)
    assert f"{before + 1} dead cells are masked" in next(examine(file)).text


def test_a_references_time_is_passed_over_if_another_program_wrote_it_in_its_own_way(line_folder):
    file = LineFile.read(line_folder)
    for kind, written in (("dark", "09/03/2031 6:00 AM"), ("white", "2031-03-09 08:00:00.5+02:00")):
        path = file.reference_path("spectrograph", kind)
        path.write_text(re.sub("acquisition time = .*", f"acquisition time = {written}", path.read_text()))
    taken = load_calibration(file, "spectrograph", 1).taken
    assert (taken.keys(), taken["white"]) == ({"white", "belt"}, "2031-03-09T06:00:00+00:00")


def test_check_gives_the_smallest_defect_and_the_time_budget_for_files_saved_on_windows(inline, line_folder):
    for name in ("line.toml", "recipe.toml"):
        text = (line_folder / name).read_text().replace('"fries.model"', r"'models\fries.model'")
        (line_folder / name).write_text(text, "utf-8-sig", newline="\r\n")
    (line_folder / "models").mkdir()
    shutil.move(line_folder / "fries.model", line_folder / "models")
    found = json.loads(inline("check", line_folder, "--json").stdout)
    assert (found["ok"], found["smallest_defect_mm"], found["camera_to_nozzle_ms"]) == (True, 2.828, 300)


def test_check_fails_a_cable_that_is_too_slow(inline, line_folder):
    changes = {"belt.speed_m_per_s": 4.0, "outlets.reject.valves": 240, "controllers.valves.baud": 115_200}
    done = inline("check", edit(line_folder / "line.toml", changes), refused=True)
    assert "115,200 baud" in done.stderr


def test_run_refuses_what_check_refuses_and_init_replaces_nothing(inline, line_folder):
    (line_folder / "fries.model").write_bytes(b"not a model")
    assert "fries.model" in inline("run", line_folder, refused=True, timeout=60).stderr
    assert "is there already" in inline("init", line_folder, refused=True).stderr
    assert (line_folder / "fries.model").read_bytes() == b"not a model"
