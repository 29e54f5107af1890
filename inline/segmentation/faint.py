"""Our extension of FEMOS, for classes that differ from their host by far less than it varies in brightness.

A class is whitened by its own principal components, so that every direction counts alike. A faint class inside it is
then a long tail along some axis. The class is split along its most skewed axis, starting from that tail.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.segmentation.discriminant import Discriminant, class_centres, invertible, scatter, squared_lengths
from inline.segmentation.pixels import Classes, Doubles, Mask, Pixels, stratified_sample
from inline.segmentation.solids import eroded
from inline.vectors import Floats

Places = NDArray[np.intp]

LEAST_GAP = 5.0  # between a tail's mean and its host's, in the host's standard deviations; half a Gaussian has 2.7
CLEAR_GAP = 12.0
LARGE_SHARE = 0.01  # of the pixels
MOST_INNER_SHARE = 0.7  # a class with less inside than this is searched again without its mixed edges
LEAST_HOST = 100  # pixels
LEAST_TAIL = 8
LEAST_SOLID_SHARE = 0.15  # of a tail's pixels start a 2 × 2 block of it; specks and outlines have hardly any
AXES = 10  # the search keeps to the axes along which neighbours agree most; the others are noise
FAR_PIXELS, NEAR_PIXELS = 1000, 1500  # stand for a larger class in the search
COVARIANCE_PIXELS = 10_000
MOST_SWEEPS = 6
CHANGED_SHARE = 0.02  # a class that had no tail is searched again when this much of it has changed


class _Tail(NamedTuple):
    gap: float
    members: Places


def add_faint_classes(
    pixels: Pixels, discriminant: Discriminant, classes: Classes, most: int, spatial: bool, random: np.random.Generator
) -> tuple[Discriminant, Classes]:
    """Gives every class's clearest tail a class of its own, labels the picture again, and repeats."""
    layout = _Layout(pixels.mask) if spatial else None
    searched = np.zeros(len(pixels), np.bool_)
    for _ in range(MOST_SWEEPS):
        count, tails, cores = int(classes.max()) + 1, [], eroded(pixels, classes)
        for host in range(count if count < most else 0):
            members = np.flatnonzero(classes == host)
            if len(members) >= LEAST_HOST and searched[members].mean() < 1 - CHANGED_SHARE:
                tail = _clearest_tail(pixels.spectra, members, layout, random)
                inner = members[cores[members]]
                if layout and not tail and LEAST_HOST <= len(inner) < MOST_INNER_SHARE * len(members):
                    tail = _clearest_tail(pixels.spectra, inner, layout, random)
                # A small class must be clearly two things, or every patch of a defect would become a class.
                if tail and tail.gap < min(LEAST_GAP * np.sqrt(LARGE_SHARE * len(pixels) / len(members)), CLEAR_GAP):
                    tail = None
                searched[members] = tail is None
                tails += [tail] if tail else []
        if not tails:
            break
        before, classes = classes, classes.copy()
        for new, tail in enumerate(sorted(tails, key=lambda tail: -tail.gap)[: most - count], count):
            classes[tail.members] = new
        for _ in range(2):
            discriminant = _fitted(pixels.spectra, classes, random)
            classes = discriminant.classify(pixels.spectra)
        searched &= classes == before
    return discriminant, classes


def _fitted(spectra: Floats, classes: Classes, random: np.random.Generator) -> Discriminant:
    """The pooled covariance leaves out the pixels furthest from their centres. They would hide faint differences."""
    centres, sizes, classes = class_centres(spectra, classes)
    sample = stratified_sample(np.arange(len(spectra)), COVARIANCE_PIXELS, random)
    offsets = spectra[sample] - centres[classes[sample]]
    covariance = scatter(offsets)
    for _ in range(2):
        distances = squared_lengths(offsets, covariance)
        covariance = scatter(offsets[distances <= np.quantile(distances, 0.7)])
    return Discriminant.of(centres, covariance, sizes / sizes.sum())


class _Layout:
    """Where the pixels lie in the picture."""

    def __init__(self, mask: Mask) -> None:
        self._places, self._width = np.flatnonzero(mask), mask.shape[1]

    def followed(self, members: Places) -> Places:
        """Which of some pixels have the next of them at their right."""
        return np.flatnonzero(np.diff(self._places[members]) == 1)

    def is_solid(self, members: Places) -> bool:
        pairs = self._places[members[self.followed(members)]]
        blocks = np.isin(pairs + self._width, pairs).sum()
        return bool(blocks >= max(3, LEAST_SOLID_SHARE * len(members)))


def _clearest_tail(
    spectra: Floats, members: Places, layout: _Layout | None, random: np.random.Generator
) -> _Tail | None:
    whitened = _whitened(spectra[members], layout.followed(members) if layout else None)
    reach = squared_lengths(whitened)
    if layout:  # a pixel is far out only if its neighbour is too
        reach[:-1] = np.minimum(reach[:-1], reach[1:])
    order = np.argpartition(-reach, min(FAR_PIXELS, len(members) - 1))
    far, near = order[:FAR_PIXELS], stratified_sample(order[FAR_PIXELS:], NEAR_PIXELS, random)
    shares = np.concatenate([np.ones(len(far)), np.full(len(near), (len(members) - len(far)) / max(len(near), 1))])
    farthest = far[np.argsort(-reach[far])[: max(len(members) // 100, 16)]]
    points, shares = whitened[np.concatenate([far, near])], (shares / len(members)).astype(np.float32)
    sides = _first_sides(points, shares, whitened[random.choice(farthest, 8)], random)
    for gap, axis, cut in _two_means(points, shares, sides):
        tail = members[whitened @ axis > cut]
        if len(tail) >= LEAST_TAIL and (not layout or layout.is_solid(tail)):
            return _Tail(gap, tail)
    return None


def _whitened(spectra: Floats, followed: Places | None) -> Floats:
    """Principal component scores of unit variance, turned and cut down to the axes along which neighbours agree."""
    spectra -= np.ones(len(spectra), np.float32) @ spectra / len(spectra)
    covariance = scatter(spectra)
    variances, components = np.linalg.eigh(invertible(covariance))
    whitener = (components / np.sqrt(variances))[:, -max(len(spectra) // 15, 3) :]
    if followed is not None and len(followed) and whitener.shape[1] > AXES:
        steps = np.diff(spectra, axis=0)[followed]
        whitener = whitener @ np.linalg.eigh(whitener.T @ scatter(steps) @ whitener)[1][:, :AXES]
    whitened: Floats = spectra @ whitener.astype(np.float32)
    return whitened


def _first_sides(points: Floats, shares: Floats, outliers: Floats, random: np.random.Generator) -> Mask:
    """Several first guesses, each a row that says which points are in the tail."""
    axes = np.vstack([outliers, shares * squared_lengths(points) @ points])
    for _ in range(6):  # the power method, on the third moment: each axis turns to a peak of skewness
        axes = (_unit(axes) @ points.T) ** 2 * shares @ points
    along = _unit(axes) @ points.T
    tails = along > np.partition(along, -LEAST_TAIL)[:, -LEAST_TAIL, None] / 2
    # Two classes of like size have no skew between them, so some guesses simply halve the points.
    halvers = np.vstack([np.eye(points.shape[1], dtype=np.float32)[:3], points[random.integers(len(points), size=6)]])
    return np.vstack([tails, halvers @ points.T > 0])


def _two_means(points: Floats, shares: Floats, tails: Mask) -> list[tuple[float, Floats, float]]:
    """Improves each guess. Gives the gap, axis and cut of those with a clear gap, widest first."""
    weighted = np.column_stack([points * shares[:, None], shares])
    total, across = weighted.sum(axis=0), np.ascontiguousarray(points.T)
    for _ in range(12):
        inside = tails.astype(np.float32) @ weighted
        tail_means, host_means = (sums[:, :-1] / np.maximum(sums[:, -1:], 1e-7) for sums in (inside, total - inside))
        axes = _unit(tail_means - host_means) * np.where(inside[:, -1:] > 0.5, np.float32(-1), np.float32(1))
        cuts = (axes * (tail_means + host_means)).sum(axis=1) / 2
        along = axes @ across
        tails = along > cuts[:, None]
    hosts = ~tails * shares
    hosts /= np.maximum(hosts.sum(axis=1, keepdims=True), 1e-7)
    middles = (hosts * along).sum(axis=1)
    spreads = np.sqrt((hosts * (along - middles[:, None]) ** 2).sum(axis=1))
    gaps: Doubles = 2 * (cuts - middles) / np.maximum(spreads, 1e-2) * tails.any(axis=1)
    return [(float(gaps[guess]), axes[guess], cuts[guess]) for guess in np.argsort(-gaps) if gaps[guess] > LEAST_GAP]


def _unit(axes: Floats) -> Floats:
    unit: Floats = axes / (np.linalg.norm(axes, axis=1, keepdims=True) + np.float32(1e-20))
    return unit
