"""Which process runs on which cores."""

import socket
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from inline.settings.line import Line
from inline.stages.table import Post, posts_of

SPARE_CORES = 2  # for the supervisor, the readers and the rest of the computer
MOST_WORKERS = 4  # unless the line file asks for more


class Pinning(NamedTuple):
    cores: dict[str, list[int]]  # by stage
    told: str
    allowed: Collection[int] = ()
    refused: bool = False  # the line file asks for what is not allowed

    def cores_of(self, process: str) -> list[int]:
        """The supervisor and the readers keep off the stages' cores. With none, a process is not pinned."""
        return self.cores.get(process) or sorted(set(self.allowed).difference(*self.cores.values()))


def workers_of(line: Line, cores: int) -> list[int]:
    """For each camera, on a computer with so many cores. Where the stages must share, one core is left to the rest."""
    singles = sum(not post.kind.has_workers for post in posts_of(line))
    cores, spare = (len(set(line.cores)), 0) if line.cores else (cores, SPARE_CORES)
    own, shared = (cores - spare - singles) // len(line.cameras), (cores - 1) // len(line.cameras)
    return [mount.workers or max(1, min(own if own >= 2 else shared, MOST_WORKERS)) for mount in line.mounts]


def pin(line: Line, posts: Sequence[Post], allowed: Collection[int], resources: ExitStack) -> Pinning:
    """Where there are enough, each stage has a core of its own, and a camera's workers have some between them.

    Otherwise the stages share those that the line file names.
    """
    workers = workers_of(line, len(allowed))
    owners = {post.name: post.camera if post.kind.has_workers else post.name for post in posts}
    needs = {owner: max(2, workers[owner]) if isinstance(owner, int) else 1 for owner in owners.values()}
    needed = sum(needs.values())
    if line.cores == ():
        return Pinning({}, "not pinned, as the line file says")
    if forbidden := sorted(set(line.cores or ()) - set(allowed)):
        return Pinning({}, f"not pinned: this process may not use core {forbidden[0]}", refused=True)
    if line.cores:
        cores = sorted(set(line.cores))
        for core in cores:
            _claim(core, resources)
    else:
        with ExitStack() as claims:
            free = (core for core in sorted(allowed)[SPARE_CORES:][::-1] if _claim(core, claims))
            cores = sorted(core for _, core in zip(range(needed), free, strict=False))
            if len(cores) < needed:
                return Pinning({}, f"not pinned: the stages need {needed} free cores, and {len(cores)} can be spared")
            resources.push(claims.pop_all())
    listed = ", ".join(map(str, cores))
    if len(cores) < needed:
        return Pinning(dict.fromkeys(owners, cores), f"the stages share cores {listed}", allowed)
    each = iter(cores)
    own = {owner: [next(each) for _ in range(count)] for owner, count in needs.items()}
    return Pinning(
        {name: own[owner] for name, owner in owners.items()}, f"each stage has its own, among {listed}", allowed
    )


def _claim(core: int, resources: ExitStack) -> bool:
    """Two lines on one computer must not choose the same. The claim is a name that lasts as long as its socket."""
    claim = resources.enter_context(socket.socket(socket.AF_UNIX))
    try:
        claim.bind(f"\0inline-core-{core}")
    except OSError:
        return False
    return True
