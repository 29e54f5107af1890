"""Plain numpy and scipy versions of the grading kernels, on whole label images."""

from itertools import groupby

import numpy as np
from scipy import ndimage

EIGHT = np.ones((3, 3))


def runs_of(labels, former):
    found = []
    for line, pairs in enumerate(np.stack([labels, former], axis=2).tolist()):
        start = 0
        for (label, old), alike in groupby(pairs):
            stop = start + len(list(alike))
            if label:
                found.append((line, start, stop, label, old))
            start = stop
    return found


def pieces_of(labels):
    """Each piece's labels, with belt all round."""
    numbers, count = ndimage.label(labels, EIGHT)
    return [np.where(numbers == number, labels, 0) for number in range(1, count + 1)]


def shape_of(piece, pixel_mm, line_mm):
    """Area, centre along and across, length and width."""
    lines, columns = np.nonzero(piece)
    points = np.column_stack([(lines + 0.5) * line_mm, (columns + 0.5) * pixel_mm])
    spread = np.cov(points.T, bias=True).reshape(2, 2) + np.diag([line_mm**2, pixel_mm**2]) / 12
    values, axes = np.linalg.eigh(spread)
    if np.ptp(values) <= 1e-6 * values.sum():
        axes = np.eye(2)[::-1]
    between_centres, pixel = np.ptp(points @ axes, axis=0), (abs(axes) * [[line_mm], [pixel_mm]]).max(axis=0)
    extents = between_centres + np.maximum(0, pixel - abs(axes).min() * between_centres[::-1])
    extents[0] = max(extents[0], len(points) * pixel_mm * line_mm / extents[1])
    return len(points) * pixel_mm * line_mm, *points.mean(axis=0), extents.max(), extents.min()


def without_rim(piece, rim):
    return np.where(ndimage.minimum_filter(piece, 2 * rim + 1, mode="constant") > 0, piece, 0)


def spots_of(inner, codes, window):
    """The sizes in pixels of the connected spots of some codes, after a majority vote among the product."""
    member = np.isin(inner, codes)
    votes = ndimage.correlate(np.where(member, 1, np.where(inner > 0, -1, 0)), np.ones(window, int), mode="constant")
    numbers, _ = ndimage.label(member & (votes > 0), EIGHT)
    return np.bincount(numbers.ravel())[1:]


def lanes_over(cover, lanes, pitch_mm, margin_mm):
    """The stretch of belt that each lane must cover, by lane."""
    needed = {}
    for lane in range(lanes):
        over = cover[(cover[:, 0] < (lane + 1) * pitch_mm) & (cover[:, 1] > lane * pitch_mm)]
        if len(over):
            needed[lane] = over[:, 2].min() - margin_mm, over[:, 3].max() + margin_mm
    return needed
