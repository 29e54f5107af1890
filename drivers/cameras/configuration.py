"""Writes a camera's settings to it. A camera remembers its last user, so what must be off is switched off."""

from collections.abc import Callable

from drivers.cameras.features import FLOAT_TOLERANCE, Features
from drivers.cameras.settings import GenICamSettings
from drivers.errors import DeviceError

EXPOSURE = ("ExposureTime", "ExposureTimeAbs")
RESULTING_RATES = {
    "AcquisitionFrameRate": ("ResultingFrameRate", "AcquisitionResultingFrameRate", "ResultingFrameRateAbs"),
    "AcquisitionLineRate": ("ResultingLineRate", "AcquisitionResultingLineRate", "ResultingLineRateAbs"),
}
# References hold only while the camera's response stays as it was.
AUTOMATIC = ("ExposureAuto", "GainAuto", "BalanceWhiteAuto", "BlackLevelAuto")


def configure(
    features: Features,
    settings: GenICamSettings,
    shape_image: Callable[[], None],
    selector: str,
    rates: tuple[str, ...],
) -> None:
    """The line file's own features come last, and so have the last word."""
    features.write_any(("AcquisitionMode",), "Continuous")
    for name in AUTOMATIC:
        features.write_any((name,), False)
    _set_pixel_format(features, settings)
    shape_image()
    _set_trigger(features, settings, selector)
    features.write_any((f"{rates[0]}Enable", f"{rates[0]}Enabled", f"En{rates[0]}"), not settings.triggered)
    if settings.timestamps == "chunk":
        for name, value in (("ChunkModeActive", True), ("ChunkSelector", "Timestamp"), ("ChunkEnable", True)):
            features.write(name, value)
    try:
        _set_exposure_and_rate(features, settings, rates)
    except DeviceError:  # a feature such as a smaller window or a faster link may bring the rate within reach
        _set_listed(features, settings)
        _set_exposure_and_rate(features, settings, rates)
    _set_listed(features, settings)


def _set_listed(features: Features, settings: GenICamSettings) -> None:
    for table in settings.features:
        for name, setting in table.items():
            features.write(name, setting)


def _set_pixel_format(features: Features, settings: GenICamSettings) -> None:
    """By its code, since cameras of different ages have different names for it."""
    names = {code: name for name, code in features.choices("PixelFormat").items()}
    features.write("PixelFormat", names.get(settings.pixels.code, settings.pixel_format))


def _set_trigger(features: Features, settings: GenICamSettings, selector: str) -> None:
    selectors = features.choices("TriggerSelector") if features.first("TriggerSelector") else {}
    for each in selectors:
        features.write("TriggerSelector", each)
        features.write_any(("TriggerMode",), False)
    if not selectors:
        features.write_any(("TriggerMode",), False)
    if trigger := settings.trigger:
        if selectors:
            features.write("TriggerSelector", selector)
        features.write("TriggerMode", True)
        features.write("TriggerSource", trigger.source)
        if trigger.activation:
            features.write("TriggerActivation", trigger.activation)


def _set_exposure_and_rate(features: Features, settings: GenICamSettings, rates: tuple[str, ...]) -> None:
    """Each limits the other, so a long exposure may have to wait for the slower rate."""
    rate = None if settings.triggered else features.first(*rates)
    exposure = features.first(*EXPOSURE) or EXPOSURE[0]
    writes = [(exposure, settings.exposure_us), (rate, settings.rate_hz)]
    if (settings.exposure_us or 0) > (exposure_of(features) or 0):
        writes.reverse()
    for name, value in writes:
        if name and value:
            features.write(name, value)


def exposure_of(features: Features) -> float | None:
    exposure_us = features.read_any(*EXPOSURE)
    return None if exposure_us is None else float(exposure_us)


def rate_of(features: Features, settings: GenICamSettings, rates: tuple[str, ...]) -> float:
    """The rate that the camera says it will run at, which must be the one that was asked for."""
    rate_hz = float(
        (not settings.triggered and features.read_any(*RESULTING_RATES[rates[0]], *rates)) or settings.rate_hz
    )
    if exposure_us := exposure_of(features):
        rate_hz = min(rate_hz, 1e6 / exposure_us)
    if abs(rate_hz / settings.rate_hz - 1) > FLOAT_TOLERANCE:
        exposure = f" with an exposure of {exposure_us:g} µs" if exposure_us else ""
        raise DeviceError(f"{features.camera} runs at {rate_hz:g} Hz{exposure}, but rate_hz is {settings.rate_hz:g}")
    return rate_hz
