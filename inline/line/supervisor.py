"""The daemon: starts, watches and restarts the stages, keeps the line's state, and publishes telemetry."""

import asyncio
import fcntl
import logging
import math
import os
import signal
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from copy import copy
from typing import TypeVar

import msgspec
import zmq
import zmq.asyncio

from drivers.valves.base import Arming
from inline.errors import InputError
from inline.line.child import Child
from inline.line.control import LOCK
from inline.line.crew import Crew
from inline.line.inventory import Inventory
from inline.line.journal import Journal
from inline.line.priority import be_punctual, step_aside
from inline.line.readiness import ReadyWatch
from inline.line.reports import Report
from inline.line.sockets import TELEMETRY, address_in
from inline.line.state import Machine, State
from inline.line.status import Notice, StageHealth, Status, Tally
from inline.line.systemd import notify
from inline.line.telemetry import MOST_WAITING, Publisher
from inline.settings.line import LineFile
from inline.settings.places import state_folder
from inline.stages.events import ReadyChanged
from inline.stages.faults import Consequence, Fault
from inline.stages.messages import Arm, Start, Stop
from inline.stages.table import STAGES, SUPERVISOR_PRIORITY, Kind, readers_of

log = logging.getLogger("inline")
Result = TypeVar("Result")

TICK_S = 0.02
STATUS_EVERY_S, ARM_EVERY_S, LEASE_S = 0.5, 0.25, 2.0
CONTROLLER_WAIT_S = 3.0
LONGEST_DRAIN_S, FLUSH_S, REMEMBER_S = 10.0, 10.0, 2.0


def lock_line(file: LineFile, resources: ExitStack) -> None:
    folder = state_folder(file.path)
    folder.mkdir(exist_ok=True)
    lock = resources.enter_context((folder / LOCK).open("a"))
    for _ in range(20):  # a client that looks whether we run holds it for a moment
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
    raise InputError(f"{file.path} is running already. `inline status` shows it.")


class Supervisor:
    """Takes the line's lock for granted. `companions` are further processes, such as a simulator's."""

    def __init__(self, file: LineFile, resources: ExitStack, start_s: float, companions: Sequence[Kind] = ()):
        self.file, self.folder, self._start_s = file, state_folder(file.path), start_s
        self.context = zmq.asyncio.Context()
        self.context.linger = 200
        resources.callback(self.context.destroy)
        self.crew = Crew(
            file, [*STAGES, *companions, *readers_of(file.line)], start_s, self.context, resources, self._hear
        )
        self.inventory = Inventory(file)
        self.machine, self.tally = Machine(self.inventory.wanted_state()), Tally()
        if self.inventory.choices.permit_opened:
            self.machine.latch(Fault.PERMIT_OPEN, "before the daemon was restarted")
        self.journal, self._ready = Journal(self.crew.run, self.inventory.choices.lot), ReadyWatch(file.line)
        self.inventory.on_adoption = self.journal.archive

        socket: zmq.Socket[bytes] = resources.enter_context(zmq.Context.shadow(self.context).socket(zmq.PUB))
        socket.sndhwm, socket.linger = MOST_WAITING, 200
        socket.bind(resources.enter_context(address_in(self.folder, TELEMETRY)))
        self.telemetry = Publisher(socket, self.crew.run)
        self._background = ThreadPoolExecutor(initializer=step_aside)
        resources.callback(self._background.shutdown, wait=False, cancel_futures=True)
        self._saver = ThreadPoolExecutor(1, initializer=step_aside)
        self._saved: Future[None] | None = None
        self._next_save_s = 0.0

        self.running = self._stopping = False  # running: from when the cameras are started
        self._real_time = True
        self._all_up_s = math.inf
        self._announced: tuple[str, dict[Fault, str]] = "", {}
        self._arming = Arming.OFF
        self._next_status_s = self._next_arm_s = 0.0
        self._last_tick_s = time.monotonic()

    def load(self, standby: bool) -> None:
        """Starts the processes, and reads the recipe and references while they import what they need."""
        for child in self.crew.children:
            child.tend(time.monotonic(), restart=True)
        if standby:
            self.machine.wanted = State.STANDBY
        self.crew.begin_with(self.inventory.load(lenient=standby))

    async def in_background(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._background, work)

    def remember(self) -> Future[None]:
        """Saves the operator's choices, and goes on trying if it cannot."""
        self._saved = self._saver.submit(copy(self.inventory.choices).save, self.folder)
        self._next_save_s = time.monotonic() + REMEMBER_S
        return self._saved

    def publish(self, topic: str, data: object, at: float | None = None) -> None:
        """To the subscribers, and to the records."""
        content = data if isinstance(data, bytes) else msgspec.json.encode(data)
        self.telemetry.publish(topic, msgspec.Raw(content), at)
        self.journal.add(topic, content, at)

    async def run(self) -> None:
        """Returns after SIGTERM or SIGINT, or when every camera has played to its end."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        reject = self.crew.one("reject")
        drain_until_s = math.inf
        while not (reject.report and reject.report.finished) and time.monotonic() < drain_until_s:
            await asyncio.sleep(TICK_S)
            self.tick()
            if self._stopping and not (self.running and self.crew.all_up):
                break
            if self._stopping:
                drain_until_s = min(drain_until_s, time.monotonic() + self._drain_s())
        await asyncio.sleep(0.1)  # for the outcomes of the last shots to reach `grade`
        self._stopping = True
        await self.crew.dismiss(self.crew.vital)
        self._announce(time.monotonic())
        self._announce_ready(self._ready.fall())
        await self._flush_records()
        await self.crew.dismiss(self.crew.readers)
        self.telemetry.publish("status", msgspec.structs.replace(self.status(), state="stopped", ready=False))

    async def _flush_records(self) -> None:
        flushing = asyncio.create_task(self.journal.flush(FLUSH_S))
        while not flushing.done():
            await asyncio.sleep(TICK_S)
            self.crew.listen()
            self.crew.one("records").tend(time.monotonic(), restart=True)
            notify("WATCHDOG=1")
        if not flushing.result():
            log.warning("The last of the records could not be stored: %s", self.journal.trouble or "no time was left")

    def _drain_s(self) -> float:
        line = self.file.line
        farthest_mm = line.farthest_mm + line.belt.longest_piece_mm
        return min(1 + farthest_mm / line.belt.speed_mm_s, LONGEST_DRAIN_S)

    def _stop(self) -> None:
        self._stopping = True
        notify("STOPPING=1")
        for camera in self.crew.of_kind("camera"):
            camera.tell(Stop())

    def tick(self) -> None:
        now_s = time.monotonic()
        away_s, self._last_tick_s = now_s - self._last_tick_s - TICK_S, now_s
        self.crew.listen()
        for child in self.crew.children:
            child.excuse(max(away_s, 0))
            child.tend(now_s, restart=not self._stopping)
        self.machine.observe(self._present_faults())
        self._keep_choices(now_s)
        if not self.running:
            self._start_when_ready(now_s)
        arming = self.machine.arming if self.running else Arming.OFF
        if arming != self._arming or now_s >= self._next_arm_s:
            self.arm()
        self._announce(now_s)
        if not self.crew.one("reject").report:
            self._announce_ready(self._ready.fall())

    def _keep_choices(self, now_s: float) -> None:
        choices, opened = self.inventory.choices, Fault.PERMIT_OPEN in self.machine.faults
        failed = self._saved and self._saved.done() and self._saved.exception()
        if choices.permit_opened != opened or (failed and now_s > self._next_save_s):
            choices.permit_opened = opened
            self.remember()

    def arm(self, deliberate: bool = False) -> None:
        self._arming = self.machine.arming if self.running else Arming.OFF
        self._next_arm_s = time.monotonic() + ARM_EVERY_S
        self.crew.one("reject").tell(Arm(self._arming, deliberate, LEASE_S))

    def _start_when_ready(self, now_s: float) -> None:
        """The valves go live first, so that the very first piece can be shot."""
        report = self.crew.one("reject").report
        if not self.crew.all_up or not report or self._stopping:
            return
        self._all_up_s = min(self._all_up_s, now_s)
        if report.gauges.get("connected") or now_s - self._all_up_s > CONTROLLER_WAIT_S:
            self.running, wanted, cores = True, self.file.line.real_time, self.crew.pinning.cores_of("supervisor")
            self._real_time = be_punctual(SUPERVISOR_PRIORITY * wanted, cores, hand_down=False)
            for child in self.crew.vital:
                child.real_time = wanted
            self._start = Start(now_s)
            log.info("Cores: %s.", self.crew.pinning.told)
            self.machine.observe(self._present_faults())
            self.arm()
            for child in (*self.crew.of_kind("camera"), self.crew.one("assemble")):
                child.tell(self._start)

    def _present_faults(self) -> dict[Fault, str]:
        present = dict(self.inventory.faults([camera.report for camera in self.crew.of_kind("camera")]))
        for child in self.crew.children:
            present |= child.faults()
        if not self.running:
            present.pop(Fault.CONTROLLER_LOST, None)  # it has had no time to answer
        if not self._real_time:
            present[Fault.NO_REAL_TIME] = "this user may not use it"
        if self.crew.pinning.refused:
            present[Fault.NOT_PINNED] = self.crew.pinning.told
        if trouble := self.journal.trouble or self._trouble_saving():
            present[Fault.DISK] = trouble
        return present

    def _trouble_saving(self) -> str | None:
        saved = self._saved
        slow = time.monotonic() > self._next_save_s and "the disk is slow"
        cause = saved and (saved.exception() if saved.done() else slow)
        return f"the latest choices would not survive a restart: {cause}" if cause else None

    def _hear(self, child: Child, report: Report, first: bool) -> None:
        self.tally.counts.update(report.counts)
        self.journal.count(report.counts)
        self.tally.add_latencies(report.gauges.pop("latencies_ms", ()))
        if child.post.kind.name == "grade":
            self.tally.note_lines(time.monotonic())
        for topic, content in report.events:
            if topic != "ready":
                self.publish(topic, content, report.time)
        if child.post.kind.name == "reject":
            self._announce_ready(self._ready.hear(report))
        if first and self.running and not self._stopping and child.post.kind.name in ("camera", "assemble"):
            child.tell(self._start)

    def _announce_ready(self, changes: Iterable[tuple[float, ReadyChanged]]) -> None:
        for at, change in changes:
            self.telemetry.publish("ready", change, at)
            self.journal.add("ready", msgspec.json.encode({**msgspec.structs.asdict(change), "state": self.state}), at)

    @property
    def state(self) -> str:
        if self._stopping:
            return "stopping"
        return self.machine.state if self.running or self.machine.state == State.FAULT else "starting"

    def _announce(self, now_s: float) -> None:
        state_before, before = self._announced
        state, faults = self.state, self.machine.faults
        for fault in faults.keys() ^ before.keys():
            came = fault in faults
            notice = Notice.of(fault, faults[fault] if came else before[fault])
            self.publish("fault", {"active": came, **msgspec.structs.asdict(notice)})
            if came:
                log.warning(
                    "%s %d: %s (%s) %s", notice.consequence, fault.code, fault.text, notice.detail, fault.advice
                )
            else:
                log.info("%s %d has cleared.", notice.consequence, fault.code)
        if state != state_before:
            self.journal.add("state", msgspec.json.encode(state))
            log.info("%s is %s.", self.file.line.name, state if state.endswith("ing") else f"in {state}")
        if state != state_before or faults.keys() != before.keys() or now_s >= self._next_status_s:
            self._next_status_s = now_s + STATUS_EVERY_S
            self.telemetry.publish("status", self.status())
            told = " ".join([f"{state.capitalize()}.", *(fault.text for fault in faults)])
            notify("WATCHDOG=1", f"STATUS={told}", *["READY=1"] * (state not in ("starting", "stopping")))
        self._announced = state, dict(faults)

    def status(self) -> Status:
        counts, children = self.tally.counts, self.crew.children
        notices = [Notice.of(*entry) for entry in sorted(self.machine.faults.items(), key=lambda entry: entry[0].code)]
        health = {
            child: StageHealth(child.post.name, child.pid, child.restarts, bool(child.report)) for child in children
        }
        gauges = {child.post.name: child.report.gauges for child in children if child.report and child.report.gauges}
        names, choices = {kind.name for kind in STAGES}, self.inventory.choices
        return Status(
            line=self.file.line.name,
            state=self.state,
            ready=gauges.get("reject", {}).get("ready", False),
            faults=[notice for notice in notices if notice.consequence != Consequence.ALARM],
            alarms=[notice for notice in notices if notice.consequence == Consequence.ALARM],
            stages=[health[child] for child in children if child.post.kind.name in names],
            readers=[health[child] for child in children if child.post.kind.name not in names],
            lines=counts["lines"],
            lines_lost=counts["lines_lost"],
            lines_per_s=self.tally.lines_per_s(),
            pieces=counts["pieces"],
            ejected=counts["ejected"],
            late=counts["late"],
            counters=dict(sorted(counts.items())),
            gauges=gauges,
            latency_ms=self.tally.latency(),
            recipe=self.inventory.recipe_summary,
            references=self.inventory.reference_summary(),
            lot={"name": choices.lot, "product": choices.product} if choices.lot else None,
            previews=self.crew.previews,
            cores=self.crew.pinning.told,
            real_time=self.file.line.real_time and self.running and self._real_time,
            pid=os.getpid(),
            uptime_s=round(time.monotonic() - self._start_s, 1),
        )
