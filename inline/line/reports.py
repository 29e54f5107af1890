"""What passes between the supervisor and a stage's runner, on the stage's control socket."""

from typing import Any

from msgspec import Struct

from inline.records.orders import Record, Store
from inline.settings.bundles import Bundle
from inline.stages.messages import Command, Commit
from inline.stages.table import Post


class _Tagged(Struct, tag=True, array_like=True):
    pass


class Hello(_Tagged):
    pass


class Assignment(_Tagged):
    post: Post
    line_path: str
    line_text: str
    restarts: int
    memory: dict[str, str]  # addresses of shared memory, by name
    bundles: list[Bundle]
    commits: list[Commit]
    cores: list[int]  # none, unless it is pinned
    workers: int


class Order(_Tagged):
    number: int
    command: Command | Store | Record


class Leave(_Tagged):
    """Every message has arrived, so the stage may exit."""


class Report(_Tagged):
    """The heartbeat. The first one says that the stage is connected and its kernels are compiled."""

    counts: dict[str, int]  # since the last
    gauges: dict[str, Any]
    faults: dict[str, str]  # details, by the fault's name
    events: list[tuple[str, bytes]]  # topic and JSON
    finished: bool
    time: float  # UTC seconds since 1970, since the supervisor may read it late


class Answer(_Tagged):
    number: int
    result: Any = None
    refusal: str | None = None


class Failure(_Tagged):
    """A stage's last words."""

    cause: str
    of_device: bool


ToStage = Assignment | Order | Leave
FromStage = Hello | Report | Answer | Failure
