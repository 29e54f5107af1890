"""From FEMOS to a sorter, on the simulator: a line whose model was taught FEMOS's classes and nothing else."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import tomlkit
import typer
from scipy.ndimage import binary_dilation, binary_erosion, binary_opening

from inline.files.labels import Labels
from inline.segmentation.methods import segment_together
from inline.segmentation.options import Options
from inline.segmentation.sources import Source
from inline.settings.line import LineFile
from inline.simulation.fries import CLASSES, NUMBERS
from inline.simulation.scoring import Score
from inline.simulation.settings import BeltSettings
from inline.simulation.starter import write_starter
from inline.simulation.trial import VirtualTrial
from inline.training.options import TrainingOptions
from inline.training.train import train
from tools.papers import images

TEACHING_LINES = 7500  # as many as the demo's own model has
CLEAN_UP_MM, SPOT_MM2 = 3.0, 0.5  # thin borders are cleaned away, and whatever is left counts


def names_for(found, truth):
    """Stands in for the person who looks at the picture: a class is a defect if its patches lie mostly on defects.

    The truth gives each class a name, and no pixel its label.
    """
    labels, on_defect = found.labels, truth > NUMBERS["peel"]
    inner, sound = binary_erosion(labels > 0, np.ones((3, 3))), ~binary_dilation(on_defect, np.ones((5, 5)))
    names = {}
    for number in np.unique(labels[labels > 0]).tolist():
        own = labels == number
        patches = binary_opening(own & inner, np.ones((2, 2)))
        is_defect = inner[own].mean() > 0.2 and np.sum(patches & on_defect) > np.sum(patches & sound)
        commonest = np.bincount(truth[own & (on_defect == is_defect) & (truth > 0)], minlength=2)[1:].argmax()
        names[number] = found.names.get(number) or f"{CLASSES[commonest]} {number}"
    return names


def score_of(folder: Path, seed: int, length_mm: float) -> Score:
    """Teaches the line in `folder` from one belt, and scores it on another."""
    picked = BeltSettings(seed=1000 + seed, coverage=0.25, defective_share=0.9)
    scan, truth = images.fries(picked, TEACHING_LINES, purity=0.5)
    found = segment_together([Source.of_scan(scan, glare=False)], Options(seed=seed))
    names = names_for(found, truth)
    train([(scan, Labels(found.labels, names))], TrainingOptions(classifier="qda", folds=0)).save(
        folder / "fries.model"
    )

    recipe, line = (tomlkit.parse((folder / name).read_text("utf-8")) for name in ("recipe.toml", "line.toml"))
    for defect, kinds in zip(
        recipe["grades"][0]["defects"], (("green", "faint"), ("rot", "damage", "browning")), strict=True
    ):
        defect["spot_mm2"] = SPOT_MM2
        defect["classes"] = [name for name in names.values() if name.startswith(kinds)]
    recipe["clean_up_mm"] = CLEAN_UP_MM
    line["simulation"]["seed"] = 2000 + seed
    for name, document in (("recipe.toml", recipe), ("line.toml", line)):
        (folder / name).write_text(tomlkit.dumps(document), "utf-8")
    return VirtualTrial(LineFile.read(folder), length_mm, step_s=0.016).run(keep_events=False).score()


def main(
    seeds: Annotated[
        int, typer.Option(min=1, help="Each has its own teaching belt, FEMOS, model and scored belt.")
    ] = 10,
    first_seed: Annotated[int, typer.Option(min=0)] = 100,
    metres: Annotated[float, typer.Option(min=1, help="Of each scored belt.")] = 35,
) -> None:
    """Score the demo's line with models taught only from FEMOS's classes."""
    scores = []
    with TemporaryDirectory() as folder:
        write_starter(Path(folder), "fries", classifier="lda")
        for seed in range(first_seed, first_seed + seeds):
            scores.append(score_of(Path(folder), seed, 1000 * metres))
            _show(f"seed {seed}", scores[-1])
    _show("simulated fries, pooled", sum(scores[1:], scores[0]))


def _show(title: str, score: Score) -> None:
    parts = ((score.defective_ejected, score.defective, "defective"), (score.good_ejected, score.good, "good"))
    shares = [f"{ejected:,} of {total:,} {kind} ({ejected / total:.2%})" for ejected, total, kind in parts]
    print(f"{title}: ejected {' and '.join(shares)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
