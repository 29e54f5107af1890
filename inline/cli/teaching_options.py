"""The options that `train` and `compare` share, and how their text becomes values."""

import math
import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

from inline.errors import InputError

LISTING_FLAGS = ("--labels", "--rgb")


class ListingCommand(TyperCommand):
    """Reads `--labels A B` as `--labels A --labels B`, so that a shell's wildcard works there."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt_out: list[str] = []
        flag = None
        for word in args:
            if word.startswith("-"):
                flag = word.partition("=")[0] if word.partition("=")[0] in LISTING_FLAGS else None
            elif flag and spelt_out[-1] != flag:
                spelt_out.append(flag)
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)


class Preprocess(StrEnum):
    NONE = "none"
    SNV = "snv"
    SNV_MOD = "snv-mod"
    D1 = "d1"
    D2 = "d2"


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise InputError(f"{value} is not a number that can be used")
    return value


def number_option(flag: str, text: str, least: float, most: float | None = None) -> Any:
    return Option(flag, min=least, max=most, help=text, callback=_finite)


CLASSIFIER_HELP = "lda, qda, logistic, perceptron, knn, svc, mlp, cascade, lvq, or an ensemble such as lda+knn+mlp."

LabelsOption = Annotated[
    list[Path], Option("--labels", metavar="LABELS...", help="A label image for each capture, in the same order.")
]
DarksOption = Annotated[list[Path] | None, Option("--dark", help="The dark reference; or repeat it for each capture.")]
WhitesOption = Annotated[list[Path] | None, Option("--white", help="The white reference, likewise.")]
NameOption = Annotated[
    list[str] | None,
    Option("--name", metavar="LABEL=NAME", help="Names a label: 1=flesh. 0=good takes all unlabelled product."),
]
MergeOption = Annotated[
    list[str] | None, Option("--merge", metavar="NAME=LABEL,...", help="Makes one class of several: defect=3,4,rot.")
]
IgnoreOption = Annotated[list[str] | None, Option("--ignore", metavar="LABEL", help="Leaves a label out.")]
SmoothingOption = Annotated[int | None, Option("--smoothing", help="The Savitzky-Golay window, in bands; 0 for none.")]
CropOption = Annotated[str | None, Option("--crop", metavar="NM-NM", help="The wavelengths to keep: 450-870, or none.")]
BinningOption = Annotated[int, Option("--binning", min=1, help="Averages this many neighbouring bands.")]
BandsOption = Annotated[int | None, Option("--bands", min=1, max=64, help="Uses only the N most useful bands.")]
PerClassOption = Annotated[
    int | None, Option("--per-class", min=1, max=10**9, help="The most pixels of a class to fit on.")
]
RateOption = Annotated[
    float | None, number_option("--lines-per-s", "The line rate that the model must keep up with.", 1)
]
SamplesOption = Annotated[
    int | None, Option("--samples", min=1, max=16384, help="The width of those lines, if not the captures'.")
]


def class_names(names: Iterable[str] | None, merges: Iterable[str] | None) -> dict[str, str]:
    """The name for each label. A merge may list classes by the names that they have just been given."""
    named: dict[str, str] = {}
    for text in names or ():
        for label, name in (pair(part, "--name", "1=flesh") for part in re.split(",(?=[^,]*=)", text)):
            if named.setdefault(label, name) != name:
                raise InputError(f"the label {label} is named both {named[label]} and {name}")
    merged: dict[str, str] = {}
    for name, listed in (pair(text, "--merge", "defect=3,4,5") for text in merges or ()):
        for member in listed_labels([listed]):
            for label in [label for label, own in named.items() if own == member] or [member]:
                if merged.setdefault(label, name) != name:
                    raise InputError(f"{member} is merged into both {merged[label]} and {name}")
    return named | merged


def listed_labels(texts: Iterable[str] | None) -> tuple[str, ...]:
    return tuple(label.strip() for text in texts or () for label in text.split(",") if label.strip())


def pair(text: str, flag: str, example: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value:
        raise InputError(f"write {flag} like {flag} {example}, not {text}")
    return key, value


def crop_range(text: str | None) -> tuple[float, float] | None:
    from inline.training.options import NO_CROP

    if text is None:
        return None
    if text.lower() == "none":
        return NO_CROP
    found = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*[-–:, ]\s*(\d{1,9}(?:\.\d+)?)\s*(?:nm)?\s*", text)
    if not found or float(found[1]) >= float(found[2]):
        raise InputError(f"write --crop as the shortest and longest wavelength, like 450-870, not {text}")
    return float(found[1]), float(found[2])
