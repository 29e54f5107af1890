"""Every example in the manual is run or validated, by what follows its opening fence.

| Fence       | Is                                                                                     |
|-------------|----------------------------------------------------------------------------------------|
| `sh`        | Run in bash, with the page's others, in a folder from `inline init`                    |
| `sh parsed` | Only parsed, since it needs hardware, root, a person or minutes                        |
| `python`    | Run in that folder                                                                     |
| `toml`      | Read as a recipe, or as part of a line file                                            |
| none        | A diagram or a command's output, which may hold no command                             |

To be quick, examples run with `ECONOMIES`. With INLINE_MANUAL_IN_FULL=1 they run as written, which takes minutes.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import chdir, redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path
from string import Template

import numpy as np
import pytest
import typer

from inline.cli.main import app
from inline.files.settings import read_settings
from inline.grading.recipe import Recipe
from inline.settings.line import LineFile
from tests.manual.pages import PAGES, ROOT, examples, page, quoted
from tests.manual.shell import run_script
from tests.rigs.commands import called
from tests.rigs.daemon import edit, running
from tests.rigs.shifts import all_up, free_ports, unhurried

pytestmark = pytest.mark.lengthy
IN_FULL = bool(os.environ.get("INLINE_MANUAL_IN_FULL"))
ECONOMIES = {
    r"inline init (\w+)$": r'cp -r "$STARTER" \1',  # which the same command made
    r"inline demo (?!.*--line)": 'inline demo --line "$SLOW_LINE" ',
    r"--seconds \d+": "--seconds 1",
    r"\bsvc\b": "lda",
    r"inline compare": "inline compare --classifier lda --preprocess none",
}
NEEDS_DAEMON = re.compile(r"inline (run|ctl|status|watch|report) |ipc://")
ENDLESS = ("watch", "web")
TRIES = 5


def test_no_example_goes_unchecked():
    assert {example.kind for example in examples()} <= {"sh", "sh parsed", "python", "toml", ""}
    assert 2 * len(examples()) == sum(len(re.findall("```|~~~", page(name))) for name in PAGES)
    code = re.compile(r"^\s*(inline |python|tools/|import |from \S+ import|\[[\w.\[\]]+\]$|\w+ = )", re.MULTILINE)
    assert [str(example) for example in examples("") if code.search(example.source)] == []


@cache
def idle_command_line():
    """It parses, and does nothing."""

    def idle(command):
        command.callback = None
        for inner in getattr(command, "commands", {}).values():
            idle(inner)
        return command

    return idle(typer.main.get_command(app))


def require_known_files(words):
    """Those of the checkout that a command names."""
    names = [word for word in words if re.match(r"(config|docs|drivers|tests|tools)/", word)]
    assert [name for name in names if not (ROOT / name).exists()] == []
    if words[:2] == ["python", "-m"]:
        module = ROOT.joinpath(*words[2].split("."))
        assert module.with_suffix(".py").exists() or (module / "__main__.py").exists(), words


@pytest.mark.parametrize("example", examples("sh", "sh parsed"), ids=str)
def test_commands_parse_as_written(example, tmp_path, monkeypatch):
    subprocess.run(["bash", "-nc", example.source], check=True)
    monkeypatch.chdir(tmp_path)
    variables = dict(re.findall(r'^(\w+)="(.*)"$', page(example.page), re.MULTILINE))
    for typed in Template(example.source).safe_substitute(variables).replace("\\\n", " ").splitlines():
        words = shlex.split(typed, comments=True)
        require_known_files(words)
        for word in (word for word in words if word.endswith((".pem", ".key"))):
            Path(Path(word).name).touch()
        if words[:1] in (["inline"], ["tools/demo"]):
            idle_command_line().main(["demo"] * (words[0] != "inline") + words[1:], standalone_mode=False)


@pytest.mark.parametrize("name", PAGES)
def test_commands_and_options_in_the_prose_exist(name):
    def options_of(command):
        own = {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)} | {"--help"}
        return own.union(*map(options_of, getattr(command, "commands", {}).values()))

    of_tools = "".join(path.read_text("utf-8") for path in (ROOT / "tools").rglob("*.py"))
    for span in quoted(name):
        command, words = idle_command_line(), span.split()
        require_known_files(words)
        flags = set(re.findall(r"(?<!\S)--[a-z][a-z0-9-]*", span))
        if words[0] == "inline" and len(words) > 1 and not words[1].startswith("-"):
            assert flags <= options_of(command.commands[words[1]]), span
        elif words[0].startswith("--") or words[0] in command.commands:
            unknown = flags - options_of(command)
            assert [flag for flag in unknown if f"{flag[2:].replace('-', '_')}:" not in of_tools] == [], span


@pytest.mark.parametrize("example", examples("toml"), ids=str)
def test_settings_are_valid(example, starter, tmp_path):
    settings = tomllib.loads(example.source)
    if settings.keys() <= Recipe.model_fields.keys():
        (tmp_path / "recipe.toml").write_text(example.source)
        assert read_settings(tmp_path / "recipe.toml", Recipe).model_fields_set == settings.keys()
        return
    hardware = "spectral" in settings.get("cameras", {})
    shutil.copy(ROOT / "config" / ("hardware" if hardware else "fries") / "line.toml", tmp_path)
    (tmp_path / "fx10.wls").write_text("".join(f"{nm:.2f} 5.5\n" for nm in np.linspace(397, 1004, 448)))
    (tmp_path / "teaching").symlink_to(starter / "teaching")
    tables = {name: tomllib.loads(example.source) for name in re.findall(r"^\[([\w.]+)\]", example.source, re.M)}
    for name in tables:
        for key in name.split("."):
            tables[name] = tables[name][key]
    assert tables
    assert LineFile.read(edit(tmp_path / "line.toml", tables)).line.model_fields_set >= settings.keys()


@pytest.fixture(scope="module")
def daemon(starter, tmp_path_factory):
    """The one running line of all the pages."""
    folder = shutil.copytree(starter, tmp_path_factory.mktemp("manual") / "fryline")
    unhurried(folder, {"network.control_port": free_ports(1)[0], "simulation.maintenance": True})
    with running(folder) as daemon:
        daemon.wait_for(all_up, 240)
        yield daemon
        assert daemon.stop() == 0


class Reader:
    """Someone who types in a page's examples. Whatever they say to a running line goes to the shared one."""

    def __init__(self, daemon):
        self.daemon, self.seen = daemon, ""

    def inline(self, words, folder):
        if NEEDS_DAEMON.match(f"inline {words[0]} "):
            assert words[0] != "run" or LineFile.read(Path(folder, words[1]))
            folder, port = self.daemon.file.path.parent, self.daemon.file.line.network.control_port
            words = [word.replace("HOST:5556", f"127.0.0.1:{port}") for word in words]
        if words[0] == "run":
            return 0
        if words[0] in ENDLESS:
            self.glance([sys.executable, "-m", "inline", *words, *["--port", "0"] * (words[0] == "web")], folder)
            return 0
        # A busy machine can put a line in fault for a moment.
        for tries_left in reversed(range(TRIES if words[0] == "ctl" else 1)):
            if (done := called(*words, cwd=folder)).returncode == 0:
                break
            assert tries_left, f"inline {shlex.join(words)}\n{done.stderr}"
            self.daemon.wait_for(lambda status: not status["faults"])
        self.seen += done.stdout
        return 0

    def python(self, source, folder):
        if "while True" in source:
            self.daemon.ask("start")
            self.glance([sys.executable, "-c", source, re.search(r"ipc://[\w./]+", source)[0]], folder)
            return
        with chdir(folder), redirect_stdout(printed := StringIO()):
            exec(compile(source, "the example", "exec"), {})
        self.seen += printed.getvalue()

    def glance(self, command, folder):
        """Reads the first line from a program that never ends, and presses Ctrl-C."""
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as one:
            try:
                self.seen += (first := one.stdout.readline())
                assert "Traceback" not in first, first + one.stdout.read()
                assert one.poll() is None, first
                one.send_signal(signal.SIGINT)
                one.communicate(timeout=60)
            finally:
                one.kill()


SHOWN = {
    "getting-started": [
        r"in real time:\n.* lost\n.* late",
        r"Fry line: sorting",
        r"\n\d+ pieces, of which \d+ ejected",
    ],
    "operating": ["Lot 0412-B is open", "Recipe: Fries without peel", "Wrote lot.csv", r"Recorded [\d,]+ lines"],
    "segmentation": [r"Classes: flesh \(1\)", r"\b67\d nm"],
    "simulator": ["defective"],
    "teaching": ["Recommendation", "Held out by piece"],
    "telemetry": [r"^\d+ (pass|eject) \d+", "Lot 0412-B is open"],
    "web": ["The operator's page: http://127.0.0.1"],
}


def needs_daemon(name):
    return any(NEEDS_DAEMON.search(one.source) for one in examples("sh", "python") if one.page == name)


@pytest.mark.parametrize("name", sorted(dict.fromkeys(one.page for one in examples("sh", "python")), key=needs_daemon))
def test_a_pages_examples_run(name, starter, tmp_path, request, monkeypatch):
    sources = {kind: [one.source for one in examples(kind) if one.page == name] for kind in ("sh", "python")}
    script, programs = economised("".join(sources["sh"])), list(map(economised, sources["python"]))
    reader = Reader(request.getfixturevalue("daemon") if needs_daemon(name) else None)
    if "inline init" in "".join(sources["sh"]):
        folder = tmp_path
    else:
        folder = reader.daemon.file.path.parent if reader.daemon else shutil.copytree(starter, tmp_path / "fryline")
    monkeypatch.setenv("STARTER", str(starter))
    monkeypatch.setenv("SLOW_LINE", str(slow_line(starter, tmp_path / "slow")))

    for program in programs:
        reader.python(program, folder)
    run_script(script, folder, reader.inline)

    print(reader.seen)
    assert [pattern for pattern in SHOWN.get(name, ()) if not re.search(pattern, reader.seen)] == []
    if name == "getting-started":
        require_the_demos_scores(reader.seen, tmp_path)


def economised(source):
    for pattern, cheaper in () if IN_FULL else ECONOMIES.items():
        source = re.sub(pattern, cheaper, source, flags=re.MULTILINE)
    return source


def slow_line(starter, folder):
    return unhurried(shutil.copytree(starter, folder, ignore=shutil.ignore_patterns("teaching")))


def require_the_demos_scores(seen, folder):
    scores = re.findall(r"^defective +(\d+) +(\d+)", seen, re.MULTILINE)
    right, wrong = (int(ejected) / int(total) for total, ejected in scores)
    kept_time = re.search(r"in real time:\n.*, 0 lost\n.*, 0 late.*\n\n", seen)  # a busy machine may not, and says so
    assert right > 0.95 or not kept_time
    assert wrong < 0.2
    assert (folder / "inline-demo.png").stat().st_size > 20_000
