"""Raw counts to labels, through the line's own `Calibrator` and `Labeller`."""

from collections.abc import Iterator
from dataclasses import replace

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from inline.models import forms
from inline.models.model import Model
from inline.models.tables import tabulate
from inline.spectra.layers import Layer
from tools.benchmarks import peers
from tools.benchmarks.timing import Row, rates
from tools.benchmarks.workloads import Workload

WIDE = Workload()
HIDDEN_UNITS = 32
SVC_GAMMA = 0.53  # of scikit-learn's usual gamma; it leaves about 1,050 support vectors


def rows() -> Iterator[Row]:
    for benchmark in (lda, mlp, svc, knn, rgb, sizes):
        yield from benchmark()


def lda() -> Iterator[Row]:
    fitted = LinearDiscriminantAnalysis().fit(*_features(WIDE))
    form = forms.Linear(fitted.coef_, fitted.intercept_)
    yield from race("LDA", WIDE, WIDE.model(form), _network_peers(fitted, [form.layer]), None, 4, 6.5)


def mlp() -> Iterator[Row]:
    fitted = MLPClassifier((HIDDEN_UNITS,), early_stopping=True, random_state=0).fit(*_features(WIDE))
    layers = tuple(Layer(weights.T, bias) for weights, bias in zip(fitted.coefs_, fitted.intercepts_, strict=True))
    model = WIDE.model(forms.Network(layers))
    yield from race(f"MLP, {HIDDEN_UNITS} hidden units", WIDE, model, _network_peers(fitted, layers), None, 3)


def svc() -> Iterator[Row]:
    fitted, rivals = svc_peers()
    arrays = fitted.support_vectors_, fitted.n_support_, fitted.dual_coef_, fitted.intercept_
    model = WIDE.model(forms.KernelMachine(*arrays, "gaussian", fitted.gamma))
    yield from race(f"Exact Gaussian SVC, {len(arrays[0]):,} support vectors", WIDE, model, rivals, 32, 4)


def knn() -> Iterator[Row]:
    model = WIDE.model(forms.Prototypes(*_features(WIDE), neighbours=3))
    yield from race(f"Exact 3-NN, {len(WIDE.training[1]):,} spectra", WIDE, model, knn_peers()[1], 32, 2.5)


def rgb() -> Iterator[Row]:
    """Lines of a line-scan camera, and whole frames of an area camera."""
    lines, frames = Workload(4096, 3, dtype="uint8"), Workload(768, 3, dtype="uint8", strip_lines=576)
    fitted = KNeighborsClassifier(3).fit(*_features(lines))
    model = tabulate(lines.model(forms.Prototypes(*_features(lines), neighbours=3)))
    for workload, name in ((lines, "4096 × 3 lines"), (frames, "768 × 576 × 3 frames")):
        rivals = {"scikit-learn": (lambda line: fitted.predict(line.T / 255), 32768 // workload.samples)}
        yield from race(f"3-NN as a table, {name}", workload, model, rivals, None, 100)


def sizes() -> Iterator[Row]:
    """LDA with the test for unknown, on other cameras and on sizes that nothing was tuned for."""
    for name, workload in {
        "wide, a line at a time": replace(WIDE, strip_lines=1),
        "wide, empty belt": replace(WIDE, coverage=0),
        "thesis": Workload(1320, 104),
        "narrow": Workload(1024, 8),
        "narrow, a line at a time": Workload(1024, 8, strip_lines=1),
        "317 × 448, 20 classes": Workload(317, 448, 20),
        "2047 × 5, 3 classes": Workload(2047, 5, 3),
    }.items():
        fitted = LinearDiscriminantAnalysis().fit(*_features(workload))
        job = workload.job(workload.model(forms.Linear(fitted.coef_, fitted.intercept_)), unknown=True)
        yield Row(f"LDA and unknown, {name}", "lines/s", rates({name: job}, rounds=2)[name])


def svc_peers(workload: Workload = WIDE):
    """The fitted estimator; and for each peer, its way to label a line and how many lines to time."""
    features, classes = _features(workload)
    fitted = SVC(C=2, gamma=float(SVC_GAMMA / (features.shape[1] * features.var()))).fit(features, classes)
    return fitted, {
        "scikit-learn": (peers.tuned(workload, fitted.predict), 1),
        "ONNX Runtime": (peers.onnx_svc(workload, fitted), 1),
        "scikit-learn-intelex": (peers.intelex(workload, "svm", fitted, features, classes), 8),
    }


def knn_peers(workload: Workload = WIDE):
    features, classes = _features(workload)
    fitted = KNeighborsClassifier(3).fit(features, classes)
    return fitted, {
        "scikit-learn": (peers.tuned(workload, fitted.predict), 4),
        "FAISS": (peers.faiss_neighbours(workload, features, classes, 3), 4),
        "scikit-learn-intelex": (peers.intelex(workload, "neighbors", fitted, features, classes), 4),
    }


def _features(workload: Workload):
    spectra, classes = workload.training
    return workload.preprocessing.apply(spectra), classes


def _network_peers(fitted, layers):
    return {
        "scipy and scikit-learn": (peers.usual(WIDE, fitted.predict), 8),
        "ONNX Runtime": (peers.onnx_network(WIDE, layers), 64),
        "tuned numpy and OpenCV": (peers.tuned_network(WIDE, layers), 128),
    }


def race(
    name: str,
    full: Workload,
    model: Model,
    rivals,
    lines: int | None,
    target: float,
    sparse_target: float | None = None,
) -> Iterator[Row]:
    """A row for a full belt and one for a belt 30% covered. The peers label every pixel, so both face one figure."""
    theirs = {peer: peers.job(full, label, count) for peer, (label, count) in rivals.items() if label}
    agreement = min(full.agreement(model, work()) for work, _ in theirs.values())
    belts = {name: (full, target), f"{name}, belt 30% covered": (replace(full, coverage=0.3), sparse_target)}
    ours = {
        title + suffix: workload.job(model, lines, unknown=bool(suffix))
        for title, (workload, _) in belts.items()
        for suffix in ("", ", unknown")
    }
    measured = rates(theirs | ours)
    for title, (workload, wanted) in belts.items():
        note = f"With the test for unknown: {measured[title + ', unknown']:,.0f} lines/s."
        if workload is full:
            note += f" Agrees with every peer on {agreement:.2%} of pixels or more."
        yield Row(title, "lines/s", measured[title], {peer: measured[peer] for peer in theirs}, wanted, note)
