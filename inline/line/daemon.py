"""`inline run`: puts the supervisor and its services together, and runs them until the line stops."""

import asyncio
import logging
import os
import queue
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from logging.handlers import QueueHandler

from inline.line.desk import Desk
from inline.line.supervisor import Supervisor
from inline.settings.line import LineFile
from inline.stages.table import Kind

LOG_LINES = 1000  # that may wait


class _Dropping(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            super().enqueue(record)


@contextmanager
def logging_aside() -> Iterator[None]:
    """A log that nobody reads, or that lies on a slow disk, must not hold up the supervisor."""
    waiting: queue.Queue[logging.LogRecord] = queue.Queue(LOG_LINES)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", handlers=[_Dropping(waiting)])
    logging.getLogger("inline").setLevel(logging.INFO)

    def write() -> None:
        while True:
            with suppress(OSError):
                os.write(2, f"{waiting.get().getMessage()}\n".encode(errors="replace"))
            waiting.task_done()

    threading.Thread(target=write, daemon=True).start()
    try:
        yield
    finally:
        with waiting.all_tasks_done:
            waiting.all_tasks_done.wait_for(lambda: not waiting.unfinished_tasks, timeout=1)


def run_daemon(file: LineFile, start_s: float, companions: Sequence[Kind], standby: bool) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is a recipe to read again
    with ExitStack() as resources:
        supervisor = Supervisor(file, resources, start_s, companions)
        desk = Desk(supervisor, resources)
        supervisor.load(standby)
        asyncio.run(_serve(supervisor, desk))


async def _serve(supervisor: Supervisor, desk: Desk) -> None:
    keeper = supervisor.crew.one("records")
    async with asyncio.TaskGroup() as group:
        services = [group.create_task(desk.serve()), group.create_task(supervisor.journal.deliver(keeper))]
        await supervisor.run()
        for service in services:
            service.cancel()
