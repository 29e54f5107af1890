import re

import numpy as np
import pytest
from playwright.sync_api import expect

from inline.files.labels import read_labels
from inline.settings.bundles import digest_of
from tests.rigs.daemon import running
from tests.rigs.shifts import BRISK, unhurried
from tests.rigs.web import TABLET, drag, page_of, press

pytestmark = pytest.mark.lengthy
MARKUP = "<img src=x onerror=alert(1)>"
LIT = """(id) => {
  const canvas = document.getElementById(id);
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const least = id === "plot" ? 765 : 270;
  const pixels = [...Array(data.length / 4).keys()];
  return pixels.filter((at) => data[4 * at] + data[4 * at + 1] + data[4 * at + 2] >= least);
}"""


@pytest.fixture
def labels_path(folder):
    path = folder / "teaching" / "spectrograph-labels.png"
    path.unlink(missing_ok=True)
    return path


@pytest.fixture(scope="module")
def truth(starter):
    return read_labels(starter / "teaching" / "spectrograph-labels.png")


def opened(page):
    expect(page.locator("#across option")).to_have_count(6)


def saved(page):
    expect(page.locator("#saved")).to_contain_text("Saved in")


def add_class(page, name):
    press(page, "Add")
    page.get_by_label("Name", exact=True).fill(name)
    page.keyboard.press("Enter")
    expect(page.locator(".class.chosen input")).to_have_value(name)


def test_an_unlabelled_recording_becomes_the_model_that_sorts(browser, site, folder, labels_path, truth):
    recipe_before = (folder / "recipe.toml").read_text()
    with page_of(browser, f"{site.url}teach") as page:
        opened(page)
        press(page, "Propose classes")
        expect(page.locator("#toast")).to_contain_text("new classes")
        proposed = read_labels(labels_path)
        for number in proposed.names:  # the simulator's truth stands for the technologist's eye
            seen = np.bincount(truth.numbers[proposed.numbers == number], minlength=2)
            name = page.get_by_label(f"Name of class {number}", exact=True)
            name.click()
            if seen[0] > seen[1:].sum():
                press(page, "Remove")
            else:
                name.fill(truth.names[seen[1:].argmax() + 1])
                name.press("Enter")
            saved(page)
        assert {"flesh", "rot"} <= set(read_labels(labels_path).names.values()) <= set(truth.names.values())

        press(page, "Train")
        page.locator("dialog .primary").click()
        expect(page.locator("dialog .big")).to_have_text(re.compile(r"9\d\.\d%"))
        with page.expect_response("**/model_picture*") as result:
            press(page, "See it on the picture")
        assert len(set(result.value.body())) > 4

        with running(unhurried(folder, BRISK | {"simulation.defective_share": 0.2})) as daemon:
            old = daemon.wait_until_ready()["recipe"]["models"]
            press(page, "Send to line")
            expect(page.locator("dialog")).to_contain_text("Counts as good product: flesh")
            press(page, "Send to the line")
            expect(page.locator("#toast")).to_contain_text("The line is using it now")
            (model,) = (folder / "models").iterdir()
            new = {"spectrograph": digest_of(model.read_bytes())}

            def verdicts():
                return [one for one in daemon.heard("verdict") if one["made_by"]["models"] == new]

            daemon.wait_for(lambda _: len(verdicts()) >= 120)
            whole = [one for one in verdicts() if not one["piece"]["in_gap"]]
            assert 0.08 < np.mean([one["verdict"] == "eject" for one in whole]) < 0.4  # a fifth is defective

            page.reload()
            press(page, "Go back")
            daemon.wait_for(lambda status: status["recipe"]["models"] == old)
            assert (folder / "recipe.toml").read_text() == recipe_before

            press(page, "Record the belt")
            page.get_by_label("Seconds").fill("0.3")
            press(page, "Record")
            expect(page.locator("#facts")).to_contain_text("with its own references")
            add_class(page, "flesh")
            kept = folder / page.locator("#capture").input_value()
            assert kept.is_relative_to(folder / "teaching")
            assert read_labels(kept.with_name("spectrograph-labels.png")).names == {1: "flesh"}
            assert kept.with_suffix(".raw").stat().st_nlink == 2


def test_selections_brush_undo_and_reload(browser, site, labels_path, truth):
    with page_of(browser, f"{site.url}teach#capture=teaching/spectrograph.hdr") as page:
        opened(page)
        drag(page, "#plot", (0.5, 0), (1, 0), (1, 1), (0, 1), (0, 0))
        everything = int(page.locator("#selected").inner_text().split()[0].replace(",", ""))
        assert everything > 0.9 * np.count_nonzero(truth.numbers)

        drag(page, "#plot", (0.42, 0), (1, 0), (1, 1), (0.42, 1))  # the bright end of the first component
        page.evaluate("new Promise(requestAnimationFrame)")
        lit = truth.numbers.ravel()[page.evaluate(LIT, "picture")]
        assert 1000 < len(lit) < everything
        assert np.mean(lit == 1) > 0.9
        assert not (lit == next(number for number, name in truth.names.items() if name == "rot")).any()

        press(page, "Select")
        drag(page, "#picture", (0.5, 0), (1, 0), (1, 0.1), (0, 0.1), (0, 0))
        few = set(page.evaluate(LIT, "plot"))
        drag(page, "#picture", (0.5, 0), (1, 0), (1, 0.3), (0, 0.3), (0, 0))
        assert set() < few < set(page.evaluate(LIT, "plot"))

        add_class(page, MARKUP)
        press(page, f"Label as {MARKUP}")
        saved(page)
        selected = read_labels(labels_path).numbers
        assert selected[:238][truth.numbers[:238] > 0].mean() > 0.95
        assert not selected[242:].any()

        add_class(page, "rot")
        press(page, "Brush")
        drag(page, "#picture", (0.01, 0.15), (0.99, 0.15))
        saved(page)
        brushed = read_labels(labels_path).numbers
        assert set(np.nonzero(brushed == 2)[0]) <= set(range(116, 125))
        assert 50 < (brushed == 2).sum() == (selected[brushed == 2] == 1).sum()  # and none on the belt

        page.reload()
        opened(page)
        expect(page.locator(".class input").first).to_have_value(MARKUP)
        for button, expected in (("Undo", selected), ("Redo", brushed)):
            press(page, button)
            saved(page)
            assert (read_labels(labels_path).numbers == expected).all()
        assert page.locator("main img").count() == 0


def test_a_finger_selects_and_reads_a_spectrum_on_a_tablet(browser, site, labels_path, truth):
    with page_of(browser, f"{site.url}teach#capture=teaching/spectrograph.hdr", TABLET) as page:
        opened(page)
        assert page.evaluate("document.documentElement.scrollWidth") == TABLET["viewport"]["width"]
        line, sample = np.argwhere(truth.numbers == 1)[500].tolist()
        scale = page.locator("#picture").bounding_box()["width"] / truth.numbers.shape[1]
        there = {"x": (sample + 0.5) * scale, "y": (line + 0.5) * scale}
        with page.expect_response("**/spectrum*") as answer:
            page.locator("#picture").tap(position=there)
        assert [len(values) for values in answer.value.json().values()] == [104, 98]
        page.get_by_role("button", name="Select", exact=True).tap()
        page.locator("#picture").tap(position=there)
        expect(page.locator("#selected")).to_contain_text("pixels selected")
