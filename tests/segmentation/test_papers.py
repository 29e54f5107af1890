"""The published experiments. Expected counts are from a separate implementation, on one seed."""

import numpy as np
import pytest

from inline.segmentation.methods import segment
from tools.papers import claims, experiments, images
from tools.papers.__main__ import main

SEEDS = range(10)


def assert_within_spread(expected, runs):
    """One seed's result lies within three standard deviations of the mean."""
    assert abs(np.mean(runs) - expected) <= 3 * np.std(runs, ddof=1)
    assert np.mean(runs) == pytest.approx(expected, rel=0.15, abs=8)


def test_the_images_have_the_published_class_sizes():
    assert np.bincount(images.two_squares(0, 0)[1].ravel())[1:].tolist() == [4940, 5000]
    assert np.bincount(images.unequal_classes(0, 0)[1].ravel())[1:].tolist() == [8145, 1080, 715]
    assert np.mean(images.violet(0)[1] == 5) == 0.002


@pytest.mark.parametrize(("sigma", "rejected", "wrong"), [(0, 8, 0), (10, 247, 156), (15, 646, 563)])
def test_ggc_fcm(sigma, rejected, wrong):
    runs = np.array([experiments.on_squares("ggc-fcm", sigma, seed) for seed in SEEDS])
    assert_within_spread(rejected, runs[:, ::2].sum(axis=1))
    assert_within_spread(wrong, runs[:, 1::2].sum(axis=1))


@pytest.mark.parametrize(("sigma", "expected"), [(10, (392, 18, 20)), (15, (1181, 123, 81)), (20, (1888, 317, 156))])
def test_fcm_the_majority_filter_and_sg_fcm(sigma, expected):
    for method, wrong in zip(("fcm", "fcm-majority", "sg-fcm"), expected, strict=True):
        assert_within_spread(wrong, [sum(experiments.on_squares(method, sigma, seed)) for seed in SEEDS])


@pytest.mark.parametrize(
    ("sigma", "fcm", "csi_fcm", "fmle"), [(5, 3678, 62, 83), (6, 3878, 162, 265), (7, 4049, 326, 425)]
)
def test_unequal_classes(sigma, fcm, csi_fcm, fmle):
    runs = np.transpose([experiments.on_unequal_classes(sigma, seed) for seed in SEEDS])
    assert_within_spread(fcm, runs[0])
    assert_within_spread(csi_fcm, runs[1])
    assert runs[2].max() < fmle  # the paper's
    assert runs[2].mean() < runs[1].mean()


@pytest.mark.parametrize(
    ("name", "min_size", "threshold", "regions", "rand"),
    [("3096", 50, 20, 11, 0.727), ("42049", 20, 50, 34, 0.970), ("118035", 10, 20, 66, 0.897)],
)
def test_split_and_merge(data, name, min_size, threshold, regions, rand):
    found = experiments.on_photograph(data, name, min_size=min_size, threshold=threshold)
    assert found["regions"] == pytest.approx(regions, rel=0.1)
    assert found["rand"] == pytest.approx(rand, abs=0.01)


def test_the_circle_model_clears_glare_from_round_sweets_and_leaves_oblong_ones():
    for seed in range(4):
        left, changed = experiments.on_sweets("sg-fcm", seed, shape="circles")
        assert left == 0
        assert changed <= 2  # of 10,000: the centres move a little
        assert experiments.on_sweets("fcm-majority", seed)[0] > 200


def test_the_circle_model_needs_no_mask():
    image, truth, is_round, _ = images.sweets(0)
    found = segment(image, "sg-fcm", classes=5, shape="circles")
    assert found.facts["circles"] == 4
    assert (experiments.matched(found.labels, truth + 1) == truth + 1)[is_round | (truth == 0)].all()


def test_the_thesis_femos_finds_a_small_class_that_csi_fcm_misses():
    assert sum(experiments.finds_hearts("femos", seed, rule="thesis") for seed in SEEDS) >= 9
    assert sum(experiments.finds_hearts("femos", seed, rule="thesis", criterion="mahalanobis") for seed in SEEDS) >= 8
    assert sum(experiments.finds_hearts("femos", seed) for seed in SEEDS) >= 9
    assert not any(experiments.finds_hearts("csi-fcm", seed, classes=5) for seed in SEEDS)


def test_our_femos_finds_faint_greening_that_the_thesis_rule_misses():
    ours, thesis = np.sum([experiments.finds_greening(seed, {}, {"rule": "thesis"}) for seed in SEEDS], axis=0)
    assert ours >= 9
    assert thesis <= 1


def test_one_command_prints_every_table_and_draws_the_figure(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(claims, "finds_greening", lambda _, *choices: [False] * len(choices))  # slow, and run above
    main(seeds=2, figure=tmp_path / "figure.png", data=data)
    printed = capsys.readouterr().out
    for title in ("Table 2.2", "Table 2.3", "Figure 3.5", "Table 4.1", "Split and merge, table 1"):
        assert title in printed
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
