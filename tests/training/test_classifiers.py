"""Each classifier, as the line runs it, against scikit-learn or plain numpy on real spectra."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from inline.errors import InputError
from inline.training.classifiers import CLASSIFIERS, design_for
from inline.training.networks import _backpropagate
from inline.training.options import TrainingOptions
from inline.training.scaling import scaling, through
from inline.training.train import train
from tests.training.samples import example, labels_of, scores_of, tray

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


class Pines:
    def __init__(self, data):
        self.cube = np.load(data / "indian-pines/Indian_pines_corrected.npy")
        self.truth = np.load(data / "indian-pines/Indian_pines_gt.npy").flatten()
        self.spectra = self.cube.reshape(-1, 200).astype(np.float32)
        labelled = np.flatnonzero(self.truth)
        tenth, self.rest = train_test_split(labelled, train_size=0.1, stratify=self.truth[labelled], random_state=0)
        self.tenth = np.sort(tenth)
        self.some = self.spectra[::4]  # from all over the scene

    def train(self, rows, classifier, **parameters):
        numbers = np.zeros_like(self.truth)
        numbers[rows] = self.truth[rows]
        options = TrainingOptions(classifier=classifier, parameters=parameters, folds=0)
        return train([example(self.cube, numbers.reshape(145, 145))], options)

    def agreement(self, model, expected):
        return np.mean(labels_of(model, self.some) == expected)


@pytest.fixture(scope="module")
def pines(data):
    return Pines(data)


def test_lda_is_scikit_learns_on_all_the_labels(pines):
    rows = np.flatnonzero(pines.truth)
    twin = LinearDiscriminantAnalysis().fit(pines.spectra[rows].astype(float), pines.truth[rows])
    assert pines.agreement(pines.train(rows, "lda"), twin.predict(pines.some)) >= 0.999


def test_qda_is_scikit_learns(pines):
    rows = np.flatnonzero(np.isin(pines.truth, (2, 3, 6, 10, 11, 14)))  # it needs more pixels than bands
    twin = QuadraticDiscriminantAnalysis().fit(pines.spectra[rows].astype(float), pines.truth[rows])
    assert pines.agreement(pines.train(rows, "qda", pooling=0), twin.predict(pines.some)) >= 0.999


PERCEPTRON = {"loss": "perceptron", "penalty": None, "learning_rate": "constant", "eta0": 1, "average": True}
NETWORK = {"alpha": 0.01, "batch_size": 256, "learning_rate_init": 0.005, "max_iter": 300, "tol": 1e-5}
TWINS = {
    "logistic": ({"scale": "whiten", "C": 1}, LogisticRegression(max_iter=200)),
    "perceptron": ({"scale": "standard"}, SGDClassifier(**PERCEPTRON, max_iter=10, tol=None, random_state=0)),
    "knn": ({"scale": "none", "k": 3}, KNeighborsClassifier(3)),
    "knn discriminant": ({"scale": "discriminant", "k": 7}, KNeighborsClassifier(7)),
    "svc gaussian": ({"scale": "standard", "C": 100, "gamma": 0.005}, SVC(C=100, gamma=0.005)),
    "svc polynomial": (
        {"scale": "standard", "C": 2, "gamma": 0.005, "degree": 3},
        SVC(C=2, kernel="poly", gamma=0.005, coef0=1),
    ),
    "svc exponential": (
        {"scale": "none", "C": 2, "p": 5000},
        SVC(C=2, kernel=lambda a, b: np.exp(-cdist(a, b) / 5000)),
    ),
    "mlp": ({"scale": "standard", "hidden": 5}, MLPClassifier(5, **NETWORK, random_state=0)),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_classifier_is_scikit_learns(pines, name):
    (parameters, twin), classifier = TWINS[name], name.split()[0]
    spectra, numbers = pines.spectra[pines.tenth], pines.truth[pines.tenth]
    layer = scaling(parameters["scale"], spectra, numbers.astype(int) - 1)
    precision = np.float32 if classifier == "mlp" else np.float64
    twin.fit(through(layer, spectra).astype(precision), numbers)
    expected = twin.predict(through(layer, pines.some).astype(precision))
    assert pines.agreement(pines.train(pines.tenth, classifier, **parameters), expected) >= 0.999


def test_cascade_is_its_formula(pines):
    model = pines.train(pines.tenth, "cascade", scale="standard", hidden="8x8", alpha=0.001)
    inputs = pines.spectra @ model.form.layer.weights.T + model.form.layer.bias
    for layer in model.form.inner.layers:
        scores = inputs @ layer.weights.T + layer.bias
        inputs = np.hstack([inputs, np.maximum(scores, 0)])
    assert pines.agreement(model, scores.argmax(axis=1)[::4] + 1) >= 0.999
    assert np.mean(scores.argmax(axis=1)[pines.rest] + 1 == pines.truth[pines.rest]) > 0.7


def test_lvq_is_the_nearest_prototype(pines):
    model = pines.train(pines.tenth, "lvq", scale="none", prototypes=4)
    expected = model.form.classes[cdist(pines.spectra, model.form.points).argmin(axis=1)] + 1
    assert pines.agreement(model, expected[::4]) >= 0.999
    assert np.mean(expected[pines.rest] == pines.truth[pines.rest]) > 0.6


def test_a_vote_is_its_members_majority(pines):
    members = {"lda": {}, "knn": {"scale": "none", "k": 3}, "qda": {"pooling": 0.9}}
    votes = [labels_of(pines.train(pines.tenth, name, **given), pines.some) for name, given in members.items()]
    given = {f"{name}.{key}": value for name, own in members.items() for key, value in own.items()}
    model = pines.train(pines.tenth, "lda+knn+qda", rule="vote", **given)
    assert pines.agreement(model, np.eye(17)[votes].sum(axis=0).argmax(axis=1)) >= 0.999


def test_svc_from_a_tenth_of_the_labels(pines):
    model = pines.train(pines.tenth, "svc")
    assert np.mean(labels_of(model, pines.spectra[pines.rest]) == pines.truth[pines.rest]) >= 0.82


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_two_classes(classifier):
    """scikit-learn lays out two classes differently from more."""
    usual = design_for(classifier, {}, None, 2).settled()
    model = train([example(*tray(numbers=(3, 9)))], TrainingOptions(classifier=classifier, parameters=usual, folds=0))
    cube, numbers = tray(seed=1, numbers=(3, 9))
    assert np.mean(labels_of(model, cube[numbers > 0]) == numbers[numbers > 0]) > 0.99


@pytest.mark.parametrize("classifier", [*CLASSIFIERS, "lda+knn"])
def test_flat_colours_and_a_class_of_one_pixel(classifier):
    cube, numbers = np.zeros((4, 4, 4), np.float32), np.ones((4, 4), np.uint8)
    cube[2:, :, 0], numbers[2:], cube[0, 0, 1], numbers[0, 0] = 1, 2, 1, 3
    usual = design_for(classifier, {}, None, 3).described()
    model = train([example(cube, numbers)], TrainingOptions(classifier=classifier, parameters=usual, folds=2))
    assert np.array_equal(labels_of(model, cube[1:].reshape(-1, 4)), numbers[1:].ravel())
    assert scores_of(model).validation.classes[2].alpha is None


@pytest.mark.parametrize("rule", ["average", "vote", "linear", "perceptron"])
def test_each_way_to_combine(rule):
    options = TrainingOptions(classifier="lda+knn+qda", parameters={"rule": rule, "knn.k": 3}, folds=2)
    scores = scores_of(train([example(*tray())], options))
    assert scores.validation.accuracy > 0.99
    assert (scores.parameters["rule"], scores.parameters["knn.k"]) == (rule, 3)


def test_validation_chooses_what_is_left_open():
    """Where classes overlap, many neighbours do better than three."""
    noisy = [example(*tray(noise=0.2))]
    assert scores_of(train(noisy, TrainingOptions(classifier="knn", folds=0))).parameters["k"] == 25
    assert (
        train(noisy, TrainingOptions(classifier="knn", parameters={"K": "1"}, folds=0)).scores["parameters"]["k"] == 1
    )


@pytest.mark.parametrize(
    ("classifier", "parameters", "cause"),
    [
        ("svm", {}, "did you mean svc"),
        ("knn", {"C": 1}, "it has scale, k"),
        ("knn", {"k": 0}, "k cannot be 0"),
        ("svc", {"C": "nan"}, "C cannot be nan"),
        ("svc", {"kernel": "gaussian", "p": 2}, "p has no effect"),
        ("lda+knn", {"k": 3}, "such as knn.scale"),
    ],
)
def test_a_mistaken_choice_is_refused(classifier, parameters, cause):
    with pytest.raises(InputError, match=cause):
        design_for(classifier, parameters, None, 2)


@pytest.mark.parametrize("shapes", [[(4, 3), (4, 2), (3, 3)], [(4, 3), (7, 2), (9, 3)]], ids=["plain", "cascade"])
def test_a_networks_slopes_are_those_of_its_cost(shapes):
    rng, cascade = np.random.default_rng(0), shapes[1][0] == 7
    layers, batch, classes = [rng.normal(size=shape) for shape in shapes], rng.normal(size=(9, 3)), np.arange(9) % 3

    def cost():
        inputs = batch
        for layer in layers:
            scores = inputs @ layer[:-1] + layer[-1]
            inputs = np.hstack([inputs] * cascade + [np.maximum(scores, 0)])
        return np.mean(np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(9), classes])

    slopes = [np.zeros(shape) for shape in shapes]
    _backpropagate(batch, classes, layers, slopes, cascade)
    for layer, slope in zip(layers, slopes, strict=True):
        for place in np.ndindex(layer.shape):
            before = cost()
            layer[place] += 1e-7
            assert (cost() - before) / 1e-7 == pytest.approx(slope[place], abs=1e-4)
