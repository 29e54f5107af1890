"""Drawing the ellipsoids of the test for `unknown`.

Wood differs from potato peel by little more than noise, so they must be tight: a few for each class, as a Gaussian
mixture finds them. They must also hold what labels leave out: shade, sheen, and pixels that straddle two classes.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.models.novelty import Novelty
from inline.spectra.features import Pixels
from inline.spectra.preprocessing import Preprocessing, Wavelengths
from inline.spectra.tiles import in_batches

Doubles = NDArray[np.float64]

MOST_AXES = 8
SAMPLE = 4000  # pixels that a class is fitted to
PARTS, PART_PIXELS = 3, 100  # the most ellipsoids for a class, and the pixels that it needs for each
ROUNDS = 25  # of fitting them
LIMIT = 16.0  # on the squared Mahalanobis distance
VARIETY = 1.3  # variance above the noise is mostly between pieces, of which training has few
COMMONEST_ROOM, BLEND_ROOM = 2.2, 1.5  # times LIMIT; a false alarm costs most where most of the product is
TAIL, TAIL_ROOM = 0.15, 0.7  # a part with less of its class than this is a long tail, and wide already
LEFTOVER_ROOM = 2.0  # times what 99% of an ellipsoid's pixels leave over
SHADE = 0.03  # standard deviation of brightness
SHEEN = (0.15, 1.2)  # white light, as a share of the commonest class's reflectance
LEAST_SPREAD = 5e-4  # of the mean reflectance
HELD_OUT_KNOWN = 0.97


def fit_novelty(
    spectra: NDArray[Any], classes: NDArray[Any], preprocessing: Preprocessing, wavelengths_nm: Wavelengths = None
) -> Novelty:
    """From reflectance, pixels × bands in the order of the captures' lines, and each pixel's class.

    If a fit to the first half of each class does not know the second, the training pieces are too few to stand for the
    product, and every limit is widened by as much as that takes.
    """
    plan = preprocessing.plan(spectra.shape[1], wavelengths_nm)
    outlines = in_batches(spectra, spectra.shape[1], lambda tiles: Pixels(tiles, plan, outlined=True).outline())
    groups = sorted((outlines[classes == number] for number in np.unique(classes)), key=len, reverse=True)
    trial = _fit([group[: (len(group) + 1) // 2] for group in groups])
    held_out = np.vstack([group[len(group) // 2 :] for group in groups])
    widening = max(1.0, np.quantile(_strangeness(trial, held_out[:: 1 + len(held_out) // SAMPLE]), HELD_OUT_KNOWN))
    return widened(_fit(groups), widening)


def widened(novelty: Novelty, widening: float) -> Novelty:
    whitening, leftovers = novelty.whitening / np.sqrt(widening), novelty.leftovers * widening
    return msgspec.structs.replace(novelty, whitening=whitening, leftovers=leftovers)


def _strangeness(novelty: Novelty, outlines: NDArray[Any]) -> Doubles:
    """How much wider the limits would have to be to hold each pixel."""
    projection, left = _project(outlines, novelty.centre, novelty.axes)
    ellipsoids = zip(novelty.means, novelty.whitening, novelty.leftovers, strict=True)
    each = [np.maximum(_squares((projection - mean) @ w.T), left / leftover) for mean, w, leftover in ellipsoids]
    return np.asarray(np.min(each, axis=0))


def _fit(groups: list[NDArray[Any]]) -> Novelty:
    """The commonest class comes first, and so do its ellipsoids: the test stops once a whole tile is known."""
    rng = np.random.default_rng(0)
    clouds = list(_clouds(groups, rng))
    pooled = np.vstack([cloud for cloud, _, _ in clouds])
    centre, floor = pooled.mean(axis=0), LEAST_SPREAD**2 * float(np.square(pooled).mean()) + 1e-12
    axes = np.linalg.eigh(_covariance(pooled))[1].T[::-1][:MOST_AXES]
    means, whitening, leftovers = [], [], []
    for cloud, parts, room in clouds:
        projection, left = _project(cloud, centre, axes)
        for weights in _mixture(projection, parts, floor):
            variances, directions = np.linalg.eigh(_covariance(projection, weights))
            noise = np.average(left, weights=weights) / max(1, len(centre) - len(axes))
            variances = np.maximum(variances, noise) + (VARIETY - 1) * np.maximum(variances - 2 * noise, 0) + floor
            limit = LIMIT * (room if weights.mean() > TAIL else TAIL_ROOM)
            usual_left = np.quantile(left, 0.99, weights=weights, method="inverted_cdf")
            means.append(np.average(projection, axis=0, weights=weights))
            whitening.append((directions / np.sqrt(variances * limit)).T)
            leftovers.append(LEFTOVER_ROOM * room * (usual_left + floor * len(centre)))
    return Novelty(centre, axes, np.array(means), np.array(whitening), np.array(leftovers))


def _clouds(groups: list[NDArray[Any]], rng: np.random.Generator) -> Iterator[tuple[Doubles, int, float]]:
    """Outlines that count as known; how many ellipsoids they get; and how much room."""

    def drawn(group: NDArray[Any], count: int) -> Doubles:
        order = np.resize(rng.permutation(len(group)), count)
        return np.asarray(group[order] * rng.normal(1, SHADE, (count, 1)))

    commonest, count = groups[0], SAMPLE // 2
    for group in groups:
        parts = int(np.clip(len(group) // PART_PIXELS, 1, PARTS))
        yield drawn(group, SAMPLE), parts, COMMONEST_ROOM if group is commonest else 1.0
    for group in groups[1:]:
        share = rng.uniform(0.1, 0.9, (count, 1))
        yield share * drawn(commonest, count) + (1 - share) * drawn(group, count), 2, BLEND_ROOM
    if commonest.shape[1] > MOST_AXES:  # with few bands, the product under a sheen looks like anything pale
        sheen = rng.uniform(*SHEEN, (count, 1))
        noise = np.sqrt(sheen * abs(np.median(np.linalg.eigvalsh(_covariance(commonest)))))
        shiny = drawn(commonest, count) + sheen * commonest.mean() + rng.normal(0, noise, (count, commonest.shape[1]))
        yield shiny, 2, COMMONEST_ROOM


def _mixture(points: Doubles, parts: int, floor: float) -> Doubles:
    """Expectation maximisation, from slices along the main axis. Gives each point's share in each part.

    Both steps are linear in the products of a point's coordinates, a 1 among them, so each is one matrix product.
    """
    along = points @ np.linalg.eigh(_covariance(points))[1][:, -1]
    shares = np.eye(parts)[:, along.argsort().argsort() * parts // len(points)]
    coordinates = np.vstack([np.ones(len(points)), (points - points.mean(axis=0)).T])
    rows, columns = np.triu_indices(len(coordinates))
    products, floors = coordinates[rows] * coordinates[columns], np.diag([0, *[floor] * points.shape[1]])
    for _ in range(ROUNDS if parts > 1 else 0):
        sums = shares @ products.T
        moments = np.empty((len(shares), *floors.shape))
        moments[:, rows, columns] = moments[:, columns, rows] = sums / sums[:, :1]
        # The inverse of these moments measures 1 + the squared Mahalanobis distance; their determinant is the
        # covariance's.
        forms = np.linalg.inv(moments + floors)[:, rows, columns] * np.where(rows == columns, -0.5, -1)
        forms[:, 0] += np.log(sums[:, 0]) - np.linalg.slogdet(moments + floors)[1] / 2
        likelihoods = forms @ products
        shares = np.exp(np.maximum(likelihoods - likelihoods.max(axis=0), -50))
        shares /= shares.sum(axis=0)
        shares = shares[shares.mean(axis=1) > 0.01]
    return np.asarray(shares[np.argsort(-shares.sum(axis=1))])


def _project(outlines: NDArray[Any], centre: Doubles, axes: Doubles) -> tuple[Doubles, Doubles]:
    """The projection, and the squared length of what it leaves over."""
    projection = (outlines - centre) @ axes.T
    return projection, _squares(outlines - centre - projection @ axes)


def _covariance(points: NDArray[Any], weights: Doubles | None = None) -> Doubles:
    weights = np.ones(len(points)) if weights is None else weights
    offsets = points - weights @ points / weights.sum()
    return np.asarray(offsets.T * weights @ offsets / weights.sum())


def _squares(rows: Doubles) -> Doubles:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
