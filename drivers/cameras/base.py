"""What the line needs from a camera."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray


@dataclass(frozen=True)
class FrameFormat:
    """What a camera will deliver, known from its settings alone so that memory is reserved before it opens."""

    rows: int  # belt lines in a frame: 1 for a spectrograph
    bands: int
    samples: int  # across the belt
    dtype: str  # uint8, uint16 or float32
    full_scale: float  # the count at which a cell is saturated
    wavelengths_nm: tuple[float, ...] | None  # rising; None for a colour camera, whose bands are R, G, B
    area: bool = False  # a frame's rows are taken at one moment, and each has references of its own


class Frame(NamedTuple):
    id: int  # unwrapped: rises by one for each frame that the camera took, so that a jump is a loss
    time_s: float  # time.monotonic() at the middle of the first row's exposure
    damage: str | None = None  # why the pixels cannot be trusted
    by_arrival: bool = False  # the camera's times are right only for as long as its frames are grabbed promptly


class Camera(Protocol):
    """An open camera. Any method raises DeviceError when the device is gone; a new process then reconnects."""

    exposure_us: float | None

    def start(self) -> None: ...

    def grab(self, into: NDArray[Any], timeout_s: float) -> list[Frame]:
        """Waits for a frame, then unpacks as many as are waiting and fit into frames × rows × bands × samples.

        Rows are in the order in which their belt passes. Nothing within the time limit gives an empty list.
        """

    def shutter(self, closed: bool) -> bool:
        """Returns whether the camera has a shutter."""

    def close(self) -> None: ...
