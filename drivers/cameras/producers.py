"""Finds GenTL producers and their devices, opens one, and lets go of it without hanging."""

import ctypes
import faulthandler
import logging
import os
import signal
import threading
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from harvesters.core import Harvester, ParameterKey, ParameterSet

from drivers.cameras.features import GENICAM_ERRORS, Features, cause_of
from drivers.errors import DeviceError

SEARCH_PATH = "GENICAM_GENTL64_PATH"
POLL_MS = 2  # a waiting fetch holds the GIL for this long
TEARDOWN_LIMIT_S = 5.0
NO_DEVICE = "check its power, cable and subnet, and that the producer serves its interface and its maker"


class Attached(NamedTuple):
    serial: str
    vendor: str
    model: str
    transport: str

    def __str__(self) -> str:
        return f"{self.model} {self.serial}"


def installed_producers() -> list[Path]:
    """Those in the folders that makers' installers add to the search path."""
    folders = [Path(folder) for folder in os.environ.get(SEARCH_PATH, "").split(os.pathsep) if folder]
    found = list(dict.fromkeys(file.resolve() for folder in folders for file in sorted(folder.glob("*.cti"))))
    if not found:
        where = f"no folder on {SEARCH_PATH} holds one" if folders else f"{SEARCH_PATH} is not set"
        raise DeviceError(
            f"no GenTL producer (a .cti file) was named, and {where}. Install one for the camera's interface; "
            "Specim supplies none, so take one that accepts other makers' GigE Vision cameras"
        )
    return found


class _Complaints(logging.Handler):
    """harvesters logs why a producer failed, and carries on as if it had no devices."""

    latest: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.msg, Exception):
            self.latest = cause_of(record.msg)


class Producer:
    """One loaded producer. Its devices are listed once, since listing them again would destroy an open one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        _check_library(path)
        complaints, logger = _Complaints(), logging.Logger("harvesters", logging.WARNING)
        logger.addHandler(complaints)
        self._harvester = Harvester(config=ParameterSet({ParameterKey.LOGGER: logger}))
        self._harvester.add_file(str(path.resolve()))
        try:
            self._harvester.update()
        except GENICAM_ERRORS as error:
            complaints.latest = cause_of(error)
        logger.setLevel(logging.CRITICAL)  # or each incomplete buffer costs a record
        self.devices = [
            Attached(
                *(str(info.property_dict.get(key) or "") for key in ("serial_number", "vendor", "model", "tl_type"))
            )
            for info in self._harvester.device_info_list
        ]
        if not self.devices and complaints.latest:
            self.close()
            raise DeviceError(f"the producer {path} does not start: {complaints.latest}")

    def open(self, device: Attached, chunks: bool = False) -> tuple[Any, Features]:
        """Returns harvesters' acquirer, and the device's features."""
        parameters = {
            ParameterKey.TIMEOUT_PERIOD_ON_UPDATE_EVENT_DATA_CALL: POLL_MS,
            ParameterKey.ENABLE_AUTO_CHUNK_DATA_UPDATE: chunks,
        }
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            acquirer = self._harvester.create(self.devices.index(device), config=ParameterSet(parameters))
        except GENICAM_ERRORS as error:
            raise DeviceError(f"{device} does not open; another program may be using it: {cause_of(error)}") from None
        finally:
            if threading.current_thread() is threading.main_thread() and on_interrupt is not None:
                signal.signal(signal.SIGINT, on_interrupt)
        return acquirer, Features(acquirer.remote_device.node_map, str(device))

    def close(self) -> None:
        """A producer that locks up holds the GIL, so the only way out is a watchdog in C that ends the process."""
        faulthandler.dump_traceback_later(TEARDOWN_LIMIT_S, exit=True, file=2)
        try:
            self._harvester.reset()
        except GENICAM_ERRORS:
            self.abandon()
        finally:
            faulthandler.cancel_dump_traceback_later()

    def abandon(self) -> None:
        """Never calls the producer again, not even at exit: some lock up when a lost device is closed."""
        for owner in (self._harvester, *self._harvester.image_acquirers):
            for finalizer in vars(owner).values():
                if isinstance(finalizer, weakref.finalize):
                    finalizer.detach()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._harvester))


def _check_library(path: Path) -> None:
    if not path.is_file():
        raise DeviceError(
            f"the producer {path} {'is a folder; name its .cti file' if path.is_dir() else 'does not exist'}"
        )
    try:
        library = ctypes.CDLL(str(path.resolve()))
    except OSError as error:
        raise DeviceError(f"the producer {path} does not load: {error}") from None
    if not hasattr(library, "GCInitLib"):
        raise DeviceError(f"{path} is a library, but not a GenTL producer")


def find_device(path: Path | None, serial: str | None) -> tuple[Producer, Attached]:
    """Without a serial number there must be just one camera, so that two can never change places."""
    paths = [path] if path else installed_producers()
    seen: dict[Attached, Path] = {}
    problems: list[str] = []
    for each in paths:
        try:
            producer = Producer(each)
        except DeviceError as error:
            problems.append(str(error))
            continue
        matches = [device for device in producer.devices if serial in (device.serial, None)]
        if matches and (serial is not None or len(paths) == len(set(matches)) == 1):
            return producer, matches[0]
        seen = dict.fromkeys(producer.devices, each) | seen
        producer.close()
    if serial is None and len(seen) == 1:
        ((device, only),) = seen.items()
        return find_device(only, device.serial)
    listed = ", ".join(map(str, seen))
    if seen and serial is None:
        problems.insert(0, f"{len(seen)} cameras are attached ({listed}); choose one with serial")
    elif seen:
        problems.insert(0, f"no camera has the serial number {serial}; attached: {listed}")
    elif len(problems) < len(paths):
        problems.insert(0, f"no camera is attached to {', '.join(path.name for path in paths)}: {NO_DEVICE}")
    raise DeviceError("; ".join(problems))
