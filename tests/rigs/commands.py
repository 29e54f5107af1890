"""The `inline` command in the test's own process, which saves most of a second each time."""

import io
from contextlib import chdir, redirect_stderr, redirect_stdout
from subprocess import CompletedProcess

from inline.cli.main import run_command


def called(*arguments, cwd="."):
    """Anything but an exit, which a user would see as a traceback, is raised."""
    words, out, errors, status = [str(word) for word in arguments], io.StringIO(), io.StringIO(), 0
    with chdir(cwd), redirect_stdout(out), redirect_stderr(errors):
        try:
            run_command(words)
        except SystemExit as exit:
            status = exit.code or 0
    if isinstance(status, str):
        errors.write(f"{status}\n")
    return CompletedProcess(words, 1 if isinstance(status, str) else status, out.getvalue(), errors.getvalue())


def inline(*arguments, refused=False, cwd="."):
    done = called(*arguments, cwd=cwd)
    assert (done.returncode != 0) == refused, done.stdout + done.stderr
    return done
