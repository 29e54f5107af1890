"""Runs one stage as a process: its sockets, its heartbeat, its orders and its exit."""

import math
import os
import time
import traceback
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec
import zmq

from drivers.errors import DeviceError
from inline.errors import InputError
from inline.line.links import Inbox, Outbox
from inline.line.memory import context_for, rings_in
from inline.line.priority import be_punctual, die_with, stand_back, step_aside
from inline.line.reports import Answer, Assignment, Failure, FromStage, Hello, Leave, Order, Report
from inline.line.sockets import inner_address
from inline.records.orders import Overheard, Reader, Record, Store
from inline.settings.line import LineFile
from inline.stages.base import Stage
from inline.stages.messages import Labelled, Message, Prepare
from inline.stages.ring import attach
from inline.stages.table import posts_of, readers_of, receivers_of

REPORT_EVERY_S = 0.05
ASSIGNMENT_WAIT_MS = 60_000
CONNECT_WAIT_S = 2.0
MOST_LABEL_BYTES = 2 << 20  # in a report's time. Beyond that, previews go without labels
_POLLIN = int(zmq.POLLIN)


class Runner:
    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], run: str, identity: str):
        self._context, self._run = context, run
        self._control = context.socket(zmq.DEALER)
        self._control.routing_id, self._control.linger = identity.encode(), 200
        self._control.connect(inner_address(run, "supervisor"))
        self._unanswered: dict[int, Future[Any]] = {}
        self._labelled: list[Labelled] = []  # for the readers, at the next report
        self._labelled_bytes = 0
        self._background = ThreadPoolExecutor(1, initializer=step_aside)

    def tell(self, message: FromStage) -> None:
        if self._control.poll(0, zmq.POLLOUT):
            self._control.send(msgspec.msgpack.encode(message))

    def run(self) -> None:
        self.tell(Hello())
        if not self._control.poll(ASSIGNMENT_WAIT_MS):
            raise InputError("the supervisor gave no assignment")
        job = msgspec.msgpack.decode(self._control.recv(), type=Assignment)
        file = LineFile.parse(Path(job.line_path), job.line_text)
        self._inbox = Inbox(self._context, self._run, job.post)
        self._outboxes = [
            Outbox(self._context, self._run, job.post.name, job.restarts, receiver)
            for receiver in receivers_of(file.line, job.post)
        ]
        self._listeners = [
            Outbox(self._context, self._run, job.post.name, job.restarts, reader)
            for reader in posts_of(file.line, readers_of(file.line))
            if reader.kind.overhears == job.post.kind.name
        ]
        self._stage = _make_stage(file, job)
        with closing(self._stage):
            self._stage.start_with(job.bundles, job.commits)
            priority, cores = job.post.kind.priority * file.line.real_time, job.cores
            del job
            self._wait_for_receivers()
            be_punctual(priority, cores)
            if isinstance(self._stage, Reader):
                stand_back()
            self._serve()

    def _wait_for_receivers(self) -> None:
        """One that is down is the supervisor's to mend, and is found when it comes back."""
        until_s = time.monotonic() + CONNECT_WAIT_S
        while not all(outbox.is_connected() for outbox in self._outboxes) and time.monotonic() < until_s:
            time.sleep(0.005)

    def _serve(self) -> None:
        stage, inbox = self._stage, self._inbox
        sockets: list[tuple[Any, int]] = [(inbox.socket, _POLLIN), (self._control, _POLLIN)]
        self._report()
        while True:
            wait_s = max(0, min(stage.due_s(), self._next_report_s) - time.monotonic())
            watched = sockets + [(descriptor, _POLLIN) for descriptor in stage.descriptors()]
            for source, _ in zmq.zmq_poll(watched, math.ceil(wait_s * 1000)):
                if source is inbox.socket:
                    for after_hole, batch in inbox.batches():
                        self._receive(after_hole, batch)
                elif source is self._control:
                    order = msgspec.msgpack.decode(self._control.recv(), type=Order | Leave)
                    if isinstance(order, Leave):
                        return self._report()
                    self._obey(order)
            for message in stage.poll():
                self._send(message)
            if time.monotonic() >= self._next_report_s:
                self._report()

    def _receive(self, after_hole: bool, batch: list[Any]) -> None:
        stage = self._stage
        if after_hole:
            stage.interrupted()
        if isinstance(stage, Reader):
            for heard in batch:
                stage.overhear(heard)
            return
        if self._listeners:
            self._keep_for_readers(batch)
        for message in stage.receive(batch):
            self._send(message)

    def _keep_for_readers(self, batch: list[Any]) -> None:
        for message in batch:
            if isinstance(message, Labelled):
                self._labelled_bytes += len(message.runs)
                self._labelled.append(message if self._labelled_bytes <= MOST_LABEL_BYTES else Labelled(message.strip))

    def _send(self, message: Message) -> None:
        self._outboxes[getattr(message, "camera", 0) if len(self._outboxes) > 1 else 0].send(message)
        if time.monotonic() >= self._next_report_s:
            self._report()  # a stage that is working through a backlog is not stuck

    def _obey(self, order: Order) -> None:
        stage, command = self._stage, order.command
        try:
            if isinstance(command, Prepare):
                result: Any = self._background.submit(stage.prepare, command.bundle)
            elif isinstance(command, Store | Record):
                assert isinstance(stage, Reader)
                result = stage.carry_out(command)
            else:
                result = stage.obey(command)
        except InputError as error:
            return self.tell(Answer(order.number, refusal=str(error)))
        if isinstance(result, Future):
            self._unanswered[order.number] = result
        elif order.number:
            self.tell(Answer(order.number, result))
        return None

    def _report(self) -> None:
        self._next_report_s = time.monotonic() + REPORT_EVERY_S
        for number in [number for number, work in self._unanswered.items() if work.done()]:
            work = self._unanswered.pop(number)
            error = work.exception()
            self.tell(Answer(number, refusal=str(error) or repr(error)) if error else Answer(number, work.result()))
        counts, gauges, events = self._stage.take_news()
        topics = [(str(event.__struct_config__.tag), msgspec.json.encode(event)) for event in events]
        faults = {fault.name: detail for fault, detail in self._stage.faults().items()}
        self.tell(Report(counts, gauges, faults, topics, self._stage.finished, time.time()))
        if self._listeners and (self._labelled or topics):
            heard = Overheard(self._labelled, [content for topic, content in topics if topic == "verdict"])
            self._labelled, self._labelled_bytes = [], 0
            for listener in self._listeners:
                listener.send(heard)


def _make_stage(file: LineFile, job: Assignment) -> Stage:
    def memory(name: str) -> memoryview:
        return attach(job.memory[name])

    context = context_for(file, job.post, memory, time.monotonic, job.restarts, job.workers)
    rings = {name: rings_in(file.line, name, memory) for name in job.post.kind.reads}
    stage: Stage = resolve_name(job.post.kind.maker)(context, **rings)
    return stage


def main(supervisor: str, run: str, identity: str) -> None:
    die_with(int(supervisor))
    context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
    context.linger = 0
    runner, status = Runner(context, run, identity), 1
    try:
        runner.run()
        status = 0
    except (DeviceError, InputError) as error:
        runner.tell(Failure(str(error), isinstance(error, DeviceError)))
    except Exception as error:
        traceback.print_exc()
        runner.tell(Failure(repr(error), of_device=False))
    context.destroy()
    os._exit(status)  # a camera's library may hang in its exit handlers
