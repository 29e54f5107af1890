"""The `inline` command, for a child process that must not outlive its parent."""

import os

from inline.cli.main import main
from inline.line.priority import die_with

die_with(os.getppid())
main()
