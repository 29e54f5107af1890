"""What is attached to this machine, for `inline cameras`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from drivers.cameras.features import Feature
from drivers.cameras.producers import NO_DEVICE, Attached, Producer, installed_producers
from drivers.errors import DeviceError


@dataclass
class DeviceReport:
    serial: str
    vendor: str
    model: str
    transport: str
    features: list[Feature] | None = None
    problem: str | None = None


@dataclass
class ProducerReport:
    path: str
    devices: list[DeviceReport]
    problem: str | None = None


def survey(paths: Sequence[Path], serial: str | None, features: bool) -> list[ProducerReport]:
    """Opens a camera only to read its features, and writes nothing to it."""
    return [_survey_producer(path, serial, features) for path in paths or installed_producers()]


def _survey_producer(path: Path, serial: str | None, features: bool) -> ProducerReport:
    try:
        producer = Producer(path)
    except DeviceError as error:
        return ProducerReport(str(path), [], str(error))
    try:
        chosen = [device for device in producer.devices if serial in (device.serial, None)]
        devices = [_read(producer, device) if features else DeviceReport(*device) for device in chosen]
    finally:
        producer.close()
    problem = None
    if not producer.devices:
        problem = f"no camera is attached to {path.name}: {NO_DEVICE}"
    elif not devices:
        problem = f"no camera has the serial number {serial}; attached: {', '.join(map(str, producer.devices))}"
    return ProducerReport(str(path), devices, problem)


def _read(producer: Producer, device: Attached) -> DeviceReport:
    try:
        return DeviceReport(*device, features=list(producer.open(device)[1]))
    except DeviceError as error:
        return DeviceReport(*device, problem=str(error))
