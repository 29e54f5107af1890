"""Label images laid on a belt, and graded strip by strip."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from inline.grading.geometry import Geometry
from inline.grading.grader import Cutoffs, Grader
from inline.grading.inspection import Inspection
from inline.grading.recipe import Recipe
from inline.grading.runs import runs_of
from inline.labels import FIRST_CLASS

CLASSES = ("flesh", "rot", "green")
FLESH, ROT, GREEN = range(FIRST_CLASS, FIRST_CLASS + 3)


def recipe(**keys):
    grade = {"name": "good", "defects": [{"classes": ["rot"], "spot_mm2": 4.0}], **keys.pop("grade", {})}
    return Recipe.model_validate({"grades": [grade], **keys})


def blobs(seed, lines=60, samples=48):
    """Pieces of every shape, with holes and arms, and spots on them."""
    random = np.random.default_rng(seed)
    product = ndimage.gaussian_filter(random.normal(size=(lines, samples)), random.uniform(0.6, 3))
    spots = ndimage.gaussian_filter(random.normal(size=(lines, samples)), 1.2)
    classes = np.select([spots > 0.2, spots < -0.3], [ROT, GREEN], FLESH)
    return np.where(product > np.quantile(product, random.uniform(0.4, 0.8)), classes, 0).astype(np.uint8)


def grader_for(geometries, limits, **sizes):
    return Grader(geometries, Inspection(limits, geometries, [CLASSES] * len(geometries)), Cutoffs(**sizes))


def feed(grader, labels, start, stop, line_mm=1.0, camera=0, former=None):
    runs = runs_of(labels[start:stop], (labels if former is None else former)[start:stop])
    return grader.add(camera, np.arange(start, stop + 1) * line_mm, runs)


def graded(labels, limits, cuts=(), pixel_mm=1.0, line_mm=1.0, **sizes):
    grader = grader_for([Geometry(labels.shape[1], pixel_mm, line_mm)], limits, **sizes)
    edges = sorted({0, *cuts, len(labels)})
    return [
        one for start, stop in pairwise(edges) for one in feed(grader, labels, start, stop, line_mm)
    ] + grader.finish()


def comparable(looks):
    return [(one.verdict, one.ended, one.seen_mm, None if one.cover is None else one.cover.tolist()) for one in looks]
