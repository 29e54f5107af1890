"""What a model file says of how a whole fruit is seen."""

from typing import Literal

import msgspec

from inline.models.forms import Form
from inline.spectra.archive import require
from inline.spectra.layers import Array, Layer

Features = Literal["fruit", "texture"]

NEIGHBOURS = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))  # the pixel, then the sides
MOST_DOWNSAMPLING = 8
SHAPE_FEATURES, TONES = 6, 8  # of a spot; it has the tones in each channel
MOST_EROSION = 0.5
SCALES = (4.0, 10.0, 24.0, 60.0)  # of texture: standard deviations, in pixels
CLOSE_FEATURES, WIDE_FEATURES = 3, 4  # of texture, for each colour: close by, and at each of those scales


class SpotJudge(msgspec.Struct, frozen=True, eq=False):
    """Gives each spot that is not sound skin its final class."""

    classes: tuple[int, ...]  # the model's class for each of the form's, counted from 0
    form: Form


class FruitMethod(msgspec.Struct, frozen=True, eq=False):
    """A channel is one of the model's preprocessed bands."""

    features: Features
    hole: Array  # by channel: what a pixel is taken to show if it lies within the fruit and looks like belt
    sound: int  # the class of plain skin, counted from 0
    colours: Layer | None = None  # for texture: from the channels, or their roots, to a few uncorrelated colours
    neighbours: Literal[0, 4, 8] = 4
    erosion: float = 0.0  # the side of the eroding rectangle, as a share of the fruit's bounding box
    downsample: int = 1
    roots: bool = True  # not of a photograph, whose gamma has taken them already
    outlined: bool = True  # without a background, there is no fruit to measure a distance on
    scales: tuple[float, ...] = SCALES
    lab: bool = False  # a colour photograph has L*, a* and b* after its channels, and colours of each kind
    settles_edges: bool = False  # at half contrast
    judge: SpotJudge | None = None

    def __post_init__(self) -> None:
        require(self.hole.ndim == 1 and self.hole.size, "the fruit's channels are not a list")
        require((self.colours is not None) == (self.features == "texture"), "only texture has colours")
        require(not self.lab or self.channels == 3, "L*a*b* needs three channels")
        levels = self.channels * (1 + self.lab)
        require(self.colours is None or self.colours.inputs == levels, "colours do not fit the channels")
        require(0 <= self.erosion <= MOST_EROSION, "the erosion is out of range")
        require(1 <= self.downsample <= MOST_DOWNSAMPLING, "the down-sampling is out of range")
        require(self.scales and all(SCALES[0] <= one <= SCALES[-1] for one in self.scales), "a scale is out of range")

    @property
    def channels(self) -> int:
        return len(self.hole)

    @property
    def feature_count(self) -> int:
        if self.colours:
            return (CLOSE_FEATURES + WIDE_FEATURES * len(self.scales)) * self.colours.outputs + 1
        return (3 + self.neighbours) * self.channels + 1

    def require_fit(self, channels: int, classes: int) -> None:
        require(channels == self.channels and 0 <= self.sound < classes, "the fruit does not fit the model")
        if judge := self.judge:
            require(all(0 <= kind < classes for kind in judge.classes), "a spot's class is out of range")
            shape = len(judge.classes), spot_feature_count(channels, classes)
            require(judge.form.shape == shape, "the judge of spots does not fit the model")

    def __str__(self) -> str:
        parts = {
            f"{self.features}": True,
            f"{self.neighbours} neighbours": self.features == "fruit",
            f"the rim eroded by {self.erosion:.0%}": self.erosion,
            f"down-sampled by {self.downsample}": self.downsample > 1,
            "each spot judged as a whole": self.judge,
            "edges at half contrast": self.settles_edges,
        }
        return ", ".join(text for text, used in parts.items() if used)


def spot_feature_count(channels: int, classes: int) -> int:
    return SHAPE_FEATURES + TONES * channels + 4 * classes + 1
