"""Calibration and preprocessing in plain float64 numpy and scipy."""

import numpy as np
from scipy.signal import savgol_filter


def reflectance(raw, references, first_row=0):
    """Lines × samples × bands."""
    rows = (first_row + np.arange(len(raw))) % references.rows
    dark, white, dead = references.dark[rows].astype(float), references.white[rows].astype(float), references.dead[rows]
    with np.errstate(divide="ignore", invalid="ignore"):
        values = (raw - dark) / (white - dark)
    for line, band, column in np.argwhere(dead):
        live = np.flatnonzero(~dead[line, band])
        values[line, band, column] = values[line, band, live[np.abs(live - column).argmin()]]
    return values.transpose(0, 2, 1)


def is_product(values, belt):
    """From reflectance, ... × bands."""
    spectrum, spread, seen = belt.spectrum[belt.probes], belt.spread[belt.probes], values[..., belt.probes]
    brightness = (seen * spectrum / spread**2).sum(-1) / max((spectrum**2 / spread**2).sum(), 1e-12)
    expected = np.clip(brightness, belt.darkest, belt.brightest)[..., None] * spectrum
    return (((seen - expected) / spread) ** 2).sum(-1) > belt.threshold


def filter_inputs(spectra, preprocessing, wavelengths_nm):
    """The bands that the filter runs over, and the half width of the filter."""
    chosen = list(preprocessing.bands or range(spectra.shape[1]))
    nm = np.arange(spectra.shape[1]) if wavelengths_nm is None else np.asarray(wavelengths_nm)
    both = np.vstack([nm, spectra])[:, chosen[: len(chosen) - len(chosen) % preprocessing.binning]]
    both = both.reshape(len(both), -1, preprocessing.binning).mean(axis=2)
    derivative = preprocessing.method in ("d1", "d2")
    reach = max(preprocessing.smoothing // 2, 1) if derivative or preprocessing.smoothing > 3 else 0
    low, high = preprocessing.crop_nm or (-np.inf, np.inf)
    kept = [band for band in range(reach, both.shape[1] - reach) if low <= both[0, band] <= high]
    return both[1:, kept[0] - reach : kept[-1] + reach + 1], reach


def preprocess(spectra, preprocessing, wavelengths_nm=None):
    values, reach = filter_inputs(spectra, preprocessing, wavelengths_nm)
    if reach:
        derivative = {"d1": 1, "d2": 2}.get(preprocessing.method, 0)
        values = savgol_filter(values, 2 * reach + 1, 2, deriv=derivative, axis=1)[:, reach:-reach]
    if not preprocessing.method.startswith("snv"):
        return values
    mean = values.mean(axis=1, keepdims=True)
    return (values - mean) / values.std(axis=1, keepdims=True) + (mean if preprocessing.method == "snv-mod" else 0)


def outline(spectra, preprocessing, wavelengths_nm, bins):
    values, _ = filter_inputs(spectra, preprocessing, wavelengths_nm)
    edges = np.arange(1, bins) * values.shape[1] // bins
    return np.column_stack([part.mean(axis=1) for part in np.split(values, edges, axis=1)])
