"""Joins runs into pieces, line by line as the belt passes, across all the cameras that see the belt.

Every decision is taken at a line, so that nothing depends on where strips are cut.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.grading.geometry import Geometry
from inline.grading.runs import Runs
from inline.vectors import kernel, routine, step

Records = NDArray[Any]

# A camera's line on the belt. `row` counts that camera's lines, and its runs are runs[first_run:last_run].
LINE = np.dtype(
    [("from_mm", "f8"), ("to_mm", "f8"), ("row", "i8"), ("camera", "i4"), ("first_run", "i4"), ("last_run", "i4")],
    align=True,
)
# A run with its place on the belt. The first look that included it was taken `waited_mm` after its `from_mm`.
PATCH = np.dtype(
    [
        *[("from_mm", "f8"), ("to_mm", "f8"), ("row", "i8"), ("start", "i4"), ("stop", "i4")],
        *[("camera", "u1"), ("label", "u1"), ("former", "u1"), ("waited_mm", "f4")],
    ],
    align=True,
)
# One look at a piece, whose patches are patches[first_patch:last_patch]. `seen_mm` is where the look was taken.
LOOK = np.dtype(
    [
        *[("first_patch", "i4"), ("last_patch", "i4"), ("piece", "i8"), ("front_mm", "f8"), ("seen_mm", "f8")],
        *[("ended", "?"), ("cut", "?"), ("continued", "?")],
    ],
    align=True,
)
# Each patch has a node. A piece is a chain of nodes, and its first node, the root, holds the fields after `next`.
_NODE = np.dtype(
    [
        *[("parent", "i4"), ("next", "i4"), ("tail", "i4"), ("count", "i4"), ("in_view", "i4"), ("piece", "i8")],
        *[("front_mm", "f8"), ("judged_mm", "f8"), ("next_look_mm", "f8"), ("cut", "?"), ("continued", "?")],
    ],
    align=True,
)
_STATE = np.dtype(
    [("cursor", "i8"), ("used", "i8"), ("next_piece", "i8"), ("first_look_mm", "f8"), ("longest_mm", "f8")], align=True
)
# A camera's place across the belt, and its newest line, whose nodes are a row of the builder's `newest`.
_VIEW = np.dtype([("across_mm", "f8"), ("mm_per_pixel", "f8"), ("to_mm", "f8"), ("count", "i8")], align=True)

LOOKS_PER_REACH = 4
_TOUCH_MM = 1e-6
_NO_NUMBER = 2**63 - 1
_FREE = -1  # as a node's parent. Free nodes are taken in turn, so that a piece's lie close together in memory.


class Looks(NamedTuple):
    looks: Records
    patches: Records
    unjudged_mm: float  # the front of what open pieces hold that no look has covered; infinite if there is none
    open_mm: float  # the front of the open pieces


class PieceBuilder:
    """A piece is looked at when it ends, and also while it is longer than `first_look_mm`.

    At `longest_mm` it is cut and continues as a new one, which bounds the memory that an endless streak takes.
    """

    def __init__(self, cameras: Sequence[Geometry], first_look_mm: float, longest_mm: float, first_piece: int = 0):
        self._views = np.array([(camera.across_mm, camera.mm_per_pixel, -np.inf, 0) for camera in cameras], _VIEW)
        self._newest = np.zeros((len(cameras) + 1, max(camera.samples for camera in cameras)), np.int32)
        self._state = np.array([(0, 0, first_piece, first_look_mm, longest_mm)], _STATE)
        self._nodes = np.empty(0, _NODE)
        self._patches = np.empty(0, PATCH)
        self._used = 0

    def add(self, lines: Records, runs: Runs) -> Looks:
        """Takes lines in the order of their `from_mm`. An empty line ends the pieces that its camera had in view."""
        if 1.25 * (needed := self._used + len(runs)) > len(self._nodes):
            had, size = len(self._nodes), 2 * needed
            self._nodes, self._patches = np.resize(self._nodes, size), np.resize(self._patches, size)
            self._nodes["parent"][had:] = _FREE
        looks, patches, unjudged_mm, open_mm, self._used = _add_lines(
            lines, runs, self._nodes, self._patches, self._views, self._newest, self._state
        )
        return Looks(looks, patches, unjudged_mm, open_mm)


@kernel
def lines_of(camera: int, first_row: int, edges_mm: NDArray[np.float64], runs: Runs) -> Records:
    """A strip's lines, less those that show no new belt."""
    lines = np.empty(len(edges_mm) - 1, LINE)
    count = run = 0
    for index in range(len(lines)):
        first_run = run
        while run < len(runs) and runs[run].line == index:
            run += 1
        if edges_mm[index + 1] > edges_mm[index]:
            line = lines[count]
            line.from_mm, line.to_mm = edges_mm[index], edges_mm[index + 1]
            line.row, line.camera = first_row + count, camera
            line.first_run, line.last_run = first_run, run
            count += 1
    return lines[:count]


@step
def _root(nodes: Records, node: int) -> int:
    at = np.uint32(node)
    while nodes[at].parent != at:
        nodes[at].parent = nodes[np.uint32(nodes[at].parent)].parent
        at = np.uint32(nodes[at].parent)
    return int(at)


@routine
def _join(nodes: Records, node: int, neighbour: int, from_mm: float, longest_mm: float) -> None:
    one, other = _root(nodes, node), _root(nodes, neighbour)
    if one == other:
        return
    if from_mm - nodes[other].front_mm >= longest_mm:
        nodes[other].cut = nodes[one].continued = True
        return
    if (nodes[other].front_mm, nodes[other].piece) < (nodes[one].front_mm, nodes[one].piece):
        one, other = other, one
    kept, joined = nodes[one], nodes[other]
    nodes[kept.tail].next = other
    joined.parent, kept.tail = one, joined.tail
    kept.count += joined.count
    kept.in_view += joined.in_view
    kept.continued |= joined.continued
    kept.judged_mm = min(kept.judged_mm, joined.judged_mm)
    kept.next_look_mm = min(kept.next_look_mm, joined.next_look_mm)


@step
def _place(line: Any, runs: Runs, nodes: Records, patches: Records, state: Any, fresh: NDArray[np.int32]) -> None:
    """Gives each of a line's runs a node, as a piece of its own that has no number yet."""
    taken = state.cursor
    for index in range(len(fresh)):
        while nodes[np.uintp(taken)].parent != _FREE:
            taken = taken + 1 if taken + 1 < len(nodes) else 0
        run, node, patch = runs[line.first_run + index], nodes[np.uintp(taken)], patches[np.uintp(taken)]
        fresh[index] = taken
        patch.from_mm, patch.to_mm, patch.row, patch.camera = line.from_mm, line.to_mm, line.row, line.camera
        patch.start, patch.stop, patch.label, patch.former = run.start, run.stop, run.label, run.former
        patch.waited_mm = np.inf
        node.parent = node.tail = taken
        node.next, node.count, node.in_view, node.piece = -1, 1, 1, _NO_NUMBER
        node.front_mm = node.judged_mm = line.from_mm
        node.next_look_mm = line.from_mm + state.first_look_mm
        node.cut = node.continued = False
        if index and runs[line.first_run + index - 1].stop == run.start:
            _join(nodes, taken, fresh[index - 1], line.from_mm, state.longest_mm)
    state.cursor, state.used = taken, state.used + len(fresh)


@step
def _join_lines(
    nodes: Records,
    patches: Records,
    views: Records,
    fresh: NDArray[np.int32],
    earlier: NDArray[np.int32],
    reach_mm: float,
    longest_mm: float,
) -> None:
    """Joins the runs of two lines that come within `reach_mm` of each other across the belt."""
    new = old = 0
    while new < len(fresh) and old < len(earlier):
        one, other = patches[fresh[new]], patches[earlier[old]]
        view, other_view = views[one.camera], views[other.camera]
        start_mm = view.across_mm + one.start * view.mm_per_pixel
        stop_mm = view.across_mm + one.stop * view.mm_per_pixel
        other_start_mm = other_view.across_mm + other.start * other_view.mm_per_pixel
        other_stop_mm = other_view.across_mm + other.stop * other_view.mm_per_pixel
        if start_mm < other_stop_mm + reach_mm and other_start_mm < stop_mm + reach_mm:
            _join(nodes, fresh[new], earlier[old], one.from_mm, longest_mm)
        if stop_mm < other_stop_mm:
            new += 1
        else:
            old += 1


@step
def _note_look(look: Any, nodes: Records, root: int, seen_mm: float, ended: bool) -> None:
    """Notes where the chain starts and how long it is now; later joins only add to its end."""
    node = nodes[root]
    look.piece, look.front_mm, look.seen_mm = node.piece, node.front_mm, seen_mm
    look.ended, look.cut, look.continued = ended, node.cut, node.continued
    look.first_patch, look.last_patch = root, node.count


@routine
def _gather(looks: Records, nodes: Records, patches: Records, state: Any, gathered: Records) -> None:
    """Copies out each look's patches, and frees the pieces that have ended."""
    filled = 0
    for look in looks:
        node, count = look.first_patch, look.last_patch
        for index in range(count):
            patch = patches[np.uintp(node)]
            patch.waited_mm = min(patch.waited_mm, look.seen_mm - patch.from_mm)
            gathered[np.uintp(filled + index)] = patch
            if look.ended:
                nodes[np.uintp(node)].parent = _FREE
            node = nodes[np.uintp(node)].next
        look.first_patch, look.last_patch = filled, filled + count
        filled += count
        state.used -= count * look.ended


@routine
def _add_line(
    line: Any,
    runs: Runs,
    nodes: Records,
    patches: Records,
    views: Records,
    newest: NDArray[np.int32],
    state: Any,
    looks: Records,
) -> int:
    """Returns the number of looks that it takes. The last row of `newest` is spare."""
    fresh, view, count = newest[-1, : line.last_run - line.first_run], views[line.camera], 0
    _place(line, runs, nodes, patches, state, fresh)
    for camera in range(len(views)):
        # A camera's own runs join at corners; another camera's must overlap.
        if camera == line.camera or views[camera].to_mm > line.from_mm + _TOUCH_MM:
            reach_mm = _TOUCH_MM if camera == line.camera else -_TOUCH_MM
            _join_lines(nodes, patches, views, fresh, newest[camera, : views[camera].count], reach_mm, state.longest_mm)

    for node in newest[line.camera, : view.count]:
        root = _root(nodes, node)
        nodes[root].in_view -= 1
        if nodes[root].in_view == 0:
            _note_look(looks[count], nodes, root, line.to_mm, True)
            count += 1
    for index in range(len(fresh)):
        newest[line.camera, index] = fresh[index]
        root = _root(nodes, fresh[index])
        piece = nodes[root]
        if piece.piece > state.next_piece:
            piece.piece = state.next_piece
            state.next_piece += 1
        if line.to_mm >= piece.next_look_mm:
            _note_look(looks[count], nodes, root, line.to_mm, False)
            count += 1
            piece.judged_mm, piece.next_look_mm = line.from_mm, line.to_mm + state.first_look_mm / LOOKS_PER_REACH
    view.count, view.to_mm = len(fresh), line.to_mm
    return count


@routine
def _open_fronts(nodes: Records, views: Records, newest: NDArray[np.int32]) -> tuple[float, float]:
    """Of what is not yet judged, and of all that is in view."""
    unjudged_mm = open_mm = np.inf
    for camera in range(len(views)):
        for node in newest[camera, : views[camera].count]:
            piece = nodes[_root(nodes, node)]
            unjudged_mm, open_mm = min(unjudged_mm, piece.judged_mm), min(open_mm, piece.front_mm)
    return unjudged_mm, open_mm


@kernel
def _add_lines(
    lines: Records,
    runs: Runs,
    nodes: Records,
    patches: Records,
    views: Records,
    newest: NDArray[np.int32],
    states: Records,
) -> tuple[Records, Records, float, float, int]:
    state, most_looks, count, total = states[0], 2 * len(runs), 0, 0
    for view in views:
        most_looks += view.count
    looks = np.empty(most_looks, LOOK)
    for line in lines:
        count += _add_line(line, runs, nodes, patches, views, newest, state, looks[count:])
    for look in looks[:count]:
        total += look.last_patch
    gathered, (unjudged_mm, open_mm) = np.empty(total, PATCH), _open_fronts(nodes, views, newest)
    _gather(looks[:count], nodes, patches, state, gathered)
    return looks[:count], gathered, unjudged_mm, open_mm, state.used
