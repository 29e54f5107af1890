"""Chooses the driver for a line's valves."""

from drivers.errors import DeviceError
from drivers.valves.base import ValveBank
from drivers.valves.link import SerialLink
from drivers.valves.ports import Port, SerialPort, TcpPort
from drivers.valves.settings import SerialValves, ValveSettings
from drivers.valves.wire import MOST_VALVES


def open_valves(settings: ValveSettings, valve_count: int, encoder: bool, port: Port | None = None) -> ValveBank:
    """Touches no device: `service` connects. A port given here stands in for the one in the settings.

    Raises DeviceError for a line that the driver cannot serve.
    """
    if isinstance(settings, SerialValves):
        if valve_count > MOST_VALVES:
            raise DeviceError(f"a serial controller drives up to {MOST_VALVES} valves, not {valve_count}")
        return SerialLink(settings, valve_count, encoder, port or SerialPort(settings.port, settings.baud))
    if encoder:
        raise DeviceError("Modbus gates go by the clock: an encoder needs the serial valve controller")
    from drivers.valves.gates import ModbusGates  # pymodbus is slow to import

    if port is None and settings.port:
        port = SerialPort(settings.port, settings.baud, settings.parity)
    return ModbusGates(settings, valve_count, port or TcpPort(str(settings.host), settings.tcp_port))
