"""A real shell, whose `inline` command is a Python function."""

import subprocess
from tempfile import TemporaryFile

# The folder and the words go out on descriptor 3, and the exit status comes back on 4.
BRIDGE = """
exec 3>&1 4<&0 >&2 </dev/null
inline() { printf '%s\\037' "$PWD" "$@" >&3; echo >&3; read -r status <&4; return "$status"; }
"""


def run_script(script, folder, inline):
    """Stops at the first command that fails. `inline(words, folder)` gives an exit status."""
    pipe = subprocess.PIPE
    with TemporaryFile("w+") as log:
        command = ["bash", "-euc", BRIDGE + script]
        with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, stderr=log, text=True) as shell:
            for asked in shell.stdout:
                cwd, *words = asked.split("\x1f")[:-1]
                print(inline(words, cwd), file=shell.stdin, flush=True)
        log.seek(0)
        assert shell.returncode == 0, log.read()
