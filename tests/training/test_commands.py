import json
import re
import shlex

import numpy as np
import pytest
from PIL import Image

from inline.cli.teaching_options import class_names, crop_range
from inline.errors import InputError
from inline.files.captures import capture_writer
from inline.files.labels import Labels, write_labels
from inline.models.model import Model
from inline.training.compare import compare
from inline.training.options import TrainingOptions
from tests.rigs.commands import inline
from tests.training.samples import example, fries, tray

NAME = "<script>[b]$x$"


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate("ab"):
        cube, numbers = tray(seed)
        with capture_writer(tmp_path / f"{name}.hdr", 62, 6, "f4", np.arange(450, 750, 50), {"tint": 2}) as append:
            append(cube.swapaxes(1, 2))
        write_labels(tmp_path / f"{name}.png", Labels(numbers, {1: "flesh"}))
    return tmp_path


def test_train_info_and_classify(folder):
    done = inline(
        *("train", "a.hdr", "b.hdr", "--labels", "a.png", "b.png", "-o", "m", "--name", f"2={NAME}"), cwd=folder
    )
    assert "Held out by capture, in 2 folds" in done.stdout
    assert NAME in done.stdout
    assert re.search(r"Speed on this machine: [\d,]+ lines/s of 62 × 6", done.stdout)

    page = (folder / "m.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;[b]$x$" in page
    assert [source[:22] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/png;base64,"] * 9

    facts = json.loads(inline("info", "m", "--json", cwd=folder).stdout)
    assert (facts["bands"], facts["class_names"], facts["class_numbers"]) == (6, ["flesh", NAME, "5"], [1, 2, 5])
    assert facts["scores"]["validation"]["confusion"] == (1280 * np.eye(3)).tolist()
    inline("classify", "a.hdr", "--model", "m", "-o", "found.npy", cwd=folder)
    assert np.array_equal(np.load(folder / "found.npy"), tray()[1])


def test_repeated_flags_and_json(folder):
    arguments = "a.hdr b.hdr --labels a.png --labels=b.png -o m --classifier knn --set k=1 --merge bad=2,5 --bands 4"
    result = json.loads(inline("train", *arguments.split(), "--json", cwd=folder).stdout)
    assert (result["parameters"]["k"], result["speed"]["bands"], len(result["chosen_bands"])) == (1, 4, 4)
    assert Model.load(folder / "m").class_names == ("flesh", "bad")


def test_info_on_a_capture(folder):
    facts = json.loads(inline("info", "a.raw", "--json", cwd=folder).stdout)
    assert [facts[key] for key in ("lines", "samples", "bands", "exposure_us")] == [52, 62, 6, 2000]
    assert facts["wavelengths_nm"] == [450, 500, 550, 600, 650, 700]
    assert "52 lines × 62 samples × 6 bands of float32" in inline("info", "a.hdr", cwd=folder).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.hdr --labels a.png -o a.raw", "would replace the input"),
        ("a.hdr --labels a.png -o m --report a.png", "would replace the input"),
        ("a.hdr b.hdr --labels a.png -o m", "there are 1 for 2"),
    ],
)
def test_a_refusal_changes_no_file(folder, arguments, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert cause in inline("train", *arguments.split(), refused=True, cwd=folder).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_references_that_were_forgotten_are_noticed(folder):
    for name, counts in {"raw": 100 + 3000 * tray()[0], "dark": 100, "white": 3100}.items():
        np.save(folder / name, np.broadcast_to(counts, (52, 62, 6)).astype(np.uint16))
    references = "--dark", "dark.npy", "--white", "white.npy"
    for taught, given, cause in ((references, (), "give --dark and --white"), ((), references, "taught on raw counts")):
        inline("train", "raw.npy", *taught, "--labels", "a.png", "--folds", 2, "-o", "m", cwd=folder)
        for command in (["classify", "-o", "found.png"], ["sort"]):
            inline(*command, "raw.npy", *taught, "--model", "m", cwd=folder)
            assert cause in inline(*command, "raw.npy", *given, "--model", "m", refused=True, cwd=folder).stderr


def test_compare_recommends_what_train_accepts(folder):
    colour = np.rint(tray()[0][..., :3] * 255).astype(np.uint8).repeat(2, axis=0).repeat(3, axis=1)
    Image.fromarray(colour).save(folder / "colour.png")
    arguments = "a.hdr --labels a.png --classifier lda --classifier qda --rgb colour.png --lines-per-s 1"
    printed = inline("compare", *arguments.split(), cwd=folder).stdout
    best = re.search(r"none +snv +snv-mod +rgb\n +\w+ (.*)", printed)[1].split()
    assert min(map(float, best)) > 95  # in RGB too, so the labels were carried over to the right places
    assert "Recommendation" in (folder / "comparison.html").read_text("utf-8")
    inline("train", "a.hdr", "--labels", "a.png", "-o", "m", *shlex.split(printed.splitlines()[-1]), cwd=folder)


def test_compare_finds_that_spectra_beat_colour():
    done = compare([fries()], TrainingOptions(folds=2), ["lda", "qda"], ["snv-mod", "d1"])
    assert len(done.results) == 6
    for result in done.results:
        faint = next(own for own in result.validation.classes if own.name == "faint greening")
        assert faint.alpha > 0.5 if result.preprocess == "rgb" else faint.alpha < 0.2
    assert done.recommendation.result.preprocess != "rgb"


def test_compare_says_when_nothing_keeps_up():
    done = compare([example(*tray())], TrainingOptions(folds=2, lines_per_s=1e12), ["lda"], ["none"])
    assert not done.recommendation.keeps_up
    assert "not compared" in done.rgb_source


def test_names_and_ranges_as_people_type_them():
    assert class_names(["1=flesh, 2=rot, soft", "3=peel"], ["bad = peel,4"]) == {
        "1": "flesh",
        "2": "rot, soft",
        "3": "bad",
        "4": "bad",
    }
    assert crop_range("450-870") == crop_range("450,870") == crop_range("450 – 870.0 nm") == (450, 870)
    with pytest.raises(InputError, match="shortest and longest"):
        crop_range("870-450")
