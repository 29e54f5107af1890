"""The program that each of a line's processes is."""

import gc
import sys

if __name__ == "__main__":
    gc.disable()  # until it is about to serve: collections would take a fifth of its start
    from inline.line.runner import main

    main(*sys.argv[1:])
