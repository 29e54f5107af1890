from collections.abc import Iterator
from typing import Any

from inline.cli.options import JsonOption, LineArgument


def status(line: LineArgument, as_json: JsonOption = False) -> None:
    """One look at a running line."""
    from inline.cli.output import console, print_json, print_table
    from inline.line.control import GetStatus, ask
    from inline.settings.places import find_line_file

    now = ask(find_line_file(line), GetStatus())
    if as_json:
        return print_json(now)
    console.print("\n".join(describe(now)), end="\n\n")
    rows = (
        [one["name"], one["pid"] or "", "up" if one["up"] else "down", one["restarts"]]
        for one in now["stages"] + now["readers"]
    )
    return print_table(["process", "pid", "", "restarts"], rows)


def describe(now: dict[str, Any]) -> Iterator[str]:
    yield f"{now['line']}: {now['state']}, ready {'high' if now['ready'] else 'low'}"
    yield from map(describe_notice, now["faults"] + now["alarms"])
    if now["recipe"]:
        yield f"Recipe   {now['recipe']['name']} ({now['recipe']['path']})"
    yield f"Lines    {now['lines']:,} at {now['lines_per_s']:,.0f} a second, {now['lines_lost']:,} lost"
    unfired = f"{now['counters'].get('escaped', 0):,} shots not fired ({now['late']:,} late)"
    yield f"Pieces   {now['pieces']:,}, {now['ejected']:,} to be ejected, {unfired}"
    if now["latency_ms"]["p50"] is not None:
        yield "Latency  {p50:.1f} ms, p99 {p99:.1f} ms, longest {max:.1f} ms".format(**now["latency_ms"])


def describe_notice(notice: dict[str, Any]) -> str:
    kind = "Alarm" if notice["consequence"] == "alarm" else "Fault"
    return f"{kind} {notice['code']}: {notice['text']} ({notice['detail']}) {notice['advice']}"
