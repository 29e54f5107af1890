"""Rewrites the recipe in use and sends it to the line, keeping the way back."""

import threading
import time
from pathlib import Path
from typing import Any

import msgspec

from inline.errors import InputError
from inline.files.settings import parse_settings
from inline.files.text import read_text
from inline.files.writing import replacing
from inline.grading.recipe import Recipe
from inline.line.control import UseRecipe, ask, is_running
from inline.line.inventory import Inventory
from inline.settings.bundles import digest_of
from inline.settings.loading import load_setup
from inline.web.folder import LineFolder
from inline.web.operating.watcher import Watcher

FILE = "revisions.json"
KEPT = 50
SLOW_S = 330.0


class RecipeFile(msgspec.Struct):
    path: Path
    text: str
    digest: str
    recipe: Recipe


class Revision(msgspec.Struct):
    time: float
    by: str
    what: str
    path: str
    text_before: str
    digest_after: str


class History(msgspec.Struct):
    version: int = 1
    revisions: list[Revision] = []


class Revisions:
    def __init__(self, folder: LineFolder, watcher: Watcher):
        self._folder, self._watcher, self._path = folder, watcher, folder.own / FILE
        self._lock = threading.Lock()

    def path_in_use(self) -> Path:
        """On a line that is not running, the one that it would start with."""
        status = self._watcher.status()
        in_use = status and status["recipe"].get("path")
        return self._folder.inside(in_use or Inventory(self._folder.file).recipe_path())

    def current(self, digest: str | None = None) -> RecipeFile:
        """Given the digest that a page saw, it refuses to build on anything else."""
        path = self.path_in_use()
        text = read_text(path) if path.exists() else ""
        if digest not in (None, digest_of(text.encode())):
            raise InputError("the recipe has been changed meanwhile. Close this, and look at it again")
        return RecipeFile(path, text, digest_of(text.encode()), parse_settings(text, Recipe, path))

    def latest(self) -> dict[str, Any] | None:
        """What `go_back` would undo."""
        revision = self._last_of(self._history(), self.path_in_use())
        return {"time": revision.time, "by": revision.by, "what": revision.what} if revision else None

    def revise(self, digest: str, text: str, what: str, by: str) -> dict[str, Any]:
        with self._lock:
            old, history = self.current(digest), self._history()
            revision = Revision(
                time.time(), by, what, self._folder.name_of(old.path), old.text, digest_of(text.encode())
            )
            self._keep([*history.revisions, revision][-KEPT:])
            try:
                return self._send(old, text, by)
            except BaseException:
                self._keep(history.revisions)
                raise

    def go_back(self, by: str) -> dict[str, Any]:
        with self._lock:
            history, now = self._history(), self.current()
            if not (revision := self._last_of(history, now.path)):
                raise InputError("there is no change to take back")
            if revision.digest_after != now.digest:
                raise InputError(f"{revision.path} has been edited by other means since; going back would lose that")
            result = self._send(now, revision.text_before, by)
            self._keep([other for other in history.revisions if other is not revision])
            return result

    def _send(self, old: RecipeFile, text: str, by: str) -> dict[str, Any]:
        """Checked here first, so that a slip raises no alarm on the line."""
        file = self._folder.file
        for source in parse_settings(text, Recipe, old.path).models.values():
            if isinstance(source, Path):
                self._folder.inside(source)
        load_setup(file.line, old.path, 1, text)
        _write(old.path, text)
        if running := is_running(file.path):
            try:
                ask(file.path, UseRecipe(by=by, path=self._folder.name_of(old.path)), SLOW_S)
            except InputError:
                _write(old.path, old.text)
                raise
        return {"running": running}

    def _last_of(self, history: History, path: Path) -> Revision | None:
        return next((one for one in reversed(history.revisions) if one.path == self._folder.name_of(path)), None)

    def _history(self) -> History:
        return msgspec.json.decode(self._path.read_bytes(), type=History) if self._path.exists() else History()

    def _keep(self, revisions: list[Revision]) -> None:
        _write(self._path, msgspec.json.encode(History(revisions=revisions)).decode())


def _write(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8")
