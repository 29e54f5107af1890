"""Pictures for the test cameras, and ways to collect what a driver makes of them."""

import time
from contextlib import closing, contextmanager

import numpy as np

WAVELENGTHS_NM = np.linspace(400, 1000, 16)
PATIENCE_S = 20


def pictures(count, bands=16, samples=64, bits=12, seed=0):
    """Lines × bands × samples: smooth slopes with a sensor's noise."""
    slopes = 0.1 + 0.3 * np.linspace(0, 1, bands)[:, None] + 0.4 * np.linspace(0, 1, samples)
    noisy = slopes + np.random.default_rng(seed).uniform(0, 0.03, (count, bands, samples))
    return (noisy * (1 << bits)).astype(np.uint8 if bits == 8 else np.uint16)


LINES = pictures(37)


def spectrograph(rig, rate_hz=500, **options):
    return rig.spectrograph("S1", LINES, WAVELENGTHS_NM, rate_hz, **options)


@contextmanager
def streaming(settings):
    with closing(settings.open()) as camera:
        camera.start()
        yield camera


def memory_for(camera, frames=16):
    form = camera.settings.format()
    return np.zeros((frames, form.rows, form.bands, form.samples), form.dtype)


def collect(camera, count=0, until=lambda frames: True):
    """At least so many frames, and their pixels."""
    frames, pixels, into = [], [], memory_for(camera)
    end_s = time.monotonic() + PATIENCE_S
    while len(frames) < count or not until(frames):
        assert time.monotonic() < end_s, f"gave up after {len(frames)} frames"
        grabbed = camera.grab(into, 0.05)
        frames += grabbed
        pixels += list(into[: len(grabbed)].copy())
    return frames, np.array(pixels)


def played(device, frames, reel):
    """What the test camera showed in these frames."""
    return reel[[(device["first_frame"] + frame.id) % len(reel) for frame in frames]]


def time_errors_ms(device, frames):
    return np.array([frame.time_s - device.time_of(device["first_frame"] + frame.id) for frame in frames]) * 1000


def sample(settings, count=50):
    with streaming(settings) as camera:
        return collect(camera, count)
