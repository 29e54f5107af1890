"""The example line for real hardware, and the commands of the commissioning guide."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer

from inline.cli.main import app
from inline.files.settings import read_settings
from inline.grading.recipe import Recipe
from inline.settings.budget import Budget
from inline.settings.line import LineFile

ROOT = Path(__file__).parents[2]
COMMANDS = re.findall(r"^inline (.*)", (ROOT / "docs" / "commissioning.md").read_text("utf-8"), re.MULTILINE)


def test_the_example_needs_only_its_wavelength_file(tmp_path):
    folder = shutil.copytree(ROOT / "config" / "hardware", tmp_path / "line")
    (folder / "fx10.wls").write_text("".join(f"{nm:.2f} 5.5\n" for nm in np.linspace(397, 1004, 448)))
    file = LineFile.read(folder)
    Budget.of(file.line).require(file.path)
    recipe = read_settings(file.line.recipe, Recipe)
    assert recipe.models.keys() == file.line.cameras.keys()
    assert recipe.outlets == file.line.outlets.keys()
    assert file.line.simulation is None


@pytest.mark.parametrize("typed", COMMANDS)
def test_each_command_in_the_guide_has_those_options(typed):
    command, words = typer.main.get_command(app), shlex.split(typed, comments=True)
    for word in words:
        command = getattr(command, "commands", {}).get(word, command)
    assert not hasattr(command, "commands")
    assert {word for word in words if word.startswith("-")} <= {name for one in command.params for name in one.opts}
