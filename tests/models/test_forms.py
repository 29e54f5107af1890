import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from inline.errors import InputError
from inline.models import forms
from inline.models.model import Model
from inline.models.tables import tabulate
from tests.twins import models as twin
from tests.twins import pictures, random_models
from tests.twins.spectra import preprocess

pytestmark = pytest.mark.lengthy


@pytest.mark.parametrize("name", random_models.NAMES)
@pytest.mark.parametrize(("bands", "classes"), [(1, 2), (3, 7), (104, 21), (978, 3)])
def test_each_form_scores_as_its_twin_does_after_a_trip_through_its_file(name, bands, classes):
    rng, nm = np.random.default_rng(0), np.linspace(430, 900, bands)
    model = random_models.model(name, rng, nm, classes)
    spectra = pictures.class_spectra(rng, np.arange(301) % classes, bands)
    expected = twin.scores(model.form, preprocess(spectra, model.preprocessing, nm))

    scores = Model.from_bytes(model.to_bytes()).class_scores(spectra)

    assert np.isclose(scores, expected, rtol=1e-3, atol=1e-3).all(axis=1).mean() > 0.99


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_kernel_machine_takes_libsvms_arrays_as_they_are(kernel):
    rng, truth = np.random.default_rng(1), np.arange(2000) % 5
    x = pictures.class_spectra(rng, truth, 12, noise=0.08)
    svc = SVC(kernel=kernel, gamma=0.7, coef0=1).fit(x[:300], truth[:300])
    name = {"rbf": "gaussian", "poly": "polynomial"}[kernel]
    form = forms.KernelMachine(svc.support_vectors_, svc.n_support_, svc.dual_coef_, svc.intercept_, name, 0.7, 3, 1)

    assert (forms.scores_of(form, x).argmax(axis=1) == svc.predict(x)).mean() >= 0.999


@pytest.mark.parametrize(("bands", "neighbours"), [(3, 25), (200, 3)])
def test_prototypes_vote_as_scikit_learns_neighbours_do(bands, neighbours):
    rng, truth = np.random.default_rng(2), np.arange(2000) % 5
    x = pictures.class_spectra(rng, truth, bands, noise=0.2) * 4000
    expected = KNeighborsClassifier(neighbours).fit(x[:500], truth[:500]).predict(x)

    assert (
        forms.scores_of(forms.Prototypes(x[:500], truth[:500], neighbours), x).argmax(1) == expected
    ).mean() >= 0.999


@pytest.mark.parametrize("neighbours", [1, 5])
def test_the_nearest_are_found_among_those_that_are_not_ruled_out_even_for_strange_spectra(neighbours):
    rng, truth = np.random.default_rng(4), np.arange(1500) % 7
    x = rng.normal(0, 1, (2100, 90)) * 0.9 ** np.arange(90) @ np.linalg.qr(rng.normal(0, 1, (90, 90)))[0] + 50
    asked = np.vstack([x[1500:], x[:100], x[:100] + rng.normal(0, 3, (100, 90)), np.zeros((1, 90))])
    form = forms.Prototypes(x[:1500], truth, neighbours)

    assert len(form.arguments[1]), "no point is ruled out"
    expected = KNeighborsClassifier(neighbours).fit(x[:1500], truth).predict_proba(asked)
    assert forms.scores_of(form, asked) == pytest.approx(expected, abs=1e-6)


def test_a_table_gives_its_models_class_for_every_colour_on_its_grid():
    rng = np.random.default_rng(3)
    model = random_models.model("5-nn", rng, [450, 550, 650])
    table, colours = tabulate(model, top=1.2, levels=32), rng.integers(0, 32, (2000, 3)) * 1.2 / 31
    anywhere = rng.uniform(-0.5, 2, (2000, 3))

    assert len(np.unique(model.predict(colours))) > 2
    assert np.array_equal(table.predict(colours, unknown=True), model.predict(colours, unknown=True))
    assert np.array_equal(table.predict(colours), model.predict(colours))
    assert np.array_equal(table.class_scores(anywhere), twin.scores(table.form, anywhere))
    with pytest.raises(InputError, match="three bands"):
        tabulate(random_models.model("linear", rng, [450, 550, 650, 750]))
