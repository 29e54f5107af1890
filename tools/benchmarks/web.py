"""The pages: what the live view costs the line, and how quickly the teaching page answers. Wall-clock times."""

import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from inline.files.captures import capture_writer, open_capture
from tests.rigs.daemon import edit, running
from tests.rigs.web import Site, chromium, drag, page_of, serving
from tools.benchmarks.timing import Row

ROUNDS, SECONDS = 3, 12
THESIS_LINES = 560
UNTIL_PLOTTED = """async () => {
  do await new Promise(requestAnimationFrame); while (!document.querySelector("#across option"));
}"""
TIME_SELECTIONS = """() => {
  window.took = [];
  const shown = (since) => requestAnimationFrame(() => setTimeout(() => took.push(performance.now() - since)));
  addEventListener("pointerup", (event) => shown(event.timeStamp));
}"""


def rows() -> Iterator[Row]:
    yield from live_view()
    yield from teaching()


@contextmanager
def _line() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "inline", "init", folder, "--classifier", "lda"]
        subprocess.run(command, check=True, capture_output=True)
        yield Path(folder)


def live_view() -> Iterator[Row]:
    """Runs with no server at all take turns with runs in which two clients follow the belt and a third has stalled."""
    p99s_ms: dict[bool, list[float]] = {False: [], True: []}
    lost = 0
    with _line() as folder:
        edit(folder / "line.toml", {"simulation.coverage": 0.2, "simulation.defective_share": 0.4})  # many shots
        for watched in [False, True] * ROUNDS:
            with ExitStack() as stack:
                if watched:
                    stack.enter_context(_watching(stack.enter_context(serving("web", folder, "--port", 0))))
                daemon = stack.enter_context(running(folder))
                daemon.wait_until_ready()
                time.sleep(SECONDS)
                status = daemon.ask("status")
                daemon.stop()
            p99s_ms[watched].append(status["latency_ms"]["p99"])
            lost += watched * (status["lines_lost"] + status["late"])
    note = f"the median of {p99s_ms[True]} against {p99s_ms[False]}; {lost} lines lost or shots late while watched"
    peers = {"no server": median(p99s_ms[False])}
    yield Row("p99 latency under three live views", "ms", median(p99s_ms[True]), peers, 1.5, note, lower_is_better=True)


@contextmanager
def _watching(site: Site) -> Iterator[None]:
    """They ask as the page does, without a browser, which would be on another machine."""
    over = threading.Event()

    def follow() -> None:
        since: dict[str, object] = {}
        turn, seen = 0, set()
        while not over.wait(0.12):
            if news := site.get("belt", camera="spectrograph", length_mm=1700, **since).json:
                since = {"run": news.get("run", ""), "after_mm": news.get("to_mm", 0)}
                since["after_shot"] = news.get("last_shot", 0)
            if (turn := turn + 1) % 3 == 0:
                site.get("now")
            if turn % 16 == 0:
                site.get("figures")
                for picture in {one["id"] for one in site.get("pictures", most=6).json} - seen:
                    seen.add(picture)
                    site.get("picture", id=picture)

    def stall() -> None:
        """Goes on asking for whole pictures, and reads none."""
        request = b"GET /api/belt?camera=spectrograph&length_mm=1700 HTTP/1.1\r\nhost: localhost\r\n\r\n"
        with socket.socket() as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.connect(("127.0.0.1", site.port))
            while not over.wait(0.12):
                connection.sendall(request)

    clients = [threading.Thread(target=client) for client in (follow, follow, stall)]
    for client in clients:
        client.start()
    try:
        yield
    finally:
        over.set()
        for client in clients:
            client.join()


def teaching() -> Iterator[Row]:
    """From asking for the page until picture and score plot are drawn; and from lifting the pointer until the frame."""
    opens_s, selections_ms = [], []
    with _line() as folder:
        sample = open_capture(folder / "teaching" / "spectrograph.hdr")
        names = [f"thesis-{number}.hdr" for number in range(1 + ROUNDS)]
        for name in names:
            shape = sample.samples, sample.bands, sample.dtype, sample.wavelengths_nm
            with capture_writer(folder / name, *shape) as append:
                append(sample.read(0, THESIS_LINES))
        with serving("web", folder, "--port", 0) as site, chromium() as browser:
            for name in names:
                with page_of(browser, "about:blank") as page:
                    start = time.perf_counter()
                    page.goto(f"{site.url}teach#capture={name}")
                    page.evaluate(UNTIL_PLOTTED)
                    opens_s.append(time.perf_counter() - start)
                    page.evaluate(TIME_SELECTIONS)
                    page.get_by_role("button", name="Select", exact=True).dispatch_event("click")
                    for where in ("#plot", "#picture") * 3:
                        drag(page, where, (0.1, 0.05), (0.9, 0.05), (0.9, 0.5), (0.1, 0.5))
                        page.wait_for_timeout(250)
                    selections_ms += page.evaluate("took")
    note = f"the first after the server's start, which loads kernels; later ones {median(opens_s[1:]):.2f} s"
    yield Row("open 318 × 560 × 104", "s", opens_s[0], {"the limit": 2.0}, 1.0, note, lower_is_better=True)
    note = f"the slowest of {len(selections_ms)}; the median {median(selections_ms):.0f} ms"
    yield Row("show a selection", "ms", max(selections_ms), {"the limit": 100.0}, 1.0, note, lower_is_better=True)
