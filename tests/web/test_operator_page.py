import re
import shutil
import signal

import pytest
from playwright.sync_api import expect

from inline.records.reading import open_records
from tests.rigs.daemon import edit, running
from tests.rigs.shifts import BRISK, eventually, unhurried
from tests.rigs.web import FEWER_FRAMES, TABLET, page_of, press

pytestmark = pytest.mark.lengthy
MARKUP = "<img src=x onerror=alert(1)>"
BELT_COLOURS = """() => {
  const canvas = document.getElementById("belt");
  const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  return new Set(pixels).size > 500 && pixels.includes(0xffffe34b);
}"""


@pytest.fixture(scope="module")
def daemon(folder):
    edit(shutil.copy(folder / "recipe.toml", folder / "other.toml"), {"name": MARKUP})
    with running(unhurried(folder, BRISK)) as started:
        started.wait_until_ready()
        yield started


@pytest.fixture(scope="module")
def page(browser, site, daemon):
    with page_of(browser, site.url, first_script=FEWER_FRAMES) as shown:
        yield shown


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)


def test_it_shows_the_belt_with_its_shots_and_the_ejected_pieces_with_reasons(page):
    shows(page, "#state", "Sorting")
    eventually(lambda: page.wait_for_timeout(250) or page.evaluate(BELT_COLOURS), 120)
    shows(page, "#readings", re.compile(r"Time left to fire\d+ ms"))
    shows(page, "#causes", re.compile("rot|damage|green|browning"))
    expect(page.locator("#valves .columns > div")).to_have_count(64)
    page.locator(".piece", has_text="mm²").first.click()
    shows(page, "dialog h2", re.compile(r"a spot of [\d.]+ mm², over"))
    press(page, "Close")
    assert page.evaluate("document.documentElement.scrollHeight") == 800 or page.locator("#notices li").count()


def test_lines_lost_are_shown_out_of_all_lines(page, site):
    now = eventually(lambda: (again := site.get("now").json)["status"] and again)
    now["status"] |= {"lines": 1000, "lines_lost": 30}
    page.route(re.compile("/api/now"), lambda route: route.fulfill(json=now))
    shows(page, "#readings", "Lines lost30of 1,000")
    page.unroute_all(behavior="wait")


def test_a_fault_appears_with_advice_and_clears(page, daemon):
    daemon.world.state["air"] = False
    shows(page, "#state", "Fault")
    shows(page, "#notices", "Air pressure is lost.Check the compressor")
    daemon.world.state["air"] = True
    shows(page, "#state", "Sorting")
    expect(page.locator("#notices")).not_to_contain_text("Air pressure")


def test_a_limit_is_previewed_applied_and_taken_back(page, daemon, folder):
    before = (folder / "recipe.toml").read_text()
    daemon.wait_for(lambda status: status["pieces"] > 150)
    press(page, "Limits")
    page.get_by_label("Length: at least").fill("500")
    shows(page, ".outcome .big", "→ 100.0%")
    assert (folder / "recipe.toml").read_text() == before
    page.get_by_label("Length: at most").fill("20")
    shows(page, ".outcome", "min (500) is above max (20)")
    expect(page.get_by_role("button", name="Apply")).to_be_disabled()

    page.get_by_label("Length: at most").fill("")
    page.get_by_label("Length: at least").fill("55")
    press(page, "Apply to the line")
    daemon.wait_for(lambda _: any("under 55" in (one["reason"] or "") for one in daemon.heard("verdict")))
    assert (folder / "recipe.toml").read_text() == before.replace("min = 15.0", "min = 55.0")
    expect(page.locator("dialog")).to_have_count(0)
    press(page, "Limits")
    press(page, "Go back")
    shows(page, "#toast", "as it was before")
    assert (folder / "recipe.toml").read_text() == before


def test_a_recipe_is_chosen_and_a_lot_opened_and_their_names_stay_text(page, daemon, folder):
    page.locator("#recipe").click()
    page.get_by_label(MARKUP).check()
    press(page, "Use this recipe")
    daemon.wait_for(lambda status: status["recipe"]["path"] == "other.toml")
    shows(page, "#recipe", MARKUP)
    page.locator("#lot").click()
    page.get_by_label("Lot name").fill(f"=1+1 {MARKUP}")
    page.keyboard.press("Enter")
    shows(page, "#lot", f"=1+1 {MARKUP}")
    press(page, "This lot")
    shows(page, "#trend", "ejected")
    assert page.locator("main img").count() == 0
    with open_records(folder / "line.toml") as records:
        assert "on the web page, from 127.0.0.1" in records.lots()[0]["who"]


def test_stop_test_a_valve_take_a_reference_clean_and_start(page, daemon):
    press(page, "Stop")
    shows(page, "#state", "Standby")
    daemon.world.state["maintenance"] = True
    daemon.wait_for(lambda status: status["gauges"]["reject"]["maintenance"])
    press(page, "Test valves")
    press(page, "7")
    shows(page, "dialog", "Fired valve 7")
    press(page, "Close")
    daemon.world.state["maintenance"] = False
    press(page, "References")
    press(page, "Take dark")
    shows(page, "dialog", "Taken just now, and in use")
    press(page, "Close")
    press(page, "Clean")
    shows(page, "#state", "Cleaning")
    press(page, "Start")
    shows(page, "#state", "Sorting")


def test_a_silent_line_or_server_never_looks_healthy(browser, site, page, daemon):
    page.goto("about:blank")
    with page_of(browser, site.url, TABLET, FEWER_FRAMES) as tablet:
        shows(tablet, "#state", "Sorting")
        assert tablet.evaluate("document.documentElement.scrollWidth") == TABLET["viewport"]["width"]
        daemon.process.send_signal(signal.SIGSTOP)
        shows(tablet, "#state", "No status")
        daemon.process.kill()
        shows(tablet, "#state", "Not running")
        site.process.terminate()
        shows(tablet, "#state", "No connection")
