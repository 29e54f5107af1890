import numpy as np
import pytest
from harvesters.util._pfnc import symbolics
from harvesters.util.pfnc import Dictionary
from hypothesis import given
from hypothesis import strategies as st

from drivers.cameras.layout import Layout
from drivers.cameras.pixel_formats import FORMATS, format_named
from drivers.cameras.unpacking import Unpacker
from tests.twins.pixel_formats import arrange, pack


def plain(name, width, height):
    pixels = format_named(name)
    return Layout(pixels, width, height, False, tuple(range(height)), False, (1 << pixels.bits) - 1)


def unpacked(layout, rows, padding=0):
    padded = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    raw = np.frombuffer(padded.tobytes()[: padded.size - padding], np.uint8)
    size = len(layout.slices) // layout.slice_binning * layout.samples * (3 if layout.pixels.colour else 1)
    memory = np.full(size + 16, 77, layout.pixels.dtype)
    frame = Unpacker(layout).unpack(raw, padded.shape[1], memory[8:-8])
    assert np.shares_memory(frame, memory)
    assert (memory[:8] == 77).all()
    assert (memory[-8:] == 77).all()
    return frame


def random_image(layout, seed=0):
    shape = (layout.height, layout.width, 3)[: 2 + layout.pixels.colour]
    return np.random.default_rng(seed).integers(0, 1 << layout.pixels.bits, shape)


@pytest.mark.parametrize(
    ("name", "sent", "values"),
    [
        ("Mono12", "bc0a 2301", [0xABC, 0x123]),
        ("Mono12p", "bc 3a 12", [0xABC, 0x123]),
        ("Mono12Packed", "ab 3c 12", [0xABC, 0x123]),
        ("Mono10p", "ff 07 00 60 55", [0x3FF, 0x001, 0x200, 0x155]),
        ("Mono10Packed", "80 21 01", [0x201, 0x006]),
        ("BGR8", "01 02 03", [3, 2, 1]),
        ("RGB10V1Packed", "39 80 40 20", [0x201, 0x102, 0x083]),
        ("RGB10V2Packed", "01 0a 34 08", [0x201, 0x102, 0x083]),
        ("RGB12V1Packed", "ab 3c 12 45 96 78 de 0f ba", [0xABC, 0x789, 0x123, 0xDEF, 0x456, 0xBA0]),
    ],
)
def test_bytes_worked_out_from_the_standards(name, sent, values):
    layout = plain(name, len(values) // (3 if format_named(name).colour else 1), 1)
    assert unpacked(layout, np.frombuffer(bytes.fromhex(sent), np.uint8)[None]).ravel().tolist() == values


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_has_its_standard_code_and_survives_padding(name):
    layout = plain(name, 260, 5)
    image = random_image(layout)
    assert symbolics[layout.pixels.code] == name
    for padding in (0, 3):
        assert np.array_equal(unpacked(layout, pack([image], name)[0], padding), arrange(image, layout))


@pytest.mark.parametrize("name", ["Mono10p", "Mono12p", "Mono12Packed", "Mono14"])
def test_agrees_with_harvesters_where_it_can_decode(name):
    layout = plain(name, 64, 4)
    rows = np.random.default_rng(1).integers(0, 256, (4, layout.row_bytes), dtype=np.uint8)
    assert np.array_equal(unpacked(layout, rows).ravel(), Dictionary.get_proxy(name).expand(rows.ravel()))


@given(st.data())
def test_any_orientation_binning_and_choice_of_bands(data):
    for name in ("Mono8", "Mono12p", "RGB8_Planar", "RGB10p32"):
        pixels = format_named(name)
        width, height = 4 * data.draw(st.integers(2, 20)), data.draw(st.integers(5, 80))
        transposed, flipped = data.draw(st.booleans()), data.draw(st.booleans())
        binning = [1 if pixels.colour else data.draw(st.integers(1, 5)) for _ in range(2)]
        count = binning[0] * data.draw(st.integers(1, 6))
        any_slice = st.integers(0, (width if transposed else height) - 1)
        slices = tuple(data.draw(st.lists(any_slice, min_size=count, max_size=count)))
        layout = Layout(pixels, width, height, transposed, slices, flipped, (1 << pixels.bits) - 9, *binning)
        image = random_image(layout, width)
        assert np.array_equal(unpacked(layout, pack([image], name)[0], height % 4), arrange(image, layout))


def test_one_saturated_cell_saturates_its_bin():
    layout = Layout(format_named("Mono12"), 4, 2, False, (0, 1), False, 4095, 2, 2)
    image = [[4095, 10, 10, 11], [10, 10, 11, 11]]
    assert unpacked(layout, pack([image], "Mono12")[0]).ravel().tolist() == [4095, 11]
