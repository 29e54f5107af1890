"""What a camera delivers as a scene passes under it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.simulation import painting
from inline.simulation.materials import MIXES, Floats, absorption, amounts, reflectance
from inline.simulation.noise import key_of
from inline.simulation.optics import Optics
from inline.simulation.scene import STRETCH_MM, Scene
from inline.simulation.sensor import Sensor, Singles
from inline.simulation.shapes import LAYER, Layers


class Imager(ABC):
    """What belt and view cameras have in common. Raw lines are lines × bands × samples. One serves one thread."""

    def __init__(self, optics: Optics) -> None:
        self.optics = optics
        self._sensor = Sensor(optics)
        self._curves = absorption(optics.taps_nm)
        self._shape = (optics.bands, optics.samples)

    @abstractmethod
    def render(self, along_mm: Floats, into: NDArray[Any], first_line: int, lamp: float = 1.0) -> None:
        """Draws the lines centred at along_mm. Noise depends on the line's number, never on how calls are cut."""

    def lines(self, along_mm: Floats, first_line: int = 0) -> NDArray[Any]:
        raw = np.empty((len(along_mm), *self._shape), self.optics.dtype)
        self.render(along_mm, raw, first_line)
        return raw

    def dark(self, lines: int) -> NDArray[Any]:
        return self._sensor.flat(0.0, lines)

    def white(self, lines: int, lamp: float = 1.0) -> NDArray[Any]:
        return self._sensor.flat(lamp, lines)

    def _check_fit(self, along_mm: Floats, into: NDArray[Any]) -> None:
        if into.shape != (len(along_mm), *self._shape):
            raise ValueError(f"{len(along_mm)} lines of {self._shape} do not fit an array of {into.shape}")

    def _reflectance_of(self, pigments: Floats) -> Singles:
        return reflectance(pigments, self._curves).astype(np.float32)


class Renderer(Imager):
    """A camera over a belt of flat pieces."""

    def __init__(self, scene: Scene, optics: Optics) -> None:
        super().__init__(optics)
        self.scene = scene
        self._belt = self._reflectance_of(np.array([amounts(MIXES["belt"]), amounts(MIXES["starch"])]))
        self._key = key_of(scene.stream, scene.settings.seed, optics.bands, optics.samples)
        self._geometry = (float(optics.across_offset_mm), float(optics.mm_per_pixel))
        self._canvas = np.zeros((painting.CANVAS_ROWS, optics.samples), np.float32)
        self._product = np.zeros((optics.samples, optics.bands), np.float32)
        self._camera: tuple[Any, ...] = (
            self._belt,
            *self._geometry,
            *(optics.white_strip or (0, 0)),
            *(self._canvas, self._product, np.zeros(self._shape, np.float32)),
            *(self._sensor.white, self._sensor.dark, self._sensor.noise, optics.full_scale),
        )
        self._spectra = lru_cache(maxsize=8)(lambda index: self._reflectance_of(scene.stretch(index).pigments))
        self._around = lru_cache(maxsize=8)(self._layers_around)

    def render(self, along_mm: Floats, into: NDArray[Any], first_line: int, lamp: float = 1.0) -> None:
        self._check_fit(along_mm, into)
        for start, stop, joint in _runs(along_mm):
            layers, spectra = self._around(joint)
            lines = (along_mm[start:stop], into[start:stop], first_line + start)
            painting.render_lines(layers, spectra, *lines, self._key, float(lamp), *self._camera)

    def empty_belt(self, lines: int, lamp: float = 1.0) -> NDArray[Any]:
        raw = np.empty((lines, *self._shape), self.optics.dtype)
        nothing = (np.empty(0, LAYER), np.empty((0, 2, self.optics.bands), np.float32))
        along_mm = -3.0 * np.arange(lines, dtype=np.float64)
        painting.render_lines(*nothing, along_mm, raw, 0, key_of("belt"), float(lamp), *self._camera)
        return raw

    def truth(self, along_mm: Floats, purity: float = 0.9) -> NDArray[np.uint8]:
        """The scene's class numbers, lines × samples; 0 where no class fills `purity` of the pixel."""
        labels = np.empty((len(along_mm), self.optics.samples), np.uint8)
        canvas = self._canvas
        for start, stop, joint in _runs(along_mm):
            for line in range(start, stop):
                painting.paint_pieces(*self._around(joint), along_mm[line], *self._geometry, canvas, self._product)
                labels[line] = canvas[painting.LABEL] * (canvas[painting.PURITY] >= purity)
        labels[:, slice(*self.optics.white_strip or (0, 0))] = 0
        return labels

    def _layers_around(self, joint: int) -> tuple[Layers, Singles]:
        """Both stretches that meet at a joint: no piece of any other comes within half a stretch of it."""
        indices = (joint - 1, joint)
        layers = np.concatenate([self.scene.stretch(index).layers for index in indices], dtype=LAYER)
        return layers, np.concatenate([self._spectra(index) for index in indices])


def _runs(along_mm: Floats) -> Iterator[tuple[int, int, int]]:
    """Cuts lines into runs that are nearest to the same joint between stretches: start, stop, joint."""
    joints = [round(mm / STRETCH_MM) for mm in along_mm.tolist()]
    start = 0
    for stop in range(1, len(joints) + 1):
        if stop == len(joints) or joints[stop] != joints[start]:
            yield start, stop, joints[start]
            start = stop
