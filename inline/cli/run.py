from typing import Annotated

from typer import Option

from inline.cli.options import LineArgument


def run(
    line: LineArgument,
    standby: Annotated[
        bool, Option("--standby", help="Start with the valves off, even if references or a model are missing.")
    ] = False,
) -> None:
    """Run the line until SIGTERM or Ctrl-C."""
    import time
    from contextlib import ExitStack

    from inline.line.daemon import logging_aside, run_daemon
    from inline.line.supervisor import lock_line
    from inline.settings.budget import Budget
    from inline.settings.line import LineFile
    from inline.simulation.world import PLANT, World, is_simulated

    file = LineFile.read(line)
    Budget.of(file.line).require(file.path)
    with ExitStack() as resources:
        resources.enter_context(logging_aside())
        lock_line(file, resources)
        start_s, companions = time.monotonic(), []
        if is_simulated(file.line):
            World.create(file, start_s)
            companions.append(PLANT)
        run_daemon(file, start_s, companions, standby)
