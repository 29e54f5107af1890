"""The program that each of a line's processes is."""

import gc
import sys

if __name__ == "__main__":
    gc.set_threshold(50_000)  # before the imports, of whose time collections would take a fifth
    from inline.line.runner import main

    main(*sys.argv[1:])
