"""The example line for real hardware."""

import shutil
from pathlib import Path

import numpy as np

from inline.files.settings import read_settings
from inline.grading.recipe import Recipe
from inline.settings.budget import Budget
from inline.settings.line import LineFile

ROOT = Path(__file__).parents[2]


def test_the_example_needs_only_its_wavelength_file(tmp_path):
    folder = shutil.copytree(ROOT / "config" / "hardware", tmp_path / "line")
    (folder / "fx10.wls").write_text("".join(f"{nm:.2f} 5.5\n" for nm in np.linspace(397, 1004, 448)))
    file = LineFile.read(folder)
    Budget.of(file.line).require(file.path)
    recipe = read_settings(file.line.recipe, Recipe)
    assert recipe.models.keys() == file.line.cameras.keys()
    assert recipe.outlets == file.line.outlets.keys()
    assert file.line.simulation is None
