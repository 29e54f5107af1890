"""FCM, split-and-merge and FEMOS, against scikit-fuzzy and scikit-image."""

from collections.abc import Iterator

import numpy as np
from skfuzzy import cmeans
from skimage import data
from skimage.segmentation import felzenszwalb

from inline.segmentation.fuzzy import Partition
from inline.segmentation.methods import segment
from inline.simulation.settings import BeltSettings
from tools.benchmarks.timing import Row, rates
from tools.papers import images

CLUSTERS, ROUNDS = 4, 10


def rows() -> Iterator[Row]:
    yield from fcm()
    yield from split_merge()
    yield from femos()


def _peer_rounds(image: np.ndarray):
    bands_first = np.ascontiguousarray(image.reshape(-1, image.shape[2]).T, np.float64)
    return lambda: cmeans(bands_first, CLUSTERS, 2, error=0, maxiter=ROUNDS, seed=0)


def fcm() -> Iterator[Row]:
    image = images.sweets(0)[0]
    spectra = image.reshape(-1, image.shape[2])
    partition = Partition(spectra, spectra[:: len(spectra) // CLUSTERS])
    ours = (lambda: [partition.round() for _ in range(ROUNDS)], ROUNDS)
    measured = rates({"ours": ours, "scikit-fuzzy": (_peer_rounds(image), ROUNDS)}, rounds=3)
    yield Row("FCM on 320 × 286 × 12, 4 clusters", "rounds/s", measured.pop("ours"), measured, target=20)


def split_merge() -> Iterator[Row]:
    image = np.ascontiguousarray(data.astronaut()[:321, :481])
    jobs = {
        "ours": lambda: segment(image, "split-merge", min_size=20, threshold=20),
        "automatic": lambda: segment(image, "split-merge"),
        "scikit-image's Felzenszwalb": lambda: felzenszwalb(image, scale=100, min_size=20),
    }
    measured = rates({name: (work, 1) for name, work in jobs.items()}, rounds=3)
    note = f"{measured.pop('automatic'):.0f} images/s when it chooses its own settings"
    yield Row("Split and merge on 481 × 321", "images/s", measured.pop("ours"), measured, target=5, note=note)


def femos() -> Iterator[Row]:
    """On simulated fries with every kind of defect. Every pixel is segmented, as the peer's are."""
    scan, _ = images.fries(BeltSettings(coverage=0.25, defective_share=0.9))
    image = np.ascontiguousarray(scan.calibrator.reflectance(scan.capture.read()).swapaxes(1, 2))
    mask = scan.product_mask()
    jobs = {
        "ours": lambda: segment(image),
        "thesis": lambda: segment(image, rule="thesis"),
        "product": lambda: segment(image, mask=mask),
        "ten rounds of scikit-fuzzy, 4 clusters": _peer_rounds(image),
    }
    ms = {name: 1000 / rate for name, rate in rates({name: (work, 1) for name, work in jobs.items()}, 2).items()}
    note = f"{ms.pop('thesis'):.0f} ms by the thesis's rule alone; {ms.pop('product'):.0f} ms with the belt masked"
    yield Row("FEMOS on 318 × 560 × 104", "ms", ms.pop("ours"), ms, target=1, note=note, lower_is_better=True)
