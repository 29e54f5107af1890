"""Whole fruit as solid bodies. A place on one is a direction: a unit vector in its own frame, with z along its axis."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.simulation.materials import Floats
from inline.simulation.shapes import Layers, outside, reach
from inline.vectors import kernel, step

Vector = tuple[float, float, float]
Records = NDArray[Any]

RINGS, SPOKES = 41, 65  # of the mesh: both poles are rings, and the last spoke is the first again
IN_VIEW_COS = math.cos(math.radians(70))
_GRID = 40  # a patch is measured at this many points each way


class Body(NamedTuple):
    """An ellipsoid, tapered along its axis, with a cavity at each pole. Lumps are given apart, as waves."""

    half_x: float
    half_y: float
    half_z: float
    taper: float = 0.0
    top_cavity: float = 0.0  # depth, as a share of half_z
    bottom_cavity: float = 0.0
    sun_x: float = 0.0  # towards the side that takes the second shade; longer is a sharper change
    sun_y: float = 0.0
    sun_z: float = 0.0
    second_shade: float = 0.5  # its share, at right angles to the sun
    streak: float = 1.0  # how much longer the mottling is along the axis than round it
    gloss: float = 0.0


class Site(NamedTuple):
    """Where a layer lies on a body. It is drawn on Lambert's equal-area map about its centre."""

    x: float
    y: float
    z: float
    east_x: float
    east_y: float
    east_z: float
    scale: float  # the layer's units in a radian
    least_cos: float  # no direction further from the centre is touched


BODY = np.dtype([(field, np.float64) for field in Body._fields])
SITE = np.dtype([(field, np.float64) for field in Site._fields])


@step
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@step
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@step
def plus(a: Vector, times: float, b: Vector) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@step
def unit(a: Vector) -> Vector:
    return plus((0.0, 0.0, 0.0), 1 / math.sqrt(dot(a, a)), a)


@kernel
def cavity(body: Any, z: float) -> float:
    """How far the surface is sunk, as a share of its radius."""
    if abs(z) < 0.6:
        return 0.0
    depth = body.top_cavity if z > 0 else body.bottom_cavity
    return float(depth * ((abs(z) - 0.6) / 0.4) ** 7)


@kernel
def _point(body: Any, waves: Floats, direction: Vector) -> Vector:
    radius = 1 - cavity(body, direction[2])
    for wave in range(len(waves)):  # rows of height, phase and wave vector
        phase = waves[wave, 1] + dot((waves[wave, 2], waves[wave, 3], waves[wave, 4]), direction)
        radius += waves[wave, 0] * math.cos(phase)
    x, y, z = direction
    girth = radius * (1 + body.taper * z)
    return girth * body.half_x * x, girth * body.half_y * y, radius * body.half_z * z


@kernel
def _surface(body: Any, waves: Floats, direction: Vector) -> tuple[Vector, Vector, float]:
    """The point, its normal, and the mm² of surface in a steradian of directions there."""
    east = unit(cross((0.0, 0.0, 1.0) if abs(direction[2]) < 0.9 else (1.0, 0.0, 0.0), direction))
    point, nudge = _point(body, waves, direction), 1e-4
    eastward = plus(_point(body, waves, unit(plus(direction, nudge, east))), -1.0, point)
    northward = plus(_point(body, waves, unit(plus(direction, nudge, cross(direction, east)))), -1.0, point)
    normal = cross(eastward, northward)
    return point, unit(normal), math.sqrt(dot(normal, normal)) / nudge**2


@kernel
def _behind_a_rim(body: Any, waves: Floats, point: Vector, camera: Vector) -> bool:
    """Whether the way from a point in a cavity to the camera passes through the fruit."""
    for distance_mm in range(3, 40, 3):
        x, y, z = place = plus(point, float(distance_mm), camera)
        direction = unit(place)
        for _ in range(2):  # the taper depends on the direction that is sought
            girth = 1 + body.taper * direction[2]
            direction = unit((x / (girth * body.half_x), y / (girth * body.half_y), z / body.half_z))
        skin = _point(body, waves, direction)
        if dot(place, place) < dot(skin, skin):
            return True
    return False


@kernel
def build_mesh(bodies: Records, waves: Floats, mesh: Floats) -> float:
    """Fills RINGS × SPOKES × (point, normal, direction) × 3, and returns the area of the surface."""
    area_mm2 = 0.0
    ring_step, spoke_step = math.pi / (RINGS - 1), 2 * math.pi / (SPOKES - 1)
    for ring in range(RINGS):
        girth, z = math.sin(ring * ring_step), math.cos(ring * ring_step)
        for spoke in range(SPOKES):
            direction = (girth * math.cos(spoke * spoke_step), girth * math.sin(spoke * spoke_step), z)
            point, normal, density = _surface(bodies[0], waves, direction)
            for axis in range(3):
                mesh[ring, spoke, 0, axis] = point[axis]
                mesh[ring, spoke, 1, axis] = normal[axis]
                mesh[ring, spoke, 2, axis] = direction[axis]
            area_mm2 += (spoke > 0) * density * girth * ring_step * spoke_step
    return area_mm2


@kernel
def outside_patch(layer: Any, site: Any, direction: Vector) -> float:
    """How many radians a direction is outside a patch's edge; negative inside."""
    centre, east = (site.x, site.y, site.z), (site.east_x, site.east_y, site.east_z)
    closeness = dot(direction, centre)
    if closeness <= site.least_cos:
        return 1.0
    scale = site.scale * math.sqrt(2 / (1 + closeness))
    return float(outside(layer, scale * dot(direction, east), scale * dot(direction, cross(centre, east))) / site.scale)


@kernel
def measure_patch(
    bodies: Records, waves: Floats, layers: Layers, sites: Records, index: int, cameras: Floats
) -> Floats:
    """A patch's mm² that no later one covers: in all, in any view, and in each. Cameras are views × directions."""
    areas = np.zeros(2 + len(cameras))
    layer, site = layers[index], sites[index]
    centre, east = (site.x, site.y, site.z), (site.east_x, site.east_y, site.east_z)
    reach_u, reach_v = reach(layer)
    for row in range(_GRID):
        for column in range(_GRID):
            u, v = reach_u * ((2 * row + 1) / _GRID - 1), reach_v * ((2 * column + 1) / _GRID - 1)
            spread = (u * u + v * v) / site.scale**2
            if spread >= 4 or outside(layer, u, v) >= 0:
                continue
            sideways = math.sqrt(1 - spread / 4) / site.scale
            direction = plus(
                plus(plus(centre, -spread / 2, centre), sideways * u, east), sideways * v, cross(centre, east)
            )
            covered = False
            for later in range(index + 1, len(layers)):
                covered |= outside_patch(layers[later], sites[later], direction) < 0
            if covered:
                continue
            point, normal, density = _surface(bodies[0], waves, direction)
            sunk = cavity(bodies[0], direction[2]) > 0.02
            area_mm2 = density * 4 * reach_u * reach_v / (_GRID * site.scale) ** 2
            seen = False
            for view in range(len(cameras)):
                camera = (cameras[view, 0], cameras[view, 1], cameras[view, 2])
                if dot(normal, camera) > IN_VIEW_COS and not (sunk and _behind_a_rim(bodies[0], waves, point, camera)):
                    areas[2 + view] += area_mm2
                    seen = True
            areas[0] += area_mm2
            areas[1] += seen * area_mm2
    return areas
