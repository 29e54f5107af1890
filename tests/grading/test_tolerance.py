import numpy as np
import pytest

from inline.grading.recipe import Recipe
from inline.grading.tolerance import LotKeeper
from inline.grading.verdicts import Piece, Spots
from inline.settings.line import LineFile
from inline.simulation.scoring import ejected
from inline.simulation.trial import VirtualTrial
from tests.rigs.daemon import edit

MINOR = {"name": "minor", "classes": ["damage"], "share": 0.05}
SHORT = {"name": "short", "shorter_than_mm": 50.0, "share": 0.1}
WINDOW_MM = 60_000


def stream(minor_share, tolerances=(MINOR,), seed=0, minutes=6):
    """Returns each piece's place, its spot, its length, and whether it passed."""
    random, keeper = np.random.default_rng(seed), LotKeeper(Recipe.model_validate({"tolerances": tolerances}))
    along_mm = np.sort(random.uniform(0, minutes * WINDOW_MM, minutes * 3000))
    spots_mm2 = np.where(random.random(len(along_mm)) < minor_share(along_mm), random.uniform(5, 40, len(along_mm)), 0)
    lengths_mm = random.uniform(35, 110, len(along_mm))
    passed = [
        not keeper.refuses(
            Piece(0, along, 0, 600, length, 9, 0, {}, [Spots(("damage",), spot, spot)] * (spot > 0), 1), along
        )
        for along, spot, length in zip(along_mm.tolist(), spots_mm2.tolist(), lengths_mm.tolist(), strict=True)
    ]
    return along_mm, spots_mm2, lengths_mm, np.array(passed)


def window_shares(along_mm, counted):
    starts = np.flatnonzero(along_mm < along_mm[-1] - WINDOW_MM)
    ends, total = np.searchsorted(along_mm, along_mm[starts] + WINDOW_MM), np.pad(np.cumsum(counted), (1, 0))
    return (total[ends] - total[starts]) / (ends - starts)


@pytest.mark.parametrize(
    ("minor_share", "least_used"),
    [
        (lambda mm: 0.11 - 0.09 * np.cos(mm / 19_000), 0.044),
        (lambda mm: 0.15, 0.046),
        (lambda mm: np.where(mm % 100_000 < 50_000, 0.0, 0.4), 0.025),  # a window's worth in each 100 m
    ],
    ids=["swinging", "steady", "in bursts"],
)
def test_every_window_is_within_the_tolerance_and_most_of_it_is_used(minor_share, least_used):
    along_mm, spots_mm2, _, passed = stream(minor_share)
    shares = window_shares(along_mm[passed], spots_mm2[passed] > 0)
    assert least_used < shares.mean() < shares.max() <= 0.05
    assert passed[spots_mm2 == 0].all()


def test_the_worst_go_first():
    _, spots_mm2, _, passed = stream(lambda mm: 0.15)
    assert passed[(spots_mm2 > 0) & (spots_mm2 < 8)].mean() > 0.8
    assert passed[spots_mm2 > 30].mean() < 0.02


def test_product_that_is_within_the_tolerance_is_left_alone():
    assert stream(lambda mm: 0.02)[3].mean() > 0.999


def test_two_tolerances_hold_at_once():
    along_mm, spots_mm2, lengths_mm, passed = stream(lambda mm: 0.1, (MINOR, SHORT))
    assert 0.04 < window_shares(along_mm[passed], spots_mm2[passed] > 0).max() <= 0.05
    assert 0.08 < window_shares(along_mm[passed], lengths_mm[passed] < 50).max() <= 0.1


def test_the_lots_figures_allow_for_good_pieces_that_shots_take_along(line_folder):
    changes = {"recipe": "recipe-to-grade.toml", "simulation.placement": "touching", "simulation.coverage": 0.25}
    changes |= {"outlets.reject.side_margin_mm": 10.0, "outlets.reject.margin_mm": 10.0, "simulation.length_mm": 4000.0}
    trial = VirtualTrial(LineFile.read(edit(line_folder / "line.toml", changes)), 4000.0, 0.008).run()
    really_passed = (~ejected(trial.pieces(), trial.air["reject"])).sum()
    assert trial.counts["taken_along"] > 20
    assert trial.counts["outgoing"] == trial.counts["pieces"] - trial.counts["ejected"] - trial.counts["taken_along"]
    assert trial.counts["outgoing"] == pytest.approx(really_passed, abs=10)
