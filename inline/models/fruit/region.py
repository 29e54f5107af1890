"""The fruit's region, and the connected spots within it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.vectors import kernel

Mask = NDArray[np.bool_]
Places = NDArray[np.int32]


@kernel
def with_holes_filled(mask: Mask) -> Mask:
    """Stem, calyx and rot can be as dark as the belt. A gap in a row is a hole unless it leads to the outside."""
    rows, columns = mask.shape
    filled = mask.copy()
    gaps = [(0, 0, 0)][:0]
    for row in range(1, rows - 1):
        line, edges = mask[row], 0
        for column in range(columns - 1):
            edges += line[column] != line[column + 1]
        if edges + line[0] + line[columns - 1] <= 2:
            continue
        start = 0
        for column in range(1, columns):
            if line[column - 1] and not line[column]:
                start = column
            elif start and line[column] and not line[column - 1]:
                gaps.append((row, start, column))
                filled[row, start:column] = True
    opened = True
    while opened:
        opened = False
        for row, start, stop in gaps:
            if filled[row, start] and not (filled[row - 1, start:stop].all() and filled[row + 1, start:stop].all()):
                filled[row, start:stop], opened = False, True
        gaps.reverse()
    return filled


def without_rim(region: Mask, erosion: float) -> Mask:
    """Eroded by a rectangle whose sides are that share of the region's bounding box."""
    if not erosion:
        return region
    import cv2

    rectangle = np.ones([2 * round(erosion * side / 2) + 1 for side in region.shape], np.uint8)
    eroded: NDArray[Any] = cv2.erode(region.view(np.uint8), rectangle, borderValue=0)
    return eroded.view(np.bool_)


@kernel
def spots_of(image: NDArray[np.uint8], members: Mask, alike: bool) -> tuple[Places, Places]:
    """The connected pixels whose codes are members: spot i is places[starts[i]:starts[i + 1]], as flat indices.

    With `alike`, a spot has only one code. The image's outermost pixels are not members.
    """
    codes, width = image.ravel(), image.shape[1]
    taken, places, starts = np.zeros(len(codes), np.bool_), np.empty(len(codes), np.int32), [0]
    done = size = 0
    for first in range(len(codes)):
        if members[codes[first]] and not taken[first]:
            taken[first], places[size] = True, first
            size += 1
            while done < size:
                for middle in (places[done] - width, places[done] + 0, places[done] + width):
                    for near in range(middle - 1, middle + 2):
                        if not taken[near] and (codes[near] == codes[first] if alike else members[codes[near]]):
                            taken[near], places[size] = True, near
                            size += 1
                done += 1
            starts.append(size)
    return places[:size], np.array(starts, np.int32)
