"""`inline status` and `inline watch`."""

from collections.abc import Iterator
from typing import Any

from inline.cli.ctl import ask_line, describe_notice
from inline.cli.options import JsonOption, KeyOption, LineArgument

SILENT_S, EVENTS = 2.0, 8
STYLES = {"sorting": "bold white on green", "fault": "bold white on red"}


def status(line: LineArgument, key: KeyOption = None, as_json: JsonOption = False) -> None:
    """One look at a running line."""
    from inline.cli.output import console, print_json, print_table
    from inline.line.control import GetStatus

    now = ask_line(line, key, GetStatus())
    if as_json:
        return print_json(now)
    console.print("\n".join([*describe(now), *_describe_setting_up(now)]), end="\n\n")
    rows = (
        [
            one["name"],
            one["pid"] or "",
            "up" if one["up"] else "down" if one["restarts"] or not one["pid"] else "starting",
            one["restarts"],
        ]
        for one in now["stages"] + now["readers"]
    )
    return print_table(["process", "pid", "", "restarts"], rows)


def watch(line: LineArgument) -> None:
    """A live view of a line, until Ctrl-C. Into a file or a pipe it writes a line of text for each status."""
    import time
    from collections import deque
    from contextlib import suppress

    from rich.live import Live
    from rich.text import Text

    from inline.cli.output import console
    from inline.line.telemetry import subscribe
    from inline.settings.places import find_line_file, state_folder

    folder, events = state_folder(find_line_file(line)), deque[str](maxlen=EVENTS)
    folder.mkdir(exist_ok=True)
    topics = ["status", "verdict", "escape", "change"] if console.is_terminal else ["status"]
    with suppress(KeyboardInterrupt), subscribe(folder, *topics) as telemetry, Live(console=console) as live:
        heard_s = time.monotonic()
        while True:
            for topic, message in telemetry.take(0.2):
                clock = time.strftime("%H:%M:%S", time.localtime(message.time))
                if topic != "status":
                    events.extend(f"{clock}  {text}" for text in _describe_event(topic, message.data))
                    continue
                heard_s, (head, *rest) = time.monotonic(), describe(message.data)
                if console.is_terminal:
                    style = STYLES.get(message.data["state"], "bold reverse")
                    view = Text.assemble((f" {head} ", style), "\n", no_wrap=False, overflow="fold")
                    live.update(view.append("\n".join([*rest, *_describe_limits(message.data), "", *events])))
                else:
                    console.print(" | ".join([clock, head, *(" ".join(text.split()) for text in rest)]))
            if time.monotonic() > heard_s + SILENT_S:
                heard_s, silence = float("inf"), f"{line} is not running. Waiting for it."
                live.update(Text(silence)) if console.is_terminal else console.print(silence)


def describe(now: dict[str, Any]) -> Iterator[str]:
    yield f"{now['line']}: {now['state']}, ready {'high' if now['ready'] else 'low'}"
    yield from map(describe_notice, now["faults"] + now["alarms"])
    if now["recipe"]:
        yield f"Recipe   {now['recipe']['name']} ({now['recipe']['path']})"
    if now["lot"]:
        yield f"Lot      {now['lot']['name']} ({now['lot']['product']})"
    yield f"Lines    {now['lines']:,} at {now['lines_per_s']:,.0f} a second, {now['lines_lost']:,} lost"
    unfired = f"{now['counters'].get('escaped', 0):,} shots not fired ({now['late']:,} late)"
    yield f"Pieces   {now['pieces']:,}, {now['ejected']:,} to be ejected, {unfired}"
    if now["latency_ms"]["p50"] is not None:
        yield "Latency  {p50:.1f} ms, p99 {p99:.1f} ms, longest {max:.1f} ms".format(**now["latency_ms"])
    pictures = now["gauges"].get("pictures", {})
    if waiting := pictures.get("ejections_to_record"):
        yield f"Records  around the next {waiting} ejections"
    if last := pictures.get("last_recording"):
        yield f"Recorded {last}"


def _describe_setting_up(now: dict[str, Any]) -> Iterator[str]:
    from datetime import UTC, datetime

    for camera, references in now["references"].items():
        facts = [f"{references['exposure_us']:g} µs"] if references["exposure_us"] else []
        for kind, taken in references["taken"].items():
            hours = (datetime.now(UTC) - datetime.fromisoformat(taken)).total_seconds() / 3600
            facts.append(f"{kind} {hours:.1f} h old")
        told = ", ".join(facts) or "has references"
        yield f"Camera   {camera}: {told if references['digest'] else 'no references'}"
    yield f"Priority {'real-time' if now['real_time'] else 'ordinary'}"
    yield f"Cores    {now['cores']}"


def _describe_limits(now: dict[str, Any]) -> Iterator[str]:
    for name, count in now["counters"].items():
        if name.startswith("limit/"):
            yield f"  {count / max(now['pieces'], 1):6.1%} {name.removeprefix('limit/')}"


def _describe_event(topic: str, data: dict[str, Any]) -> Iterator[str]:
    if topic == "change":
        yield f"{data['who']} asked {data['request']['action']}: {data['error'] or 'done'}"
    elif topic == "escape":
        yield f"ESCAPED at {data['along_mm']:.0f} mm: {data['cause']}"
    elif data["verdict"] == "eject":
        yield f"to {data['outlet']} at {data['piece']['across_mm']:.0f} mm across: {data['reason'] or data['grade']}"
