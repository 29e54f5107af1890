"""Each classifier, fitted and turned into a run-time form. Every class from 0 up has at least one row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from inline.errors import InputError
from inline.models.forms import Form, KernelMachine, Linear, Network, Prototypes, Quadratic
from inline.spectra.layers import Layer
from inline.training.folds import Indices
from inline.training.moments import Reals, moments_of
from inline.training.networks import fit_network
from inline.vectors import Floats

Parameters = Mapping[str, Any]

MOST_EXPONENTIAL_ROWS = 10_000  # its kernel matrix is held whole
LEAST_VARIANCE = 1e-8  # along an axis, as a share of a feature's own: below it lies rounding error
SPREAD_ROWS = 400
NETWORK_ROWS_SEEN = 400_000


def _for_each_class(weights: NDArray[Any], bias: NDArray[Any], classes: Indices) -> tuple[Reals, Reals]:
    """For two classes scikit-learn keeps one score, that of the second."""
    spare = classes.max() + 1 - len(weights)
    return np.pad(weights, ((spare, 0), (0, 0))), np.pad(bias, (spare, 0))


def _linear(estimator: Any, features: Floats, classes: Indices) -> Linear:
    estimator.fit(features.astype(np.float64), classes)
    return Linear(*_for_each_class(estimator.coef_, estimator.intercept_, classes))


def lda(features: Floats, classes: Indices, given: Parameters, seed: int) -> Form:
    """scikit-learn's answer, from the classes' moments: a tenth of its time, and no copy of the pixels."""
    moments = moments_of(features, classes)
    pooled, centre = moments.pooled, np.average(moments.means, axis=0, weights=moments.sizes)
    means = moments.means - centre
    spreads = np.sqrt(pooled.diagonal() + 1e-12 * np.square(means).max(axis=0) + 1e-30)
    correlations = (1 - given["shrinkage"]) * pooled / np.outer(spreads, spreads)
    np.fill_diagonal(correlations, 1)
    variances, axes = np.linalg.eigh(correlations)
    kept = variances > LEAST_VARIANCE
    whiten = axes[:, kept] / np.sqrt(variances[kept]) / spreads[:, None]
    weights = means @ whiten @ whiten.T
    return Linear(weights, moments.log_priors - np.square(means @ whiten).sum(axis=1) / 2 - weights @ centre)


def qda(features: Floats, classes: Indices, given: Parameters, seed: int) -> Form:
    """Friedman's regularised form, which scikit-learn lacks: each covariance is drawn towards the pooled one."""
    moments = moments_of(features, classes)
    pooled = moments.pooled
    ridge = np.diag(LEAST_VARIANCE * (pooled.diagonal() + moments.means.var(axis=0)) + 1e-12)
    roots = np.linalg.cholesky((1 - given["pooling"]) * moments.covariances + given["pooling"] * pooled + ridge)
    bias = moments.log_priors - np.log(np.einsum("cff->cf", roots)).sum(axis=1)
    return Quadratic(moments.means, np.linalg.inv(roots), bias)


def logistic(features: Floats, classes: Indices, given: Parameters, seed: int) -> Form:
    from sklearn.linear_model import LogisticRegression

    return _linear(LogisticRegression(C=given["C"], max_iter=200), features, classes)


def perceptron(features: Floats, classes: Indices, given: Parameters, seed: int) -> Form:
    """Rosenblatt's rule. The weights are averaged over its steps, since the last ones wander where classes overlap."""
    from sklearn.linear_model import SGDClassifier

    rule = {"loss": "perceptron", "penalty": None, "learning_rate": "constant", "eta0": 1.0, "average": True}
    return _linear(SGDClassifier(**rule, max_iter=given["epochs"], tol=None, random_state=seed), features, classes)


def knn(features: Floats, classes: Indices, given: Parameters, seed: int) -> Form:
    return Prototypes(features, classes, min(given["k"], len(features)))


def svc(features: Floats, classes: Indices, given: Parameters, seed: int) -> Form:
    """`width` is the kernel's reach, as a multiple of the usual distance between pixels; `p` or `gamma` override it."""
    from sklearn.metrics import euclidean_distances
    from sklearn.svm import SVC

    rows, kernel = features.astype(np.float64), given["kernel"]
    distances = euclidean_distances(rows[:: len(rows) // SPREAD_ROWS + 1])
    reach = given.get("width", 1) * (np.median(distances[distances > 0]) if distances.any() else 1.0)
    degree, offset = given.get("degree", 3), float(kernel == "polynomial")
    if kernel == "exponential":
        if len(rows) > MOST_EXPONENTIAL_ROWS:
            raise InputError(
                f"the exponential kernel takes {MOST_EXPONENTIAL_ROWS:,} pixels at most, not {len(rows):,}; "
                "lower --per-class, or give --set kernel=gaussian"
            )
        gamma = 1 / given.get("p", reach)
        similarities = euclidean_distances(rows - rows.mean(axis=0))
        similarities *= -gamma
        machine = SVC(C=given["C"], kernel="precomputed").fit(np.exp(similarities, out=similarities), classes)
    else:
        gamma = given.get("gamma", reach**-2)
        name = "rbf" if kernel == "gaussian" else "poly"
        limit = 200 * max(len(rows), 1000)  # libsvm may never settle on a badly scaled polynomial
        machine = SVC(C=given["C"], kernel=name, gamma=gamma, degree=degree, coef0=offset, max_iter=limit)
        machine.fit(rows, classes)
    sign = -1 if len(machine.classes_) == 2 else 1  # scikit-learn turns libsvm's sign round for two classes
    fitted = features[machine.support_], machine.n_support_, sign * machine.dual_coef_, sign * machine.intercept_
    return KernelMachine(*fitted, kernel, float(gamma), degree, offset)


def hidden_sizes(given: Parameters) -> list[int]:
    return [int(size) for size in given["hidden"].split("x")]


def mlp(features: Floats, classes: Indices, given: Parameters, seed: int) -> Form:
    from sklearn.neural_network import MLPClassifier

    epochs = int(np.clip(NETWORK_ROWS_SEEN // len(features), 10, 300))
    pace = {"batch_size": min(256, len(features)), "learning_rate_init": 0.005, "max_iter": epochs, "tol": 1e-5}
    network = MLPClassifier(hidden_sizes(given), given["activation"], alpha=given["alpha"], random_state=seed, **pace)
    network.fit(features, classes)
    *hidden, last = ((weights.T, bias) for weights, bias in zip(network.coefs_, network.intercepts_, strict=True))
    return Network(tuple(Layer(*pair) for pair in (*hidden, _for_each_class(*last, classes))), given["activation"])


def cascade(features: Floats, classes: Indices, given: Parameters, seed: int) -> Form:
    steps = int(np.clip(len(features) // 4, 400, 1500))
    count, hidden = classes.max() + 1, hidden_sizes(given)
    return fit_network(features, classes, count, hidden, steps=steps, seed=seed, cascade=True, decay=given["alpha"])


def lvq(features: Floats, classes: Indices, given: Parameters, seed: int) -> Form:
    """Sato and Yamada's generalised LVQ, from each class's k-means centres."""
    from scipy.optimize import minimize
    from sklearn.cluster import KMeans

    centre, spread = features.mean(axis=0), features.std(axis=0).mean() or 1
    rows = (features - centre) / spread
    members = [rows[classes == kind] for kind in range(classes.max() + 1)]
    clusterers = [KMeans(min(given["prototypes"], len(own)), max_iter=10, random_state=seed) for own in members]
    with threadpool_limits(1, "openmp"):
        starts = [clusterer.fit(own).cluster_centers_ for clusterer, own in zip(clusterers, members, strict=True)]
    owners = np.repeat(np.arange(len(starts)), [len(points) for points in starts])
    arguments = rows, classes[:, None] == owners
    found = minimize(_lvq_cost, np.concatenate(starts).ravel(), arguments, "L-BFGS-B", True, options={"maxiter": 30})
    return Prototypes(found.x.reshape(len(owners), -1) * spread + centre, owners)


def _lvq_cost(flat: Reals, rows: Floats, is_own: NDArray[np.bool_]) -> tuple[float, Reals]:
    """The sum of tanh(2μ), with μ = (d⁺ − d⁻) / (d⁺ + d⁻) for the nearest right and wrong points; and its slope."""
    points, every = flat.reshape(is_own.shape[1], -1).astype(np.float32), np.arange(len(rows))
    squares = np.square(rows).sum(axis=1)[:, None] - 2 * rows @ points.T + np.square(points).sum(axis=1)
    right, wrong = (np.where(mask, squares, np.inf).argmin(axis=1) for mask in (is_own, ~is_own))
    near, far = (np.abs(squares[every, nearest]) + 1e-6 for nearest in (right, wrong))
    costs = np.tanh(2 * (near - far) / (near + far))
    steepness, pulls = 4 * (1 - costs**2) / (near + far) ** 2, np.zeros_like(squares)
    pulls[every, right], pulls[every, wrong] = steepness * far, -steepness * near
    slope = 2 * (pulls.sum(axis=0)[:, None] * points - pulls.T @ rows)
    return float(costs.sum(dtype=np.float64)), slope.ravel().astype(np.float64)
