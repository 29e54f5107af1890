"""The options of `train` and `compare` that are for whole fruit."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from inline.cli.teaching_options import listed_labels
from inline.errors import InputError

if TYPE_CHECKING:
    from inline.training.fruit_options import FruitOptions


class Features(StrEnum):
    PIXEL = "pixel"
    FRUIT = "fruit"
    TEXTURE = "texture"


class Sampling(StrEnum):
    BALANCED = "balanced"
    EDGES = "edges"


def _option(text: str, **more: Any) -> Any:
    return Option(help=text, rich_help_panel="Whole fruit", **more)


FeaturesOption = Annotated[
    Features, _option("pixel: its spectrum. fruit: the paper's neighbours and whole fruit. texture: at several scales.")
]
ComparedFeaturesOption = Annotated[
    list[Features] | None, _option("Ranks by E-1, E-2 and E-3 on these, with thresholds and clusterings; repeat it.")
]
NeighboursOption = Annotated[int | None, _option("For --features fruit: 0, 4 (the default) or 8.")]
ErodeOption = Annotated[
    float | None, _option("Leaves out the rim, and its defects: the paper's is 15.", metavar="PERCENT")
]
DownsampleOption = Annotated[int | None, _option("Labels blocks of this many pixels each way.", min=1, max=8)]
SamplingOption = Annotated[
    Sampling | None, _option("balanced (the default) misses least; edges gives truer areas, for grading by them.")
]
VaryLightOption = Annotated[
    float | None, _option("How much training varies the light; 30 for texture, else 0.", metavar="PERCENT")
]
SoundOption = Annotated[list[str] | None, _option("Classes that are no defect; by default the largest.")]
StemOption = Annotated[
    list[str] | None, _option("Classes to recognise as whole regions; by default stem and calyx. Or none.")
]


def fruit_options(
    features: list[Features],
    neighbours: int | None,
    erode: float | None,
    downsample: int | None,
    sampling: Sampling | None,
    vary_light: float | None,
    sound: list[str] | None,
    stem: list[str] | None,
) -> "FruitOptions | None":
    """None if there are no features."""
    from inline.training.fruit_options import FruitOptions

    if neighbours is not None and (neighbours not in (0, 4, 8) or Features.FRUIT not in features):
        raise InputError("--neighbours is 0, 4 or 8, and goes with --features fruit")
    for flag, value, most in (("--erode", erode, 50), ("--vary-light", vary_light, 100)):
        if value is not None and not (value == 0 or 1 <= value <= most):
            raise InputError(f"{flag} is a percentage: 0, or from 1 to {most}, not {value:g}")
    given: dict[str, Any] = {
        "neighbours": neighbours,
        "erosion": None if erode is None else erode / 100,
        "downsample": downsample,
        "sampling": sampling and sampling.value,
        "vary_light": None if vary_light is None else vary_light / 100,
        "sound": listed_labels(sound) if sound else None,
        "stems": None if not stem else () if stem == ["none"] else listed_labels(stem),
    }
    given = {key: value for key, value in given.items() if value is not None}
    if given and not features:
        raise InputError("the options for whole fruit need --features fruit or --features texture")
    return FruitOptions(features="texture" if Features.TEXTURE in features else "fruit", **given) if features else None
