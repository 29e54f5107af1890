"""`inline run`: puts the supervisor and its services together, and runs them until the line stops."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack

from inline.line.desk import Desk
from inline.line.supervisor import Supervisor
from inline.settings.line import LineFile
from inline.stages.table import Kind


def run_daemon(file: LineFile, start_s: float, companions: Sequence[Kind], standby: bool) -> None:
    with ExitStack() as resources:
        supervisor = Supervisor(file, resources, start_s, companions)
        desk = Desk(supervisor, resources)
        supervisor.load(standby)
        asyncio.run(_serve(supervisor, desk))


async def _serve(supervisor: Supervisor, desk: Desk) -> None:
    async with asyncio.TaskGroup() as group:
        services = [group.create_task(desk.serve())]
        await supervisor.run()
        for service in services:
            service.cancel()
