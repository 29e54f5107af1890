"""A 3-CCD colour camera, area or line-scan."""

from drivers.cameras.genicam_camera import GenICamCamera
from drivers.cameras.settings import PrismSettings


class Prism(GenICamCamera[PrismSettings]):
    def _shape_image(self) -> None:
        layout = self.settings.layout()
        for size, offset, pixels in (("Width", "OffsetX", layout.width), ("Height", "OffsetY", layout.height)):
            if self.features.read_any(size) != pixels:
                self.features.write_any((offset,), 0)  # an old offset may leave no room for the new size
                self.features.write(size, pixels)

    def _rate_features(self) -> tuple[str, ...]:
        if self.settings.scan == "line":
            return ("AcquisitionLineRate", "AcquisitionLineRateAbs")
        return super()._rate_features()

    def _trigger_selector(self) -> str:
        return "LineStart" if self.settings.scan == "line" else "FrameStart"
