import base64
import shlex
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from inline.errors import InputError
from inline.files.labels import Labels, read_labels, write_labels
from inline.files.settings import parse_settings, read_settings
from inline.grading.recipe import Recipe
from inline.grading.verdicts import Piece
from inline.models.model import Model
from inline.web.operating.figures import odd_valves
from inline.web.operating.limits import compare, limits_of, with_limits
from inline.web.teaching.sheet import Sheet

CAPTURE = "teaching/spectrograph.hdr"
RECIPES = sorted((Path(__file__).parents[2] / "config").glob("*/recipe*.toml"))


def finished(site):
    while (job := site.get("teach/job").json)["state"] == "running":
        time.sleep(0.1)
    return job


def test_valves_are_odd_only_when_chance_and_the_belt_s_edges_do_not_explain_it():
    random = np.random.default_rng(0)
    feed = np.minimum(np.minimum(np.arange(64), np.arange(64)[::-1]) / 6, 1)
    for mean in (1, 10, 100, 10_000):
        assert not any(odd_valves(random.poisson(mean * feed).tolist()) for _ in range(100))
    shots = random.poisson(100 * feed)
    shots[20:23], shots[40], shots[0] = 400, 5, 500
    assert odd_valves(shots.tolist()) == {0: "more", 20: "more", 21: "more", 22: "more", 40: "fewer"}
    assert odd_valves([50]) == {}


@pytest.mark.parametrize("path", [*RECIPES, None], ids=lambda path: "/".join(path.parts[-2:]) if path else "empty")
def test_each_limit_of_each_shipped_recipe_changes_alone(path):
    text = path.read_text() if path else ""
    recipe = parse_settings(text, Recipe, Path("recipe.toml"))
    before = {limit.key: limit.value for limit in limits_of(recipe)}
    for key, value in before.items():
        wanted = 999.0 if value is None and key.endswith("max") else (value or 1) * 0.99
        edited = with_limits(text, recipe, {key: wanted})
        after = limits_of(parse_settings(edited, Recipe, Path("recipe.toml")))
        assert {limit.key: limit.value for limit in after} == before | {key: wanted}
        assert edited.count("#") == text.count("#")
    with pytest.raises(InputError, match="no limit models"):
        with_limits(text, recipe, {"models.spectrograph": 1})


def test_the_preview_holds_the_lot_to_a_changed_tolerance_across_a_restart():
    lengths_mm = [40.0, 80.0, 80.0, 80.0] * 1000
    pieces = [Piece(n, 20.0 * (n % 2500), 0, 600, mm, 9, 0, {}, [], 1) for n, mm in enumerate(lengths_mm)]
    old, new = (Recipe(tolerances=[{"name": "short", "share": most, "shorter_than_mm": 50}]) for most in (0.5, 0.1))
    found = compare(pieces, old, new)
    assert found["ejected"][0] < 10
    assert 0.08 < (1000 - found["limits"][1]["short"]) / (4000 - found["ejected"][1]) <= 0.1


def test_a_sheet_merges_splits_and_undoes_on_disk(tmp_path):
    sheet = Sheet(tmp_path / "labels.png", (2, 3))
    sheet.add(" green   peel ")
    sheet.paint(1, 1, np.array([0]))
    sheet.adopt(np.array([[1, 1, 1], [2, 2, 0]], np.uint8), 0, within=0)
    assert sheet.numbers.tolist() == [[2, 1, 2], [3, 3, 0]]
    sheet.rename(3, "green peel")
    sheet.adopt(np.array([[0, 1, 0], [1, 2, 2]], np.uint8), 0, within=1)
    stored = read_labels(sheet.path)
    assert stored.numbers.tolist() == [[2, 1, 2], [1, 3, 0]]
    assert stored.names == {1: "green peel", 2: "class 2", 3: "class 3"}
    for name in ("unknown", " ", "a\0b"):
        with pytest.raises(InputError, match="name"):
            sheet.rename(1, name)
    for _ in range(9):
        sheet.undo()
    assert (read_labels(sheet.path).numbers.any(), read_labels(sheet.path).names) == (False, {})
    for _ in range(9):
        sheet.redo()
    assert (Sheet(sheet.path, (2, 3)).numbers == stored.numbers).all()


def test_a_long_capture_is_shown_in_parts_and_labelled_in_one_file(site, folder):
    np.save(folder / "long.npy", np.random.default_rng(0).random((1500, 1024, 2), np.float32))
    place = {"capture": "long.npy", "page": 1, "belt": False}
    facts = site.get("teach/capture", **place).json
    assert (facts["pages"], facts["first_line"], facts["lines"]) == (2, 1024, 476)
    spectrum = site.get("teach/spectrum", **place, line=5, sample=7).json["reflectance"]
    assert spectrum == pytest.approx(np.load(folder / "long.npy")[1029, 7])
    assert sum(site.get("teach/variances", **place).json) == pytest.approx(1)

    theirs = np.zeros((1500, 1024), np.uint8)
    theirs[0, 0] = 9
    write_labels(folder / "long-labels.png", Labels(theirs, {9: "rot"}))  # by another program, while the page is open
    site.post("teach/edit", **place, edit="paint", number=9, first=1024, bits=base64.b64encode(b"\x40").decode())
    assert np.argwhere(read_labels(folder / "long-labels.png").numbers).tolist() == [[0, 0], [1025, 1]]
    assert "only 2 parts" in site.get("teach/capture", capture="long.npy", page=2).json["error"]


def test_an_empty_belt_opens_and_has_nothing_to_propose(site, folder):
    np.save(folder / "empty.npy", np.full((40, 40, 5), 0.2, np.float32))
    assert not any(site.get("teach/scores", capture="empty.npy").content)
    site.post("teach/propose", type="propose", capture="empty.npy")
    assert "no unlabelled product" in finished(site)["error"]


def test_a_model_is_sent_to_a_stopped_line_and_no_edit_is_overwritten(site, folder, starter, inline):
    shutil.copy(starter / "teaching" / "spectrograph-labels.png", folder / "teaching")
    site.post("teach/train", captures=[CAPTURE])
    assert "still going on" in site.post("teach/train", captures=[CAPTURE]).json["error"]
    site.post("teach/stop")
    assert finished(site)["state"] == "stopped"
    site.post("teach/train", captures=[CAPTURE])
    assert finished(site)["state"] == "done"
    model, recipe, before = site.get("teach/model").json, site.get("recipe").json, (folder / "recipe.toml").read_text()
    inline(*shlex.split(model["command"])[1:], cwd=folder)
    assert Model.load(folder / "new.model").class_names == tuple(one["name"] for one in model["classes"])

    sending = {"model": model["digest"], "recipe": recipe["digest"], "camera": "spectrograph"}
    assert "mould" in site.post("teach/send", **sending, classes=[["mould"], ["rot"]]).json["error"]
    assert (folder / "recipe.toml").read_text() == before
    assert site.get("recipe").json["last_change"] is None
    assert site.post("teach/send", **sending, classes=[[], ["rot"]], new_classes=["peel"]).json == {"running": False}
    sent = read_settings(folder / "recipe.toml", Recipe)
    assert sent.class_groups == [("rot",), ("peel",)]
    assert sent.models["spectrograph"].parent == folder / "models"

    stale = site.post("limits", digest=recipe["digest"], changes={"unknown_spot_mm2": 9})
    assert "changed meanwhile" in stale.json["error"]
    text = (folder / "recipe.toml").read_text()
    (folder / "recipe.toml").write_text(f"{text}# a note\n")
    assert "edited by other means" in site.post("go_back").json["error"]
    (folder / "recipe.toml").write_text(text)
    site.post("go_back")
    assert (folder / "recipe.toml").read_text() == before
