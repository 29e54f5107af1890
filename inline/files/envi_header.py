"""ENVI's text header, and how it finds its data file."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote

from inline.errors import InputError
from inline.files.text import read_text

DATA_SUFFIXES = (".raw", ".img", ".dat", ".bil", ".bip", ".bsq", ".bin", ".cube", ".hyspex", ".envi", ".cls", "")
SUFFIXES = (".hdr", *DATA_SUFFIXES)

# ENVI has no quoting, so the characters that would end a value or a list item are written as in a URL.
ESCAPE = re.compile("%(25|7B|7D|0A|0D)")
ITEM_ESCAPE = re.compile("%(25|2C)")


def read_header(path: Path) -> dict[str, str]:
    """Keys in small letters; values without their braces; empty values left out."""
    first, *rest = read_text(path).strip().split("\n")
    if not first.upper().startswith("ENVI"):
        kind = ", but an ESRI one" if first.upper().startswith(("BYTEORDER", "NROWS", "NCOLS", "LAYOUT")) else ""
        raise InputError(f"{path} is not an ENVI header{kind}: it does not start with the word ENVI")
    fields: dict[str, str] = {}
    lines = (line.strip() for line in rest if not line.lstrip().startswith((";", "#")))
    key = ""
    for line in lines:
        if not line.startswith("{"):  # some writers put the brace on the line after its key
            name, equals, line = line.partition("=")
            if not equals:
                continue
            key = " ".join(name.lower().split())
        value = line.strip()
        if value.startswith("{"):
            value = _until_closed(value, lines, f"{path}: the brace after {key} is never closed")
        value = ESCAPE.sub(lambda found: unquote(found[0]), value)
        if value and fields.setdefault(key, value) != value and key in LAYOUT_KEYS:
            raise InputError(f"{path} gives {key} twice, as {fields[key]:.40} and as {value:.40}")
    return fields


LAYOUT_KEYS = ("samples", "lines", "bands", "header offset", "data type", "interleave", "byte order", "wavelength")


def _until_closed(start: str, lines: Iterable[str], complaint: str) -> str:
    parts, depth, lines = [start], start.count("{") - start.count("}"), iter(lines)
    while depth > 0:
        line = next(lines, None)
        if line is None:
            raise InputError(complaint)
        parts.append(line)
        depth += line.count("{") - line.count("}")
    value = "\n".join(parts)
    return value[1 : value.rindex("}")].strip()


def format_header(fields: Mapping[str, object]) -> str:
    lines = ["ENVI"]
    for key, value in fields.items():
        text = re.sub(r"%(?=25|7B|7D|0A|0D)|[{}\r\n]", lambda found: f"%{ord(found[0]):02X}", str(value))
        is_list = "," in text or key in ("description", "wavelength", "class names", "band names")
        lines.append(f"{key} = {{{text}}}" if is_list else f"{key} = {text}")
    return "\n".join(lines) + "\n"


def split_list(value: str) -> list[str]:
    return [ITEM_ESCAPE.sub(lambda found: unquote(found[0]), item.strip()) for item in value.split(",")]


def join_list(items: Iterable[object]) -> str:
    return ", ".join(re.sub("%(?=25|2C)|,", lambda found: f"%{ord(found[0]):02X}", str(item)) for item in items)


def header_of(data: Path) -> Path | None:
    """`scan.raw.hdr`, or else `scan.hdr`."""
    spellings = (data.with_name(stem + suffix) for stem in (data.name, data.stem) for suffix in (".hdr", ".HDR"))
    return next((header for header in spellings if header.is_file()), None)


def data_files_of(header: Path) -> list[Path]:
    """The files that this header may describe. There should be one."""
    stem = header.with_suffix("")
    names = dict.fromkeys(stem.name + spelling for suffix in DATA_SUFFIXES for spelling in (suffix, suffix.upper()))
    found: list[Path] = []
    for data in map(header.with_name, names):
        own_header = header_of(data) if data.is_file() else None
        if own_header and own_header.samefile(header) and not any(map(data.samefile, found)):
            found.append(data)
    return found


def files_of(path: Path) -> list[Path]:
    """Every file that is read when `path` is opened."""
    if path.is_dir():
        headers = [*path.glob("*.[hH][dD][rR]"), *path.glob("[cC]apture/*.[hH][dD][rR]")]
        return [file for header in headers for file in files_of(header)]
    if path.suffix.lower() == ".hdr" and path.is_file():
        return [path, *data_files_of(path)]
    header = header_of(path) if path.suffix.lower() in DATA_SUFFIXES and path.name else None
    return [path, header] if header else [path]
