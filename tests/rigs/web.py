"""`inline web` as a process of its own, a plain HTTP client for it, and headless Chromium."""

import http.client
import json
import shutil
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import pytest

from inline.line.priority import dependent_command

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENT_MS = 120_000  # the first use compiles kernels
# Without a graphics card, drawing the live belt at its full rate takes much of a core.
FEWER_FRAMES = "requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 250)"
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


class Site:
    def __init__(self, url, process):
        self.url, self.process, self.port = url, process, urlsplit(url).port

    def request(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def get(self, path, /, headers=None, **query):
        return self.request("GET", f"/api/{path}?{urlencode(query)}", None, headers)

    def post(self, path, /, headers=None, **content):
        headers = {"content-type": "application/json", **(headers or {})}
        return self.request("POST", f"/api/{path}", json.dumps(content), headers)


@contextmanager
def serving(*arguments, level=False):
    """Runs `inline` with these arguments until it has named its pages' address. `level` is for a busy machine."""
    command = dependent_command(*arguments)
    if level:
        command[2:4] = [str(Path(__file__).with_name("level_web.py"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Site(process.stdout.readline().split()[-1], process)
        finally:
            process.terminate()


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENT_MS)
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=QUIET)) as browser,
    ):
        yield browser


@contextmanager
def page_of(browser, url, device=DESKTOP, first_script=""):
    """Fails on any script error, and on any request for what is not the site's own."""
    with closing(browser.new_context(**device)) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENT_MS)
        page.add_init_script(first_script)
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("response", lambda response: response.status in (404, 500) and faults.append(response.url))
        page.goto(url)
        try:
            yield page
        finally:
            assert not faults


def press(page, name):
    """The button of that name in the open dialog, or on the page while there is none."""
    within = page.locator("dialog[open], body:not(:has(dialog[open])) > :is(header, main)")
    within.get_by_role("button", name=name, exact=True).click()


def drag(page, selector, *points):
    """Through points given as shares of an element's width and height."""
    box = page.locator(selector).bounding_box()
    for index, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if not index:
            page.mouse.down()
    page.mouse.up()
