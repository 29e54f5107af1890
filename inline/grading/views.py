"""Cameras that take views of whole fruit. Each view is graded as a camera of its own.

A camera that sees a fruit several times has its frame cut into equal stretches of belt. These travel through the line
side by side, as one wider picture, with the last view on the left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from drivers.settings import NotNegative, Positive, Settings, Share
from inline.grading.geometry import Geometry

RECHECK = "recheck"  # the grade of a fruit that was not seen well enough to have one

Each = TypeVar("Each")
Edges = NDArray[np.float64]
Runs = NDArray[Any]  # as in `runs`, whose import every reader of a recipe would pay for


class WholeFruit(Settings):
    """The recipe's table for cameras that take views."""

    recheck_outlet: Annotated[str, Field(min_length=1, max_length=200)] | None = None  # without one, the reject outlet
    least_inspected_share: Share = 0.0  # of the surface
    least_spot_mm2: NotNegative = 3.0  # a smaller one counts for nothing
    diameter: Literal["greatest", "across length"] = "greatest"
    blur_pixels: Annotated[NotNegative, Field(le=20)] = 0.9  # by which the outline in the picture exceeds the fruit's
    steepest_deg: Annotated[float, Field(ge=30, le=89, strict=True)] = 80.0  # from face on: the last that is read
    slip_deg: Annotated[NotNegative, Field(le=45)] = 10.0  # the most that a turn differs from the line file's
    turns_at_mm: Positive | None = None  # on rollers: the diameter that turns as the line file says; half turns twice


def for_each_view(cameras: Sequence[Geometry], values: Sequence[Each]) -> list[Each]:
    return [value for camera, value in zip(cameras, values, strict=True) for _ in camera.views_deg or [0]]


def each_view(cameras: Sequence[Geometry]) -> list[Geometry]:
    """Cameras that see the belt stay as they are."""
    return [
        replace(camera, samples=camera.samples // max(len(camera.views_deg), 1), views_deg=turn)
        for camera in cameras
        for turn in (camera.views_deg[view : view + 1] for view in reversed(range(len(camera.views_deg) or 1)))
    ]


def split_views(
    cameras: Sequence[Geometry], camera: int, edges_mm: Edges, runs: Runs
) -> Iterator[tuple[int, Edges, Runs]]:
    """A camera's strip as each of its views' own: the index into `each_view`, the edges and the runs."""
    place, first = cameras[camera], sum(len(earlier.views_deg) or 1 for earlier in cameras[:camera])
    if len(place.views_deg) < 2:
        yield first, edges_mm, runs
        return
    samples = place.samples // len(place.views_deg)
    for view in range(len(place.views_deg)):
        left = view * samples
        own = runs[(runs["start"] < left + samples) & (runs["stop"] > left)]
        own["start"], own["stop"] = np.maximum(own["start"] - left, 0), np.minimum(own["stop"] - left, samples)
        own.flags.writeable = False
        yield first + view, edges_mm + view * place.view_mm, own
