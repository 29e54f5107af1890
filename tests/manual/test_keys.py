"""The manual's links lead somewhere, and it lists every key."""

import re

import pytest

from drivers.cameras.pixel_formats import FORMATS
from drivers.cameras.settings import ImSpectorSettings, PrismSettings, Trigger
from inline.grading.geometry import Outlet
from inline.grading.recipe import DefectLimit, Grade, Recipe, Tolerance
from inline.settings.line import BeltDrive, CameraMount, Line
from inline.settings.replay import ReplaySettings
from inline.simulation.devices import SimulatedCameraSettings, Simulation
from inline.stages.table import STAGES
from tests.manual.pages import PAGES, page


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_pages_and_headings(name):
    path, text = PAGES[name], page(name)
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
    assert name == "README" or f"(docs/{path.name})" in page("README")


@pytest.mark.parametrize(
    ("name", "tables"),
    [
        ("configuration", [Line, BeltDrive, CameraMount, ReplaySettings, Outlet]),
        ("cameras", [ImSpectorSettings, PrismSettings, Trigger]),
        ("recipes", [Recipe, Grade, DefectLimit, Tolerance]),
        ("simulator", [Simulation, SimulatedCameraSettings]),
    ],
)
def test_every_key_is_in_the_manual(name, tables):
    assert [key for table in tables for key in table.model_fields if f"`{key}`" not in page(name)] == []


def test_every_pixel_format_is_in_the_manual():
    assert [name for name in FORMATS if f"`{name}`" not in page("cameras")] == []


def test_every_stage_is_in_the_architecture():
    assert re.findall(r"^\| `(\w+)` \| [A-Z].*\|.*\|$", page("architecture"), re.MULTILINE) == [
        kind.name for kind in STAGES
    ]
