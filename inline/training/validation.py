"""Fitting on some captures or pieces and testing on the others: to choose parameters, and to score the result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inline.parallel import in_threads
from inline.training.classifiers import Design, predict
from inline.training.folds import Folds, Indices
from inline.training.lessons import Lesson, in_proportion, sample_rows
from inline.training.progress import SILENT, Progress
from inline.training.scores import confusion_of, merit
from inline.vectors import Floats

NOT_TESTED = -1
TUNING_FOLDS = 3
TUNING_ROWS, TUNING_PER_CLASS, TESTED_PER_CLASS = 5000, 200, 500
FOLD_ROWS = 15_000  # a classifier that takes every pixel is validated on fits to this many
LEAST_PER_CLASS = 100
LEAST_GAIN = 0.001  # a smaller one is chance, and the usual value stays
SWEEPS = 2


@dataclass(frozen=True)
class _Pupil:
    """One fold's pixels to fit on. A class may be missing from them, so they are numbered anew."""

    lesson: Lesson
    present: Indices

    @classmethod
    def of(cls, lesson: Lesson, rows: Indices, most: int | Indices, seed: int) -> "_Pupil":
        most = np.broadcast_to(most, len(lesson.sizes))[: lesson.classes[rows].max() + 1]
        part = lesson.take(rows[sample_rows(lesson.classes[rows], most, seed)])
        present, classes = np.unique(part.classes, return_inverse=True)
        return cls(replace(part, classes=classes), present)

    def answers(self, design: Design, features: Floats, seed: int) -> Indices:
        if len(self.present) == 1:
            return np.repeat(self.present, len(features))
        return self.present[predict(design.fit(self.lesson, seed), features)]


def held_out_labels(design: Design, lesson: Lesson, folds: Folds, seed: int, progress: Progress = SILENT) -> Indices:
    """Each pixel's class according to a model that never saw its fold."""
    given = np.full(len(lesson.classes), NOT_TESTED)
    most = design.per_class or in_proportion(lesson.sizes, FOLD_ROWS, LEAST_PER_CLASS)
    if design.second_looks:
        most = in_proportion(lesson.sizes, 2 * FOLD_ROWS, design.per_class or 0)

    def test(split: tuple[Indices, Indices]) -> None:
        taught, tested = split
        given[tested] = _Pupil.of(lesson, taught, most, seed).answers(design, lesson.features[tested], seed)

    progress.in_threads(test, folds.splits())
    return given


def tuned(design: Design, lesson: Lesson, seed: int, progress: Progress = SILENT) -> Design:
    """Settles the open parameters one at a time, on a sample, and on other folds than those that are reported."""
    if design.members:
        share = 1 / (len(design.members) + 1)
        parts = (progress.part("", done * share, (done + 1) * share) for done in range(len(design.members) + 1))
        members = tuple(tuned(member, lesson, seed, next(parts)) for member in design.members)
        design, progress = replace(design, members=members), next(parts)
    open_keys = [key for key, entry in design.table.items() if key not in design.parameters and len(entry.tried) > 1]
    open_keys = [key for key in open_keys if key in design.settled()]
    if not open_keys:
        return design
    judge = _Judge(design, lesson, seed + 1)
    starts = design.starts()
    for key in progress.over([None, *open_keys * SWEEPS] if judge.tests else []):
        values = design.table[key].tried if key else ()
        rivals = [replace(design, parameters={**design.parameters, str(key): value}) for value in values] or starts
        best = max(rivals, key=judge.merit, default=design)
        if judge.merit(best) > judge.merit(design) + LEAST_GAIN:
            design = best
    return design


class _Judge:
    def __init__(self, design: Design, lesson: Lesson, seed: int) -> None:
        most: int | Indices = in_proportion(lesson.sizes, TUNING_ROWS, LEAST_PER_CLASS)
        if design.per_class:
            most = min(design.per_class, max(TUNING_PER_CLASS, design.per_class // 20))
        self.seed, self.sizes, self.known = seed, lesson.sizes, dict[Any, float]()
        self.tests = []
        for taught, tested in lesson.folds(TUNING_FOLDS, seed).splits():
            test = lesson.take(tested[sample_rows(lesson.classes[tested], TESTED_PER_CLASS, seed)])
            self.tests.append((_Pupil.of(lesson, taught, most, seed), test))

    def merit(self, design: Design) -> float:
        key = tuple(design.settled().items())
        if key not in self.known:
            confusion = np.zeros((len(self.sizes), len(self.sizes)))
            answers = in_threads(lambda pair: pair[0].answers(design, pair[1].features, self.seed), self.tests)
            for (_, test), given in zip(self.tests, answers, strict=True):
                confusion += confusion_of(test.classes, given, len(confusion))
            weights = self.sizes / np.maximum(confusion.sum(axis=1), 1)  # back to the labels' own shares
            self.known[key] = merit(confusion * weights[:, None])
        return self.known[key]
