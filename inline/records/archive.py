"""Every recipe, model and set of references that has sorted, filed under the hash by which verdicts name it."""

from collections.abc import Iterable
from pathlib import Path

from inline.files.writing import replacing
from inline.settings.bundles import Bundle, Setup

FOLDER = "archive"


def files_of(bundle: Bundle) -> dict[str, bytes]:
    if not bundle.number:
        return {}
    if isinstance(bundle, Setup):
        models = {f"{bundle.model_digests[camera]}.model": content for camera, content in bundle.models.items()}
        return {f"{bundle.recipe_digest}.toml": bundle.recipe_text.encode(), **models}
    return {f"{bundle.digest}.references": bundle.references, f"{bundle.digest}.belt": bundle.belt}


class Archive:
    """A file's time is that of its last use."""

    def __init__(self, state_folder: Path):
        self._folder = state_folder / FOLDER

    def add(self, bundle: Bundle) -> None:
        self._folder.mkdir(exist_ok=True)
        for name, content in files_of(bundle).items():
            if not (self._folder / name).exists():
                with replacing(self._folder / name) as path:
                    path.write_bytes(content)
            (self._folder / name).touch()

    def prune(self, before: float, in_use: Iterable[Bundle]) -> None:
        for bundle in in_use:
            self.add(bundle)
        for path in self._folder.glob("*"):
            if path.stat().st_mtime < before:
                path.unlink()
