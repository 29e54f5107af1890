"""Packs pixels as the Pixel Format Naming Convention and GigE Vision define them, and rearranges images in numpy."""

import re

import numpy as np

# A group of values as its bit fields, from the first byte's lowest bit: (which value, its lowest bit, how many bits).
# None is padding.
PAIR_OF_12 = [(0, 4, 8), (0, 0, 4), (1, 0, 4), (1, 4, 8)]
FIELDS = {
    "10p": [(index, 0, 10) for index in range(4)],
    "12p": [(0, 0, 12), (1, 0, 12)],
    "10Packed": [(0, 2, 8), (0, 0, 2), (None, 0, 2), (1, 0, 2), (None, 0, 2), (1, 2, 8)],
    "12Packed": PAIR_OF_12,
    "12V1Packed": PAIR_OF_12,
    "10p32": [(0, 0, 10), (1, 0, 10), (2, 0, 10), (None, 0, 2)],
    "10V1Packed": [(0, 0, 2), (1, 0, 2), (2, 0, 2), (None, 0, 2), (0, 2, 8), (1, 2, 8), (2, 2, 8)],
}


def pack(images, name):
    """Images × height × width (× RGB) as images × stored rows × bytes. Unused bits are set, to catch a missing mask."""
    channels, suffix, planar = re.fullmatch("(Mono|RGBa?|BGRa?)(.+?)(_Planar)?", name).groups()
    values = np.asarray(images)
    if channels.startswith("BGR"):
        values = values[..., ::-1]
    if channels.endswith("a"):
        values = np.concatenate([values, np.full_like(values[..., :1], 255)], axis=-1)
    if planar:
        values = np.moveaxis(values, -1, 1).reshape(len(values), -1, values.shape[2])
    values = values.reshape(*values.shape[:2], -1)
    if suffix not in FIELDS:
        return np.ascontiguousarray(values, "u1" if suffix == "8" else "<u2").view(np.uint8)
    group = 1 + max(index or 0 for index, _, _ in FIELDS[suffix])
    groups = values.reshape(*values.shape[:2], -1, group).astype("<u8")
    words, position = np.zeros(groups.shape[:-1], "<u8"), 0
    for index, lowest, count in FIELDS[suffix]:
        mask = (1 << count) - 1
        words |= (mask if index is None else groups[..., index] >> lowest & mask) << position
        position += count
    return words[..., None].view(np.uint8)[..., : position // 8].reshape(*values.shape[:2], -1)


def arrange(image, layout):
    """One image as slices × channels × samples."""
    image = np.atleast_3d(image)
    frame = (image.transpose(1, 2, 0) if layout.transposed else image.transpose(0, 2, 1))[list(layout.slices)]
    frame = frame[..., :: -1 if layout.flip_across else 1][..., : layout.samples * layout.sample_binning]
    cells = layout.slice_binning * layout.sample_binning
    if cells == 1:
        return frame
    bins = frame.reshape(-1, layout.slice_binning, 1, layout.samples, layout.sample_binning).astype(int)
    means = (bins.sum(axis=(1, 4)) + cells // 2) // cells
    return np.where(bins.max(axis=(1, 4)) >= layout.full_scale, layout.full_scale, means)
