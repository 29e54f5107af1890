"""The table of methods, and the one way in which each is run on arrays or captures."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inline.errors import InputError
from inline.files.arrays import size_text
from inline.files.label_numbers import HIGHEST_NUMBER
from inline.labels import MOST_CLASSES
from inline.segmentation.bands import band_spans
from inline.segmentation.blocks import LabelBlocks
from inline.segmentation.options import Method, Options, Shape
from inline.segmentation.pixels import Found, Pixels
from inline.segmentation.sources import Source, require_same_bands
from inline.segmentation.stacks import Stack

EXCERPT_VALUES = 1 << 26  # a method learns from no more than this
MOST_VALUES = 1 << 29  # but one that looks at whole pieces holds the picture, up to this
NIBLACK_VALUES = 16  # for every pixel: it filters the belt too, in doubles
COUNTED = ("circles", "split_regions", "regions")  # facts that would be true only of an excerpt

# Each is imported when it is used, since some need scikit-learn or scikit-image.
METHODS = {
    Method.FEMOS: "femos:femos",
    Method.FCM: "c_means:fcm",
    Method.GGC_FCM: "c_means:ggc_fcm",
    Method.SG_FCM: "c_means:sg_fcm",
    Method.CSI_FCM: "c_means:csi_fcm",
    Method.FCM_MAJORITY: "c_means:fcm_majority",
    Method.SS_FCM: "c_means:ss_fcm",
    Method.FMLE: "c_means:fmle",
    Method.SPLIT_MERGE: "split_merge:split_merge",
    Method.KMEANS: "prototypes:kmeans",
    Method.SOM: "prototypes:som",
    Method.COMPETITIVE: "prototypes:competitive",
    Method.OTSU: "thresholds:otsu",
    Method.ISODATA: "thresholds:isodata",
    Method.ENTROPY: "thresholds:entropy",
    Method.NIBLACK: "thresholds:niblack",
}


@dataclass(frozen=True, eq=False)
class Segmentation:
    each: list[NDArray[Any]]  # the labels of each picture; 0 is belt, not a number, or rejected
    names: dict[int, str]  # of the classes that mean something
    facts: dict[str, Any]  # what the method chose, or saw on the way

    @property
    def labels(self) -> NDArray[Any]:
        """Of the first picture."""
        return self.each[0]


@dataclass(frozen=True, eq=False)
class Learnt:
    """A segmentation whose labels may be still to work out."""

    each: list[LabelBlocks]
    highest: int  # no label number is higher
    names: dict[int, str]
    facts: dict[str, Any]


def segment(
    image: ArrayLike,
    method: str = Method.FEMOS,
    *,
    mask: ArrayLike | None = None,
    wavelengths_nm: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    **options: Any,
) -> Segmentation:
    """Finds the classes in lines × samples × bands, where `mask` is set. `labels` start ss-fcm off."""
    source = Source.of_array(image, mask, wavelengths_nm)
    chosen = Options(**{"method": method, **options})
    return segment_together([source], chosen, None if labels is None else [np.asarray(labels)])


def segment_together(
    sources: Sequence[Source], options: Options, labels: Sequence[NDArray[Any]] | None = None
) -> Segmentation:
    """Finds one set of classes for several pictures. Classes that have no meaning are numbered from the largest."""
    learnt = learn(sources, options, labels)
    return Segmentation([blocks.whole() for blocks in learnt.each], learnt.names, learnt.facts)


def learn(sources: Sequence[Source], options: Options, labels: Sequence[NDArray[Any]] | None = None) -> Learnt:
    """As `segment_together`, for sources whose labels may be too large to hold."""
    require_same_bands(sources)
    _check_labels(sources, options, labels)
    spans = band_spans(options, sources[0])
    stack = Stack(sources, spans, labels, NIBLACK_VALUES if options.method == Method.NIBLACK else 1)
    is_whole = _is_held_whole(stack, options)
    pixels = stack.whole() if is_whole else stack.excerpt(EXCERPT_VALUES)
    if not len(pixels):
        raise InputError(
            f"there is nothing to segment in {sources[0].name}: every pixel is masked out, saturated or not a number"
        )
    method: Callable[[Pixels, Options], Found] = pkgutil.resolve_name(f"inline.segmentation.{METHODS[options.method]}")
    found = method(pixels, options)
    numbers = _label_numbers(found)
    names = found.names or {int(numbers[each]): name for each, name in found.some_names.items()}
    if is_whole:
        picture = pixels.picture(numbers[found.classes])
        each = list(map(LabelBlocks.of_array, sources, stack.parted(picture)))
        return Learnt(each, int(picture.max()), names, found.facts)
    assert found.classifier
    each = [
        LabelBlocks.by_classifier(source, spans, found.classifier, numbers, labels[place] if labels else None)
        for place, source in enumerate(sources)
    ]
    facts = {name: fact for name, fact in found.facts.items() if name not in COUNTED}
    return Learnt(
        each, int(numbers[: found.classifier.count].max()), names, facts | {"pixels_learnt_from": len(pixels)}
    )


def _is_held_whole(stack: Stack, options: Options) -> bool:
    if options.method == Method.SPLIT_MERGE and not options.defects and stack.values > MOST_VALUES:
        raise InputError(
            f"split-merge numbers the regions of a whole picture, which would take {stack.values * 4e-9:.1f} GB, and "
            f"the limit is {MOST_VALUES * 4e-9:.1f} GB. Use fewer lines, --defects, or another method, such as femos"
        )
    takes_pieces = options.method == Method.SPLIT_MERGE or options.shape == Shape.CIRCLES
    return stack.values <= (MOST_VALUES if takes_pieces else EXCERPT_VALUES)


def _check_labels(sources: Sequence[Source], options: Options, labels: Sequence[NDArray[Any]] | None) -> None:
    if labels is None:
        return
    if options.method != Method.SS_FCM:
        raise InputError(f"labels mean nothing to {options.method}; they are for {Method.SS_FCM}")
    if len(labels) != len(sources):
        raise InputError(f"each capture needs its own labels, and there are {len(labels)} for {len(sources)}")
    for source, numbers in zip(sources, labels, strict=True):
        if numbers.shape != source.mask.shape:
            sizes = f"{size_text(numbers.shape)}, but {source.name} is {size_text(source.mask.shape)}"
            raise InputError(f"the labels are {sizes}")
        if numbers.dtype.kind not in "ui":
            raise InputError(f"labels are whole numbers, not {numbers.dtype}")


def _label_numbers(found: Found) -> NDArray[Any]:
    """The label number of each class. It ends with a 0, which is what REJECTED picks."""
    if found.names:
        numbers = np.array([*found.names, 0])
    else:
        sizes = np.bincount(found.classes + 1, minlength=MOST_CLASSES + 1)[1:]
        numbers = np.append((-sizes).argsort(kind="stable").argsort() + 1, 0)
    if numbers.max() > HIGHEST_NUMBER:
        raise InputError(f"labels hold {HIGHEST_NUMBER:,} regions, and these are {numbers.max():,}; raise min-size")
    return numbers.astype(np.uint8 if numbers.max() < 256 else np.uint16)
