"""The reflectance of a solid fruit, seen from straight above in a diffusely lit tunnel."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.simulation.bodies import Records, Vector, cavity, dot, outside_patch, unit
from inline.simulation.materials import Floats
from inline.simulation.noise import ramp, texture
from inline.simulation.sensor import Singles, expose
from inline.simulation.shapes import Layers
from inline.vectors import kernel, step

# What a pixel shows of the surface: its height, its normal (along, across, up) and its direction on the body.
HEIGHT, NORMAL, DIRECTION, SURFACE_VALUES = 0, 1, 4, 7
NOTHING = -1e9  # the height where there is no fruit
LENS = (0.2, 0.6, 0.2)  # the blur, each way
_STEM_RADIUS_MM = 1.3
_LAMPS = (0.36, 0.0, 0.933), (-0.36, 0.0, 0.933)  # the normals that mirror them into the camera


@step
def _vector(values: NDArray[Any], row: int, column: int, first: int) -> Vector:
    return (
        float(values[row, column, first]),
        float(values[row, column, first + 1]),
        float(values[row, column, first + 2]),
    )


@step
def _fill_triangle(corners: Floats, a: int, b: int, c: int, surface: Singles) -> None:
    """Corners are rows of: row, column, then the values of a surface. Those that face away are skipped."""
    row_b, column_b = corners[b, 0] - corners[a, 0], corners[b, 1] - corners[a, 1]
    row_c, column_c = corners[c, 0] - corners[a, 0], corners[c, 1] - corners[a, 1]
    area = row_b * column_c - row_c * column_b
    if area < 1e-9:
        return
    top = max(math.ceil(min(corners[a, 0], corners[b, 0], corners[c, 0])), 0)
    bottom = min(math.floor(max(corners[a, 0], corners[b, 0], corners[c, 0])), surface.shape[0] - 1)
    left = max(math.ceil(min(corners[a, 1], corners[b, 1], corners[c, 1])), 0)
    right = min(math.floor(max(corners[a, 1], corners[b, 1], corners[c, 1])), surface.shape[1] - 1)
    for row in range(top, bottom + 1):
        for column in range(left, right + 1):
            down, aside = (row - corners[a, 0]) / area, (column - corners[a, 1]) / area
            of_b, of_c = down * column_c - aside * row_c, aside * row_b - down * column_b
            of_a = 1 - of_b - of_c
            if min(of_a, of_b, of_c) < -1e-9:
                continue
            if of_a * corners[a, 2] + of_b * corners[b, 2] + of_c * corners[c, 2] > surface[row, column, HEIGHT]:
                for value in range(SURFACE_VALUES):
                    at = 2 + value
                    surface[row, column, value] = of_a * corners[a, at] + of_b * corners[b, at] + of_c * corners[c, at]


@kernel
def project(
    mesh: Floats, stem: Floats, pose: Floats, row: float, column: float, pixel_mm: float, surface: Singles
) -> None:
    """Fills `surface` with what each pixel shows of a fruit centred at this row and column of it."""
    for down in range(surface.shape[0]):
        for aside in range(surface.shape[1]):
            surface[down, aside, HEIGHT] = NOTHING
    rings, spokes = mesh.shape[:2]
    corners = np.empty((rings * spokes, 2 + SURFACE_VALUES))
    vertices = mesh.reshape(rings * spokes, 3, 3)
    for vertex in range(len(vertices)):
        for axis in range(3):
            turned = (pose[axis, 0], pose[axis, 1], pose[axis, 2])
            corners[vertex, axis] = dot(turned, _vector(vertices, vertex, 0, 0))
            corners[vertex, 2 + NORMAL + axis] = dot(turned, _vector(vertices, vertex, 1, 0))
            corners[vertex, 2 + DIRECTION + axis] = vertices[vertex, 2, axis]
        corners[vertex, 0] = row + corners[vertex, 0] / pixel_mm
        corners[vertex, 1] = column + corners[vertex, 1] / pixel_mm
    for ring in range(rings - 1):
        for vertex in range(ring * spokes, (ring + 1) * spokes - 1):
            _fill_triangle(corners, vertex, vertex + spokes, vertex + spokes + 1, surface)
            _fill_triangle(corners, vertex, vertex + spokes + 1, vertex + 1, surface)

    # The stem is a string of beads, which take the colour of the pole that it grows from.
    radius = _STEM_RADIUS_MM / pixel_mm
    for bead in range(len(stem)):
        point = (stem[bead, 0], stem[bead, 1], stem[bead, 2])
        bead_row = row + dot((pose[0, 0], pose[0, 1], pose[0, 2]), point) / pixel_mm
        bead_column = column + dot((pose[1, 0], pose[1, 1], pose[1, 2]), point) / pixel_mm
        height = dot((pose[2, 0], pose[2, 1], pose[2, 2]), point)
        for down in range(max(int(bead_row - radius), 0), min(int(bead_row + radius) + 1, surface.shape[0])):
            for aside in range(max(int(bead_column - radius), 0), min(int(bead_column + radius) + 1, surface.shape[1])):
                x, y = (down - bead_row) / radius, (aside - bead_column) / radius
                if x * x + y * y < 1 and height > surface[down, aside, HEIGHT]:
                    values = (height, x, y, math.sqrt(1 - x * x - y * y), 0.0, 0.0, 1.0)
                    for value in range(SURFACE_VALUES):
                        surface[down, aside, value] = values[value]


@step
def _solid_texture(x: float, y: float, z: float, pattern: float) -> float:
    """A texture with no seam: two flat ones, cast through the body from different sides."""
    return 0.71 * (texture(pattern + x + 0.4 * y, z - 0.3 * y) + texture(y - 0.4 * x, pattern + z + 0.3 * x))


@step
def _light(body: Any, normal: Vector, direction: Vector, grain: float) -> tuple[float, float]:
    """The light that a point scatters, as a share of a flat white's, and the light that it mirrors."""
    facing = max(normal[2], 0.0)
    scattered = (0.38 + 0.62 * facing) * (1 - 1.3 * cavity(body, direction[2]))
    glint = max(max(dot(normal, _LAMPS[0]), dot(normal, _LAMPS[1])) - 0.99, 0.0) * 100
    return scattered, body.gloss * (0.01 + 0.04 * (1 - facing) ** 4 + glint**3 * max(0.75 + 0.15 * grain, 0.0))


@kernel
def shade(
    bodies: Records,
    layers: Layers,
    sites: Records,
    spectra: Singles,
    pose: Floats,
    surface: Singles,
    top: int,
    left: int,
    pixel_mm: float,
    picture: Singles,
    labels: NDArray[np.uint8],
    purity: Singles,
) -> None:
    """Paints a projected fruit into a picture of rows × bands × samples, with the surface's corner at top, left."""
    body, radius_mm = bodies[0], bodies[0].half_x
    sun = (body.sun_x, body.sun_y, body.sun_z)
    along = (pose[0, 0], pose[0, 1], pose[0, 2])
    near = np.empty(len(layers), np.int64)
    for down in range(surface.shape[0]):
        # Only patches that reach this row's directions, topmost first, and then the skin.
        least, most = 1.0, -1.0
        for aside in range(surface.shape[1]):
            if surface[down, aside, HEIGHT] > NOTHING:
                forward = dot(along, _vector(surface, down, aside, DIRECTION))
                least, most = min(least, forward), max(most, forward)
        count = 0
        for index in range(len(layers) - 1, -1, -1):
            site = sites[index]
            chord = math.sqrt(2 - 2 * site.least_cos) + 0.01
            if least - chord <= dot(along, (site.x, site.y, site.z)) <= most + chord:
                near[count] = index
                count += 1

        for aside in range(surface.shape[1]):
            if surface[down, aside, HEIGHT] <= NOTHING:
                continue
            row, column = top + down, left + aside
            direction = unit(_vector(surface, down, aside, DIRECTION))
            x, y, z = radius_mm * direction[0], radius_mm * direction[1], radius_mm * direction[2]
            grain = _solid_texture(2.2 * x, 2.2 * y, 2.2 * z, layers[0].pattern)
            mottle = _solid_texture(0.6 * x, 0.6 * y, 0.6 * z / body.streak, -layers[0].pattern)
            second = ramp(body.second_shade - 0.5 + dot(sun, direction) + 0.15 * mottle, 1.0)
            scattered, mirrored = _light(body, unit(_vector(surface, down, aside, NORMAL)), direction, grain)
            for band in range(picture.shape[1]):
                picture[row, band, column] = mirrored
            remaining, largest = 1.0, 0.0
            for place in range(count):
                index = near[place]
                layer, share = layers[index], remaining
                if index:
                    if dot(direction, (sites[index].x, sites[index].y, sites[index].z)) <= sites[index].least_cos:
                        continue
                    share *= ramp(-radius_mm * outside_patch(layer, sites[index], direction), max(layer.soft, pixel_mm))
                remaining -= share
                light = share * scattered * max(1 + max(layer.grain, layers[0].grain) * grain, 0.1)
                for band in range(picture.shape[1]):
                    mixed = (1 - second) * spectra[index, 0, band] + second * spectra[index, 1, band]
                    picture[row, band, column] += light * mixed
                if share > largest:
                    labels[row, column], largest = int(layer.label), share
            purity[row, column] = largest


@kernel
def photograph(
    picture: Singles,
    white: Singles,
    dark: Singles,
    noise: Singles,
    full_scale: int,
    lamp: float,
    key: int,
    first_line: int,
    into: NDArray[Any],
) -> None:
    """Through the lens and onto the sensor."""
    rows, bands, samples = picture.shape
    side, middle = np.float32(LENS[0]), np.float32(LENS[1])
    blurred, line = np.empty(samples + 2, np.float32), np.empty((bands, samples), np.float32)
    for row in range(rows):
        before, after = max(row - 1, 0), min(row + 1, rows - 1)
        for band in range(bands):
            for sample in range(samples):
                around = picture[before, band, sample] + picture[after, band, sample]
                blurred[sample + 1] = middle * picture[row, band, sample] + side * around
            blurred[0], blurred[samples + 1] = blurred[1], blurred[samples]
            for sample in range(samples):
                line[band, sample] = middle * blurred[sample + 1] + side * (blurred[sample] + blurred[sample + 2])
        expose(line, white, dark, noise, full_scale, lamp, key, first_line + row, into[row])
