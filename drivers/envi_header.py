"""ENVI's text header. Captures have one, and so do spectrographs' wavelength calibration files."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from drivers.text import FileError, read_text

LAYOUT_KEYS = ("samples", "lines", "bands", "header offset", "data type", "interleave", "byte order", "wavelength")
NM_PER_UNIT = {"nanom": 1.0, "nm": 1.0, "microm": 1e3, "micron": 1e3, "um": 1e3, "µm": 1e3, "millim": 1e6, "mm": 1e6}
LONGEST_WAVELENGTH_UM = 30  # without a unit, shorter ones are micrometres: no camera sees 30 nm

# ENVI has no quoting, so the characters that would end a value or a list item are written as in a URL.
ESCAPE = re.compile("%(25|7B|7D|0A|0D)")
ITEM_ESCAPE = re.compile("%(25|2C)")


@dataclass(frozen=True)
class Header:
    path: Path
    fields: dict[str, str]

    def number(self, key: str, default: float | None = None) -> float:
        if key not in self.fields:
            if default is None:
                raise FileError(f"{self.path} does not give {key}")
            return default
        return self._parse(key, self.fields[key].partition(";")[0])

    def whole_number(self, key: str, least: int, default: int | None = None) -> int:
        value = self.number(key, default)
        if value < least or value != int(value):
            raise FileError(f"{self.path}: {key} must be a whole number, {least} or more, not {self.fields[key]}")
        return int(value)

    def positive(self, key: str) -> float | None:
        """For optional facts, where writers put 0 for unknown."""
        value = self.number(key, 0)
        if value < 0:
            raise FileError(f"{self.path}: {key} cannot be negative, and is {self.fields[key]}")
        return value or None

    def wavelengths_nm(self) -> tuple[float, ...] | None:
        """In the order of the file's bands."""
        unit = self.fields.get("wavelength units", "").lower()
        listed = self.fields.get("wavelength", "").replace(",", " ").split()
        values = [self._parse("wavelength", item) for item in listed]
        bands = self.whole_number("bands", 1, default=len(values) or 1)
        if values and len(values) != bands:
            raise FileError(f"{self.path} lists {len(values)} wavelengths for {bands} bands")
        factor = next((factor for name, factor in NM_PER_UNIT.items() if unit.startswith(name)), None)
        if not any(values) or unit == "index":
            return None
        if factor is None and values in (list(range(bands)), list(range(1, bands + 1))):
            return None  # band numbers
        if min(values) <= 0:
            raise FileError(f"{self.path} lists the wavelength {min(values):g}, which is not above 0")
        if unit.startswith("wavenumber"):
            return tuple(1e7 / value for value in values)
        factor = factor or (1e3 if max(values) < LONGEST_WAVELENGTH_UM else 1.0)
        return tuple(round(value * factor, 9) for value in values)

    def _parse(self, key: str, text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            advice = "; write it with a decimal point, and no comma" if "," in text else ""
            raise FileError(f"{self.path}: {key} must be a number, not {text:.40}{advice}")
        return value


def read_header(path: Path) -> Header:
    """Keys in small letters; values without their braces; empty values left out."""
    first, *rest = read_text(path).strip().split("\n")
    if not first.upper().startswith("ENVI"):
        kind = ", but an ESRI one" if first.upper().startswith(("BYTEORDER", "NROWS", "NCOLS", "LAYOUT")) else ""
        raise FileError(f"{path} is not an ENVI header{kind}: it does not start with the word ENVI")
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
            raise FileError(f"{path} gives {key} twice, as {fields[key]:.40} and as {value:.40}")
    return Header(path, fields)


def _until_closed(start: str, lines: Iterable[str], complaint: str) -> str:
    parts, depth, lines = [start], start.count("{") - start.count("}"), iter(lines)
    while depth > 0:
        line = next(lines, None)
        if line is None:
            raise FileError(complaint)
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
