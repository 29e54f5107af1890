"""The line file's description of a valve controller."""

from typing import Annotated, Literal, Self

from pydantic import Field, IPvAnyAddress, model_validator

from drivers.settings import Settings

# The controller looks at each valve every 4.1 ms, and cuts early rather than late.
LIMIT_MARGIN_MS = 10.0

Address = Annotated[int, Field(ge=0, le=0xFFFF, strict=True)]
Duty = Annotated[float, Field(ge=0.01, le=1, strict=True)]


class SerialValves(Settings):
    """A controller that speaks the protocol of docs/protocol.md."""

    driver: Literal["serial"] = "serial"
    port: Annotated[str, Field(min_length=1)]
    baud: Annotated[int, Field(ge=115_200, le=12_000_000, strict=True)] = 500_000
    longest_on_ms: Annotated[float, Field(ge=20, le=1000, strict=True)] = 250.0
    duty: Duty = 0.5  # the share of the time that one valve may be open, in the long run
    silence_ms: Annotated[float, Field(ge=50, le=1000, strict=True)] = 250.0  # without the host, before all closes

    @property
    def longest_pulse_ms(self) -> float:
        """The longest pulse that the on-time limit never cuts."""
        return self.longest_on_ms - LIMIT_MARGIN_MS


class Watchdog(Settings):
    """The device turns its coils off when requests stop. Writing `value` to `address` sets that to `timeout_ms`."""

    address: Address
    value: Annotated[int, Field(ge=1, le=0xFFFF, strict=True)]
    timeout_ms: Annotated[float, Field(ge=50, le=10_000, strict=True)]
    first_write: tuple[tuple[Address, Address], ...] = ()  # registers and values that revive a tripped watchdog


class OneShot(Settings):
    """Each output is a holding register: the device keeps it on for the number written, in units of `unit_ms`."""

    unit_ms: Annotated[float, Field(ge=1, le=100, strict=True)] = 1.0


class ModbusInputs(Settings):
    """Addresses of discrete inputs. With none given, permit and air count as on, and the others as off."""

    permit: Address | None = None
    maintenance: Address | None = None
    air: Address | None = None
    belt_running: Address | None = None


class ModbusValves(Settings):
    """Slow gates or PLC outputs: RTU on `port`, or TCP at `host`."""

    driver: Literal["modbus"]
    port: Annotated[str, Field(min_length=1)] | None = None
    baud: Annotated[int, Field(ge=9600, le=1_000_000, strict=True)] = 19_200
    parity: Literal["even", "odd", "none"] = "even"
    host: IPvAnyAddress | None = None  # not a name, whose look-up could block
    tcp_port: Annotated[int, Field(ge=1, le=0xFFFF, strict=True)] = 502
    unit: Annotated[int, Field(ge=1, le=255, strict=True)] = 1
    first_output: Address = 0
    ready_output: Address | None = None
    inputs: ModbusInputs = ModbusInputs()
    watchdog: Watchdog | None = None
    one_shot: OneShot | None = None
    longest_on_ms: Annotated[float, Field(ge=20, le=60_000, strict=True)] = 2000.0
    duty: Duty = 1.0
    late_ms: Annotated[float, Field(ge=1, le=1000, strict=True)] = 50.0  # a gate that would open later stays shut
    timeout_ms: Annotated[float, Field(ge=10, le=5000, strict=True)] = 250.0  # for each reply

    @property
    def longest_pulse_ms(self) -> float:
        return self.longest_on_ms - LIMIT_MARGIN_MS

    @property
    def ready_margin_ms(self) -> float:
        """How far ahead the belt must be inspected for ready to be high: a coil outlives the host by this long."""
        return self.watchdog.timeout_ms if self.watchdog else 0.0

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.port is None) == (self.host is None):
            raise ValueError("give either port, for Modbus RTU, or host, for Modbus TCP")
        if (self.watchdog is None) == (self.one_shot is None):
            raise ValueError(
                "give either a watchdog or a one_shot table: without one in the device, "
                "a gate would stay open if this computer died"
            )
        return self


ValveSettings = SerialValves | ModbusValves
