"""A whole line in one process and in virtual time: the same stages, with a queue in place of the sockets."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pkgutil import resolve_name

from drivers.cameras.base import Camera
from drivers.valves.base import ValveBank
from inline.lanes import aligned_zeros
from inline.line.memory import context_for, memory_sizes
from inline.line.status import Tally
from inline.settings.bundles import Bundle
from inline.settings.line import LineFile
from inline.stages.base import Stage
from inline.stages.events import Event
from inline.stages.faults import Fault
from inline.stages.messages import Command, Commit, Message
from inline.stages.table import posts_of, receivers_of


class VirtualLine:
    """Travel is 0 at time 0. The devices must follow `clock` too."""

    def __init__(
        self,
        file: LineFile,
        bundles: Sequence[Bundle],
        clock: Callable[[], float],
        cameras: Sequence[Camera] = (),
        banks: Mapping[str, ValveBank] | None = None,
    ):
        """With no cameras it plays its recording, and with no banks it ends at the verdicts."""
        sizes = memory_sizes(file.line)
        memory = cache(lambda name: aligned_zeros((sizes[name],), "uint8").data)
        self.stages: dict[str, Stage] = {}
        self._receivers: dict[str, list[str]] = {}
        for post in posts_of(file.line):
            if post.kind.name == "reject" and not banks:
                continue
            devices: dict[str, Sequence[object]] = {"camera": cameras[post.camera :][:1], "reject": [banks]}
            stage = self.stages[post.name] = resolve_name(post.kind.maker)(
                context_for(file, post, memory, clock, workers=file.line.mounts[post.camera].workers or 1),
                *devices.get(post.kind.name, []),
            )
            stage.start_with(bundles, [Commit.of(bundle) for bundle in bundles])
            self._receivers[post.name] = [receiver.name for receiver in receivers_of(file.line, post)]
        self._inboxes: dict[str, deque[Message]] = {name: deque() for name in self.stages}
        self._inboxes.setdefault("reject", deque(maxlen=0))
        self._clock = clock
        self.tally = Tally()

    def tell(self, kind: str, command: Command) -> None:
        for name, stage in self.stages.items():
            if name.partition(":")[0] == kind:
                stage.obey(command)

    def change(self, bundle: Bundle) -> float | None:
        for stage in self.stages.values():
            stage.prepare(bundle)
        from_mm: float | None = self.stages["assemble"].obey(Commit.of(bundle))
        return from_mm

    def step(self) -> None:
        """Does all that is due at the clock's time."""
        for name, stage in self.stages.items():
            if inbox := self._inboxes[name]:
                self._send(name, stage.receive([inbox.popleft() for _ in range(len(inbox))]))
            while self._send(name, stage.poll()) and stage.due_s() <= self._clock():
                pass

    def _send(self, sender: str, messages: Iterable[Message]) -> bool:
        receivers, sent = self._receivers[sender], False
        for message in messages:
            self._inboxes[receivers[getattr(message, "camera", 0) if len(receivers) > 1 else 0]].append(message)
            sent = True
        return sent

    def take_events(self) -> list[Event]:
        """Also brings `tally` up to date."""
        events = []
        for stage in self.stages.values():
            counts, gauges, news = stage.take_news()
            self.tally.counts.update(counts)
            self.tally.add_latencies(gauges.pop("latencies_ms", ()))
            events += news
        return events

    def faults(self) -> dict[Fault, str]:
        return {fault: detail for stage in self.stages.values() for fault, detail in stage.faults().items()}

    def close(self) -> None:
        for stage in self.stages.values():
            stage.close()
