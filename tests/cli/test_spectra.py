import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.io import netcdf_file

from inline.files.captures import capture_writer, open_capture
from inline.files.labels import read_labels
from tests.rigs.commands import inline
from tests.twins import pictures, random_models

NM = np.linspace(430, 900, 48)


def formula(raw, dark, white):
    return (raw - dark.mean(axis=0)) / (white.mean(axis=0) - dark.mean(axis=0))


def write(path, strip, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    with capture_writer(path, strip.shape[2], strip.shape[1], np.uint16, NM, fields) as append:
        append(strip)
    return path


@pytest.fixture
def lumo(tmp_path):
    """A Lumo folder with a block of product, which has a patch of glare and one of foreign material."""
    rng = np.random.default_rng(0)
    references, scene = pictures.references(rng, len(NM), 70), pictures.blue_belt(rng, 50, 70, len(NM))
    scene[10:40, 10:60] = pictures.class_spectra(rng, rng.integers(0, 5, (30, 50)), len(NM))
    scene[12:15, 12:15, -1], scene[30:35, 30:35] = 2, np.linspace(0.9, 0.1, len(NM))
    references.white[0, 7, 3] = references.dark[0, 7, 3]
    for prefix, reflectance in {"": scene, "DARKREF_": 0 * scene[:4], "WHITEREF_": 1 + 0 * scene[:4]}.items():
        write(tmp_path / "scan" / "capture" / f"{prefix}scan.hdr", pictures.raw_of(reflectance, references), tint=2)
    return tmp_path / "scan", scene


def test_the_maize_kernel_calibrates_to_the_formula(data, tmp_path):
    raw, dark, white = sorted((data / "corn-kernel-raw").glob("*.hdr"))
    counts = [np.fromfile(path.with_suffix(".raw"), "<u2").reshape(31, 580, 43) for path in (raw, dark, white)]

    inline("calibrate", raw, "--dark", dark, "--white", white, "-o", tmp_path / "out.hdr")

    written = open_capture(tmp_path / "out.hdr")
    np.testing.assert_allclose(written.read(), formula(*counts), rtol=1e-6, atol=1e-6)
    assert np.array_equal(written.wavelengths_nm, open_capture(raw).wavelengths_nm)


def test_the_fx10_lines_calibrate_to_the_formula(data, tmp_path):
    counts = {}
    for name in ("capture", "black", "white"):
        with netcdf_file(data / "specim-fx10-lines" / f"{name}.nc", mmap=False) as file:
            counts[name] = file.variables[name][:]
        np.save(tmp_path / name, counts[name])

    inline("calibrate", "capture.npy", "--dark", "black.npy", "--white", "white.npy", "-o", "out.npy", cwd=tmp_path)

    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), formula(*counts.values()), rtol=1e-6, atol=1e-6)


def test_calibrate_finds_lumos_references_reports_dead_cells_and_blanks_the_belt_if_asked(lumo, tmp_path):
    folder, scene = lumo

    done = inline("calibrate", folder, "--background", "border", "--json", "-o", tmp_path / "out.npy")

    written = np.load(tmp_path / "out.npy")
    assert json.loads(done.stdout)["dead_cells"] == 1
    assert np.count_nonzero(written.any(axis=2)) == 30 * 50
    np.testing.assert_allclose(written[15:40, 10:60], scene[15:40, 10:60], atol=1e-3)


def test_a_photographs_references_hold_pixel_by_pixel(tmp_path):
    light = np.linspace(50, 110, 20).round()[:, None, None] * np.ones((20, 30, 3))
    for name, counts in {"photo": 10 + light, "dark": 10 + 0 * light, "white": 10 + 2 * light}.items():
        Image.fromarray(counts.astype(np.uint8)).save(tmp_path / f"{name}.png")

    inline("calibrate", "photo.png", "--dark", "dark.png", "--white", "white.png", "-o", "out.npy", cwd=tmp_path)

    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), np.full((20, 30, 3), 0.5), rtol=1e-6)


def test_calibrate_refuses_references_that_do_not_belong_and_spares_its_inputs(lumo, tmp_path):
    folder, _ = lumo
    white, out = folder / "capture" / "WHITEREF_scan.hdr", tmp_path / "out.hdr"
    counts = open_capture(white).read()
    for arguments, cause in [
        ((folder, "--white", write(tmp_path / "a.hdr", counts, tint=4), "-o", out), "is 4000 µs, but"),
        ((folder, "--white", write(tmp_path / "b.hdr", counts[..., :60]), "-o", out), "60 samples × 48 bands, but"),
        ((folder, "--white", write(tmp_path / "c.hdr", np.minimum(2 * counts, 4095)), "-o", out), "saturated"),
        ((tmp_path / "a.hdr", "--white", white, "-o", out), "give --dark"),
        ((folder, "-o", white), "would replace the input"),
    ]:
        assert cause in inline("calibrate", *arguments, refused=True).stderr
    assert not out.exists()


def test_classify_writes_the_trained_numbers_and_unknown_only_if_asked(lumo, tmp_path):
    (folder, scene), model = lumo, random_models.model("linear", np.random.default_rng(0), NM)
    model.save(tmp_path / "m.model")
    expected = np.array(model.class_numbers)[model.predict(scene[15:40, 10:60].reshape(-1, len(NM)))]

    inline("classify", folder, "--model", tmp_path / "m.model", "-o", tmp_path / "plain.npy")
    done = inline("classify", folder, "--model", "m.model", "--unknown", "--json", "-o", "shown.png", cwd=tmp_path)

    plain, shown = np.load(tmp_path / "plain.npy"), read_labels(tmp_path / "shown.png")
    assert np.count_nonzero(plain) == np.isin(plain[10:40, 10:60], model.class_numbers).sum() == 30 * 50
    assert (plain[15:40, 10:60].ravel() == expected).mean() > 0.99
    assert shown.names[11] == "unknown"
    assert (shown.numbers[30:35, 30:35] == 11).all()
    assert (shown.numbers != plain).sum() == json.loads(done.stdout)["classes"][-1]["pixels"] < 50


def test_results_are_utf_8_in_any_locale_and_for_any_name(tmp_path):
    name = os.fsdecode(b"caf\xe9.npy")
    np.save(tmp_path / name, np.pad(np.ones((9, 9)), 9))
    command, environment = [sys.executable, "-m", "inline", "sort", name, name], {"PYTHONIOENCODING": "ascii"}

    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | environment, encoding="utf-8")

    assert "area mm²" in printed
    assert printed.count("caf\ufffd.npy") == 2


def test_help_cuts_no_summary_short_and_a_missing_file_is_named_plainly(tmp_path):
    assert [row for row in inline("--help").stdout.splitlines()[1:] if row.endswith("...")] == []
    refusal = inline("classify", "a.npy", "--model", "m", "-o", "b.png", refused=True, cwd=tmp_path).stderr
    assert refusal == "inline: m: No such file or directory\n"
