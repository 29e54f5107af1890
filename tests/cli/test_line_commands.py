"""What the commands for a line refuse before they reach it."""

import os

import pytest

from tests.rigs.commands import inline


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("ctl . record --seconds 0", "seconds must be > 0"),
        ("ctl . fire 300", "valve must be <= 255"),
        ("ctl . lot \udce9t\udce9", "is not UTF-8"),
        ("demo --line . --product apples", "simulates fries, not apples"),
        ("demo --line . --classifier qda", "has its own model"),
    ],
    ids=ascii,
)
def test_a_mistake_is_named(starter, command, told):
    assert told in inline(*command.split(), cwd=starter, refused=True).stderr


def test_a_user_needs_no_name(starter, monkeypatch):
    for name in ("SUDO_USER", "LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 54_321)
    assert "is not running" in inline("ctl", starter, "stop", refused=True).stderr
