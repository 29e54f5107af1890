"""Work on files, shared out over the cores. Results come in the items' order, however many cores there are."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from typing import TypeVar

from inline.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

SETTING = "INLINE_CORES"
MOST_CORES = 16  # each holds a few strips in memory
KEPT_BYTES = 30 << 20
WORTH_PROCESSES_S = 2.0  # one takes most of a second to start

_worker = threading.local()


def cores() -> int:
    """How many to use. Work that has been shared out already is not shared again."""
    if getattr(_worker, "is_one", False):
        return 1
    if given := os.environ.get(SETTING):
        if not (given.isdecimal() and 1 <= int(given[:9]) <= 1024):
            raise InputError(f"{SETTING} must be a number from 1 to 1024, not {given:.40}")
        return int(given)
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, MOST_CORES)


def thread_pool(count: int) -> ThreadPoolExecutor:
    bytes(KEPT_BYTES)  # glibc now keeps freed blocks up to this size, and threads do not fault each strip in afresh
    return ThreadPoolExecutor(count, initializer=_become_worker)


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], most: int = 1024) -> Iterator[Result]:
    """For work that is done in kernels or numpy, which release the GIL. At most `most` items are worked on at once."""
    count = min(cores(), len(items), most)
    return map(work, items) if count <= 1 else _in_order(thread_pool(count), count, work, items)


def in_processes(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """For work that is done in Python. It starts here, and moves to processes once the rest looks long enough."""
    spent_s = 0.0
    for done, item in enumerate(items):
        count, timed = min(cores(), len(items) - done), done - 1  # the first also loads the kernels
        if count > 1 and timed > 0 and spent_s / timed * (len(items) - done) >= WORTH_PROCESSES_S:
            from concurrent.futures import ProcessPoolExecutor
            from multiprocessing import get_context

            pool = ProcessPoolExecutor(count, get_context("spawn"), _become_child)
            yield from _in_order(pool, count, work, items[done:])
            return
        start_s = time.perf_counter()
        result = work(item)
        spent_s += time.perf_counter() - start_s if done else 0
        yield result


def _in_order(pool: Executor, count: int, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Unlike `pool.map`, it works only a little ahead of its reader, so that results do not pile up."""
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenExecutor as error:
        raise InputError(f"a worker process died, perhaps for lack of memory; use fewer, with {SETTING}") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _become_worker() -> None:
    _worker.is_one = True


def _become_child() -> None:
    """Ctrl-C or the parent's death ends it at once, and quietly."""
    import signal
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    _become_worker()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()
