import shutil

import pytest

from tests.rigs.web import chromium, serving


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def folder(starter, tmp_path_factory):
    """A line with one unlabelled recording, for the tests of one file."""
    line = tmp_path_factory.mktemp("web") / "line"
    return shutil.copytree(starter, line, ignore=shutil.ignore_patterns("*-labels.png"))


@pytest.fixture(scope="module")
def site(folder):
    with serving("web", folder, "--port", 0, level=True) as served:
        yield served
