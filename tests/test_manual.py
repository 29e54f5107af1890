"""The manual against the product: its examples run, its links lead somewhere, and it lists every key."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from inline.grading.geometry import Outlet
from inline.grading.recipe import DefectLimit, Grade, Recipe, Tolerance
from inline.settings.line import BeltDrive, CameraMount, Line
from inline.settings.replay import ReplaySettings
from inline.simulation.devices import SimulatedCameraSettings, Simulation
from inline.stages.table import STAGES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def test_getting_started_runs_as_written(tmp_path):
    script = "\n".join(blocks(page("getting-started"), "sh"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    right, wrong = (
        int(ejected) / int(total)
        for total, ejected in re.findall(r"^defective +(\d+) +(\d+)", done.stdout, re.MULTILINE)
    )
    assert right > 0.95
    assert wrong < 0.2
    assert re.search(r"in real time:\n.* 0 lost\n.* 0 late", done.stdout)
    assert re.search(r"\n\d+ pieces, of which \d+ ejected", done.stdout)
    assert (tmp_path / "inline-demo.png").stat().st_size > 50_000


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_to_pages_and_headings_and_examples_are_toml(path):
    text = path.read_text()
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
    for block in blocks(text, "toml"):
        tomllib.loads(block)
    assert path.name == "README.md" or f"(docs/{path.name})" in PAGES[0].read_text()


def test_the_recipe_examples_are_recipes():
    assert [Recipe.model_validate(tomllib.loads(block)) for block in blocks(page("recipes"), "toml")]


@pytest.mark.parametrize(
    ("name", "tables"),
    [
        ("configuration", [Line, BeltDrive, CameraMount, ReplaySettings, Outlet]),
        ("recipes", [Recipe, Grade, DefectLimit, Tolerance]),
        ("simulator", [Simulation, SimulatedCameraSettings]),
    ],
)
def test_every_key_is_in_the_manual(name, tables):
    assert [key for table in tables for key in table.model_fields if f"`{key}`" not in page(name)] == []


def test_every_stage_is_in_the_architecture():
    assert re.findall(r"^\| `(\w+)` \| [A-Z].*\|.*\|$", page("architecture"), re.MULTILINE) == [
        kind.name for kind in STAGES
    ]
