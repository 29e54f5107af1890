"""One set of classes for several label images, named and merged as the user asks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.label_numbers import HIGHEST_NUMBER
from inline.files.labels import Labels
from inline.files.settings import did_you_mean
from inline.labels import BELT, MOST_CLASSES, RESERVED_NAMES

UNUSED = -1


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    numbers: tuple[int, ...]  # what the model gives back
    lookups: tuple[NDArray[np.int16], ...]  # for each label image, the class index of each number, or UNUSED


def find_classes(images: Sequence[Labels], names: Mapping[str, str], ignore: Collection[str] = ()) -> Classes:
    """`names` and `ignore` refer to a label by its number, name or colour. Labels that share a name are one class.

    Naming 0 makes a class of the product that is not labelled. A class named belt is left out.
    """
    found = [np.flatnonzero(image.sizes()).tolist() for image in images]
    own_names = [
        {number: _own_name(number, image, images) for number in used} for image, used in zip(images, found, strict=True)
    ]
    _check_numbers_agree(images, own_names, [*names, *ignore])
    numbers: dict[str, int] = {}
    renamed: list[dict[int, str]] = []
    known: set[str] = set()
    for image, own in zip(images, own_names, strict=True):
        renamed.append({})
        for number, name in own.items():
            keys = (name, image.colours.get(number, name), str(number))
            known.update(keys)
            name = next((names[key] for key in keys if key in names), name if number else RESERVED_NAMES[BELT])
            if name != RESERVED_NAMES[BELT] and not any(key in ignore for key in (*keys, name)):
                renamed[-1][number] = name
                numbers[name] = min(filter(None, (number, numbers.get(name))), default=0)
    for key in [*names, *(key for key in ignore if key not in names.values())]:
        if key not in known:
            advice = did_you_mean(key, known) or f"; they have {', '.join(sorted(known - {'0'})[:30])}"
            raise InputError(f"the labels have no class {key}{advice}")
    _check_names(list(numbers))
    ordered = sorted(_distinct(numbers).items(), key=lambda item: item[1])
    indices = {name: index for index, (name, _) in enumerate(ordered)}
    lookups = tuple(np.full(HIGHEST_NUMBER + 1, UNUSED, np.int16) for _ in images)
    for lookup, own in zip(lookups, renamed, strict=True):
        lookup[list(own)] = [indices[name] for name in own.values()]
    return Classes(tuple(indices), tuple(number for _, number in ordered), lookups)


def _own_name(number: int, image: Labels, images: Sequence[Labels]) -> str:
    """An image with no name for a number takes the one that the other images agree on."""
    if number in image.names:
        return image.names[number]
    elsewhere = {other.names[number] for other in images if not other.names.get(number, "#").startswith("#")}
    return elsewhere.pop() if len(elsewhere) == 1 else str(number)


def _check_numbers_agree(images: Sequence[Labels], own_names: Sequence[dict[int, str]], keys: Collection[str]) -> None:
    """A number is no guide to a class where it means one thing in one image, and another in the next."""
    for number in {number for own in own_names for number in own if number}:
        names = {own[number]: image for image, own in zip(images, own_names, strict=True) if number in own}
        colours = {
            image.colours[number]: image for image in images if number in image.colours and number not in image.names
        }
        for meanings in (colours, names if str(number) in [*keys, *names] else {}):
            if len(meanings) > 1:
                places = " and ".join(f"{meaning} in {image.path}" for meaning, image in meanings.items())
                advice = "save them as RGB, or with one palette" if meanings is colours else "refer to it by name"
                raise InputError(f"label {number} is {places}; {advice}")


def _check_names(names: list[str]) -> None:
    if len(names) < 2:
        has = f"only the class {names[0]}" if names else "no labelled pixel"
        raise InputError(
            f"the labels have {has}, and training needs two classes or more. "
            "If the product that is not labelled is a class, name it: --name 0=good"
        )
    if len(names) > MOST_CLASSES:
        raise InputError(f"the labels have {len(names)} classes, and a model may have {MOST_CLASSES}")
    for name in names:
        if name in RESERVED_NAMES:
            raise InputError(f"the line uses the name {name} itself; give that class another with --name")
        if not name.strip() or not name.isprintable():
            raise InputError(f"a class cannot be named {name!r}")


def _distinct(wanted: dict[str, int]) -> dict[str, int]:
    """Each class keeps its number, unless that is 0 or another class has it."""
    free = (number for number in count(1) if number not in wanted.values())
    numbers: dict[str, int] = {}
    for name, number in wanted.items():
        numbers[name] = number if number and number not in numbers.values() else next(free)
    return numbers
