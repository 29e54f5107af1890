"""ZeroMQ hops that do no work: the peers of the whole line."""

import multiprocessing
import os
import time
from contextlib import suppress


def relay(hops: int, size: int, per_s: float | None, seconds: float = 5) -> tuple[float, float]:
    """Messages a second and their p99 delay in ms, at the line's own priority. With no rate, as fast as it goes."""
    spawn = multiprocessing.get_context("spawn")
    results, ready = spawn.Queue(), spawn.Barrier(hops + 1)
    arguments = hops, size, per_s, seconds, os.getpid(), ready, results
    processes = [spawn.Process(target=_hop, args=(place, *arguments), daemon=True) for place in range(hops + 1)]
    for process in processes:
        process.start()
    try:
        return results.get(timeout=seconds + 60)
    finally:
        for process in processes:
            process.kill()


def _hop(place, hops, size, per_s, seconds, run, ready, results) -> None:
    import struct

    import zmq

    from inline.line.priority import be_punctual

    context = zmq.Context()
    inbox, outbox = context.socket(zmq.PULL), context.socket(zmq.PUSH)
    inbox.rcvhwm = outbox.sndhwm = 16
    inbox.bind(f"ipc://@inline-relay-{run}-{place}")
    outbox.connect(f"ipc://@inline-relay-{run}-{min(place + 1, hops)}")
    with suppress(PermissionError):
        be_punctual(40)
    ready.wait()
    time.sleep(0.5)  # for every hop to connect
    started_s, delays_s, content = time.monotonic(), [], bytearray(size)
    while place == 0 and time.monotonic() < started_s + seconds + 1:
        time.sleep(1 / per_s if per_s else 0)
        struct.pack_into("d", content, 0, time.monotonic())
        outbox.send(content, copy=size < 65_536)
    while 0 < place < hops:
        outbox.send(inbox.recv(copy=size < 65_536), copy=size < 65_536)
    while place == hops and time.monotonic() < started_s + seconds:
        (sent_s,) = struct.unpack_from("d", inbox.recv(copy=size < 65_536))
        delays_s.append(time.monotonic() - sent_s)
    if delays_s:
        results.put((len(delays_s) / seconds, 1000 * sorted(delays_s)[int(0.99 * len(delays_s))]))
    time.sleep(5)
