"""A Specim ImSpector spectrograph, on any GenICam sensor or as an FX camera."""

import time

from drivers.cameras.genicam_camera import GenICamCamera
from drivers.cameras.settings import ImSpectorSettings
from drivers.errors import DeviceError

SHUTTER_PULSES = {True: "MotorShutter_PulseFwd", False: "MotorShutter_PulseRev"}  # by whether it closes
SHUTTER_PULSE = 200
SHUTTER_TRAVEL_S = 0.3


class ImSpector(GenICamCamera[ImSpectorSettings]):
    """Width, Height and the offsets are never written: they hold the maker's calibration."""

    def _shape_image(self) -> None:
        settings, features = self.settings, self.features
        features.write_any(("EnStatusLine",), False)  # it would replace the last band
        features.write_any(("MROI_Enable",), False)  # it survives a power cycle
        binning = settings.camera_binning if settings.bands_are == "rows" else settings.camera_binning[::-1]
        for name, size in zip(("BinningHorizontal", "BinningVertical"), binning, strict=True):
            if features.first(name):
                features.write(name, size)
            elif size > 1:
                raise DeviceError(f'{self.device} has no {name}; set binning_in = "software"')
        if settings.camera_picks_regions:
            self._set_regions()
        # A process that ended while taking a dark reference has left the shutter closed.
        if self.shutter(closed=False):
            time.sleep(SHUTTER_TRAVEL_S)

    def _set_regions(self) -> None:
        features, regions = self.features, self.settings.sensor_regions()
        if not features.first("MROI_Enable"):
            raise DeviceError(f'{self.device} cannot pick regions; set regions_in = "software"')
        top = features.read_any("OffsetY") or 0  # regions count from the sensor's edge, and bands from the window's
        for index, rows in enumerate(regions):
            features.write("MROI_Index", index)
            features.write("MROI_H", 0)
            features.write("MROI_Y", top + rows.start)
            features.write("MROI_H", len(rows))
        for index in range(len(regions), features.node("MROI_Index").max + 1):
            features.write("MROI_Index", index)
            if not features.read("MROI_H"):
                break
            features.write("MROI_H", 0)
        features.write("MROI_Enable", True)

    def _declared_size(self) -> tuple[int | None, int | None]:
        width, height = super()._declared_size()
        return width, None if self.settings.camera_picks_regions else height

    def shutter(self, closed: bool) -> bool:
        """Returns at once, while the shutter is still moving. It cannot report where it is."""
        super().shutter(closed)
        with self._failing_as("cannot move its shutter"):
            pulse = self.features.first(SHUTTER_PULSES[closed])
        if pulse:
            self.features.write(pulse, SHUTTER_PULSE, read_back=False)
        return pulse is not None
