import numpy as np
import pytest
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from inline.errors import InputError
from inline.files.labels import Labels
from inline.spectra.references import References
from inline.spectra.scans import scan_of
from inline.training import examples
from inline.training.classes import find_classes
from inline.training.options import TrainingOptions
from inline.training.scores import summarise
from inline.training.train import teach, train
from tests.training.samples import example, fries, labels_of, scores_of, tray


def validation_of(taught_on, **options):
    return scores_of(train(taught_on, TrainingOptions(**options))).validation


def test_holding_out_pieces_does_not_flatter():
    """The labels say nothing of the spectra, so only a model that has seen the same piece beats chance."""
    cube, numbers = tray(piece_spread=0.08, noise=0.005, numbers=(1,))
    numbers *= (1 + (np.indices(numbers.shape) // 10).sum(axis=0) % 2).astype(np.uint8)
    shuffled = KFold(5, shuffle=True, random_state=0)
    at_random = cross_val_score(KNeighborsClassifier(3), cube[numbers > 0], numbers[numbers > 0], cv=shuffled).mean()
    found = validation_of([example(cube, numbers, "border")], classifier="knn", parameters={"k": 3, "scale": "none"})
    assert at_random > 0.98
    assert (found.held_out_by, found.folds) == ("piece", 5)
    assert found.accuracy < 0.75


def test_the_unit_is_the_coarsest_that_each_class_is_spread_over():
    first, second = (example(*tray(seed), "border") for seed in (0, 1))
    assert validation_of([first, second]).held_out_by == "capture"
    assert validation_of([example(*tray())]).held_out_by == "block"
    second[1].numbers[second[1].numbers == 5] = 0
    found = validation_of([first, second], names={"5": "rot"})
    assert (found.held_out_by, found.accuracy) == ("capture; rot by piece", 1)


def test_alpha_and_beta():
    found = summarise(np.array([[8, 2], [3, 27]]), ["a", "b"], [1, 2], ["piece", "piece"], 5)
    assert [(own.alpha, own.beta) for own in found.classes] == [pytest.approx((0.2, 0.1)), pytest.approx((0.1, 0.2))]
    assert (found.accuracy, found.balanced_accuracy) == pytest.approx((35 / 40, 0.85))


def test_a_labelled_pixel_counts_even_if_it_looks_like_belt_but_not_if_saturated():
    cube, numbers = tray()
    numbers[0], cube[2, 2, 0] = 7, 1
    capture = example(cube, numbers)[0].capture
    scan = scan_of(capture, References.identity(6, 62, full_scale=1), "border")
    found = validation_of([(scan, Labels(numbers))])
    assert [own.pixels for own in found.classes] == [639, 640, 640, 62]


def test_huge_labels_are_sampled_in_proportion(monkeypatch):
    monkeypatch.setattr(examples, "MOST_VALUES", 6 * 600)
    monkeypatch.setattr(examples, "LEAST_SAMPLED", 10)
    scores = scores_of(train([example(*tray())], TrainingOptions(names={"2": "1"})))
    assert [own.pixels for own in scores.validation.classes] == pytest.approx([400, 200], rel=0.2)
    assert "of 1,920 labelled pixels were sampled" in scores.remarks[0]


def test_the_same_seed_gives_the_same_file_and_progress_only_rises():
    shares, options = [], TrainingOptions(classifier="lvq", per_class=100, folds=2)
    first = train([example(*tray())], options, lambda _, share: shares.append(round(share, 9)))
    assert first.to_bytes() == train([example(*tray())], options).to_bytes()
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)


def test_seams_are_learnt_but_not_scored():
    scan, labels = fries()
    taught, material = teach([(scan, labels)], TrainingOptions(folds=2))
    assert material.in_seam.sum() > 1000
    assert not labels.numbers.flat[material.places[material.in_seam]].any()
    assert np.sum(taught.scores.validation.confusion) == np.sum(~material.in_seam)


def test_classes_are_named_merged_and_left_out():
    cube, numbers = tray(numbers=(1, 2, 5, 7))
    options = TrainingOptions(names={"1": "flesh", "5": "defect", "2": "defect"}, ignore=("7",), folds=0)
    model = train([example(cube, numbers)], options)
    assert (model.class_names, model.class_numbers) == (("flesh", "defect"), (1, 2))
    assert set(labels_of(model, cube[numbers == 5])) == {2}


def test_naming_zero_takes_the_unlabelled_product_and_not_the_belt():
    cube, numbers = tray(numbers=(1, 255))
    found = validation_of([example(cube, numbers * (numbers > 1), "border")], names={"0": "good"})
    assert [(own.name, own.number, own.pixels) for own in found.classes] == [("good", 1, 960), ("255", 255, 960)]


def test_images_that_number_their_classes_differently_are_matched_by_name():
    first = Labels(np.array([[1, 2]]), {1: "#00ff00", 2: "#ff0000"})
    second = Labels(np.array([[1, 0]]), {1: "#ff0000"})
    classes = find_classes([first, second], {"#ff0000": "rot"})
    assert classes.names[classes.lookups[0][2]] == classes.names[classes.lookups[1][1]] == "rot"
    assert sorted(classes.numbers) == [1, 2]
    with pytest.raises(InputError, match="label 1 is #00ff00 in None and #ff0000"):
        find_classes([first, second], {"1": "rot"})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"names": {"3": "rot"}}, "no class 3; they have 1, 2, 5"),
        ({"names": {"1": "unknown"}}, "uses the name unknown"),
        ({"ignore": ("1", "2")}, "only the class 5"),
        ({"bands": 7}, "7 bands from 6"),
        ({"bands": 3, "preprocess": "d1"}, "no neighbours"),
        ({"crop_nm": (450, 870)}, "needs wavelengths"),
    ],
)
def test_what_cannot_be_taught_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        train([example(*tray())], TrainingOptions(**options))


def test_captures_and_labels_must_match():
    cube, numbers = tray()
    with pytest.raises(InputError, match="are 62 × 52, but array is 52 × 62"):
        train([example(cube, numbers.T)])
    with pytest.raises(InputError, match="has 5 bands, but array has 6"):
        train([example(cube, numbers), example(cube[..., :5], numbers)])
    with pytest.raises(InputError, match="other wavelengths"):
        train([example(cube, numbers, wavelengths_nm=np.arange(6) * 50 + first) for first in (400, 420)])
