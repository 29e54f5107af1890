"""The `inline` command, for a child process that must not outlive its parent, whose id comes first."""

import sys

from inline.cli.main import main
from inline.line.priority import die_with

if __name__ == "__main__":
    die_with(int(sys.argv.pop(1)))
    main()
