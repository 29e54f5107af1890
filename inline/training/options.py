"""What a user can ask of training. Whatever is left open is chosen from the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from inline.spectra.preprocessing import Method
from inline.training.fruit_options import FruitOptions

NO_CROP = (0.0, float("inf"))


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    classifier: str = "lda"  # or an ensemble, such as "lda+knn+mlp"
    parameters: Mapping[str, Any] = field(default_factory=dict)
    per_class: int | None = None  # the most pixels of a class to fit on

    preprocess: Method | None = None
    smoothing: int | None = None
    crop_nm: tuple[float, float] | None = None
    binning: int = 1
    bands: int | None = None  # use only this many

    fruit: FruitOptions | None = None  # without them, each pixel is judged by itself

    names: Mapping[str, str] = field(default_factory=dict)  # by label number, name or colour
    ignore: tuple[str, ...] = ()
    seams: bool = True  # also learn from the unlabelled pixels that lie between two classes

    lines_per_s: float | None = None
    samples: int | None = None  # in a line at that rate; the captures' own by default
    least_agreement: float = 0.995
    most_recall_lost: float = 0.005
    table: bool | None = None  # by default where it is exact, and quicker than the classifier

    folds: int = 5  # 0 for no validation
    seed: int = 0
