"""Real-time priority for a test or for a rig that stands in for hardware, where that is allowed."""

import os
from contextlib import suppress

TEST, DEVICE = 1, 48  # below and above the stages


def come_first(priority, thread=None):
    """Threads and processes that it starts get ordinary priority."""
    with suppress(PermissionError):
        policy = os.SCHED_RR | os.SCHED_RESET_ON_FORK
        os.sched_setscheduler(thread.native_id if thread else 0, policy, os.sched_param(priority))
