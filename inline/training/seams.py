"""Labels for the thin gaps that people leave where two classes meet.

A pixel there is a mixture, and a mixture can look like a third class: flesh with peel looks like damage. A model that
has never seen one finds a defect along every such edge.
"""

from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from inline.spectra.scans import Scan
from inline.training.classes import UNUSED
from inline.training.scaling import scaling, through

REACH = 1  # in pixels, from a seam to the labels on both sides
MOST_VALUES = 4_000_000  # seam pixels × bands, in a stretch of a capture


def fill_seams(scan: Scan, found: NDArray[np.int16], blank: NDArray[np.bool_], rng: np.random.Generator) -> None:
    """Gives each `blank` pixel that lies between two classes that of the labelled neighbour it is most like."""
    window, labelled = np.ones((2 * REACH + 1,) * 2, np.uint8), found != UNUSED
    highest, lowest = cv2.dilate(found, window), cv2.erode(np.where(labelled, found, np.iinfo(found.dtype).max), window)
    places = np.flatnonzero(blank & (highest > lowest))
    if not len(places):
        return
    places = np.sort(rng.permutation(places)[: MOST_VALUES // scan.capture.bands])
    lines, samples = np.divmod(places, found.shape[1])
    steps = product(range(-REACH, REACH + 1), repeat=2)
    near = np.array([np.ravel_multi_index((lines + a, samples + b), found.shape, mode="clip") for a, b in steps])
    near = np.where(labelled.flat[near], near, places)
    needed, rows = np.unique(np.vstack([places, near]), return_inverse=True)
    mask = np.zeros(found.shape, bool)
    mask.flat[needed] = True
    spectra, known = scan.pixels(mask), labelled.flat[needed]
    classes = np.unique(found.flat[needed[known]], return_inverse=True)[1]
    points = through(scaling("discriminant", spectra[known], classes), spectra)
    own, *neighbours = rows.reshape(-1, len(places))
    distances = [np.where(known[row], np.square(points[row] - points[own]).sum(axis=1), np.inf) for row in neighbours]
    found.flat[places] = found.flat[near[np.argmin(distances, axis=0), np.arange(len(places))]]
