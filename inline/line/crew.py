"""All the processes of one run, with the shared memory and the control socket that tie them to the supervisor."""

import asyncio
import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress

import msgspec
import zmq
import zmq.asyncio

from inline.errors import InputError
from inline.line.child import Child
from inline.line.cores import pin, workers_of
from inline.line.memory import TRAVEL, memory_sizes, preview_layouts
from inline.line.reports import Assignment, FromStage, Hello, Leave, Report, ToStage
from inline.line.sockets import bind_inner
from inline.settings.bundles import Bundle, Calibration
from inline.settings.line import LineFile
from inline.stages.base import KEPT_BUNDLES
from inline.stages.messages import Commit, Prepare
from inline.stages.ring import SharedMemory, attach
from inline.stages.table import Kind, posts_of
from inline.stages.travel import start_record

PREPARE_S = 300.0  # a new form of model may have kernels to compile
EXIT_S = 2.0


class Crew:
    def __init__(
        self,
        file: LineFile,
        kinds: Sequence[Kind],
        start_s: float,
        context: zmq.asyncio.Context,
        resources: ExitStack,
        on_report: Callable[[Child, Report, bool], None],
    ):
        """`on_report` is also told whether the report is a process's first."""
        self._file, self._on_report = file, on_report
        self.run = secrets.token_hex(8)
        layouts = preview_layouts(file.line)
        sizes = memory_sizes(file.line) | {name: layout.bytes for name, layout in layouts.items()}
        self.memory = {
            name: resources.enter_context(closing(SharedMemory(name, size))).address for name, size in sizes.items()
        }
        for name, layout in layouts.items():
            layout.stamp(attach(self.memory[name]))
        self.previews = {camera: self.memory[name] for camera, name in zip(file.line.cameras, layouts, strict=True)}
        start_record(attach(self.memory[TRAVEL]), start_s)
        self._socket = bind_inner(resources.enter_context(context.socket(zmq.ROUTER)), self.run, "supervisor")
        self._direct: zmq.Socket[bytes] = zmq.Socket.shadow(self._socket)  # the same socket, for calls that never wait
        self.children = [Child(post, self.run, self._send) for post in posts_of(file.line, kinds)]
        self.vital = [child for child in self.children if child.post.kind.vital]
        self.readers = [child for child in self.children if not child.post.kind.vital]
        resources.callback(self._kill)
        self._from_mm: float | None = None  # of the latest setup
        self.pinning = pin(file.line, [child.post for child in self.vital], os.sched_getaffinity(0), resources)
        self._workers = workers_of(file.line, len(os.sched_getaffinity(0)))
        self._bundles: list[Bundle] = []  # that a strip on its way may still name
        self._commits: dict[int | None, Commit] = {}
        self._decode = msgspec.msgpack.Decoder(FromStage).decode

    def of_kind(self, kind: str) -> Iterator[Child]:
        return (child for child in self.children if child.post.kind.name == kind)

    def one(self, kind: str, camera: int = 0) -> Child:
        return list(self.of_kind(kind))[camera]

    @property
    def all_up(self) -> bool:
        return all(child.report for child in self.vital)

    def _send(self, identity: bytes, message: ToStage) -> None:
        self._direct.send_multipart([identity, msgspec.msgpack.encode(message)], zmq.NOBLOCK)

    def listen(self) -> None:
        """Takes what is waiting."""
        now_s = time.monotonic()
        children = {child.identity: child for child in self.children if child.process}
        while self._direct.poll(0):
            identity, content = self._direct.recv_multipart()
            if not (child := children.get(identity)):
                continue
            message = self._decode(content)
            if isinstance(message, Hello):
                child.assigned = True
                line = str(self._file.path), self._file.text
                commits, cores = list(self._commits.values()), self.pinning.cores_of(child.post.name)
                job = Assignment(
                    child.post,
                    *line,
                    child.restarts,
                    self.memory,
                    self._bundles,
                    commits,
                    cores,
                    self._workers[child.post.camera],
                )
                self._send(identity, job)
                continue
            first = child.report is None
            child.hear(message, now_s)
            if isinstance(message, Report):
                self._on_report(child, message, first)

    def begin_with(self, bundles: Sequence[Bundle]) -> None:
        self._bundles = list(bundles)
        self._commits = {commit.camera: commit for commit in map(Commit.of, bundles)}

    async def change(self, bundle: Bundle) -> float | None:
        """Has every stage prepare, then commits. Returns the belt position at which a setup starts."""
        commit = Commit.of(bundle)
        self._bundles.append(bundle)
        try:
            # One that is down gets the bundle with its assignment.
            for reader in self.readers:
                reader.tell(Prepare(bundle))
            told = [child for child in self.vital if child.assigned]
            await asyncio.gather(*(child.order(Prepare(bundle), PREPARE_S) for child in told))
        except BaseException:
            self._bundles.remove(bundle)
            raise
        self._commits[commit.camera] = commit
        alike = [one for one in self._bundles if Commit.of(one).camera == commit.camera]
        from_mm: float | None = None
        with suppress(InputError):  # if it is down, its successor gets the commit with its assignment
            from_mm = await self.one("assemble").order(commit)
        if from_mm is not None:
            if from_mm == self._from_mm:  # the belt stands, so no line has had the one before
                self._bundles.remove(alike.pop(-2))
            self._from_mm = from_mm
        for old in alike[: -(2 if isinstance(bundle, Calibration) else KEPT_BUNDLES)]:
            self._bundles.remove(old)
        return from_mm

    async def dismiss(self, children: Sequence[Child]) -> None:
        for child in children:
            if child.report:
                self._send(child.identity, Leave())
        until_s = time.monotonic() + EXIT_S
        while time.monotonic() < until_s and any(c.report and c.process and c.process.poll() is None for c in children):
            await asyncio.sleep(0.01)
        self.listen()
        for child in children:
            if child.process:
                child.process.kill()

    def _kill(self) -> None:
        for child in self.children:
            if child.process:
                child.process.kill()
                child.process.wait()
