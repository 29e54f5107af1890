from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inline.grading.geometry import Geometry
from inline.grading.labelling import Labelling
from inline.grading.readers import Reader, reader_of
from inline.grading.recipe import SplitMerge
from inline.labels import FIRST_CLASS
from inline.models.labeller import Labeller
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References
from inline.spectra.tiles import Tiles
from tests.rigs.belts import blobs
from tests.twins.grading import pieces_of


class AboveTheMean:
    """A model that cannot label a pixel without its piece."""

    def label_piece(self, lines, mask, first_column=0):
        first = lines[:, 0, first_column : first_column + mask.shape[1]]
        return ((first > np.round(first[mask].mean(), 4)).astype(np.uint8) + FIRST_CLASS) * mask


BY_PIECE = Reader(("below", "above"), Labeller(None, None, 3), AboveTheMean())


def labelled(picture, reader, cuts=(), **options):
    lines, samples, bands = picture.shape
    calibrator = Calibrator(References.identity(bands, samples), Belt.of_spectra(np.zeros((100, bands))))
    labelling, done = Labelling(Geometry(samples, 1.0, 1.0), bands, **options), []
    for start, stop in pairwise(sorted({0, *cuts, lines})):
        tiles = Tiles.buffer(calibrator.most_tiles(stop - start), bands)
        count = calibrator.run(picture[start:stop].swapaxes(1, 2), tiles)
        done += labelling.add(start, tiles[:count], np.arange(start, stop + 1.0).tolist(), (reader, reader))
    done += labelling.flush()
    assert [start for start, _ in done] == sorted({0, *cuts})
    labels = np.zeros((lines, samples), np.uint8)
    for first, runs in done:
        for line, start, stop, label, _ in runs.tolist():
            labels[first + line, start:stop] = label
    return labels


def picture_of(seed):
    levels = np.random.default_rng(seed).choice(np.float32([0.31, 0.47, 0.89]), (60, 48, 3))
    return levels * (blobs(seed) > 0)[..., None]


@given(st.integers(0, 10_000), st.sets(st.integers(1, 59)))
def test_a_model_of_pieces_sees_each_whole_however_strips_are_cut_or_shared_out(seed, cuts):
    picture = picture_of(seed)
    expected = np.zeros(picture.shape[:2], np.uint8)
    for piece in pieces_of(picture[..., 0] > 0):
        expected[piece > 0] = AboveTheMean().label_piece(picture.swapaxes(1, 2), piece > 0)[piece > 0]
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(labelled(picture, BY_PIECE, cuts, workers=(pool, 2)), expected)


@given(st.integers(0, 10_000), st.sets(st.integers(1, 59)))
def test_pieces_too_long_to_wait_for_are_labelled_alike_however_strips_are_cut(seed, cuts):
    picture, sizes = picture_of(seed), {"first_look_mm": 8.0, "longest_mm": 30.0}
    labels = labelled(picture, BY_PIECE, cuts, **sizes)
    assert np.array_equal(labels, labelled(picture, BY_PIECE, **sizes))
    assert np.array_equal(labels >= FIRST_CLASS, picture[..., 0] > 0)


def test_split_and_merge_finds_a_dark_spot_with_no_model():
    picture = np.zeros((60, 48, 3), np.float32)
    picture[10:50, 10:40] = 0.8, 0.7, 0.3
    picture[20:28, 20:28] = 0.2, 0.12, 0.08
    labels = labelled(picture, reader_of(SplitMerge(method="split-merge"), None, 3), range(1, 60))
    assert np.array_equal(labels == FIRST_CLASS + 1, (picture[..., 0] > 0) & (picture[..., 0] < 0.5))
