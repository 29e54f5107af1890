import gc
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from inline.line.priority import keep_freed_memory, step_aside
from tests.rigs.priority import TEST, come_first

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
os.environ.pop("GENICAM_GENTL64_PATH", None)  # an installed GigE Vision producer would broadcast on the network
signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job, children would ignore Ctrl-C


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
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "starter"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            inline("init", folder, "--classifier", "lda")
    return folder


@pytest.fixture
def line_folder(starter, tmp_path):
    """A simulated fry line of the test's own."""
    return shutil.copytree(starter, tmp_path / "line", ignore=shutil.ignore_patterns("teaching"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Workers take a file each, and one takes all the tests that need real time. What takes longest starts first."""

    def group_of(item):
        return "real time" if item.get_closest_marker("real_time") else item.nodeid.partition("::")[0]

    items.sort(key=lambda item: (group_of(item) != "real time", not item.get_closest_marker("lengthy")))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))


def pytest_collection_finish():
    """Collecting garbage, and getting fresh pages for arrays, would take a fifth of a worker's time."""
    keep_freed_memory()
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Where that is allowed, a test in real time comes before whatever else keeps the machine busy."""
    if not item.get_closest_marker("real_time"):
        return (yield)
    come_first(TEST)
    try:
        return (yield)
    finally:
        step_aside()


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = not hasattr(session.config, "workerinput") and reporter.stats.get("skipped")
    if skipped and os.environ.get("CI"):
        print(f"\nCI allows no skip, and {len(skipped)} tests were skipped")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
