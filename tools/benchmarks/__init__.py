"""Speed against peers, timed in the same run. A module with a `rows()` that yields `timing.Row` is a benchmark."""
