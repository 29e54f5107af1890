import json
import shutil
import socket
import stat
import time

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from inline.errors import InputError
from inline.line.control import is_running
from inline.web.access import Access
from inline.web.passwords import Passwords, Right, set_password
from tests.rigs.shifts import eventually, unhurried
from tests.rigs.web import page_of, press, serving

pytestmark = pytest.mark.lengthy
CAPTURE = "teaching/spectrograph.hdr"
ADD = {"capture": CAPTURE, "edit": "add", "name": "rot"}
LOOK, CHANGE = "only to look", "pässword to change"


@pytest.fixture(scope="module")
def locked(starter, inline, tmp_path_factory):
    line = shutil.copytree(starter, tmp_path_factory.mktemp("locked") / "line")
    for right, password in (("look", LOOK), ("change", CHANGE)):
        inline("web", line, "--set-password", right, input=f"{password}\n" * 2, start_new_session=True)
    with serving("web", line, "--port", 0, level=True) as served:
        yield line, served


def cookie_for(site, password):
    return {"cookie": site.post("session", password=password).headers["set-cookie"].split(";")[0]}


def test_it_listens_on_loopback_and_works_below_the_line_s_priority(folder):
    with serving("web", folder, "--port", 0) as site:
        process = psutil.Process(site.process.pid)
        assert {one.laddr.ip for one in process.net_connections("inet")} == {"127.0.0.1"}
        assert process.nice() >= 5
        site.post("teach/train", captures=[CAPTURE])
        eventually(lambda: [job for job in process.children() if job.nice() >= 15])


def test_any_other_address_needs_a_password(inline, folder):
    assert "need a password" in inline("web", folder, "--host", "0.0.0.0", refused=True, timeout=100).stderr


def test_a_port_in_use_is_named(inline, folder, site):
    assert f"port {site.port}" in inline("web", folder, "--port", site.port, refused=True, timeout=100).stderr


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"host": "other.example"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"content-type": "text/plain"}, 415),
        ({"content-type": "application/x-www-form-urlencoded"}, 415),
        ({"content-length": str(1 << 30)}, 413),
    ],
)
def test_what_another_site_could_send_changes_nothing(site, folder, headers, status):
    assert site.post("teach/edit", headers, **ADD).status == status
    assert not list(folder.glob("teaching/*.png"))


def test_other_sites_cannot_read_or_frame_it(site):
    assert site.get("now", {"sec-fetch-site": "cross-site"}).status == 403
    assert site.get("now", {"host": "other.example"}).status == 403
    assert site.get("teach/edit", **ADD).status == 405
    assert "frame-ancestors 'none'" in site.request("GET", "/").headers["content-security-policy"]


def test_nothing_outside_the_folder_is_read_or_written(site, folder, starter, tmp_path):
    np.save(tmp_path / "outside.npy", np.ones((4, 4, 3), np.float32))
    np.save(folder / "inside.npy", np.ones((4, 4, 3), np.float32))
    (folder / "link.npy").symlink_to(tmp_path / "outside.npy")
    (folder / "away").symlink_to(tmp_path)
    shutil.copy(folder / CAPTURE, folder / "half.hdr")
    (folder / "half.raw").symlink_to(starter / "teaching" / "spectrograph.raw")
    for name in (tmp_path / "outside.npy", f"../../{tmp_path.name}/outside.npy", "link.npy", "away/x.npy", "half.hdr"):
        assert "outside the line's folder" in site.get("teach/colour", capture=name).json["error"]
    assert site.get("teach/colour", capture="inside.npy").status == 200

    (folder / "inside-labels.png").symlink_to(tmp_path / "written.png")
    assert "outside the line's folder" in site.post("teach/edit", **ADD | {"capture": "inside.npy"}).json["error"]
    assert not (tmp_path / "written.png").exists()
    refusal = site.post("command", action="recipe", path=str(starter / "recipe.toml")).json["error"]
    assert "outside the line's folder" in refusal
    assert site.request("GET", "/static/../server.py").status == 404


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b"\xff", b'{"a":' * 100_000, b'{"action": "mark"}'], ids=len)
def test_a_malformed_command_is_refused_with_a_cause(site, body):
    answer = site.request("POST", "/api/command", body, {"content-type": "application/json"})
    assert (answer.status, bool(answer.json["error"])) == (400, True)


def test_a_client_that_stalls_holds_up_no_other(site):
    with socket.create_connection(("127.0.0.1", site.port)) as stalled:
        stalled.sendall(f"GET /api/teach/colour?capture={CAPTURE} HTTP/1.1\r\nhost: localhost\r\n\r\n".encode() * 50)
        assert stalled.recv(12) == b"HTTP/1.1 200"
        assert len(site.get("teach/colour", capture=CAPTURE).content) == 800 * 318 * 4


def test_changing_takes_more_than_looking(locked):
    line, site = locked
    assert site.get("now").status == site.get("now", {"cookie": "inline=x"}).status == 401
    looker, changer = cookie_for(site, LOOK), cookie_for(site, CHANGE)
    assert site.get("now", looker).status == site.get("now", changer).status == 200
    changes = "command limits go_back teach/edit teach/record teach/propose teach/train teach/send teach/stop"
    assert {site.post(path, looker).status for path in changes.split()} == {401}
    assert site.post("teach/stop", changer).status == 200

    stored = line / "line.state" / "passwords.json"
    assert stat.S_IMODE(stored.stat().st_mode) == 0o600
    assert LOOK not in json.dumps(json.loads(stored.read_text()))
    set_password(line / "line.toml", Right.CHANGE, CHANGE)
    assert (site.get("now", looker).status, site.get("now", changer).status) == (200, 401)


def test_the_page_asks_for_each_password_when_it_needs_it(locked, browser):
    with page_of(browser, f"{locked[1].url}teach") as page:
        page.get_by_label("Password").fill(LOOK)
        page.keyboard.press("Enter")
        expect(page.locator("#session")).to_contain_text("Looking only")
        page.get_by_label("Name of class 1", exact=True).fill("pulp")
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_contain_text("password that allows changes")
        page.get_by_label("Password").fill(CHANGE)
        press(page, "Sign in")
        expect(page.locator("#saved")).to_contain_text("Saved in")


def test_guessing_is_cut_short(locked):
    assert [locked[1].post("session", password="wrong").status for _ in range(6)] == [403] * 5 + [429]
    assert locked[1].post("session", password=LOOK).status == 429


def test_the_right_to_change_lapses_after_a_shift(tmp_path, monkeypatch):
    line = tmp_path / "line.toml"
    set_password(line, Right.CHANGE, CHANGE)
    Access(line, on_loopback=False)
    for password, cause in ((CHANGE, "must differ"), ("short", "from 8")):
        with pytest.raises(InputError, match=cause):
            set_password(line, Right.LOOK, password)
    passwords, now = Passwords.load(line), time.time()
    ticket = passwords.ticket(Right.CHANGE, "night shift")
    for hours, holder in ((11, (Right.CHANGE, "night shift")), (13, (Right.LOOK, "night shift")), (2400, None)):
        monkeypatch.setattr(time, "time", lambda hours=hours: now + 3600 * hours)
        assert passwords.holder_of(ticket) == holder


def test_the_demo_serves_its_line_and_takes_it_down_at_the_end(line_folder):
    with serving("demo", "--web", "--line", unhurried(line_folder), level=True) as demo:
        eventually(lambda: (status := demo.get("now").json["status"]) and status["pieces"], 240)
    assert demo.process.returncode == 0
    assert not is_running(line_folder / "line.toml")
