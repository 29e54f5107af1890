"""Which bands a method works on."""

import numpy as np

from inline.errors import InputError
from inline.segmentation.options import TAKES, Distance, Method, Options
from inline.segmentation.sources import Source, Spans
from inline.spectra.colour import colour_weights

FEMOS_BANDS = 56  # leaves several bands within an absorption line
COVARIANCE_BANDS = 16  # a covariance for each cluster costs the square of the bands, for every pixel in every round


def band_spans(options: Options, source: Source) -> Spans:
    """The runs of bands whose means the method works on."""
    bands = source.bands
    if options.method == Method.SPLIT_MERGE:
        return np.array(
            [np.flatnonzero(weights)[[0, -1]] + [0, 1] for weights in colour_weights(bands, source.wavelengths_nm).T]
        )
    if options.band is not None:
        band = _band_number(options.band, source)
        return np.array([[band, band + 1]])
    most = options.most_bands or bands
    if "band" in TAKES[options.method]:
        most = 1
    elif not options.most_bands and (options.method == Method.FMLE or options.distance == Distance.MAHALANOBIS):
        most = COVARIANCE_BANDS
    elif not options.most_bands and options.method == Method.FEMOS:
        most = FEMOS_BANDS
    firsts = np.arange(0, bands, -(-bands // most))
    return np.column_stack([firsts, [*firsts[1:], bands]])


def _band_number(band: float, source: Source) -> int:
    """A wavelength's nearest band; or, where there are no wavelengths, a band counted from 1."""
    nm = source.wavelengths_nm
    if nm is None:
        if band not in range(1, source.bands + 1):
            raise InputError(f"{source.name} has no wavelengths, so band is a number from 1 to {source.bands}")
        return int(band) - 1
    if not nm[0] - 10 <= band <= nm[-1] + 10:
        raise InputError(f"band is a wavelength, and {source.name} runs from {nm[0]:g} to {nm[-1]:g} nm, not {band:g}")
    return int(np.abs(nm - band).argmin())
