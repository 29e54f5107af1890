"""A simulated line's folder, and `inline run` on it as a process of its own."""

import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager

import msgspec
import tomlkit

from inline.line.control import AnyRequest, ask
from inline.line.priority import dependent_command
from inline.line.telemetry import subscribe
from inline.settings.line import LineFile
from inline.settings.places import state_folder
from inline.simulation.world import World


def edit(path, changes):
    """Sets dotted keys in a TOML file. None deletes one."""
    document = tomlkit.parse(path.read_text()).unwrap()
    for dotted, value in changes.items():
        *tables, key = dotted.split(".")
        table = document
        for name in tables:
            table = table[int(name)] if isinstance(table, list) else table.setdefault(name, {})
        if value is None:
            del table[key]
        else:
            table[key] = value
    path.write_text(tomlkit.dumps(document))
    return path


class Daemon:
    def __init__(self, file, process, telemetry, log_path):
        self.file, self.process, self._telemetry, self._log_path = file, process, telemetry, log_path
        self._heard = defaultdict(list)

    @property
    def log(self):
        return self._log_path.read_text()

    @property
    def world(self):
        return World.open(self.file)

    def heard(self, topic):
        """The data of every message so far."""
        for name, message in self._telemetry.take():
            self._heard[name].append(message.data)
        return self._heard[topic]

    def ask(self, action, **fields):
        return ask(self.file.path, msgspec.convert({"action": action, **fields}, AnyRequest), within_s=120)

    def wait_for(self, condition, within_s=30):
        """Returns the first fresh status for which the condition holds."""
        until_s, seen = time.monotonic() + within_s, len(self.heard("status"))
        while time.monotonic() < until_s:
            if not (running := self.process.poll() is None):
                time.sleep(0.5)  # its last words may still be on their way
            for status in self.heard("status")[seen:]:
                seen += 1
                if condition(status):
                    return status
            assert running, self.log
            time.sleep(0.02)
        raise AssertionError(f"not within {within_s} s; last {self.heard('status')[-1:]}\n{self.log}")

    def wait_until_ready(self):
        return self.wait_for(lambda status: status["state"] == "sorting" and status["ready"], within_s=240)

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)


@contextmanager
def running(line, *options, topics=()):
    file = LineFile.read(line)
    state_folder(file.path).mkdir(exist_ok=True)
    log_path = file.path.with_suffix(".log")
    with ExitStack() as stack:
        telemetry = stack.enter_context(subscribe(state_folder(file.path), *topics))
        log = stack.enter_context(log_path.open("w"))
        command = dependent_command("run", file.path, *options)
        process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        stack.callback(process.kill)
        yield Daemon(file, process, telemetry, log_path)
