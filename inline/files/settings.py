"""TOML files checked against a pydantic model. Every mistake is reported at once, with its file, line and key."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from inline.errors import InputError
from inline.files.text import read_text

Model = TypeVar("Model", bound=BaseModel)
Place = tuple[str | int, ...]

MOST_MISTAKES_SHOWN = 20
TABLE = re.compile(r"\s*(\[\[?)([^\[\],=]+)\]\]?\s*(#.*)?$")
KEY = re.compile(r"([^=#\[{]+)=")
BACKSLASH_ADVICE = "inside double quotes a backslash starts an escape; write / instead, or use single quotes"
SYNTAX_ADVICE = (
    (r'"[^"]*\\', BACKSLASH_ADVICE),
    (r"=\s*[-+]?\d+,\d", "write numbers with a decimal point, and no comma"),
    (r"\u00a0", "it has a non-breaking space; type the spaces again"),
    (r"[“”‘’]", "use straight quotes"),  # noqa: RUF001
    (r"=\s*(True|False|TRUE|FALSE)\b", "write true and false in small letters"),
    (r"=\s*[-+]?[\d.]+\s*[^\W\d]", "write the number alone; its unit is in the key's name"),
    (r"=\s*[^\W\d]", "put text in quotes"),
)


def read_settings(path: Path, model: type[Model]) -> Model:
    return parse_settings(read_text(path), model, path)


def parse_settings(text: str, model: type[Model], path: Path) -> Model:
    """`path` names the text in messages, and relative paths start at its folder."""
    table = _parse_toml(text, path)
    mistakes = list(_garbled_text(table))
    if not mistakes:
        try:
            return model.model_validate(table, context={"folder": path.parent})
        except ValidationError as error:
            details = [detail for detail in error.errors() if not _follows_from_another(detail)]
            mistakes = [_explain(detail, table, model) for detail in details[:MOST_MISTAKES_SHOWN]]
    lines = _lines_of_keys(text)
    reports = (f"{_locate(path, place, lines)}: {cause}" for place, cause in mistakes[:MOST_MISTAKES_SHOWN])
    raise InputError("\n".join(dict.fromkeys(reports)))


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A clause to end a message with, or nothing if no choice is close."""
    close = get_close_matches(word.lower(), list(choices), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def _parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except RecursionError as error:
        raise InputError(f"{path}: values are nested too deeply") from error
    except ValueError as error:
        found = re.search(r"(.*) \(at line (\d+), column \d+\)", str(error))
        if not found:
            raise InputError(f"{path}: not valid TOML: {error}") from error
        line = text.split("\n")[int(found[2]) - 1].strip()[:200]
        cause = "this is given twice" if re.search("overwrite|twice", found[1]) else found[1]
        advice = next((advice for pattern, advice in SYNTAX_ADVICE if re.search(pattern, line)), cause)
        raise InputError(f"{path}, line {found[2]}: {line}: {cause if cause != found[1] else advice}") from error


def _garbled_text(table: dict[str, Any]) -> Iterator[tuple[Place, str]]:
    """Text that is valid TOML, but cannot be what its writer meant."""
    waiting: list[tuple[Place, Any]] = [((), table)]
    while waiting:
        place, value = waiting.pop()
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += [((*place, key), item) for key, item in items]
        if "\ufffd" in f"{place[-1:]}{value if isinstance(value, str) else ''}":
            yield place, "has a character that cannot be read; save the file as UTF-8"
        elif isinstance(value, str) and re.search(r"[\b\t\f\r]|\n.*\.\w+\Z", value):
            yield place, BACKSLASH_ADVICE


def _follows_from_another(detail: ErrorDetails) -> bool:
    """pydantic also calls a list too short when it has enough items, but they are wrong."""
    return detail["type"] == "too_short" and len(detail["input"]) >= detail["ctx"]["min_length"]


def _explain(detail: ErrorDetails, table: dict[str, Any], model: type[BaseModel]) -> tuple[Place, str]:
    place, given = _place_in(table, detail["loc"]), detail["input"]
    if detail["type"] == "missing":
        return (*place, detail["loc"][-1]), "is missing"
    if detail["type"] == "extra_forbidden":
        known = _keys_at(model, place[:-1])
        return place, "is not a setting" + (did_you_mean(str(place[-1]), known) or f"; here go {', '.join(known)}")
    cause = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if detail["type"] == "value_error" or isinstance(given, dict | list):
        return place, cause
    choices = re.findall(r"'([^']*)'", str(detail.get("ctx", {}).get("expected", "")))
    return place, f"{cause}, not {given!r:.80}{did_you_mean(str(given), choices)}"


def _place_in(table: Any, location: Place) -> Place:
    """Drops the steps of pydantic's location that are not in the file, such as the tags of unions."""
    place = []
    for step in location:
        if (isinstance(table, dict) and step in table) or (isinstance(table, list) and step in range(len(table))):
            place.append(step)
            table = table[step]  # type: ignore[index]
    return tuple(place)


def _keys_at(model: type[BaseModel], place: Place) -> list[str]:
    models = [model]
    for step in place:
        fields = [outer.model_fields[str(step)] for outer in models if step in outer.model_fields]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    return list(dict.fromkeys(field.alias or key for inner in models for key, field in inner.model_fields.items()))


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if hasattr(annotation, "model_fields"):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _lines_of_keys(text: str) -> dict[Place, int]:
    lines: dict[Place, int] = {}
    latest: dict[Place, int] = {}  # of each array of tables, the index reached
    table: Place = ()
    for number, line in enumerate(text.split("\n"), 1):
        if heading := TABLE.match(line):
            names, table = _dotted(heading[2]), ()
            for depth, name in enumerate(names, 1):
                table = (*table, name)
                lines.setdefault(table, number)
                if heading[1] == "[[" and depth == len(names):
                    latest[table] = latest.get(table, -1) + 1
                if table in latest:
                    table = (*table, latest[table])
            lines.setdefault(table, number)
        elif key := KEY.match(line):
            lines.setdefault((*table, *_dotted(key[1])), number)
    return lines


def _dotted(key: str) -> list[str]:
    return [name.strip().strip("\"'") for name in key.split(".")]


def _locate(path: Path, place: Place, lines: dict[Place, int]) -> str:
    line = next((lines[place[:depth]] for depth in range(len(place), 0, -1) if place[:depth] in lines), None)
    key = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")
    return f"{path}{f', line {line}' if line else ''}{f': {key}' if key else ''}"
