"""Byte streams that never block. Any method raises DeviceError, and the port must then be closed."""

import errno
import os
import socket
import time
from contextlib import suppress
from typing import Protocol

import serial

from drivers.errors import DeviceError

_READ_BYTES = 4096
_ADVICE = {
    errno.ENOENT: "it is unplugged, or has another name",
    errno.EACCES: "this user may not use it; add the user to the dialout group",
    errno.EAGAIN: "another program is using it",
}


class Port(Protocol):
    name: str

    def open(self, now_s: float) -> None: ...

    def fileno(self) -> int | None: ...

    def read(self, now_s: float) -> tuple[bytes, float]:
        """What is waiting, and a time by which all of it had arrived."""

    def write(self, data: bytes, now_s: float) -> None:
        """What does not fit is dropped, as if lost on the way."""

    def close(self) -> None: ...


class SerialPort:
    def __init__(self, name: str, baud: int, parity: str = "none") -> None:
        self.name = name
        self._serial = serial.Serial(baudrate=baud, parity=parity[0].upper(), timeout=0, exclusive=True)
        self._serial.port = name

    def open(self, now_s: float) -> None:
        try:
            self._serial.open()
        except Exception as error:  # pyserial lets termios.error through, which Windows cannot import
            cause = _ADVICE.get(getattr(error, "errno", 0), str(error))
            raise DeviceError(f"cannot open the valve controller's port {self.name}: {cause}") from error
        with suppress(ValueError):  # shortens an FTDI adapter's 16 ms wait to 1 ms; other ports have none
            self._serial.set_low_latency_mode(True)

    def fileno(self) -> int | None:
        return self._serial.fileno() if self._serial.is_open else None

    def read(self, now_s: float) -> tuple[bytes, float]:
        try:
            # The caller's time will not do: this process may have been preempted since it was taken.
            return self._serial.read(_READ_BYTES), time.monotonic()
        except OSError as error:
            raise self._unplugged() from error

    def write(self, data: bytes, now_s: float) -> None:
        try:
            with suppress(BlockingIOError):
                os.write(self._serial.fileno(), data)
        except OSError as error:
            raise self._unplugged() from error

    def close(self) -> None:
        self._serial.close()

    def _unplugged(self) -> DeviceError:
        return DeviceError(f"the valve controller's port {self.name} has gone: check its cable and power")


class TcpPort:
    def __init__(self, address: str, port: int) -> None:
        self.name = f"{address}:{port}"
        self._address = address, port
        self._socket: socket.socket | None = None
        self._unsent = b""  # while the connection is being made

    def open(self, now_s: float) -> None:
        try:
            self._socket = socket.socket(socket.AF_INET6 if ":" in self._address[0] else socket.AF_INET)
            self._socket.setblocking(False)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with suppress(BlockingIOError):
                self._socket.connect(self._address)
        except OSError as error:
            raise self._unreachable(error.strerror) from error

    def fileno(self) -> int | None:
        return self._socket.fileno() if self._socket else None

    def read(self, now_s: float) -> tuple[bytes, float]:
        assert self._socket
        if self._unsent:
            self.write(self._unsent, now_s)
        try:
            data = self._socket.recv(_READ_BYTES)
        except BlockingIOError:
            return b"", now_s
        except OSError as error:
            raise self._unreachable(error.strerror) from error
        if not data:
            raise self._unreachable("it closed the connection")
        return data, time.monotonic()

    def write(self, data: bytes, now_s: float) -> None:
        assert self._socket
        self._unsent = b""
        try:
            self._socket.send(data)
        except BlockingIOError:
            self._unsent = data
        except OSError as error:
            raise self._unreachable(error.strerror) from error

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._unsent = None, b""

    def _unreachable(self, cause: str | None) -> DeviceError:
        return DeviceError(f"cannot reach the valve controller at {self.name}: {cause}")
