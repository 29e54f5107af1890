"""Morphology on every class of a picture at once. Each function says yes or no for each product pixel."""

import cv2
import numpy as np

from inline.segmentation.pixels import Classes, Mask, Pixels


def eroded(pixels: Pixels, classes: Classes, size: int = 3) -> Mask:
    """The pixels whose whole window is of their own class."""
    return np.asarray(_cores(pixels, classes, size)[pixels.mask])


def opened(pixels: Pixels, classes: Classes, size: int = 3) -> Mask:
    """The pixels that lie in some such window: not specks, and not thin lines."""
    cores = _cores(pixels, classes, size).view(np.uint8)
    return np.asarray(cv2.dilate(cores, np.ones((size, size), np.uint8))[pixels.mask] != 0)


def off_the_rim(pixels: Pixels) -> Mask:
    return eroded(pixels, np.zeros(len(pixels), np.uint8))


def _cores(pixels: Pixels, classes: Classes, size: int) -> Mask:
    picture, square = pixels.picture((classes + 1).astype(np.uint8)), np.ones((size, size), np.uint8)
    return np.asarray(cv2.erode(picture, square) == cv2.dilate(picture, square))
