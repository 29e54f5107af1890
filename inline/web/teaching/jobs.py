"""Runs one piece of long work at a time, in a child process that can be stopped."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from inline.errors import InputError
from inline.web.teaching.work import Failure, News, Progress, Propose, Train

log = logging.getLogger("inline")

NICENESS = 15
ONE_THREAD = dict.fromkeys(("INLINE_CORES", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class Job(msgspec.Struct):
    order: Propose | Train
    state: Literal["running", "done", "failed", "stopped"] = "running"
    doing: str = "starting"
    share: float | None = None
    error: str | None = None


class Jobs:
    def __init__(self, line_path: Path):
        self._command = [sys.executable, "-P", "-m", "inline.web.teaching.work", str(line_path)]
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._latest: Job | None = None

    def latest(self) -> Job | None:
        return self._latest

    def start(self, order: Propose | Train, finish: Callable[[News], None]) -> Job:
        with self._lock:
            if self._latest and self._latest.state == "running":
                raise InputError("other work is still going on; wait for it, or stop it")
            self._stop.clear()
            self._latest = job = Job(order)
        threading.Thread(target=self._run, args=(job, finish), daemon=True).start()
        return job

    def stop(self) -> None:
        self._stop.set()
        if self._process:
            self._process.kill()

    def _run(self, job: Job, finish: Callable[[News], None]) -> None:
        try:
            result = self._result_of(job)
            if isinstance(result, Failure):
                raise InputError(result.error)
            finish(result)
        except Exception as error:
            if not isinstance(error, InputError | OSError) and not self._stop.is_set():
                log.exception("Teaching failed")
            job.error, job.state = str(error), "stopped" if self._stop.is_set() else "failed"
        else:
            job.state = "done"

    def _result_of(self, job: Job) -> News:
        result: News = Failure("the work ended without a result: it may have run out of memory; see the server's log")
        pipe, environment = subprocess.PIPE, os.environ | ONE_THREAD | {"PYTHONUTF8": "1"}
        with subprocess.Popen(self._command, stdin=pipe, stdout=pipe, env=environment, process_group=0) as process:
            self._process = process
            os.setpriority(os.PRIO_PROCESS, process.pid, max(NICENESS, os.nice(0)))
            assert process.stdin
            assert process.stdout
            if self._stop.is_set():
                process.kill()
            process.stdin.write(msgspec.json.encode(job.order))
            process.stdin.close()
            for text in process.stdout:
                if isinstance(news := msgspec.json.decode(text, type=News), Progress):
                    job.doing, job.share = news.doing, news.share
                else:
                    result = news
        return result
