"""`inline sort` on the recordings that `inline ctl record` makes."""

from pathlib import Path
from typing import Any

from inline.errors import InputError


def recording_of(capture: Path, as_it_was: bool) -> Path | None:
    """The folder, or with `as_it_was`, also that of a capture which is its only camera's."""
    from inline.records.recordings import Recording, is_recording

    if is_recording(capture):
        return capture
    alone = as_it_was and is_recording(capture.parent) and Recording.read(capture.parent).cameras == [capture.stem]
    return capture.parent if alone and capture.with_suffix(".references").exists() else None


def replayed_pieces(folder: Path, recipe: Path | None, model: Path | None, camera: str | None) -> list[dict[str, Any]]:
    from msgspec.structs import asdict

    from inline.line.replay import replay
    from inline.records.recordings import Recording

    cameras = Recording.read(folder).cameras
    if model and camera not in cameras and (camera or len(cameras) > 1):
        raise InputError(f"say with --camera which camera the model is for: {', '.join(cameras)}")
    pieces = []
    for one in replay(folder, recipe, {camera or cameras[0]: model} if model else None):
        outcome, then = asdict(one.verdict), one.on_the_line
        before = then and {"piece": then.piece.id, "verdict": then.verdict, "grade": then.grade, "reason": then.reason}
        pieces.append({"capture": str(folder), **asdict(outcome.pop("piece")), **outcome, "on_the_line": before})
    return pieces


def compare_with_line(pieces: list[dict[str, Any]]) -> str:
    changed = [one for one in pieces if one.get("on_the_line") and one["on_the_line"]["grade"] != one["grade"]]
    new = sum(one.get("on_the_line", True) is None for one in pieces)
    told = [
        f"Piece {one['id']} was {one['on_the_line']['grade']} on the line, and is {one['grade']}." for one in changed
    ]
    told += [f"{new} pieces are not among those that the line saw."] * bool(new)
    return "\n".join(told) or "Every piece has the grade that the line gave it."
