"""No test here depends on how fast the machine is: a rate is either trivial or impossible."""

from pathlib import Path

import numpy as np
import pytest

from drivers.cameras.settings import ImSpectorSettings
from inline.files.captures import capture_of
from inline.files.settings import read_settings
from inline.grading.geometry import Geometry
from inline.grading.readers import reader_of
from inline.grading.recipe import Recipe
from inline.grading.sorting import sort_scan
from inline.models.forms import Table, TwoStage
from inline.simulation.rendering import Renderer
from inline.simulation.scene import Scene
from inline.simulation.settings import BeltSettings
from inline.spectra.scans import scan_of
from inline.training import distillation
from inline.training.options import TrainingOptions
from inline.training.summary import camera_regions_nm, describe
from inline.training.train import for_the_line, steady_numerics, teach, train
from tests.training.samples import COLOUR, SPECTROGRAPH, example, fries, labels_of, scores_of, tray

pytestmark = pytest.mark.lengthy
SVC = {"classifier": "svc", "parameters": {"scale": "discriminant", "kernel": "exponential", "C": 200, "width": 1}}
RECIPE = Path(__file__).parents[2] / "config/fries/recipe.toml"


@pytest.fixture(scope="module")
def exact_and_quick():
    taught, material = teach([fries(lines=3000)], TrainingOptions(**SVC, folds=2))
    with pytest.MonkeyPatch.context() as patch, steady_numerics():
        patch.setattr(distillation, "SIZES", distillation.SIZES[:1])
        return taught.model, for_the_line(taught, material, TrainingOptions(lines_per_s=1e9)).model


def test_an_impossible_rate_gives_the_fastest_faithful_model_and_shows_the_trade(exact_and_quick):
    quick = exact_and_quick[1]
    done = scores_of(quick).acceleration
    assert not done.keeps_up
    assert done.chosen.lines_per_s == max(trade.lines_per_s for trade in done.tried if trade.faithful)
    assert all(trade.faithful == (trade.agreement >= 0.995 and trade.recall_lost <= 0.005) for trade in done.tried)
    assert not all(trade.faithful for trade in done.tried)
    assert "cannot reach 1,000,000,000 lines/s" in describe(quick)[-1].sentences[0]


def test_the_accelerated_model_agrees_on_other_fries(exact_and_quick):
    scan, labels = fries(seed=1)
    spectra, truth = scan.pixels(labels.numbers > 0), labels.numbers[labels.numbers > 0]
    exact, quick = (labels_of(model, spectra) for model in exact_and_quick)
    assert isinstance(exact_and_quick[1].form, TwoStage)
    assert np.mean(exact == quick) >= 0.995
    assert np.mean(quick == truth) > 0.99


def ejected(model, optics, **belt):
    """The true pieces of a belt that training never saw, and whether each is ejected."""
    scene, taught = Scene(BeltSettings(seed=7, coverage=0.25, **belt)), fries(optics)[0]
    raw = Renderer(scene, optics).lines(np.arange(2500) + 0.5)
    scan = scan_of(capture_of(raw.swapaxes(1, 2), optics.wavelengths_nm), taught.references, taught.belt)
    reader = reader_of(model, optics.wavelengths_nm, optics.bands)
    verdicts = list(sort_scan(scan, reader, read_settings(RECIPE, Recipe), Geometry(318, 1.0, 1.0)))
    centres, pieces = np.array([(v.piece.along_mm, v.piece.across_mm) for v in verdicts]), scene.pieces(100, 2400)
    nearest = (np.square(centres - (piece.along_mm, piece.across_mm)).sum(axis=1).argmin() for piece in pieces)
    return pieces, np.array([verdicts[index].verdict == "eject" for index in nearest])


def test_verdicts_match_and_foreign_material_goes(exact_and_quick):
    (pieces, exact), (_, quick) = (ejected(model, SPECTROGRAPH, foreign_share=0.3) for model in exact_and_quick)
    bad = np.array([piece.foreign or piece.defective for piece in pieces])
    assert np.sum(exact != quick) <= 1  # of some 400
    assert quick[bad].mean() >= 0.99
    assert quick[~bad].mean() <= 0.01


def test_spectra_catch_faint_greening_that_colour_misses(exact_and_quick):
    faint = {"defect_kinds": ("greening",), "faint_share": 1.0, "defective_share": 1.0}
    colour = train([fries(COLOUR, lines=3000)], TrainingOptions(classifier="qda", folds=0))
    assert ejected(exact_and_quick[1], SPECTROGRAPH, **faint)[1].mean() >= 0.99
    assert ejected(colour, COLOUR, **faint)[1].mean() < 0.5


def test_a_model_that_keeps_up_is_left_alone():
    model = train([example(*tray())], TrainingOptions(classifier="qda", lines_per_s=1))
    assert [trade.method for trade in scores_of(model).acceleration.tried] == ["exact"]


def test_eight_bit_colour_runs_as_a_table_that_is_exact():
    cube, numbers = tray(bands=3, noise=0.05)
    taught_on = [example(np.rint(cube * 255).astype(np.uint8), numbers, scale=255)]
    table, exact = (train(taught_on, TrainingOptions(classifier="qda", table=choice)) for choice in (None, False))
    colours = np.random.default_rng(0).integers(0, 256, (20_000, 3)) / 255
    assert isinstance(table.form, Table)
    assert not isinstance(exact.form, Table)
    assert np.mean(table.predict(colours) == exact.predict(colours)) >= 0.9999


def test_the_chosen_bands_are_those_that_matter_together():
    """Band 4 says nothing alone, but it cancels the noise in band 1."""
    rng, numbers = np.random.default_rng(0), np.tile(np.repeat([1, 2], 20), (40, 1))
    cube = rng.normal(0.5, 0.05, (40, 40, 8)).astype(np.float32)
    cube[..., 1] = cube[..., 4] + 0.05 * numbers + rng.normal(0, 0.002, numbers.shape)
    cube[..., 6] += 0.03 * numbers
    assert train([example(cube, numbers)], TrainingOptions(bands=2)).preprocessing.bands == (1, 4)


def test_the_printed_regions_make_a_camera_give_the_chosen_bands(tmp_path):
    model = train([fries()], TrainingOptions(bands=8, folds=2))
    chosen_nm = [model.wavelengths_nm[band] for band in model.preprocessing.bands]
    (tmp_path / "bands.txt").write_text("\n".join(map(str, model.wavelengths_nm)))
    sensor = {"samples": 318, "bands": 104, "rate_hz": 1000.0, "exposure_us": 500.0}
    camera = ImSpectorSettings(
        kind="imspector", **sensor, wavelengths=tmp_path / "bands.txt", regions_nm=camera_regions_nm(model)
    )
    assert list(camera.format().wavelengths_nm) == chosen_nm
    assert model.plan_for(chosen_nm, 8).features == 8
    assert any(665 < nm < 685 for nm in chosen_nm)  # chlorophyll
    assert scores_of(model).validation.accuracy > 0.97
