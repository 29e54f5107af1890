"""The table of methods, and the one way in which each is run on arrays or captures."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inline.errors import InputError
from inline.files.arrays import size_text
from inline.files.label_numbers import HIGHEST_NUMBER
from inline.labels import MOST_CLASSES
from inline.segmentation.options import TAKES, Distance, Method, Options
from inline.segmentation.pixels import Classes, Found, Pixels
from inline.segmentation.sources import Source, Spans, Stack, gather, require_same_bands
from inline.spectra.colour import colour_weights
from inline.vectors import Floats

EXCERPT_VALUES = 1 << 26  # a method that can class a spectrum by itself learns from no more than this
MOST_VALUES = 1 << 29  # the others hold everything, up to this
FEMOS_BANDS = 56  # leaves several bands within an absorption line
COVARIANCE_BANDS = 16  # a covariance for each cluster costs the square of the bands, for every pixel in every round


class Entry(NamedTuple):
    function: str  # imported when it is used, since some need scikit-learn or scikit-image
    streams: bool


METHODS = {
    Method.FEMOS: Entry("femos:femos", streams=True),
    Method.FCM: Entry("c_means:fcm", streams=True),
    Method.GGC_FCM: Entry("c_means:ggc_fcm", streams=False),
    Method.SG_FCM: Entry("c_means:sg_fcm", streams=False),
    Method.CSI_FCM: Entry("c_means:csi_fcm", streams=True),
    Method.FCM_MAJORITY: Entry("c_means:fcm_majority", streams=False),
    Method.SS_FCM: Entry("c_means:ss_fcm", streams=False),
    Method.FMLE: Entry("c_means:fmle", streams=True),
    Method.SPLIT_MERGE: Entry("split_merge:split_merge", streams=False),
    Method.KMEANS: Entry("prototypes:kmeans", streams=True),
    Method.SOM: Entry("prototypes:som", streams=True),
    Method.COMPETITIVE: Entry("prototypes:competitive", streams=True),
    Method.OTSU: Entry("thresholds:otsu", streams=True),
    Method.ISODATA: Entry("thresholds:isodata", streams=True),
    Method.ENTROPY: Entry("thresholds:entropy", streams=True),
    Method.NIBLACK: Entry("thresholds:niblack", streams=False),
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
    require_same_bands(sources)
    _check_labels(sources, options, labels)
    entry, spans = METHODS[options.method], _band_spans(options, sources[0])
    needed = Stack.values_for(sources, len(spans))
    if not entry.streams and needed > MOST_VALUES:
        raise InputError(
            f"{options.method} holds the whole picture in memory: {needed * 4e-9:.1f} GB, and the limit is "
            f"{MOST_VALUES * 4e-9:.1f} GB. Use fewer lines or bands, or a method that streams, such as femos"
        )
    stack = Stack(sources, spans, EXCERPT_VALUES if entry.streams else MOST_VALUES)
    pixels = stack.pixels if labels is None else replace(stack.pixels, taught=stack.stacked(labels)[stack.pixels.mask])
    if not len(pixels):
        raise InputError(
            f"there is nothing to segment in {sources[0].name}: every pixel is masked out, saturated or not a number"
        )
    method: Callable[[Pixels, Options], Found] = pkgutil.resolve_name(f"inline.segmentation.{entry.function}")
    found = method(pixels, options)
    numbers, facts = _label_numbers(found), dict(found.facts)
    names = found.names or {int(numbers[each]): name for each, name in found.some_names.items()}
    if stack.is_whole or found.classify is None:
        return Segmentation(stack.parted(pixels.picture(numbers[found.classes])), names, facts)
    each = [_streamed(source, spans, found.classify, numbers) for source in sources]
    return Segmentation(each, names, facts | {"pixels_learnt_from": len(pixels)})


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


def _streamed(
    source: Source, spans: Spans, classify: Callable[[Floats], Classes], numbers: NDArray[Any]
) -> NDArray[Any]:
    labels = np.zeros(source.mask.shape, numbers.dtype)

    def label(lines: slice, strip: Floats) -> None:
        mask, spectra = gather(strip, source.mask[lines], spans)
        if len(spectra):
            labels[lines][mask] = numbers[classify(spectra)]

    list(source.each_strip(label, source.mask))
    return labels
