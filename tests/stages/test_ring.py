import os

import numpy as np

from inline.stages.ring import Ring, RingShape, SharedMemory, attach

SHAPE = RingShape(8, (3,), "uint16")


def write(ring, values):
    entry, slots = ring.claim(len(values))
    slots[:] = np.array(values)[:, None]
    ring.publish(entry, len(values))
    return entry


def test_entries_stand_until_the_writer_claims_their_slots():
    ring = Ring(SHAPE, memoryview(bytearray(SHAPE.bytes)))
    first, second = write(ring, [1, 2, 3]), write(ring, [4, 5, 6])
    assert ring.view(second, 3)[:, 0].tolist() == [4, 5, 6]
    entry, _ = ring.claim(3)  # does not fit before the end, so it starts again at slot 0
    assert entry == 8
    assert (ring.holds(first), ring.holds(second), ring.holds(entry)) == (False, True, False)


def test_a_restarted_writer_carries_on_in_the_same_memory_which_has_no_name():
    before = set(os.listdir("/dev/shm"))  # noqa: PTH208
    memory = SharedMemory("test", SHAPE.bytes)
    reader = Ring(SHAPE, attach(memory.address))
    write(Ring(SHAPE, attach(memory.address)), [1, 2])
    assert write(Ring(SHAPE, attach(memory.address)), [3]) == 2
    assert reader.view(0, 3)[:, 0].tolist() == [1, 2, 3]
    assert set(os.listdir("/dev/shm")) <= before  # noqa: PTH208
    memory.close()
