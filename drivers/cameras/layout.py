"""How the image that a camera sends becomes the frame that the line sees."""

from dataclasses import dataclass

from drivers.cameras.pixel_formats import PixelFormat


@dataclass(frozen=True)
class Layout:
    """A slice is one pixel thick and runs across the belt: a band of a spectrograph, a row of a colour camera."""

    pixels: PixelFormat
    width: int  # of the image as sent
    height: int
    transposed: bool  # slices are the image's columns
    slices: tuple[int, ...]  # those that are kept, in the frame's order
    flip_across: bool
    full_scale: int
    slice_binning: int = 1  # this many neighbours in `slices` are averaged
    sample_binning: int = 1

    @property
    def samples(self) -> int:
        return (self.height if self.transposed else self.width) // self.sample_binning

    @property
    def row_bytes(self) -> int:
        return self.pixels.row_bits(self.width) // 8

    @property
    def stored_rows(self) -> int:
        return self.height * (3 if self.pixels.planar else 1)
