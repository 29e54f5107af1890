"""The thesis's test images, made again from its descriptions. Each comes with its true classes, counted from 1."""

import numpy as np

from inline.files.captures import capture_of
from inline.simulation.fries import NUMBERS
from inline.simulation.optics import Optics
from inline.simulation.rendering import Renderer
from inline.simulation.scene import Scene
from inline.simulation.settings import BeltSettings
from inline.spectra.scans import references_for, scan_of

COLOURS = np.array([(125, 75, 50), (150, 50, 50), (150, 75, 50)], np.float32)  # background, squares, rectangle
FAINT = NUMBERS["faint greening"]


def _noisy(truth, colours, sigma, seed):
    image = colours[truth - 1]
    return (image + np.random.default_rng(seed).normal(0, sigma, image.shape)).astype(np.float32), truth


def two_squares(sigma, seed):
    """Chapters 2 and 3: 5,000 pixels of squares on 4,940 of background."""
    truth = np.ones((71, 140), np.uint8)
    truth[10:60, 10:60] = truth[10:60, 80:130] = 2
    return _noisy(truth, COLOURS, sigma, seed)


def unequal_classes(sigma, seed):
    """Chapter 4: 8,145 pixels of background, 1,080 of squares and 715 of a rectangle."""
    truth = np.ones((71, 140), np.uint8)
    truth[8:28, 20:47] = truth[8:28, 90:117] = 2
    truth[45:56, 37:102] = 3
    return _noisy(truth, COLOURS, sigma, seed)


def violet(seed):
    """Like chapter 5's African violet: leaves, petals, soil and shadow in varying light, and 0.2% of hearts (5)."""
    random = np.random.default_rng(seed)
    colours = np.array([(75, 95, 45), (70, 45, 130), (30, 28, 25), (205, 208, 210), (240, 227, 60)], np.float32)
    truth = np.kron(random.choice([1, 2, 3, 4], (10, 10), p=[0.45, 0.3, 0.15, 0.1]), np.ones((30, 30))).astype(np.uint8)
    for line, sample in 30 * np.column_stack(np.divmod(random.choice(100, 5, replace=False), 10)) + 12:
        truth[line : line + 6, sample : sample + 6] = 5
    light = np.kron(random.uniform(0.8, 1.2, (30, 30)), np.ones((10, 10)))
    light = np.where(truth >= 4, np.sqrt(light), light)[..., None]
    return (colours[truth - 1] * light + random.normal(0, 4, (300, 300, 3))).astype(np.float32), truth


def sweets(seed):
    """Like figure 3.8, at 286 × 320 × 12: four round sweets of chance sizes and four oblong ones, most with glare.

    Returns the image, the classes (0 is background), and the masks of the round sweets and of the glare.
    """
    random = np.random.default_rng(seed)
    band = np.linspace(0, 1, 12)
    rising = 1 / (1 + np.exp(-14 * (band[None] - [[0.65], [0.35]])))
    blue = 0.08 + 0.45 * np.exp(-(((band - 0.15) / 0.2) ** 2))
    spectra = np.array([0 * band, 0.06 + 0.55 * rising[0], blue, 0.85 + 0 * band, 0.08 + 0.5 * rising[1]])
    lines, samples = np.mgrid[:286, :320]
    truth, glare = np.zeros((286, 320), np.uint8), np.zeros((286, 320))
    is_round = np.zeros((286, 320), bool)
    for place, kind in enumerate([1, 2, 1, 3, 4, 4, 4, 4]):
        down = lines - (60 if place < 4 else 200) - random.uniform(-8, 8)
        across = samples - 40 - 80 * (place % 4) - random.uniform(-2, 2)
        radius = random.uniform(16, 35) if place < 4 else random.uniform(14, 22)
        # The oblong ones have round ends, as a test of the circle model.
        straight, lean = (0, 0) if place < 4 else (random.uniform(20, 40), random.uniform(-0.25, 0.25))
        inside = np.hypot(across - lean * down, np.maximum(np.abs(down) - straight, 0)) <= radius
        truth[inside], is_round[inside] = kind, place < 4
        if kind != 3:
            spot = np.hypot(down - random.uniform(-0.4, 0.4) * radius, across - random.uniform(-0.4, 0.4) * radius)
            glare += inside * np.clip(1.5 - spot / random.uniform(4, 6), 0, 1)
    image = spectra[truth] + glare[..., None] * (0.95 - spectra[truth]) + random.normal(0, 0.015, (286, 320, 12))
    return image.astype(np.float32), truth, is_round, glare > 0


def fries(settings: BeltSettings, lines=560, purity=0.9):
    """A scan of simulated fries at the thesis's 318 samples × 104 bands, and its classes; 0 is belt or mixed."""
    optics = Optics()
    renderer, along_mm = Renderer(Scene(settings), optics), np.arange(lines) + 0.5
    raw, dark, white = (
        capture_of(counts.swapaxes(1, 2), optics.wavelengths_nm)
        for counts in (renderer.lines(along_mm), renderer.dark(64), renderer.white(64))
    )
    return scan_of(raw, references_for(raw, dark, white)), renderer.truth(along_mm, purity)


def faint_greening(seed):
    """Fries whose one defect is a 10% dip at 675 nm, on 0.15% to 0.2% of their pixels. The belt is cut to suit."""
    for attempt in range(100):
        faint_only = {"defect_kinds": ("greening",), "faint_share": 1.0, "faint_dip": 0.1, "defective_share": 0.03}
        settings = BeltSettings(seed=100 * seed + attempt, coverage=0.25, **faint_only)
        renderer, along_mm = Renderer(Scene(settings), Optics()), np.arange(900) + 0.5
        faint, product = (renderer.truth(along_mm, 0.5) == FAINT), renderer.truth(along_mm, 0.5) > 0
        shares = faint.sum(axis=1).cumsum() / product.sum(axis=1).cumsum().clip(1)
        if len(fitting := np.flatnonzero((shares[560:] >= 0.0015) & (shares[560:] <= 0.002))):
            return fries(settings, 561 + int(fitting[0]))
    raise RuntimeError("no belt had that share of greening")
