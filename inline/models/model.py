"""A trained model, and its file."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.writing import replacing
from inline.labels import MOST_CLASSES
from inline.models.forms import Form
from inline.models.fruit.method import FruitMethod
from inline.models.novelty import Novelty
from inline.spectra.archive import MOST_BYTES, pack, require, unpack
from inline.spectra.features import Pixels, Plan
from inline.spectra.preprocessing import Preprocessing, Wavelengths
from inline.spectra.tiles import in_batches
from inline.vectors import LANES, Floats

FORMAT = 1
MOST_BANDS = 65536
UNKNOWN_INDEX = -1


class Model(msgspec.Struct, frozen=True, eq=False, dict=True):
    class_names: tuple[str, ...]
    class_numbers: tuple[int, ...]  # in the labels that it was trained on
    wavelengths_nm: tuple[float, ...] | None
    bands: int
    preprocessing: Preprocessing
    form: Form
    novelty: Novelty | None = None
    scope: Literal["pixel", "window", "piece"] = "pixel"
    scores: dict[str, Any] = {}  # of validation: plain JSON
    fruit: FruitMethod | None = None  # of a piece's model: how its form's features come from the preprocessed bands

    def __post_init__(self) -> None:
        classes, nm = len(self.class_names), self.wavelengths_nm
        require(0 < classes <= MOST_CLASSES, f"a model has from 1 to {MOST_CLASSES} classes, not {classes}")
        require(classes == len(self.class_numbers) == self.form.shape[0], "names, numbers and form differ in classes")
        require(all(0 < number < 2**31 for number in self.class_numbers), "a class number is out of range")
        require(0 < self.bands <= MOST_BANDS, "the number of bands is out of range")
        require(nm is None or (len(nm) == self.bands and (np.diff(nm) >= 0).all()), "wavelengths do not fit the bands")
        features = self.fruit.feature_count if self.fruit else self.plan.features
        require(features == self.form.shape[1], "preprocessing and form differ in features")
        require((self.scope == "piece") == bool(self.fruit), "only a model of whole fruit sees pieces")
        if self.fruit:
            self.fruit.require_fit(self.plan.features, classes)
        require(self.novelty is None or len(self.novelty.centre) == self.plan.bins, "novelty does not fit the bands")

    @cached_property
    def plan(self) -> Plan:
        return self.preprocessing.plan(self.bands, self.wavelengths_nm)

    def plan_for(self, wavelengths_nm: Wavelengths, bands: int) -> Plan:
        """Preprocessing for a camera's spectra, resampled if need be. Refuses those that the model cannot judge."""
        if wavelengths_nm is not None and self.wavelengths_nm is not None:
            require(len(wavelengths_nm) == bands, "wavelengths do not fit the bands")
            return self.preprocessing.plan(self.bands, self.wavelengths_nm, wavelengths_nm)
        if bands != self.bands:
            raise InputError(
                f"the model was made for {self.bands} bands, but the picture has {bands}; "
                "resampling needs the wavelengths of both"
            )
        return self.plan

    def class_scores(self, spectra: NDArray[Any]) -> Floats:
        """Reflectance, pixels × bands, to pixels × classes."""
        require(not self.fruit, "this model labels whole pieces")
        classes = len(self.class_names)
        return in_batches(spectra, self.bands, lambda tiles: self.form.scores(Pixels(tiles, self.plan))[:, :classes])

    def predict(self, spectra: NDArray[Any], unknown: bool = False) -> NDArray[np.intp]:
        """Each pixel's class, counted from 0. With `unknown`, −1 for a spectrum like nothing in training."""
        require(not self.fruit, "this model labels whole pieces")

        def indices(tiles: Floats) -> NDArray[np.intp]:
            pixels = Pixels(tiles, self.plan, outlined=unknown)
            best: NDArray[np.intp] = self.form.scores(pixels)[:, : len(self.class_names)].argmax(axis=1)
            if unknown and self.novelty is not None:
                best[self.novelty.unknown(pixels)[:, None] >> np.arange(LANES) & 1 == 1] = UNKNOWN_INDEX
            return best[:, None]

        return in_batches(spectra, self.bands, indices)[:, 0]

    def to_bytes(self) -> bytes:
        return pack("model", FORMAT, self)

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the model") -> Model:
        return unpack(data, name, "model", FORMAT, cls)

    def save(self, path: Path, inputs: Iterable[Path | None] = ()) -> None:
        with replacing(path, inputs) as temporary:
            temporary.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: Path) -> Model:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is too large for a model: the limit is {MOST_BYTES >> 20} MiB")
        return cls.from_bytes(path.read_bytes(), str(path))
