"""The line file's tables for what a line keeps, and for who may reach it."""

from ipaddress import IPv4Address
from typing import Annotated, Self

from pydantic import Field, model_validator

from drivers.settings import NotNegative, Positive, RelativePath, Settings

Port = Annotated[int, Field(ge=1, le=65_535, strict=True)]
PerMinute = Annotated[NotNegative, Field(le=6000)]


class PictureRates(Settings):
    ejected: PerMinute = 60.0
    borderline: PerMinute = 12.0
    sampled: PerMinute = 4.0


class Keeping(Settings):
    keep_days: Positive = 730.0
    pictures_per_minute: PictureRates = PictureRates()
    pictures_mb: Positive = 6000.0
    recordings_mb: Positive = 20_000.0
    least_free_mb: NotNegative = 500.0  # below this, pictures and recordings stop


class ModbusMap(Settings):
    port: Port = 5020
    writers: Annotated[tuple[IPv4Address, ...], Field(max_length=64)] = ()  # the only addresses that may write
    recipes: Annotated[tuple[RelativePath, ...], Field(max_length=1000)] = ()  # numbered from 1


class Network(Settings):
    """Each service is off until it has a port."""

    address: IPv4Address = IPv4Address("127.0.0.1")
    telemetry_port: Port | None = None
    control_port: Port | None = None
    metrics_port: Port | None = None
    modbus: ModbusMap | None = None

    @property
    def ports(self) -> list[int]:
        given = self.telemetry_port, self.control_port, self.metrics_port, self.modbus.port if self.modbus else None
        return [port for port in given if port]

    @model_validator(mode="after")
    def _ports_differ(self) -> Self:
        if len(set(self.ports)) < len(self.ports):
            raise ValueError("each service needs a port of its own")
        return self
