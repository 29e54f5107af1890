"""python -m tools.papers.apples: Unay and Gosselin's errors on real photographs of rotten apples, at half size."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image

from inline.files.captures import capture_of
from inline.files.labels import Labels
from inline.grading.label_images import labelled_images
from inline.grading.readers import reader_of
from inline.labels import FIRST_CLASS
from inline.spectra.scans import scan_of
from inline.training.examples import Example
from inline.training.fruit_errors import Errors
from inline.training.fruit_options import FruitOptions
from inline.training.options import TrainingOptions
from inline.training.train import train

TAUGHT, TESTED = range(1, 141), range(141, 201)


def photographs(folder: Path, numbers: Iterable[int]) -> list[Example]:
    """Their masks do not tell the sheet from sound skin, so every pixel counts as fruit."""
    examples = []
    for number in numbers:
        if (path := folder / "images" / f"RA{number}_img.jpg").exists():
            with Image.open(path) as photograph, Image.open(folder / "masks" / f"RA{number}_mask.jpg") as mask:
                picture, rot = np.array(photograph.reduce(2)), np.array(mask.convert("L").reduce(2)) > 127
            scan = scan_of(capture_of(picture, None, 255.0), None, "none")
            examples.append((scan, Labels(rot.astype(np.uint8) + 1, {1: "sound", 2: "rot"})))
    return examples


def errors_of(taught: Sequence[Example], tested: Sequence[Example], fruit: FruitOptions, seed: int = 0) -> Errors:
    model = train(taught, TrainingOptions(classifier="mlp", fruit=fruit, folds=0, seed=seed))
    reader = reader_of(model, None, 3, unknown=False, glare=False)
    found = (np.concatenate([codes for _, codes in labelled_images(scan, reader)]) for scan, _ in tested)
    pairs = zip(tested, found, strict=True)
    return Errors.mean([Errors.of(labels.numbers == 2, codes == FIRST_CLASS + 1) for (_, labels), codes in pairs])


def main(folder: Annotated[Path, typer.Argument(help="apple-rot-masks, with its images and masks.")]) -> None:
    """Train on RA1–140, and test on RA141–200."""
    taught, tested = photographs(folder, TAUGHT), photographs(folder, TESTED)
    for fruit in (FruitOptions(), FruitOptions(downsample=2), FruitOptions(features="fruit")):
        errors = errors_of(taught, tested, fruit)
        print(
            f"{fruit.features}, down-sampled by {fruit.downsample}: {errors.e1:.1%}, {errors.e2:.1%}, {errors.e3:.2%}"
        )


if __name__ == "__main__":
    typer.run(main)
