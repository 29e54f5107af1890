"""Carries each view's labels onto the fruit's surface, where areas are true and a spot seen twice is one spot."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.grading.solids import Floats, Outline
from inline.labels import BELT, GLARE, PRODUCT
from inline.models.fruit.region import Mask, Places, spots_of
from inline.vectors import kernel, step

Vector = tuple[float, float, float]

WHOLE_COS = math.cos(math.radians(78))  # a view that has all of a spot this near to face on can measure it alone
MARKS = 24  # the directions that stand for a spot: the ends of its length, and others from all over it
SAMPLES = 1200  # of the surface, for its area and the share of it that is inspected
VIEW, AREA, OWN_AREA, FACING, LENGTH, SIGHTING = range(6)  # a spot in one view; no other view claims its own area

_HEIGHTS, _TURNS = (np.arange(SAMPLES) + 0.5) * 2 / SAMPLES - 1, np.arange(SAMPLES) * math.pi * (3 - math.sqrt(5))
_DIRECTIONS = np.column_stack([*np.sqrt(1 - _HEIGHTS**2) * [np.cos(_TURNS), np.sin(_TURNS)], _HEIGHTS])


class Surface(NamedTuple):
    """Each array but the last two has the views first."""

    images: NDArray[np.uint8]  # with belt all round
    centres: Floats
    pixels_mm: Floats
    radii_mm: Floats
    to_picture: Floats  # 2 × 3: a direction to mm from the centre, on the ellipsoid
    from_picture: Floats  # 2 × 3: its pseudo-inverse, transposed
    cameras: Floats  # towards each
    middles: Floats  # the direction that each has in the middle of its picture
    body: Floats
    to_normal: Floats
    least_facing: float  # the cosine of the steepest angle that is read

    @classmethod
    def of(
        cls,
        images: list[NDArray[np.uint8]],
        outlines: list[Outline],
        pixels_mm: Floats,
        axes: Floats,
        body: Floats,
        steepest_deg: float,
    ) -> "Surface":
        stacked = np.zeros((len(images), *np.max([image.shape for image in images], axis=0)), np.uint8)
        for into, image in zip(stacked, images, strict=True):
            into[: len(image), : image.shape[1]] = image
        to_picture, cameras, to_normal = axes[:, :2] @ body, axes[:, 2].copy(), np.linalg.inv(body)
        from_picture = np.linalg.solve(to_picture @ to_picture.swapaxes(1, 2), to_picture)
        middles = cameras @ to_normal
        middles /= np.linalg.norm(middles, axis=1, keepdims=True)
        centres, radii_mm = np.array([one.centre for one in outlines]), np.array([one.radii_mm for one in outlines])
        maps: tuple[Any, Any, Any, Any, Any, Any] = to_picture, from_picture, cameras, middles, body, to_normal
        return cls(stacked, centres, pixels_mm, radii_mm, *maps, math.cos(math.radians(steepest_deg)))

    def extent(self) -> tuple[float, float]:
        """Its area, and the share of that which some view shows readably."""
        total, inspected = _extent(self, _DIRECTIONS)
        return 4 * math.pi * float(np.linalg.det(self.body)) * total / SAMPLES, inspected / total

    def spots(self, members: Mask, least_mm2: float, slip_deg: float) -> tuple[float, float, float]:
        """The total, the largest and the longest. `members` is views × codes."""
        found = [
            _sightings(self, view, *spots_of(self.images[view], own, False), least_mm2 / 2)
            for view, own in enumerate(members)
        ]
        sightings, marks = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
        return _join(self, sightings, marks, math.radians(slip_deg), least_mm2)


@step
def _row(matrix: Floats, row: int) -> Vector:
    return matrix[row, 0], matrix[row, 1], matrix[row, 2]


@step
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@step
def _times(matrix: Floats, a: Vector) -> Vector:
    return _dot(_row(matrix, 0), a), _dot(_row(matrix, 1), a), _dot(_row(matrix, 2), a)


@step
def _blend(share: float, a: Vector, other_share: float, b: Vector) -> Vector:
    return share * a[0] + other_share * b[0], share * a[1] + other_share * b[1], share * a[2] + other_share * b[2]


@step
def _facing(surface: Surface, view: int, direction: Vector) -> float:
    """The cosine of the angle at which a view sees a place."""
    normal = _times(surface.to_normal, direction)
    return _dot(normal, _row(surface.cameras, view)) / math.sqrt(_dot(normal, normal))


@step
def _radius_mm(radii_mm: Floats, view: int, along: float, across: float) -> float:
    spokes = radii_mm.shape[1]
    place = (math.atan2(across, along) / (2 * math.pi) + 1) * spokes
    share = place - int(place)
    return float((1 - share) * radii_mm[view, int(place) % spokes] + share * radii_mm[view, (int(place) + 1) % spokes])


@step
def _direction_at(surface: Surface, view: int, row: int, column: int) -> Vector:
    along = (row - surface.centres[view, 0]) * surface.pixels_mm[view, 0] + 1e-9
    across = (column - surface.centres[view, 1]) * surface.pixels_mm[view, 1]
    out = min(math.sqrt(along * along + across * across) / _radius_mm(surface.radii_mm, view, along, across), 1.0)
    sideways = _blend(along, _row(surface.from_picture[view], 0), across, _row(surface.from_picture[view], 1))
    return _blend(
        out / math.sqrt(_dot(sideways, sideways)), sideways, math.sqrt(1 - out * out), _row(surface.middles, view)
    )


@step
def _say(surface: Surface, view: int, direction: Vector) -> float:
    """How much a view has to say of a place: most if it faces it, and nothing if it cannot read it."""
    lead = _facing(surface, view, direction) - surface.least_facing
    if lead <= 0:
        return 0.0
    along = _dot(_row(surface.to_picture[view], 0), direction) + 1e-9
    across = _dot(_row(surface.to_picture[view], 1), direction)
    out_squared = max(1 - _dot(direction, _row(surface.middles, view)) ** 2, 0.0)
    scale = _radius_mm(surface.radii_mm, view, along, across) * math.sqrt(
        out_squared / (along * along + across * across)
    )
    row = int(surface.centres[view, 0] + along * scale / surface.pixels_mm[view, 0] + 0.5)
    column = int(surface.centres[view, 1] + across * scale / surface.pixels_mm[view, 1] + 0.5)
    _, rows, columns = surface.images.shape
    code = surface.images[view, min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)]
    return 0.0 if code in (BELT, GLARE, PRODUCT) else lead * lead


@kernel
def _extent(surface: Surface, directions: Floats) -> tuple[float, float]:
    total = inspected = 0.0
    for index in range(len(directions)):
        normal, say = _times(surface.to_normal, _row(directions, index)), 0.0
        for view in range(len(surface.images)):
            say += _say(surface, view, _row(directions, index))
        total += math.sqrt(_dot(normal, normal))
        inspected += math.sqrt(_dot(normal, normal)) * (say > 0)
    return total, inspected


@kernel
def _arc_mm(body: Floats, one: Vector, other: Vector) -> float:
    chord, half_angle = (
        _times(body, _blend(1.0, one, -1.0, other)),
        math.acos(min(max(_dot(one, other), -1), 1)) / 2 + 1e-9,
    )
    return math.sqrt(_dot(chord, chord)) * half_angle / math.sin(half_angle)


@kernel
def _sightings(surface: Surface, view: int, places: Places, starts: Places, least_mm2: float) -> tuple[Floats, Floats]:
    """A row for each of a view's spots, and its marks."""
    sightings, marks = np.zeros((len(starts) - 1, SIGHTING)), np.empty((len(starts) - 1, MARKS, 3))
    directions, count = np.empty((len(places), 3)), 0
    pixel_mm2 = surface.pixels_mm[view, 0] * surface.pixels_mm[view, 1]
    for spot in range(len(sightings)):
        area_mm2 = own_mm2 = 0.0
        size = 0
        for place in places[starts[spot] : starts[spot + 1]]:
            direction = _direction_at(surface, view, place // surface.images.shape[2], place % surface.images.shape[2])
            facing, others = _facing(surface, view, direction), 0.0
            if facing > surface.least_facing:
                for other in range(len(surface.images)):
                    others += _say(surface, other, direction) if other != view else 0.0
                say = (facing - surface.least_facing) ** 2
                area_mm2 += pixel_mm2 / facing
                own_mm2 += pixel_mm2 / facing * say / (say + others)
                directions[size, 0], directions[size, 1], directions[size, 2] = direction
                size += 1
        if size == 0 or area_mm2 < least_mm2:
            continue
        end = 0
        for mark in range(MARKS):
            start, nearest = _row(directions, end), 2.0
            for pixel in range(size if mark < 2 else 0):
                if _dot(start, _row(directions, pixel)) < nearest:
                    end, nearest = pixel, _dot(start, _row(directions, pixel))
            for axis in range(3):
                marks[count, mark, axis] = directions[end if mark < 2 else mark * 7919 % size, axis]
        own = sightings[count]
        own[VIEW], own[AREA], own[OWN_AREA], own[FACING] = view, area_mm2, own_mm2, size * pixel_mm2 / area_mm2
        own[LENGTH] = _arc_mm(surface.body, _row(marks[count], 0), _row(marks[count], 1)) + math.sqrt(pixel_mm2)
        count += 1
    return sightings[:count], marks[:count]


@kernel
def _join(
    surface: Surface, sightings: Floats, marks: Floats, slip: float, least_mm2: float
) -> tuple[float, float, float]:
    """Sightings in different views that come within the slip of each other are one spot.

    Views that have all of it measure it by themselves, which a slip cannot upset. Otherwise they share it out.
    """
    owners, views = np.arange(len(sightings)), len(surface.images)
    for one in range(len(sightings)):
        for other in range(one):
            apart = sightings[one, VIEW] != sightings[other, VIEW] and owners[one] != owners[other]
            if apart and _closeness(marks[one], marks[other]) > math.cos(slip):
                joined, kept = owners[one], owners[other]
                for index in range(one + 1):
                    owners[index] = kept if owners[index] == joined else owners[index]

    total_mm2 = largest_mm2 = longest_mm = 0.0
    for owner in range(len(sightings)):
        if owners[owner] != owner:
            continue
        parts = np.flatnonzero(owners == owner)
        weights = area_mm2 = spot_mm2 = length_mm = 0.0
        for view in range(views):
            whole, seen_mm2, flat_mm2, most_mm2, most_mm = True, 0.0, 0.0, 0.0, 0.0
            for part in parts:
                for mark in range(MARKS):
                    whole &= _facing(surface, view, _row(marks[part], mark)) > max(
                        WHOLE_COS, surface.least_facing + 0.05
                    )
                if sightings[part, VIEW] == view:
                    seen_mm2 += sightings[part, AREA]
                    flat_mm2 += sightings[part, AREA] * sightings[part, FACING]
                    most_mm2, most_mm = max(most_mm2, sightings[part, AREA]), max(most_mm, sightings[part, LENGTH])
            if whole:
                facing = flat_mm2 / seen_mm2 if seen_mm2 else _facing(surface, view, _row(marks[parts[0]], 2))
                weight = (facing - surface.least_facing) ** 2 * (
                    seen_mm2 > 0 or _say(surface, view, _row(marks[parts[0]], 2)) > 0
                )
                weights, area_mm2 = weights + weight, area_mm2 + weight * seen_mm2
                spot_mm2, length_mm = spot_mm2 + weight * most_mm2, length_mm + weight * most_mm
        if weights:
            area_mm2, spot_mm2, length_mm = area_mm2 / weights, spot_mm2 / weights, length_mm / weights
        else:
            for part in parts:
                spot_mm2 = area_mm2 = area_mm2 + sightings[part, OWN_AREA]
                length_mm = max(length_mm, sightings[part, LENGTH])
                for partner in parts:
                    for ends in range(4):
                        one_end, other_end = _row(marks[part], ends // 2), _row(marks[partner], ends % 2)
                        length_mm = max(length_mm, _arc_mm(surface.body, one_end, other_end))
        if area_mm2 >= least_mm2:
            total_mm2, largest_mm2, longest_mm = (
                total_mm2 + area_mm2,
                max(largest_mm2, spot_mm2),
                max(longest_mm, length_mm),
            )
    return total_mm2, largest_mm2, longest_mm


@kernel
def _closeness(marks: Floats, others: Floats) -> float:
    """The cosine of the least angle between two spots."""
    closest = -1.0
    for one in range(len(marks)):
        for other in range(len(others)):
            closest = max(closest, _dot(_row(marks, one), _row(others, other)))
    return closest
