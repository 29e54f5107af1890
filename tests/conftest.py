import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
os.environ.pop("GENICAM_GENTL64_PATH", None)  # an installed GigE Vision producer would broadcast on the network


@pytest.fixture(scope="session")
def data():
    """The folder of real public data."""
    folder = Path(os.environ.get("INLINE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}; set INLINE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def inline():
    """Runs the command as a user does. With `refused=True` it must fail, and without a traceback."""

    def run(*arguments, refused=False, **options):
        command = [sys.executable, "-m", "inline", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode != 0) == refused, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def starter(inline, tmp_path_factory):
    """What `inline init` writes, with the quickest model. Only to be read."""
    folder = tmp_path_factory.mktemp("starter")
    inline("init", folder, "--classifier", "lda")
    return folder


@pytest.fixture
def line_folder(starter, tmp_path):
    """A simulated fry line of the test's own."""
    return shutil.copytree(starter, tmp_path / "line", ignore=shutil.ignore_patterns("teaching"))


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("CI"):
        print(f"\nCI allows no skip, and {len(skipped)} tests were skipped")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
