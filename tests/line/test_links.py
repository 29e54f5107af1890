import os

import zmq

from inline.line.links import MOST_FOR_A_READER, Inbox, Outbox
from inline.records.orders import Overheard
from inline.stages.table import PICTURES, Post
from tests.rigs.shifts import eventually


def test_little_waits_for_a_reader_that_has_stalled_and_it_sees_the_hole():
    run, reader, heard = f"test-{os.getpid()}", Post("pictures", PICTURES), []
    context = zmq.Context()
    try:
        inbox, outbox = Inbox(context, run, reader), Outbox(context, run, "grade", 0, reader)
        eventually(outbox.is_connected)
        for _ in range(20 * MOST_FOR_A_READER):
            outbox.send(Overheard([], [bytes(1 << 20)]))
        while not any(after_hole for after_hole, _ in heard):
            if inbox.socket.poll(50):
                heard += inbox.batches()
            else:
                outbox.send(Overheard([], []))
            assert sum(len(batch) for _, batch in heard) < 3 * MOST_FOR_A_READER
    finally:
        context.destroy(linger=0)
