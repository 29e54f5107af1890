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
from inline.segmentation.labelling import Labelling
from inline.segmentation.options import TAKES, Distance, Method, Options, Shape
from inline.segmentation.pixels import Found, Pixels
from inline.segmentation.sources import Source, Spans, require_same_bands
from inline.segmentation.stacks import Stack
from inline.spectra.colour import colour_weights

EXCERPT_VALUES = 1 << 26  # a method learns from no more than this
MOST_VALUES = 1 << 29  # but one that looks at whole pieces holds the picture, up to this
NIBLACK_VALUES = 16  # for every pixel: it filters the belt too, in doubles
FEMOS_BANDS = 56  # leaves several bands within an absorption line
COVARIANCE_BANDS = 16  # a covariance for each cluster costs the square of the bands, for every pixel in every round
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

    each: list[Labelling]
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
    return Segmentation([labelling.whole() for labelling in learnt.each], learnt.names, learnt.facts)


def learn(sources: Sequence[Source], options: Options, labels: Sequence[NDArray[Any]] | None = None) -> Learnt:
    """As `segment_together`, for sources whose labels may be too large to hold."""
    require_same_bands(sources)
    _check_labels(sources, options, labels)
    spans = _band_spans(options, sources[0])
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
        each = list(map(Labelling.of_array, sources, stack.parted(picture)))
        return Learnt(each, int(picture.max()), names, found.facts)
    assert found.classifier
    each = [
        Labelling.by_classifier(source, spans, found.classifier, numbers, labels[place] if labels else None)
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


def _band_spans(options: Options, source: Source) -> Spans:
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
