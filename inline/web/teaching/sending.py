"""Puts a newly trained model into the recipe in use."""

import os
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomlkit

from inline.errors import InputError
from inline.files.writing import replacing
from inline.settings.bundles import digest_of
from inline.web.folder import LineFolder
from inline.web.operating.limits import class_limits_of, grades_in
from inline.web.revisions import Revisions
from inline.web.teaching.work import Draft

MODELS = "models"


class Sending(msgspec.Struct):
    """The digests say which model and recipe the sender was looking at."""

    model: str
    recipe: str
    camera: str
    classes: list[list[str]]  # for each of `class_limits_of`; with none, the limit goes
    new_classes: list[str] = []  # of one more limit, in every grade
    new_spot_mm2: Annotated[float, msgspec.Meta(ge=0)] = 4.0


def send(folder: LineFolder, revisions: Revisions, draft: Draft, sending: Sending, by: str) -> dict[str, Any]:
    """The model gets a file of its own, so that the one before it is there to go back to."""
    if sending.model != (digest := digest_of(draft.model)):
        raise InputError("another model has been trained meanwhile. Reload the page to see it")
    folder.file.line.camera_named(sending.camera)
    current, path = revisions.current(sending.recipe), folder.inside(f"{MODELS}/{sending.camera}-{digest}.model")
    if len(sending.classes) != len(class_limits_of(current.recipe)):
        raise InputError("give the classes of each of the recipe's defect limits")
    text = _rewritten(current.text, sending, Path(os.path.relpath(path, current.path.parent)))
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as temporary:
        temporary.write_bytes(draft.model)
    return revisions.revise(sending.recipe, text, f"sent a new model for {sending.camera}", by)


def _rewritten(text: str, sending: Sending, model: Path) -> str:
    document, given = tomlkit.parse(text), iter(sending.classes)

    def reclass(limits: Any) -> None:
        chosen = [(index, next(given)) for index, limit in enumerate(limits) if limit.get("classes")]
        for index, classes in reversed(chosen):
            if not classes:
                del limits[index]
            elif list(limits[index]["classes"]) != classes:
                limits[index]["classes"] = classes

    document.setdefault("models", {})[sending.camera] = model.as_posix()
    for grade in grades_in(document):
        reclass(grade.get("defects", []))
        if sending.new_classes:
            limit = {"classes": sending.new_classes, "spot_mm2": sending.new_spot_mm2}
            if grade.get("defects"):
                grade["defects"].append(limit)
            else:
                grade["defects"] = [limit]
    reclass(document.get("tolerances", []))
    return tomlkit.dumps(document)
