"""Counts frames from the ids that a camera sends. No producer reports a gap."""


class FrameIds:
    """GigE Vision's 16-bit ids go from 65535 to 1. Others wrap to 0, start again or stand still."""

    def __init__(self) -> None:
        self.last = -1
        self._sent: int | None = None
        self._counted = -1  # what the last id sent was counted as
        self._skips_zero = True

    def next(self, sent: int | None) -> int:
        self.last += 1
        if sent is not None:
            self._skips_zero &= sent != 0
            if self._sent is not None:
                self.last = max(self.last, self._counted + self._step(self._sent, sent))
            self._sent, self._counted = sent, self.last
        return self.last

    def _step(self, before: int, after: int) -> int:
        if after >= before:
            return after - before
        cycle = (1 << 16) - self._skips_zero if before < 1 << 16 else 1 << 32
        step = after - before + cycle
        return step if 0 < step < cycle // 2 else 1
