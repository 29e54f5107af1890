"""Chooses the driver for a line's valves."""

from drivers.valves.base import ValveBank
from drivers.valves.link import SerialLink
from drivers.valves.ports import Port, SerialPort
from drivers.valves.settings import SerialValves, ValveSettings


def open_valves(settings: ValveSettings, valve_count: int, encoder: bool, port: Port | None = None) -> ValveBank:
    """Touches no device: `service` connects. A port given here stands in for the one in the settings."""
    assert isinstance(settings, SerialValves)
    return SerialLink(settings, valve_count, encoder, port or SerialPort(settings.port, settings.baud))
