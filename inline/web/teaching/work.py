"""The long work of teaching. It runs as a process of its own: an order in, lines of JSON out."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from inline.errors import InputError
from inline.line.priority import die_with
from inline.models.fruit.method import Features
from inline.settings.line import LineFile
from inline.spectra.preprocessing import Method
from inline.web.folder import LineFolder, Relative

DRAFT = "draft.json"
HEADROOM = 4  # a slow classifier is accelerated to this many times its camera's rate
LDA_PER_CLASS = 4000  # equal shares keep the rare defects from being explained away


class Place(Struct, frozen=True, kw_only=True):
    capture: Relative
    page: Annotated[int, Meta(ge=0)] = 0
    belt: bool = True  # without one in view, every pixel is product


class Propose(Place, frozen=True, tag="propose"):
    within: Annotated[int, Meta(ge=0, le=255)] = 0  # a class to split, or 0 for what is unlabelled
    classes: Annotated[int, Meta(ge=2, le=30)] | None = None


class Train(Struct, frozen=True, tag="train"):
    captures: Annotated[list[Relative], Meta(min_length=1, max_length=200)]
    belt: bool = True
    classifier: Annotated[str, Meta(max_length=100)] = "lda"
    preprocess: Method | None = None
    features: Features | None = None  # of whole fruit


class Proposal(Struct, tag=True):
    first_line: int
    samples: int
    numbers: bytes


class Draft(Struct, tag=True):
    """The model that was trained last, until it is sent to the line."""

    model: bytes
    captures: list[str]
    camera: str | None
    lines_per_s: float | None
    command: str  # that trains the like
    version: int = 1


class Progress(Struct, tag=True):
    doing: str
    share: float | None = None


class Failure(Struct, tag=True):
    error: str


News = Proposal | Draft | Progress | Failure


def _tell(news: News) -> None:
    print(msgspec.json.encode(news).decode(), flush=True)


def propose(folder: LineFolder, order: Propose) -> Proposal:
    from dataclasses import replace

    from inline.segmentation.methods import segment_together
    from inline.segmentation.options import Options
    from inline.web.teaching.library import labels_path, open_in
    from inline.web.teaching.sheet import Sheet
    from inline.web.teaching.stretch import Stretch

    _tell(Progress("looking for classes"))
    scan = open_in(folder, order.capture, order.belt).scan
    stretch, capture = Stretch(scan, order.page), scan.capture
    sheet = Sheet(labels_path(folder, order.capture), (capture.lines, capture.samples))
    mask = stretch.source.mask & (sheet.numbers[stretch.lines.start : stretch.lines.stop] == order.within)
    mask &= stretch.off_the_rim()
    if not mask.any():
        raise InputError(
            "this class has no pixel here to split"
            if order.within
            else "there is no unlabelled product here. Split a class, or remove some, to have more proposed"
        )
    found = segment_together([replace(stretch.source, mask=mask)], Options(classes=order.classes))
    return Proposal(stretch.lines.start, capture.samples, found.labels.tobytes())


def train(folder: LineFolder, order: Train) -> Draft:
    from inline.files.labels import read_labels
    from inline.training.fruit_options import FruitOptions
    from inline.training.options import TrainingOptions
    from inline.training.speed import Stopwatch
    from inline.training.train import teach
    from inline.web.teaching.library import labels_path, open_in

    opened = [open_in(folder, name, order.belt) for name in order.captures]
    paths = [labels_path(folder, name) for name in order.captures]
    examples = [(one.scan, read_labels(path)) for one, path in zip(opened, paths, strict=True)]
    _require_names(order.captures, [labels.names for _, labels in examples])
    fruit = FruitOptions(features=order.features) if order.features else None
    camera, quick = opened[0].camera, order.classifier == "lda"
    rate = HEADROOM * folder.file.line.cameras[camera].lines_per_s if camera and not (quick or fruit) else None
    per_class = LDA_PER_CLASS if quick else None
    options = TrainingOptions(
        classifier=order.classifier, preprocess=order.preprocess, per_class=per_class, lines_per_s=rate, fruit=fruit
    )
    taught, material = teach(examples, options, lambda doing, share: _tell(Progress(doing, share)))

    words = ["inline", "train", *order.captures, "--labels", *map(folder.name_of, paths)]
    if all(one.references for one in opened):
        for one in opened if len({one.references for one in opened}) > 1 else opened[:1]:
            words += ["--dark", folder.name_of(one.references[0]), "--white", folder.name_of(one.references[1])]
    flags: dict[str, Any] = {
        "classifier": order.classifier,
        "preprocess": order.preprocess,
        "features": order.features,
        "per-class": per_class,
        "lines-per-s": rate,
        "background": None if order.belt else "none",
    }
    words += [word for flag, value in flags.items() if value for word in (f"--{flag}", str(value))]
    speed = None if fruit else Stopwatch(material, None).speed(taught.model).lines_per_s
    return Draft(taught.model.to_bytes(), order.captures, camera, speed, shlex.join([*words, "-o", "new.model"]))


def _require_names(captures: list[str], names: list[dict[int, str]]) -> None:
    """Classes of one name are one class, and two captures' "class 3" have nothing in common."""
    from inline.web.teaching.sheet import PLACEHOLDER

    seen: dict[str, str] = {}
    for capture, own in zip(captures, names, strict=True):
        for name in own.values():
            if PLACEHOLDER.fullmatch(name) and seen.setdefault(name, capture) != capture:
                raise InputError(f"{seen[name]} and {capture} each have a {name}; name it for what it is in both")


def main() -> None:
    die_with(os.getppid())
    folder = LineFolder(LineFile.read(Path(sys.argv[1])))
    order = msgspec.json.decode(sys.stdin.buffer.read(), type=Propose | Train)
    try:
        _tell(propose(folder, order) if isinstance(order, Propose) else train(folder, order))
    except (InputError, OSError) as error:
        _tell(Failure(str(error)))


if __name__ == "__main__":
    main()
