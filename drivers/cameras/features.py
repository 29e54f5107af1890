"""A camera's GenICam features: read, written and read back, with the cause of each refusal."""

import difflib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from genicam import genapi, gentl

from drivers.cameras.settings import FeatureValue
from drivers.errors import DeviceError

GENICAM_ERRORS = (genapi.GenericException, gentl.GenericException)
FLOAT_TOLERANCE = 0.01  # cameras round times and rates to their own clock


def cause_of(error: Exception) -> str:
    """GenICam's message, without the place in its source code."""
    return re.split(r" : \w+Exception thrown| \(ID:", str(error))[0].strip().rstrip(".") or type(error).__name__


@dataclass(frozen=True)
class Feature:
    name: str
    value: FeatureValue | None
    writable: bool
    allowed: str  # a range or a list
    problem: str | None  # why it cannot be read

    @property
    def shown(self) -> str:
        """The value as the line file would spell it."""
        if self.value is None:
            return f"unreadable: {self.problem}" if self.problem else ""
        return str(self.value).lower() if isinstance(self.value, bool) else str(self.value)


class Features:
    def __init__(self, node_map: Any, camera: str) -> None:
        self._node_map = node_map
        self.camera = camera

    def node(self, name: str) -> Any:
        """None where the camera has no such feature."""
        try:
            node = self._node_map.get_node(name)
            return node if genapi.is_implemented(node) else None
        except genapi.LogicalErrorException:
            return None

    def first(self, *names: str) -> str | None:
        return next((name for name in names if self.node(name) is not None), None)

    def read(self, name: str) -> Any:
        """From the device itself, never from GenICam's cache."""
        try:
            return _value_of(self._needed(name))
        except GENICAM_ERRORS as error:
            raise DeviceError(f"{self.camera}: {name} cannot be read: {cause_of(error)}") from None

    def read_any(self, *names: str) -> Any:
        """The first of these that can be read, or None."""
        for name in names:
            try:
                if self.node(name) is not None:
                    return self.read(name)
            except DeviceError:
                continue
        return None

    def choices(self, name: str) -> dict[str, int]:
        """An enumeration's entries, with their codes."""
        node = self._needed(name)
        return {entry.symbolic: entry.value for entry in node.entries if genapi.is_available(entry)}

    def execute(self, name: str) -> None:
        self.write(name, True)

    def write(self, name: str, value: FeatureValue, read_back: bool = True) -> None:
        """A feature that already has the value may be read-only. `true` runs a command."""
        try:
            node = self._needed(name)
            if isinstance(node, genapi.ICommand) and value is True:
                node.execute()
                return
            typed = _typed(node, value)
            if typed is None:
                raise self._refusal(name, value, f"it takes {_allowed(node)}")
            readable = read_back and genapi.is_readable(node)
            if genapi.is_writable(node):
                node.value = typed
            elif not readable or not _same(_value_of(node), typed):
                held = f", at {_value_of(node)}" if readable else ""
                raise self._refusal(name, value, f"it is locked or read-only{held}")
            if readable and not _same(kept := _value_of(node), typed):
                raise self._refusal(name, value, f"the camera changed it to {kept}")
        except GENICAM_ERRORS as error:
            raise self._refusal(name, value, cause_of(error)) from None

    def write_any(self, names: tuple[str, ...], value: FeatureValue) -> None:
        """Writes the first of these that is writable just now, if any is."""
        name = next((name for name in names if (node := self.node(name)) and genapi.is_writable(node)), None)
        if name:
            self.write(name, value)

    def __iter__(self) -> Iterator[Feature]:
        for node in self._listed():
            name = node.node.name
            try:
                if genapi.is_available(node):
                    readable = genapi.is_readable(node) and not isinstance(node, genapi.ICommand)
                    value = _value_of(node) if readable else None
                    yield Feature(name, value, genapi.is_writable(node), _allowed(node), None)
            except (*GENICAM_ERRORS, UnicodeError) as error:
                yield Feature(name, None, False, "", cause_of(error))

    def _listed(self) -> list[Any]:
        kinds = (genapi.IInteger, genapi.IFloat, genapi.IBoolean, genapi.IEnumeration, genapi.IString, genapi.ICommand)
        nodes = [node for node in self._node_map.nodes if isinstance(node, kinds) and node.node.is_feature()]
        return sorted(nodes, key=lambda node: node.node.name)

    def _needed(self, name: str) -> Any:
        node = self.node(name)
        if node is None:
            names = {node.node.name.lower(): node.node.name for node in self._listed()}
            close = difflib.get_close_matches(name.lower(), names, 1, 0.8)
            hint = f"did you mean {names[close[0]]}?" if close else "`inline cameras --features` lists them"
            raise DeviceError(f"{self.camera} has no feature {name}; {hint}")
        return node

    def _refusal(self, name: str, value: FeatureValue, cause: str) -> DeviceError:
        return DeviceError(f"{self.camera}: {name} cannot be set to {value!r}: {cause}")


def _value_of(node: Any) -> Any:
    return node.get_value(False, True)


def _typed(node: Any, value: FeatureValue) -> FeatureValue | None:
    """The value as the built-in type that the node insists on, or None if it does not fit."""
    if isinstance(node, genapi.IEnumeration):
        # Makers disagree on whether a switch is a boolean or On and Off.
        entry = ("On" if value else "Off") if isinstance(value, bool) else str(value)
        return entry if entry in node.symbolics or not genapi.is_available(node) else None
    if isinstance(node, genapi.IString):
        return str(value)
    if isinstance(value, str):
        return None
    if isinstance(node, genapi.IBoolean):
        return bool(value) if value in (0, 1) else None
    if isinstance(node, genapi.IInteger):
        return int(value) if value == int(value) and abs(value) < 1 << 63 else None
    return float(value) if isinstance(node, genapi.IFloat) else None


def _same(kept: Any, wanted: FeatureValue) -> bool:
    if isinstance(kept, float) and not isinstance(wanted, str):
        return math.isclose(kept, wanted, rel_tol=FLOAT_TOLERANCE)
    return bool(kept == wanted)


def _allowed(node: Any) -> str:
    if isinstance(node, genapi.IEnumeration):
        return ", ".join(node.symbolics)
    if isinstance(node, genapi.IInteger | genapi.IFloat):
        kind = "a whole number" if isinstance(node, genapi.IInteger) else "a number"
        return f"{kind} from {node.min:g} to {node.max:g}" if max(-node.min, node.max) < 1e15 else kind
    if isinstance(node, genapi.ICommand):
        return "true, which runs it"
    return "true or false" if isinstance(node, genapi.IBoolean) else "text"
