"""Simulated lines that differ from the demo's in a few settings."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from operator import add
from pathlib import Path
from tempfile import TemporaryDirectory

from inline.settings.line import LineFile
from inline.simulation.scoring import Score
from inline.simulation.starter import write_starter
from inline.simulation.trial import VirtualTrial
from tests.rigs.daemon import edit

STEP_S = 0.008


@contextmanager
def taught(classifier: str) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        write_starter(Path(folder), "fries", classifier=classifier)
        yield Path(folder)


def run(
    folder: Path, metres: float, line: Mapping = {}, recipe: Mapping = {}, recipe_file="recipe.toml"
) -> VirtualTrial:
    edit(Path(shutil.copy(folder / recipe_file, folder / "trial-recipe.toml")), recipe)
    path = edit(Path(shutil.copy(folder / "line.toml", folder / "trial.toml")), {"recipe": "trial-recipe.toml", **line})
    trial = VirtualTrial(LineFile.read(path), metres * 1000, STEP_S)
    trial.run(keep_events=False)
    return trial


def pooled(folder: Path, seeds: range, metres: float, line: Mapping = {}, recipe: Mapping = {}) -> Score:
    return reduce(add, (run(folder, metres, {**line, "simulation.seed": seed}, recipe).trial.score() for seed in seeds))
