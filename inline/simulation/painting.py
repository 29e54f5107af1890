"""The reflectance of one line of a belt of flat pieces."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.simulation.noise import ramp, texture
from inline.simulation.sensor import Singles, expose
from inline.simulation.shapes import Layers, half_width_at, outside, reach, to_own_frame
from inline.vectors import kernel

BLUR_PIXELS = 1.6  # an edge goes from all to nothing over this many: the pixel's own width, the lens and the motion
SHADOW_MM, SHADOW_DEPTH = 2.0, 0.15
WHITE_STRIP_REFLECTANCE = 0.9

# The rows of a canvas, which has a column for each sample.
BELT_SEEN, COVERED, STARCH, LABEL, PURITY = range(5)
CANVAS_ROWS = 5


@kernel
def _shade(piece: Any, u: float, v: float, inside_mm: float) -> tuple[float, float]:
    """The light that a point scatters, as a share of a flat white's, and the light that it mirrors."""
    side = v / half_width_at(piece, u)
    edge = min(max(1 - inside_mm / 2.2, 0.0), 1.0)
    scattered = piece.brightness * (1 + piece.tilt * side) * (1 - piece.rounding * edge * edge)
    # A wet surface mirrors a lamp where it happens to slope towards it, in streaks along the piece.
    slope = texture(0.35 * u + piece.pattern, 1.1 * v + 2 * piece.pattern) + 0.5 * edge
    glint = max(slope + piece.gloss - 2.7, 0.0)
    return scattered, piece.gloss * (0.012 + 6 * glint * glint)


@kernel
def _paint_point(
    layers: Layers,
    spectra: Singles,
    first: int,
    u: float,
    v: float,
    inside_mm: float,
    blur_mm: float,
    canvas: Singles,
    product: Singles,
    sample: int,
) -> None:
    """Lays the piece that starts at layers[first] over what this sample shows so far."""
    piece = layers[first]
    cover = ramp(inside_mm, blur_mm)
    beneath = (1 - cover) * (1 - SHADOW_DEPTH * min(1 + inside_mm / SHADOW_MM, 1.0) * (inside_mm > -SHADOW_MM))
    canvas[BELT_SEEN, sample] *= beneath
    canvas[PURITY, sample] *= 1 - cover
    if cover == 0 and not canvas[COVERED, sample]:
        return
    scattered, mirrored = _shade(piece, u, v, inside_mm)
    kept = np.float32(beneath * canvas[COVERED, sample])
    for band in range(product.shape[1]):
        product[sample, band] = kept * product[sample, band] + np.float32(cover * mirrored)
    canvas[COVERED, sample] = 1

    mottle = min(max(0.5 + 0.3 * texture(0.3 * u - piece.pattern, 0.5 * v + piece.pattern), 0.0), 1.0)
    grain = texture(1.7 * u + 3 * piece.pattern, 1.7 * v - piece.pattern)
    left = cover
    for index in range(first + int(piece.patches), first - 1, -1):
        layer = layers[index]
        share = left
        if index > first:
            patch_u, patch_v = to_own_frame(layer, u, v)
            edge_mm = math.sqrt(blur_mm**2 + layer.soft**2)
            speck = min(2.4 * layer.half_width / edge_mm, 1.0)  # smaller than the blur, it never fills a pixel
            share *= ramp(-outside(layer, patch_u, patch_v), edge_mm) * speck * speck
        if share == 0:
            continue
        left -= share
        light = share * scattered * max(1 + max(layer.grain, piece.grain) * grain, 0.1)
        one, other = np.float32(light * mottle), np.float32(light * (1 - mottle))
        for band in range(product.shape[1]):
            product[sample, band] += one * spectra[index, 0, band] + other * spectra[index, 1, band]
        if share > canvas[PURITY, sample]:
            canvas[LABEL, sample], canvas[PURITY, sample] = layer.label, share


@kernel
def paint_pieces(
    layers: Layers,
    spectra: Singles,
    along_mm: float,
    offset_mm: float,
    pixel_mm: float,
    canvas: Singles,
    product: Singles,
) -> None:
    """Fills the canvas, and `product` (samples × bands) where the canvas says COVERED."""
    samples = canvas.shape[1]
    for sample in range(samples):
        canvas[BELT_SEEN, sample] = 1
        canvas[COVERED, sample] = canvas[LABEL, sample] = canvas[PURITY, sample] = 0
    blur_mm = BLUR_PIXELS * pixel_mm
    margin_mm = max(SHADOW_MM, blur_mm / 2)
    first = 0
    while first < len(layers):
        piece = layers[first]
        reach_along, reach_across = reach(piece)
        if abs(along_mm - piece.x) < reach_along + margin_mm:
            sample = max(int((piece.y - reach_across - margin_mm - offset_mm) / pixel_mm), 0)
            stop = min(int((piece.y + reach_across + margin_mm - offset_mm) / pixel_mm) + 1, samples)
            while sample < stop:
                u, v = to_own_frame(piece, along_mm, offset_mm + (sample + 0.5) * pixel_mm)
                distance_mm = outside(piece, u, v)
                if distance_mm < margin_mm:
                    _paint_point(layers, spectra, first, u, v, -distance_mm, blur_mm, canvas, product, sample)
                sample += max(int(0.6 * (distance_mm - margin_mm) / pixel_mm), 1)
        first += 1 + int(piece.patches)


@kernel
def paint_belt(
    belt: Singles, along_mm: float, offset_mm: float, pixel_mm: float, canvas: Singles, reflectance: Singles
) -> None:
    """The belt's weave and its smears of starch, as far as the canvas leaves them to be seen."""
    bands, samples = reflectance.shape
    for sample in range(samples):
        across_mm = offset_mm + (sample + 0.5) * pixel_mm
        canvas[BELT_SEEN, sample] *= 1 + 0.025 * texture(1.3 * along_mm, 1.7 * across_mm)
        smear = texture(0.0237 * along_mm, 0.11 * across_mm)
        canvas[STARCH, sample] = canvas[BELT_SEEN, sample] * min(max(0.12 + 0.08 * smear, 0.0), 1.0)
    for band in range(bands):
        clean, film = belt[0, band], belt[1, band] - belt[0, band]
        for sample in range(samples):
            reflectance[band, sample] = clean * canvas[BELT_SEEN, sample] + film * canvas[STARCH, sample]


@kernel
def render_lines(
    layers: Layers,
    spectra: Singles,
    along_mm: NDArray[np.float64],
    into: NDArray[Any],
    first_line: int,
    key: int,
    lamp: float,
    belt: Singles,
    offset_mm: float,
    pixel_mm: float,
    strip_first: int,
    strip_stop: int,
    canvas: Singles,
    product: Singles,
    reflectance: Singles,
    white: Singles,
    dark: Singles,
    noise: Singles,
    full_scale: int,
) -> None:
    bands, samples = reflectance.shape
    covered = np.empty(samples, np.uint32)
    for line in range(len(along_mm)):
        paint_pieces(layers, spectra, along_mm[line], offset_mm, pixel_mm, canvas, product)
        paint_belt(belt, along_mm[line], offset_mm, pixel_mm, canvas, reflectance)
        count = 0
        for sample in range(samples):
            covered[count] = sample
            count += canvas[COVERED, sample] > 0
        for band in range(bands):
            for index in range(count):
                reflectance[band, covered[index]] += product[covered[index], band]
            for sample in range(strip_first, strip_stop):
                reflectance[band, sample] = WHITE_STRIP_REFLECTANCE
        expose(reflectance, white, dark, noise, full_scale, lamp, key, first_line + line, into[line])
