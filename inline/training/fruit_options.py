"""What a user can ask of a model that sees whole fruit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from inline.errors import InputError
from inline.files.settings import did_you_mean
from inline.models.fruit.method import SCALES, Features

STEM_NAMES = ("stem", "calyx")


@dataclass(frozen=True, kw_only=True)
class FruitOptions:
    features: Features = "texture"
    neighbours: Literal[0, 4, 8] = 4
    erosion: float = 0.0
    downsample: int = 1
    sampling: Literal["balanced", "edges"] = "balanced"
    vary_light: float | None = None  # the spread of the brightness in training; by default 0.3 for texture
    widest_scale: float = SCALES[-1]  # of texture, in pixels
    judged: bool = True  # spots get a second look, if there are stems or sampling is by edges
    sound: tuple[str, ...] = ()  # the classes that are no defect; by default the largest
    stems: tuple[str, ...] | None = None  # by default, those of STEM_NAMES that there are

    def sound_and_stems(self, names: Sequence[str], sizes: Sequence[int]) -> tuple[list[int], list[int]]:
        """Their classes, counted from 0. Plain skin comes first."""
        stems = [name for name in names if name.lower() in STEM_NAMES] if self.stems is None else self.stems
        for name in (*self.sound, *stems):
            if name not in names:
                raise InputError(
                    f"there is no class {name}{did_you_mean(name, names) or '; there are ' + ', '.join(names)}"
                )
        by_size = sorted(range(len(names)), key=lambda kind: -sizes[kind])
        sound = [kind for kind in by_size if names[kind] in self.sound] or by_size[:1]
        if both := [names[kind] for kind in sound if names[kind] in stems]:
            raise InputError(f"{both[0]} is taken for both sound skin and a stem; name the skin with --sound")
        return sound, [kind for kind, name in enumerate(names) if name in stems]
