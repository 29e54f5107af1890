from inline.training.fruit_options import FruitOptions
from tools.papers.apples import TAUGHT, TESTED, errors_of, photographs


def test_texture_finds_rot_better_than_a_plain_network_on_photographs_that_training_never_saw(data):
    taught, tested = (photographs(data / "apple-rot-masks", numbers) for numbers in (TAUGHT, TESTED))
    assert errors_of(taught, tested, FruitOptions()).e3 < 0.09  # 12.5% at best on neighbours alone
