"""The supervisor's hold on one stage's process: starting it, telling stuck from dead, and limiting its restarts."""

import asyncio
import itertools
import logging
import math
import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

from inline.errors import InputError
from inline.line.priority import hurry, make_way
from inline.line.reports import Answer, Failure, Order, Report, ToStage
from inline.records.orders import Record, Store
from inline.stages.faults import Fault
from inline.stages.messages import Command
from inline.stages.table import Post

log = logging.getLogger("inline")

STUCK_S, READER_STUCK_S = 0.7, 10.0  # a reader waits its turn behind everything else
FIRST_START_S, RESTART_S = 600.0, 30.0  # the first may compile kernels
DEVICE_RETRY_S, READER_RETRY_S = 0.5, 10.0
MOST_FAILURES, FAILURES_WITHIN_S = 5, 60.0
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class Child:
    def __init__(self, post: Post, run: str, send: Callable[[bytes, ToStage], None]):
        self.post, self._run, self._send = post, run, send
        self.restarts = -1
        self.process: subprocess.Popen[bytes] | None = None
        self.report: Report | None = None  # the latest, while it is up
        self.assigned = False
        self.given_up = False
        self.real_time = False
        self.failure: Failure | None = None  # why it is down
        self._last_words: Failure | None = None
        self._deadline_s = self._retry_s = -math.inf
        self._failed_s: deque[float] = deque(maxlen=MOST_FAILURES)
        self._numbers = itertools.count(1)
        self._answers: dict[int, asyncio.Future[Answer]] = {}
        self._has_been_up = False

    @property
    def identity(self) -> bytes:
        return f"{self.post.name}/{self.restarts}".encode()

    @property
    def pid(self) -> int | None:
        return self.process.pid if self.process else None

    def tend(self, now_s: float, restart: bool) -> None:
        if self.process and self.process.poll() is not None:
            self._bury(now_s, self.process.returncode)
        elif self.process and now_s > self._deadline_s:
            self._last_words = self._last_words or Failure("it was stuck", of_device=False)
            self.report = None
            self.process.kill()
        if restart and not self.process and not self.given_up and now_s >= self._retry_s:
            try:
                self._spawn(now_s)
            except OSError as error:
                self.failure = Failure(f"it could not be started: {error}", of_device=False)
                self._retry_s = now_s + DEVICE_RETRY_S

    def excuse(self, seconds: float) -> None:
        """For time in which the supervisor itself was not listening."""
        self._deadline_s += seconds

    def forgive(self) -> None:
        self.given_up = False
        self._failed_s.clear()

    def _spawn(self, now_s: float) -> None:
        self.restarts += 1
        self.assigned, self._last_words = False, None
        self._deadline_s = now_s + (RESTART_S if self._has_been_up and self.post.kind.vital else FIRST_START_S)
        command = [sys.executable, "-P", "-m", "inline.line.stage", str(os.getpid()), self._run, self.identity.decode()]
        # In a session of its own, so that Ctrl-C reaches only the supervisor, which finishes the pieces in flight.
        self.process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True, env=os.environ | ONE_THREAD
        )
        if not self.post.kind.vital:
            make_way(self.process.pid)
        elif self.real_time:
            hurry(self.process.pid)

    def _bury(self, now_s: float, status: int) -> None:
        ending = (
            f"it was ended by a signal ({signal.strsignal(-status)})"
            if status < 0
            else f"it exited with status {status}"
        )
        failure = self._last_words or Failure(ending, of_device=False)
        if status and failure != self.failure:
            log.warning("%s is down: %s", self.post.name, failure.cause)
        self.process, self.report, self.assigned, self.failure = None, None, False, failure
        for number, answer in self._answers.items():
            if not answer.done():
                answer.set_result(Answer(number, refusal=f"{self.post.name} went down: {failure.cause}"))
        if failure.of_device:
            self._retry_s = now_s + DEVICE_RETRY_S
        else:
            self._failed_s.append(now_s)
            if len(self._failed_s) == MOST_FAILURES and now_s - self._failed_s[0] < FAILURES_WITHIN_S:
                self.given_up, self._retry_s = self.post.kind.vital, now_s + READER_RETRY_S * (not self.post.kind.vital)

    def hear(self, message: Report | Answer | Failure, now_s: float) -> None:
        if isinstance(message, Report):
            if not self._last_words:
                self.report, self.failure, self._has_been_up = message, None, True
                self._deadline_s = now_s + (STUCK_S if self.post.kind.vital else READER_STUCK_S)
        elif isinstance(message, Failure):
            self._last_words = message
        elif (answer := self._answers.get(message.number)) and not answer.done():
            answer.set_result(message)

    def faults(self) -> dict[Fault, str]:
        if self.report:
            return {Fault[name]: detail for name, detail in self.report.faults.items()}
        if not (failure := self.failure or self._last_words):
            return {}
        fault = Fault.STAGE_FAILING if self.given_up else Fault.CAMERA_LOST if failure.of_device else Fault.STAGE_DOWN
        return {fault if self.post.kind.vital else Fault.READER_DOWN: f"{self.post.name}: {failure.cause}"}

    def tell(self, command: Command) -> None:
        """With no wait for an answer."""
        if self.assigned:
            self._send(self.identity, Order(0, command))

    async def order(self, command: Command | Store | Record, within_s: float | None = 5.0) -> Any:
        if not self.assigned:
            raise InputError(f"{self.post.name} is not running")
        number = next(self._numbers)
        self._answers[number] = asyncio.get_running_loop().create_future()
        self._send(self.identity, Order(number, command))
        try:
            answer = await asyncio.wait_for(self._answers[number], within_s)
        except TimeoutError:
            raise InputError(f"{self.post.name} did not answer within {within_s:g} s") from None
        finally:
            del self._answers[number]
        if answer.refusal:
            raise InputError(answer.refusal)
        return answer.result
