"""Reflectance from pigments, by Kubelka and Munk's model of a thick scattering layer.

A material is a mix: the amount of each pigment, as absorption over scattering (K/S) where that pigment's curve is 1.
"""

import math
from random import Random

import numpy as np
from numpy.typing import NDArray

Mix = dict[str, float]
Floats = NDArray[np.float64]

CHLOROPHYLL_NM = 675.0

# Absorption bands: centre and standard deviation in nm, and height.
_BANDS = {
    "carotenoid": ((425, 22, 0.7), (452, 16, 0.6), (482, 15, 0.6)),
    "chlorophyll": ((432, 20, 1.1), (470, 16, 0.45), (585, 30, 0.07), (622, 18, 0.16), (650, 11, 0.25), (675, 11, 1)),
    "anthocyanin": ((530, 34, 1), (450, 50, 0.3)),
    "water": ((745, 22, 0.06), (840, 24, 0.08), (975, 38, 1)),
    "quinone": ((470, 60, 1),),  # the first, reddish product of enzymatic browning
    "rust": ((420, 75, 1), (890, 90, 0.12)),
    "blue pigment": ((615, 50, 1), (700, 45, 0.7), (520, 50, 0.12)),
    "red pigment": ((535, 28, 1), (460, 50, 0.8)),
    "yellow pigment": ((430, 38, 1),),
    "ink": ((595, 22, 1), (555, 28, 0.4)),
}
# Absorption that falls steadily towards the infrared: the nm in which it falls by a factor of e, from 1 at 430 nm.
_SLOPES = {"grey": math.inf, "melanin": 230.0, "cork": 105.0, "lignin": 65.0}
PIGMENTS = (*_BANDS, *_SLOPES)

_FLESH = {
    "grey": 0.075,
    "carotenoid": 0.42,
    "lignin": 0.25,
    "melanin": 0.02,
    "quinone": 0.02,
    "water": 0.3,
    "chlorophyll": 1e-3,
}
_PEEL = {
    "grey": 0.085,
    "carotenoid": 0.3,
    "cork": 2.7,
    "melanin": 0.12,
    "quinone": 0.08,
    "water": 0.16,
    "chlorophyll": 0.003,
}
MIXES: dict[str, Mix] = {
    "belt": {"grey": 0.9, "blue pigment": 6.5, "lignin": 0.5},
    "starch": {"grey": 0.75, "blue pigment": 3.2, "lignin": 0.5},  # the belt under a film of it
    "flesh": _FLESH,
    "peel": _PEEL,
    "rot": {"grey": 0.35, "melanin": 6.5, "cork": 2.0, "water": 1.4},
    "damage": _FLESH | {"grey": 0.2, "melanin": 1.5, "water": 0.45},
    "browning": _FLESH | {"melanin": 0.3, "quinone": 0.85, "cork": 0.5, "lignin": 0.5},
    "ink": _FLESH | {"ink": 4.0},
    "apple": {"grey": 0.03, "melanin": 0.02, "carotenoid": 0.8, "chlorophyll": 0.4, "water": 0.2},
    "bruise": {"grey": 0.13, "melanin": 0.5},
    "russet": {"grey": 0.09, "melanin": 0.15, "cork": 2.8, "water": 0.1},
    "scab": {"grey": 0.25, "melanin": 2.4, "cork": 4.0},
    "soft rot": {"grey": 0.3, "melanin": 1.6, "quinone": 2.2, "water": 1.4},
    "stem": {"grey": 0.15, "melanin": 0.7, "cork": 3.0, "chlorophyll": 0.3},
    "calyx": {"grey": 0.25, "melanin": 2.5, "cork": 2.0},
    "potato": _PEEL | {"cork": 1.4},
    "skin spot": {"grey": 0.2, "melanin": 2.5, "cork": 3.0},
    "paper": {"grey": 0.03},
    "print": {"grey": 11.0},
}
FOREIGN_MIXES: dict[str, tuple[Mix, ...]] = {
    "stone": (
        {"grey": 0.9, "melanin": 0.3},
        {"grey": 4.5, "rust": 0.8},
        {"grey": 0.45, "rust": 2.2},
        {"grey": 0.16, "rust": 0.3},
    ),
    "plastic": (
        {"grey": 0.04},
        {"grey": 9.0},
        {"grey": 0.15, "blue pigment": 5.0},
        {"grey": 0.1, "red pigment": 7.0},
        {"grey": 0.07, "yellow pigment": 5.0},
        {"grey": 0.15, "blue pigment": 4.0, "yellow pigment": 6.0},
    ),
    "wood": ({"grey": 0.035, "lignin": 1.7, "cork": 0.35}, {"grey": 0.25, "melanin": 0.9, "lignin": 2.5}),
    "foil": ({"grey": 0.5},),
}


def absorption(wavelengths_nm: Floats) -> Floats:
    """Each pigment's curve: pigments × the wavelengths' own shape."""
    bands = [
        sum(height * np.exp(-0.5 * ((wavelengths_nm - centre) / spread) ** 2) for centre, spread, height in peaks)
        for peaks in _BANDS.values()
    ]
    return np.array([*bands, *(np.exp((430 - wavelengths_nm) / fall) for fall in _SLOPES.values())])


def amounts(mix: Mix) -> list[float]:
    return [mix.get(pigment, 0.0) for pigment in PIGMENTS]


def reflectance(pigments: Floats, curves: Floats) -> Floats:
    """From ... × pigments and pigments × bands × taps to ... × bands, a band being the mean of its taps."""
    ratio = np.einsum("...p,pbt->...bt", pigments, curves)
    return np.asarray((1 + ratio - np.sqrt(ratio * (ratio + 2))).mean(axis=-1))


_AT_CHLOROPHYLL = dict(zip(PIGMENTS, absorption(np.array(CHLOROPHYLL_NM)).tolist(), strict=True))


def greened(mix: Mix, dip: float) -> Mix:
    """The mix with as much more chlorophyll as takes `dip` of its reflectance away at 675 nm."""
    ratio = sum(amount * _AT_CHLOROPHYLL[pigment] for pigment, amount in mix.items())
    dipped = (1 - dip) * (1 + ratio - math.sqrt(ratio * (ratio + 2)))
    more = ((1 - dipped) ** 2 / (2 * dipped) - ratio) / _AT_CHLOROPHYLL["chlorophyll"]
    return mix | {"chlorophyll": mix.get("chlorophyll", 0.0) + more}


def varied(mix: Mix, random: Random, spread: float) -> Mix:
    """Each pigment's amount times its own log-normal factor."""
    return {pigment: amount * math.exp(random.gauss(0, spread)) for pigment, amount in mix.items()}


def blended(healthy: Mix, changed: Mix, strength: float) -> Mix:
    """Tissue that is `strength` of the way from one mix to the other."""
    return {
        pigment: (1 - strength) * healthy.get(pigment, 0.0) + strength * changed.get(pigment, 0.0)
        for pigment in healthy | changed
    }


def shades_over(healthy: tuple[Mix, Mix], mix: Mix, random: Random) -> tuple[Mix, Mix]:
    """A layer of uneven strength, through which the piece's own tissue shows."""
    first, second = shades(mix, random)
    strength = random.uniform(0.5, 1.0)
    return blended(healthy[0], first, strength), blended(healthy[1], second, strength * random.uniform(0.6, 1.0))


def shades(mix: Mix, random: Random) -> tuple[Mix, Mix]:
    """One piece's version of a material, as the two shades between which its surface is mottled."""
    own = varied(mix, random, 0.25)
    return varied(own, random, 0.1), varied(own, random, 0.1)
