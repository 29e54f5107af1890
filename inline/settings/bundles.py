"""Settings that can change while the line runs, as self-contained messages: stages never read the disk."""

import hashlib
from pathlib import Path

from msgspec import Struct

from inline.files.settings import parse_settings
from inline.grading.recipe import Recipe


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class Setup(Struct, tag=True, array_like=True):
    """A recipe with its models. Number 0 is that of a line which has none yet."""

    number: int
    class_names: list[tuple[str, ...]]  # by camera
    recipe_path: str = ""
    recipe_text: str = ""
    recipe_digest: str = ""
    models: dict[str, bytes] = {}  # model files, by camera
    model_digests: dict[str, str] = {}

    def recipe(self) -> Recipe:
        return parse_settings(self.recipe_text, Recipe, Path(self.recipe_path))


class Calibration(Struct, tag=True, array_like=True):
    """One camera's references. Number 0 is that of a camera which has none yet."""

    number: int
    camera: int
    references: bytes = b""
    belt: bytes = b""
    digest: str = ""
    exposure_us: float | None = None
    dead_cells: int = 0
    taken: dict[str, str] = {}  # the UTC time of each kind of reference


Bundle = Setup | Calibration
