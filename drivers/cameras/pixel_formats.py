"""The pixel formats that we unpack, by their names and codes in GenICam's Pixel Format Naming Convention."""

from dataclasses import dataclass
from enum import IntEnum


class Packing(IntEnum):
    """How a row's values lie in its bytes."""

    BYTES = 0
    WORDS = 1  # 16 bits each, low byte first
    STREAM_10 = 2  # end to end, low bit first
    STREAM_12 = 3
    PAIRS_10 = 4  # two values' high bytes, with their low bits in a byte between them
    PAIRS_12 = 5
    WORD_OF_THREE = 6  # three 10-bit values in 32 bits, low bit first
    LOW_BITS_FIRST = 7  # a byte of three values' low bits, then their high bytes


@dataclass(frozen=True)
class PixelFormat:
    name: str
    code: int
    packing: Packing
    bits: int  # of one value
    channels: str  # in the order in which they are sent

    @property
    def planar(self) -> bool:
        return self.name.endswith("_Planar")

    @property
    def colour(self) -> bool:
        return self.channels != "Y"

    @property
    def dtype(self) -> str:
        return "uint8" if self.bits == 8 else "uint16"

    def row_bits(self, width: int) -> int:
        """The length of a row, or of one plane's row. A format's code holds its bits per pixel."""
        return width * (self.code >> 16 & 0xFF) // (3 if self.planar else 1)


FORMATS = {
    row[0]: PixelFormat(*row)
    for row in [
        ("Mono8", 0x01080001, Packing.BYTES, 8, "Y"),
        ("Mono10", 0x01100003, Packing.WORDS, 10, "Y"),
        ("Mono12", 0x01100005, Packing.WORDS, 12, "Y"),
        ("Mono14", 0x01100025, Packing.WORDS, 14, "Y"),
        ("Mono16", 0x01100007, Packing.WORDS, 16, "Y"),
        ("Mono10p", 0x010A0046, Packing.STREAM_10, 10, "Y"),
        ("Mono12p", 0x010C0047, Packing.STREAM_12, 12, "Y"),
        ("Mono10Packed", 0x010C0004, Packing.PAIRS_10, 10, "Y"),
        ("Mono12Packed", 0x010C0006, Packing.PAIRS_12, 12, "Y"),
        ("RGB8", 0x02180014, Packing.BYTES, 8, "RGB"),
        ("BGR8", 0x02180015, Packing.BYTES, 8, "BGR"),
        ("RGBa8", 0x02200016, Packing.BYTES, 8, "RGBa"),
        ("BGRa8", 0x02200017, Packing.BYTES, 8, "BGRa"),
        ("RGB10", 0x02300018, Packing.WORDS, 10, "RGB"),
        ("BGR10", 0x02300019, Packing.WORDS, 10, "BGR"),
        ("RGB12", 0x0230001A, Packing.WORDS, 12, "RGB"),
        ("BGR12", 0x0230001B, Packing.WORDS, 12, "BGR"),
        ("RGB16", 0x02300033, Packing.WORDS, 16, "RGB"),
        ("BGR16", 0x0230004B, Packing.WORDS, 16, "BGR"),
        ("RGB8_Planar", 0x02180021, Packing.BYTES, 8, "RGB"),
        ("RGB10_Planar", 0x02300022, Packing.WORDS, 10, "RGB"),
        ("RGB12_Planar", 0x02300023, Packing.WORDS, 12, "RGB"),
        ("RGB16_Planar", 0x02300024, Packing.WORDS, 16, "RGB"),
        ("RGB10p", 0x021E005C, Packing.STREAM_10, 10, "RGB"),
        ("BGR10p", 0x021E0048, Packing.STREAM_10, 10, "BGR"),
        ("RGB12p", 0x0224005D, Packing.STREAM_12, 12, "RGB"),
        ("BGR12p", 0x02240049, Packing.STREAM_12, 12, "BGR"),
        ("RGB10p32", 0x0220001D, Packing.WORD_OF_THREE, 10, "RGB"),
        ("RGB10V1Packed", 0x0220001C, Packing.LOW_BITS_FIRST, 10, "RGB"),
        ("RGB12V1Packed", 0x02240034, Packing.PAIRS_12, 12, "RGB"),
    ]
}

# What older cameras call the same formats.
OLDER_NAMES = {
    "RGB10V2Packed": "RGB10p32",
    "RGBA8Packed": "RGBa8",
    "BGRA8Packed": "BGRa8",
    **{f"{name}Packed": name for name in ("RGB8", "BGR8", "RGB10", "BGR10", "RGB12", "BGR12", "RGB16")},
    **{f"RGB{bits}Planar": f"RGB{bits}_Planar" for bits in (8, 10, 12, 16)},
}


def format_named(name: str) -> PixelFormat:
    try:
        return FORMATS[OLDER_NAMES.get(name, name)]
    except KeyError:
        raise ValueError(f"{name} is not a pixel format that can be unpacked; use {', '.join(FORMATS)}") from None


def name_of(code: int) -> str:
    return next((each.name for each in FORMATS.values() if each.code == code), f"pixel format {code:#010x}")
