"""The methods, and what can be asked of each. The command's help reads this module, so it imports nothing heavy."""

from dataclasses import dataclass, fields
from enum import StrEnum
from math import isfinite
from numbers import Integral

from inline.errors import InputError
from inline.labels import MOST_CLASSES


class Method(StrEnum):
    FEMOS = "femos"
    FCM = "fcm"
    GGC_FCM = "ggc-fcm"
    SG_FCM = "sg-fcm"
    CSI_FCM = "csi-fcm"
    FCM_MAJORITY = "fcm-majority"
    SS_FCM = "ss-fcm"
    FMLE = "fmle"
    SPLIT_MERGE = "split-merge"
    KMEANS = "kmeans"
    SOM = "som"
    COMPETITIVE = "competitive"
    OTSU = "otsu"
    ISODATA = "isodata"
    ENTROPY = "entropy"
    NIBLACK = "niblack"


class Distance(StrEnum):
    EUCLIDEAN = "euclidean"
    MAHALANOBIS = "mahalanobis"


class Shape(StrEnum):
    WINDOW = "window"
    CIRCLES = "circles"


class Criterion(StrEnum):
    VARIANCE = "variance"
    MAHALANOBIS = "mahalanobis"


class Rule(StrEnum):
    FAINT = "faint"
    THESIS = "thesis"


class Space(StrEnum):
    LAB = "lab"
    GREY = "grey"


_FUZZY = {"classes", "distance", "most_bands"}
TAKES = {
    Method.FEMOS: _FUZZY | {"criterion", "rule", "opening", "stop_share", "sample_size"},
    Method.FCM: _FUZZY,
    Method.GGC_FCM: _FUZZY | {"window"},
    Method.SG_FCM: _FUZZY | {"window", "shape", "alpha"},
    Method.CSI_FCM: _FUZZY,
    Method.FCM_MAJORITY: _FUZZY | {"window"},
    Method.SS_FCM: {"distance", "most_bands"},
    Method.FMLE: {"classes", "most_bands"},
    Method.SPLIT_MERGE: {"classes", "min_size", "threshold", "space", "defects"},
    Method.KMEANS: {"classes", "most_bands"},
    Method.SOM: {"classes", "most_bands"},
    Method.COMPETITIVE: {"classes", "most_bands"},
    Method.OTSU: {"classes", "band"},
    Method.ISODATA: {"band"},
    Method.ENTROPY: {"band"},
    Method.NIBLACK: {"band", "window"},
}
_CHOICES = {
    "method": Method,
    "distance": Distance,
    "shape": Shape,
    "criterion": Criterion,
    "rule": Rule,
    "space": Space,
}
_FRACTIONAL = ("alpha", "stop_share", "threshold", "band")
_RANGES = {
    "seed": (0, 2**32 - 1),
    "classes": (1, MOST_CLASSES),
    "most_bands": (1, 10_000),
    "window": (3, 101),
    "alpha": (0, 1000),
    "opening": (1, 101),
    "stop_share": (0, 1),
    "sample_size": (50, 1_000_000),
    "min_size": (1, 10**9),
    "threshold": (0, 255),
    "band": (0, 100_000),
}


@dataclass(frozen=True)
class Options:
    """None leaves a choice to the method. docs/segmentation.md explains each."""

    method: Method = Method.FEMOS
    seed: int = 0
    classes: int | None = None
    most_bands: int | None = None
    distance: Distance | None = None
    window: int | None = None
    shape: Shape | None = None
    alpha: float | None = None
    criterion: Criterion | None = None
    rule: Rule | None = None
    opening: int | None = None
    stop_share: float | None = None
    sample_size: int | None = None
    min_size: int | None = None
    threshold: float | None = None
    space: Space | None = None
    defects: bool | None = None
    band: float | None = None

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            if (value := getattr(self, name)) is not None:
                self._check(name, value)

    def _check(self, name: str, value: float | str) -> None:
        spoken = name.replace("_", "-")
        if name in _CHOICES and value not in list(_CHOICES[name]):
            raise InputError(f"{spoken} is one of {', '.join(_CHOICES[name])}, not {value!r}")
        if name not in TAKES[self.method] | {"method", "seed"}:
            takers = ", ".join(method for method in Method if name in TAKES[method])
            raise InputError(f"{spoken} means nothing to {self.method}; it is for {takers}")
        if name in _RANGES:
            low, high = _RANGES[name]
            if isinstance(value, str) or not (isfinite(value) and low <= value <= high):
                raise InputError(f"{spoken} must be from {low:,} to {high:,}, not {value!r}")
            if name not in _FRACTIONAL and not isinstance(value, Integral):
                raise InputError(f"{spoken} must be a whole number, not {value!r}")
        if name in ("window", "opening") and int(value) % 2 == 0:
            raise InputError(f"{spoken} must be odd, so that it has a middle pixel, not {value}")
