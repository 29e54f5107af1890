"""What the operator's page can ask for."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from starlette.routing import Route

from inline.errors import InputError
from inline.files.colours import hex_colour
from inline.files.settings import parse_settings, read_settings
from inline.files.text import read_text
from inline.grading.recipe import Recipe
from inline.grading.verdicts import Piece
from inline.line import control
from inline.models.model import Model
from inline.records.archive import FOLDER as ARCHIVE
from inline.records.reading import open_records
from inline.records.recordings import is_recording
from inline.settings.bundles import digest_of
from inline.settings.line import is_of_a_line
from inline.web.api import changing, looking
from inline.web.folder import LineFolder
from inline.web.operating.belt import LiveBelt
from inline.web.operating.figures import Figures
from inline.web.operating.limits import class_limits_of, compare, limits_of, measures_as, with_limits
from inline.web.operating.watcher import Watcher
from inline.web.revisions import SLOW_S, RecipeFile, Revisions

ACTIONS = ("start", "stop", "clean", "ack", "lot", "recipe", "reference", "fire")
PREVIEWED_PIECES = 5000

Changes = dict[str, float | None]


class Trial(msgspec.Struct):
    digest: str
    changes: Annotated[str, Meta(max_length=8192)] = "{}"  # JSON: trying limits out needs only the right to look


class NewLimits(msgspec.Struct):
    digest: str
    changes: Annotated[Changes, Meta(min_length=1)]


class Panel:
    def __init__(self, folder: LineFolder, watcher: Watcher, revisions: Revisions):
        self._folder, self._watcher, self._revisions = folder, watcher, revisions
        self._belt, self._figures = LiveBelt(folder, watcher), Figures(folder)

    @property
    def routes(self) -> list[Route]:
        figures = self._figures
        looks = (self._watcher.now, figures.figures, figures.pictures, figures.picture)
        return [
            *(looking(look.__name__, look) for look in (*looks, self.layout, self.recipes, self.recipe, self.preview)),
            looking("belt", self._belt.news),
            *(changing(one.__name__, one) for one in (self.command, self.limits, self._revisions.go_back)),
        ]

    def layout(self) -> dict[str, Any]:
        """The cameras, with the colours of their classes, and the outlets."""
        line, in_use = self._folder.file.line, (self._watcher.status() or {}).get("recipe") or {}
        recipe = self._archived(in_use.get("digest"))
        limited = {name for group in (recipe or Recipe()).class_groups for name in group}
        cameras = {}
        for camera, mount in line.cameras.items():
            names = in_use.get("classes", {}).get(camera, [])
            model = self._folder.state / ARCHIVE / f"{in_use.get('models', {}).get(camera)}.model"
            numbers = _class_numbers(model) if model.exists() else {}
            classes = [
                {"name": name, "colour": hex_colour(numbers.get(name, index)), "defect": name in limited}
                for index, name in enumerate(names, 1)
            ]
            cameras[camera] = {"offset_mm": mount.offset_mm, "classes": classes}
        outlets = {name: outlet.model_dump() for name, outlet in line.outlets.items()}
        facts = {"simulated": bool(line.simulation), "ignores_rim": bool(recipe and recipe.rim_pixels)}
        return {"cameras": cameras, "outlets": outlets, "settled": bool(recipe), **facts}

    def _archived(self, digest: str | None) -> Recipe | None:
        path = self._folder.state / ARCHIVE / f"{digest}.toml"
        return read_settings(path, Recipe) if path.exists() else None

    def command(self, request: control.AnyRequest, by: str) -> Any:
        if request.__struct_config__.tag not in ACTIONS:
            raise InputError(f"the pages can ask for {', '.join(ACTIONS)}")
        if isinstance(request, control.UseRecipe) and request.path:
            request.path = self._folder.name_of(self._folder.inside(request.path))
        request.by = by
        return control.ask(self._folder.file.path, request, SLOW_S)

    def recipes(self) -> list[dict[str, str]]:
        """Every TOML file but the line files."""
        found = []
        for path in (path for path in self._folder.files(".toml") if not is_recording(path.parent)):
            try:
                if not is_of_a_line(text := read_text(path)):
                    found.append({"path": self._folder.name_of(path), "name": parse_settings(text, Recipe, path).name})
            except InputError as error:
                found.append({"path": self._folder.name_of(path), "error": str(error)})
        return found

    def recipe(self) -> dict[str, Any]:
        current = self._revisions.current()
        return {
            "path": self._folder.name_of(current.path),
            "name": current.recipe.name,
            "digest": current.digest,
            "limits": list(limits_of(current.recipe)),
            "defects": class_limits_of(current.recipe),
            "last_change": self._revisions.latest(),
        }

    def preview(self, trial: Trial) -> dict[str, Any]:
        current = self._revisions.current(trial.digest)
        text = with_limits(current.text, current.recipe, msgspec.json.decode(trial.changes, type=Changes))
        return compare(self._pieces_for(current), current.recipe, parse_settings(text, Recipe, Path(current.path.name)))

    def _pieces_for(self, current: RecipeFile) -> list[Piece]:
        """The latest that this recipe's models labelled, and that were measured as it would measure them."""
        sources = {camera: path for camera, path in current.recipe.models.items() if isinstance(path, Path)}
        models = {camera: digest_of(self._folder.inside(path).read_bytes()) for camera, path in sources.items()}
        with open_records(self._folder.file.path) as records:
            verdicts = [one for one in records.verdicts(PREVIEWED_PIECES) if one.made_by.models == models]
        recipes = {digest: self._archived(digest) for digest in {one.made_by.recipe for one in verdicts}}
        alike = {digest for digest, recipe in recipes.items() if recipe and measures_as(recipe, current.recipe)}
        return [one.piece for one in verdicts if one.made_by.recipe in alike]

    def limits(self, new: NewLimits, by: str) -> dict[str, Any]:
        current = self._revisions.current(new.digest)
        text = with_limits(current.text, current.recipe, new.changes)
        titles = ", ".join(limit.title for limit in limits_of(current.recipe) if limit.key in new.changes)
        return self._revisions.revise(new.digest, text, f"changed {titles}", by)


@lru_cache(16)
def _class_numbers(archived: Path) -> dict[str, int]:
    model = Model.load(archived)
    return dict(zip(model.class_names, model.class_numbers, strict=True))
