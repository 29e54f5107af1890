import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from inline.errors import InputError
from inline.models.model import Model
from tests.twins import random_models

NM = np.linspace(430, 900, 40)


@pytest.fixture(scope="module")
def stored():
    return random_models.model("two-stage", np.random.default_rng(0), NM).to_bytes()


def rewritten(data, edit):
    """`edit` changes the header, as JSON, or the other entries, in place."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    header, result = json.loads(entries.pop("header.json")), io.BytesIO()
    edit(header, entries)
    with zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in ({"header.json": json.dumps(header)} | entries).items():
            archive.writestr(name, content)
    return result.getvalue()


def swapped(data, name, array):
    np.save(file := io.BytesIO(), array, allow_pickle=True)
    return rewritten(data, lambda _, entries: entries.update({name: file.getvalue()}))


def test_a_model_comes_back_whole_and_gives_the_same_bytes(stored, tmp_path):
    Model.from_bytes(stored).save(tmp_path / "fries.model")

    model = Model.load(tmp_path / "fries.model")

    assert model.to_bytes() == stored
    assert (model.class_numbers, model.wavelengths_nm) == ((2, 4, 6, 8, 10), tuple(NM))


def test_a_file_of_format_1_still_gives_the_answers_that_it_was_stored_with():
    model = Model.load(Path(__file__).with_name("format-1.model"))  # every form, with random weights
    spectra = np.array(model.scores["spectra"])

    np.testing.assert_allclose(model.class_scores(spectra), model.scores["scores"], atol=1e-4)
    assert model.predict(spectra, unknown=True).tolist() == model.scores["classes"]


def test_damage_anywhere_is_refused_or_changes_nothing(stored):
    rng, refused = np.random.default_rng(1), 0
    for place in [*rng.integers(0, len(stored), 150), *range(len(stored) - 150, len(stored))]:
        damaged = bytearray(stored)
        damaged[place] ^= 1 << rng.integers(8)
        with pytest.raises(InputError):
            Model.from_bytes(stored[:place])
        try:
            assert Model.from_bytes(bytes(damaged)).to_bytes() == stored
        except InputError:
            refused += 1
    assert refused > 150


def test_no_array_can_be_swapped_for_one_that_does_not_fit(stored):
    for name in zipfile.ZipFile(io.BytesIO(stored)).namelist()[1:]:
        for array in (
            np.ones(1),
            np.ones((2, 3)),
            np.ones((0, 0, 0)),
            np.array(3),
            np.array(["a"]),
            np.full(5, np.nan),
        ):
            with pytest.raises(InputError, match="damaged"):
                Model.from_bytes(swapped(stored, name, array))


def test_code_in_a_model_file_is_never_run(stored, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for data in (pickle.dumps(Trap()), swapped(stored, "0.npy", np.array([Trap()]))):
        with pytest.raises(InputError, match="not a model file"):
            Model.from_bytes(data)
    assert not (tmp_path / "ran").exists()


def nest(header, _):
    for _ in range(9):
        header["content"]["form"] = {"form": "ensemble", "members": [header["content"]["form"]]}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda header, _: header.update(version=2, content=[]), "format 2, newer than this release's 1"),
        (lambda header, _: header.update(kind="references"), "is a references file, not a model file"),
        (lambda header, _: header["content"].update(bands=41), "wavelengths do not fit"),
        (lambda header, _: header["content"].update(class_names=["a"]), "differ in classes"),
        (lambda header, _: header["content"]["preprocessing"].update(smoothing=4), "fries.model .*smoothing"),
        (lambda header, _: header["content"]["form"].update(form="script"), "damaged"),
        (lambda header, _: header.update(padding=" " * 9_000_000), "too large"),
        (lambda _, entries: entries.update(dict.fromkeys(map(str, range(5000)), b"")), "too large"),
        (lambda _, entries: entries.update({"header.json": '{"content":' + "[" * 99_999}), "damaged"),
        (nest, "nested too deeply"),
    ],
)
def test_a_file_that_this_release_cannot_run_is_refused_with_the_cause(stored, edit, cause):
    with pytest.raises(InputError, match=cause):
        Model.from_bytes(rewritten(stored, edit), "fries.model")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.model").open("wb") as file:
        file.truncate(2**40)

    with pytest.raises(InputError, match="too large"):
        Model.load(tmp_path / "huge.model")
