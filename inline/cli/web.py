"""`inline web`, and the pages of `inline demo --web`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option, prompt

from inline.cli.options import LineArgument
from inline.errors import InputError

if TYPE_CHECKING:
    from inline.settings.line import LineFile

LOOPBACK, PORT = "127.0.0.1", 8080


def web(
    line: LineArgument,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = PORT,
    host: Annotated[str, Option(help="The address to listen on. Any but this machine's needs a password.")] = LOOPBACK,
    certificate: Annotated[Path | None, Option(exists=True, dir_okay=False, help="Serves HTTPS. A PEM file.")] = None,
    key: Annotated[Path | None, Option(exists=True, dir_okay=False, help="The certificate's, if it is apart.")] = None,
    set_password: Annotated[
        Literal["look", "change"] | None, Option(help="Asks for the password of that right, stores it, and ends.")
    ] = None,
) -> None:
    """Serve the operator's and the teaching pages.

    The line need not be running.
    """
    from inline.cli.output import console, remarks
    from inline.settings.line import LineFile
    from inline.web import passwords

    file = LineFile.read(line)
    if set_password:
        given = prompt(f"The password to {set_password}", hide_input=True, confirmation_prompt=True)
        passwords.set_password(file.path, passwords.Right(set_password), given)
        console.print("It is in force now, and whoever used the one before is signed out.")
        return
    if key and not certificate:
        raise InputError("--key goes with --certificate")

    from inline.web.access import is_loopback
    from inline.web.server import Address, serve

    def announce(url: str) -> None:
        _announce(url)
        if not certificate and not is_loopback(host):
            remarks.print("Without --certificate, passwords and pictures cross the network unencrypted.")

    serve(file, Address(host, port, certificate, key), announce)


def show_demo(file: "LineFile") -> None:
    """Runs a simulated line and its pages until Ctrl-C, and opens them where there is a desktop."""
    import os
    import signal
    import threading
    import time
    import webbrowser
    from contextlib import suppress

    from inline.line.control import is_running
    from inline.simulation.trial import daemon_of
    from inline.web.server import Address, serve

    def announce(url: str) -> None:
        _announce(url)
        if os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the demo's folder is cleared away
    with suppress(KeyboardInterrupt), daemon_of(file) as require_running:
        while not is_running(file.path):
            require_running()
            time.sleep(0.1)
        serve(file, Address(LOOPBACK, 0), announce)


def _announce(url: str) -> None:
    print(f"The operator's page: {url}\nThe teaching page:   {url}teach\nCtrl-C ends them.", flush=True)
