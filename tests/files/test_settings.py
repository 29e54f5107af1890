from pathlib import Path
from typing import Literal

import pytest

from drivers.settings import Positive, RelativePath, Settings
from inline.errors import InputError
from inline.files.settings import parse_settings, read_settings
from inline.grading.recipe import Recipe


class Lens(Settings):
    focal_mm: Positive = 8


class Camera(Settings):
    kind: Literal["replay", "genicam"]
    lens: Lens | None = None


class Line(Settings):
    speed_m_s: Positive
    model: RelativePath
    cameras: list[Camera]


TEXT = """# areas in mm²
speed_m_s = 1.5
model = 'models\\new.model'

[[cameras]]
kind = "replay"

[[cameras]]
kind = "genicam"
[cameras.lens]
focal_mm = 12
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    (tmp_path / "line.toml").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    line = read_settings(tmp_path / "line.toml", Line)
    assert (line.speed_m_s, line.model, line.cameras[1].lens.focal_mm) == (1.5, tmp_path / "models/new.model", 12)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("focal_mm", "focal", "line 11: cameras[2].lens.focal: is not a setting; did you mean focal_mm?"),
        ("= 12", "= -1", "line 11: cameras[2].lens.focal_mm: should be greater than 0, not -1"),
        ('"replay"', '"Replay"', "line 6: cameras[1].kind: should be 'replay' or 'genicam', not 'Replay'; did you"),
        ('kind = "genicam"', "", "line 8: cameras[2].kind: is missing"),
        ("1.5", "1,5", "line 2: speed_m_s = 1,5: write numbers with a decimal point"),
        ("1.5", "1.5 m/s", "write the number alone"),
        ("1.5", "nan", "line 2: speed_m_s: should be a finite number"),
        ("1.5", "1.5\nspeed_m_s = 2", "line 3: speed_m_s = 2: this is given twice"),
        ("1.5", "[" * 5000, "nested too deeply"),
        ("= 12", "=\u00a012", "non-breaking space"),
        ('"replay"', "replay", "put text in quotes"),
        ("'", '"', "line 3: model: inside double quotes a backslash"),
        ("new", "n\ufffdw", "line 3: model: has a character that cannot be read"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_reported_with_its_file_line_key_and_cause(right, wrong, message):
    with pytest.raises(InputError, match=r"^line\.toml") as refusal:
        parse_settings(TEXT.replace(right, wrong), Line, Path("line.toml"))
    assert message in str(refusal.value)


def test_an_empty_file_is_refused(tmp_path):
    (tmp_path / "lens.toml").write_text("\n")
    with pytest.raises(InputError, match="is empty"):
        read_settings(tmp_path / "lens.toml", Lens)


def test_every_mistake_is_reported_at_once():
    with pytest.raises(InputError) as refusal:
        parse_settings(TEXT.replace("1.5", "0").replace("= 12", "= 0"), Line, Path("line.toml"))
    assert len(str(refusal.value).splitlines()) == 2


@pytest.mark.parametrize(
    ("text", "start"),
    [("[[grades]]\nname = 3", "r.toml, line 2: grades[1].name: "), ("grades = []", "r.toml, line 1: grades: ")],
)
def test_one_mistake_in_a_list_is_reported_once(text, start):
    with pytest.raises(InputError) as refusal:
        parse_settings(text, Recipe, Path("r.toml"))
    (report,) = str(refusal.value).splitlines()
    assert report.startswith(start)
