"""One run of each experiment. The report and the tests average them over seeds."""

import cv2
import numpy as np
from scipy.io import loadmat
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import rand_score

from inline.segmentation import c_means
from inline.segmentation.methods import segment, segment_together
from inline.segmentation.options import Options
from inline.segmentation.pixels import Pixels
from inline.segmentation.sources import Source
from tools.papers import images


def matched(labels, truth):
    """Labels renumbered to agree with the truth as well as they can. 0 stays 0."""
    size = max(labels.max(), truth.max()) + 1
    overlaps = np.bincount((labels.astype(int) * size + truth).ravel(), minlength=size**2).reshape(size, size)
    return np.append(0, linear_sum_assignment(overlaps[1:, 1:], maximize=True)[1] + 1)[labels]


def on_squares(method, sigma, seed, **options):
    """Pixels rejected and wrong in the squares, then rejected and wrong in the background."""
    image, truth = images.two_squares(sigma, seed)
    labels = matched(segment(image, method, classes=2, seed=seed, **options).labels, truth)
    return [np.sum(labels[truth == true] == given) for true, given in ((2, 0), (2, 1), (1, 0), (1, 2))]


def on_unequal_classes(sigma, seed):
    """Wrong pixels of FCM, csi-FCM and FMLE, each started at the true centres."""
    image, truth = images.unequal_classes(sigma, seed)
    pixels = Pixels(np.ones(truth.shape, bool), image.reshape(-1, 3))
    methods = (c_means.fcm, c_means.csi_fcm, c_means.fmle)
    return [np.sum(method(pixels, Options(), images.COLOURS).classes + 1 != truth.ravel()) for method in methods]


def is_found(labels, truth, wanted):
    """Whether some classes hold 80% of the wanted pixels, and are 80% those. Pixels of truth 0 have no say."""
    own, known = (np.bincount(labels[where], minlength=labels.max() + 1)[1:] for where in (truth == wanted, truth > 0))
    return bool(own[own >= 0.8 * known].sum() >= 0.8 * np.sum(truth == wanted))


def finds_hearts(method, seed, **options):
    image, truth = images.violet(seed)
    return is_found(segment(image, method, seed=seed, **options).labels, truth, 5)


def finds_greening(seed, *choices):
    """For each of some Options' keywords, whether they find the faint greening."""
    scan, truth = images.faint_greening(seed)
    source = Source.of_scan(scan, glare=False)
    found = [segment_together([source], Options(seed=seed, **choice)).labels for choice in choices]
    return [is_found(labels, truth, images.FAINT) for labels in found]


def on_sweets(method, seed, **options):
    """Wrong pixels in the round sweets' glare, and the oblong sweets' pixels that differ from plain FCM's."""
    image, truth, is_round, glare = images.sweets(seed)
    plain, labels = (
        matched(segment(image, name, mask=truth, classes=4, seed=seed, **chosen).labels, truth)
        for name, chosen in (("fcm", {}), (method, options))
    )
    return np.sum((labels != truth)[is_round & glare]), np.sum((labels != plain)[~is_round])


def photograph(data, name):
    return cv2.cvtColor(cv2.imread(str(data / "bsds-three" / f"{name}.jpg")), cv2.COLOR_BGR2RGB)


def on_photograph(data, name, **options):
    """What split-and-merge reports, and its mean Rand index against the data set's five human segmentations."""
    found = segment(photograph(data, name), "split-merge", **options)
    people = loadmat(data / "bsds-three" / f"{name}.mat")["groundTruth"][0]
    scores = [rand_score(person["Segmentation"][0, 0].ravel(), found.labels.ravel()) for person in people]
    return found.facts | {"rand": float(np.mean(scores))}
