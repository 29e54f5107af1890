"""How a section is printed."""

import textwrap

import numpy as np


def section(title, headings, rows, notes):
    cells = [list(map(str, row)) for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(f"\n{title}\n")
    for row in cells:
        print("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))
    print()
    for note in notes:
        print(textwrap.fill(" ".join(note.split()), 116, initial_indent="- ", subsequent_indent="  "), flush=True)


def spread(values):
    """The mean and the standard deviation between seeds."""
    return f"{np.mean(values):.0f} ± {np.std(values, ddof=1):.0f}"
