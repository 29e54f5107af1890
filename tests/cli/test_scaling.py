"""Results do not depend on the cores or on where strips are cut, and memory does not grow with a capture."""

import json
import os
import time

import numpy as np
import pytest
from PIL import Image

from inline import parallel
from inline.errors import InputError
from inline.files.captures import open_capture
from inline.files.labels import read_labels
from inline.grading import sorting
from inline.segmentation import methods, sources
from inline.spectra import references
from inline.spectra.scans import open_scan
from inline.training import examples
from inline.training.options import TrainingOptions
from tests.rigs.commands import inline
from tools.benchmarks.commands import cost_of
from tools.benchmarks.recordings import PATTERN_LINES, Belt

pytestmark = pytest.mark.lengthy
BELT = Belt(101, 12, 3, piece=(30, 10))
LINES = 3 * PATTERN_LINES
REFERENCES = "--dark", "dark.npy", "--white", "white.npy"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("belt")
    BELT.write_references(folder)
    BELT.write(folder / "belt.bil", LINES)
    BELT.write_labels(folder / "labels.png", LINES)
    inline("train", "belt.bil", *REFERENCES, "--labels", "labels.png", "-o", "belt.model", cwd=folder)
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "calibrate belt.bil --background border -o out.npy",
        "classify belt.bil --model belt.model --unknown -o out.npy",
        "sort belt.bil belt.bil --model belt.model",
        "segment belt.bil belt.bil --method fcm --no-draw -o out.npy",
        "train belt.bil belt.bil --labels labels.png labels.png --classifier knn --per-class 50 -o out.npy",
    ],
    ids=lambda command: command.split()[0],
)
def test_many_cores_and_thin_strips_give_the_same_as_one(command, folder, monkeypatch):
    def result(cores):
        monkeypatch.setenv(parallel.SETTING, str(cores))
        report = json.loads(inline(*command.split(), *REFERENCES, "--json", cwd=folder).stdout)
        report.pop("speed", None)
        for found in report.get("classes", ()):
            found["spectrum"] = np.round(found.get("spectrum", 0), 5).tolist()
        return report, [path.read_bytes() for path in sorted(folder.glob("out*.npy"))]

    monkeypatch.setattr(methods, "EXCERPT_VALUES", 100_000)
    alone = result(1)
    monkeypatch.setattr(references, "STRIP_BYTES", 7 * 4 * BELT.samples * BELT.bands)
    monkeypatch.setattr(sources, "STRIP_VALUES", 5 * BELT.samples * BELT.bands)
    assert result(3) == alone


@pytest.mark.parametrize("suffix", [".bip", ".bsq", ".npy", ".tif"])
@pytest.mark.parametrize("belt", [BELT, Belt(97, 3, 2, "uint8")], ids=["counts", "colour"])
def test_every_layout_reads_the_same_lines(belt, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr("inline.files.captures.LEAST_FOR_KERNEL", 1)
    monkeypatch.setattr("inline.files.arrays.STRIP_VALUES", 5000)
    capture = open_capture(belt.write(tmp_path / f"belt{suffix}", PATTERN_LINES))
    for lines in (slice(0, None), slice(7, 40), slice(150, 999)):
        assert np.array_equal(capture.read(lines.start, lines.stop), belt.pattern[lines])


def test_a_batch_that_moves_to_processes_keeps_its_order_and_its_refusals(folder, monkeypatch):
    captures = [BELT.write(folder / f"part {lines}.npy", lines).name for lines in (50, 160, 300, 90, 200)]
    command = "sort", *captures, *REFERENCES, "--model", "belt.model"
    monkeypatch.setenv(parallel.SETTING, "1")
    alone = inline(*command, cwd=folder).stdout
    monkeypatch.setenv(parallel.SETTING, "2")
    monkeypatch.setattr(parallel, "WORTH_PROCESSES_S", 0)
    assert inline(*command, cwd=folder).stdout == alone
    with pytest.raises(InputError, match="gone: no such file"):
        list(parallel.in_processes(open_capture, [folder / "belt.bil"] * 3 + [folder / "gone"]))
    assert [*parallel.in_processes(eval, ["__import__('os').getpid()"] * 4)].count(os.getpid()) == 2


def test_threads_work_only_a_little_ahead_of_their_reader(monkeypatch):
    monkeypatch.setenv(parallel.SETTING, "2")
    begun = []
    results = parallel.in_threads(lambda item: begun.append(item) or parallel.cores(), range(100))
    assert next(results) == 1  # and share out nothing themselves
    time.sleep(0.05)
    results.close()
    assert len(begun) <= 5
    monkeypatch.setenv(parallel.SETTING, "all")
    with pytest.raises(InputError, match="INLINE_CORES must be a number"):
        parallel.cores()


def test_an_endless_piece_is_cut_into_lengths(folder, monkeypatch):
    monkeypatch.setattr(sorting, "LONGEST_LINES", 100)
    monkeypatch.setattr(sorting, "LONGEST_PIXELS", 0)
    done = inline("sort", "belt.bil", *REFERENCES, "--background", "none", "--json", cwd=folder)
    areas = [piece["area_mm2"] for piece in json.loads(done.stdout)["pieces"]]
    assert (len(areas), sum(areas)) == (5, LINES * BELT.samples)


def test_so_is_a_clump_that_is_to_be_taken_apart(folder, monkeypatch):
    monkeypatch.setattr(sorting, "CLUMP_WIDTHS", 2)
    (folder / "wide.toml").write_text("piece_width_mm = 50.0")
    done = inline(
        "sort", "belt.bil", *REFERENCES, "--background", "none", "--recipe", "wide.toml", "--json", cwd=folder
    )
    pieces = json.loads(done.stdout)["pieces"]
    assert sum(piece["area_mm2"] for piece in pieces) == LINES * BELT.samples
    assert max(piece["length_mm"] for piece in pieces) < 150


def test_a_long_capture_gives_its_labelled_pixels_in_stretches(folder, monkeypatch):
    scan = open_scan(*(folder / name for name in ("belt.bil", "dark.npy", "white.npy")))
    labels = read_labels(folder / "labels.png")
    labels.numbers[100:400] = 0
    whole = examples.gather([(scan, labels)], TrainingOptions())
    monkeypatch.setattr(examples, "STRETCH_PIXELS", 50 * BELT.samples)
    parted = examples.gather([(scan, labels)], TrainingOptions())
    assert np.array_equal(parted.places, np.flatnonzero(labels.numbers))
    assert np.array_equal(parted.labelled.features, whole.labelled.features)
    assert np.array_equal(parted.labelled.groups["block"], whole.labelled.groups["block"])
    assert 0 < len(parted.unlabelled.classes) < len(whole.unlabelled.classes)


@pytest.mark.parametrize("command", ["calibrate", "classify", "sort", "train", "segment"])
def test_memory_does_not_grow_with_the_capture(command, tmp_path):
    """The capture is mostly a hole in its file, which reads as black. The output or the labels would be 400 MB."""
    lines, samples, belt = 10_000 if command == "calibrate" else 100_000, 4096, Belt(4096, 3, 2, "uint8")
    header = belt.write(tmp_path / "long.hdr", 1)
    header.write_text(header.read_text().replace("lines = 1\n", f"lines = {lines}\n"))
    product = belt.pattern * (belt.truth > 0)[:, None]
    with (tmp_path / "long.raw").open("wb") as file:
        file.write(product.data)
        file.truncate(lines * samples * 3)
    labels = np.lib.format.open_memmap(tmp_path / "labels.npy", "w+", np.uint8, (lines, samples))
    labels[:PATTERN_LINES] = belt.truth
    (tmp_path / "nowhere.raw").symlink_to(os.devnull)
    if command in ("classify", "sort"):
        np.save(tmp_path / "short.npy", product[:80, :, :300].swapaxes(1, 2) / 255)
        Image.fromarray(belt.truth[:80, :300]).save(tmp_path / "short.png")
        inline("train", "short.npy", "--labels", "short.png", "-o", "m", cwd=tmp_path)
    options = {
        "calibrate": ["-o", tmp_path / "nowhere.raw"],
        "classify": ["--model", tmp_path / "m", "-o", tmp_path / "found.png"],
        "sort": ["--model", tmp_path / "m"],
        "segment": ["--method", "fcm-majority", "--no-draw", "-o", tmp_path / "found.png"],
        "train": ["--labels", tmp_path / "labels.npy", "-o", tmp_path / "m"],
    }
    assert cost_of(command, header, *options[command], cores=1).peak_mb < (700 if command == "train" else 500)
