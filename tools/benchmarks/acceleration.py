"""The SVC and 3-NN, accelerated as `inline train --lines-per-s` does it, against peers that run the exact model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inline.files.captures import capture_of
from inline.files.labels import Labels
from inline.models import forms
from inline.simulation.optics import Optics, spread_nm
from inline.simulation.settings import BeltSettings
from inline.simulation.teaching import teaching_set
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References
from inline.spectra.scans import scan_of
from inline.training.acceleration import accelerate
from inline.training.examples import gather
from inline.training.lessons import sample_rows
from inline.training.options import TrainingOptions
from inline.training.summary import percent
from tools.benchmarks import classifiers, peers
from tools.benchmarks.timing import Row, rates
from tools.benchmarks.workloads import TRAINING_PIXELS, Workload

TARGET = 50
LABELLED_PIXELS = 96 * 1024
COUNTS = 3400  # of reflectance 1


@dataclass
class Fries(Workload):
    """Wide lines packed with the pixels of simulated fries, nine in ten of them defective."""

    def pixels(self, seed: int, lines: int):
        optics = Optics(wavelengths_nm=spread_nm(430, 900, self.bands))
        seen = teaching_set(BeltSettings(seed=seed), optics, lines)
        references = References.of(seen.dark.mean(axis=0), seen.white.mean(axis=0))
        reflectance = Calibrator(references, None).reflectance(seen.raw).swapaxes(1, 2)
        return reflectance[seen.labels > 0], seen.labels[seen.labels > 0].astype(int) - 1

    @cached_property
    def labelled(self):
        return self.pixels(seed=1, lines=2000)

    @cached_property
    def training(self):
        rows = sample_rows(self.labelled[1], TRAINING_PIXELS, seed=0)
        return self.labelled[0][rows], self.labelled[1][rows]

    def _product(self, rng, classes):
        """Other fries than those of training."""
        return np.resize(self.pixels(seed=2, lines=1400)[0], (len(classes), self.bands))


@dataclass
class MadeUp(Workload):
    """The exact rows' own workload."""

    @cached_property
    def labelled(self):
        rng = np.random.default_rng(4)
        classes = rng.integers(self.classes, size=LABELLED_PIXELS)
        return self._product(rng, classes), classes


def rows() -> Iterator[Row]:
    yield from fries()
    yield from made_up()


def fries() -> Iterator[Row]:
    yield from _both(Fries(), "simulated fries")


def made_up() -> Iterator[Row]:
    yield from _both(MadeUp(), "made-up spectra")


def _both(workload, title: str) -> Iterator[Row]:
    spectra, classes = (
        part[:LABELLED_PIXELS].reshape(-1, workload.samples, *part.shape[1:]) for part in workload.labelled
    )
    capture = capture_of(np.rint(spectra.clip(0) * COUNTS).astype(np.uint16), scale=COUNTS)
    material = gather([(scan_of(capture, None, "none"), Labels(classes + 1))], TrainingOptions())
    svc, rivals = classifiers.svc_peers(workload)
    arrays = svc.support_vectors_, svc.n_support_, svc.dual_coef_, svc.intercept_
    name = f"Accelerated SVC of {len(arrays[0]):,} vectors, {title}"
    yield _race(name, workload, forms.KernelMachine(*arrays, "gaussian", svc.gamma), rivals, material)
    spectra, classes = workload.training
    nearest = forms.Prototypes(workload.preprocessing.apply(spectra), classes, neighbours=3)
    yield _race(f"Accelerated 3-NN, {title}", workload, nearest, classifiers.knn_peers(workload)[1], material)


def _race(name: str, workload, form, rivals, material) -> Row:
    theirs = {peer: peers.job(workload, label, count) for peer, (label, count) in rivals.items() if label}
    exact, wanted = workload.model(form), TARGET * max(rates(theirs, rounds=1).values())
    quick, done = accelerate(exact, material, TrainingOptions(lines_per_s=wanted))
    lines = None if done.keeps_up else 64
    ours = {"ours": workload.job(quick, lines), "unknown": workload.job(quick, lines, unknown=True)}
    measured = rates(theirs | ours, rounds=3)
    agreement = np.mean(workload.job(quick, 64)[0]() == workload.job(exact, 64)[0]())
    note = (
        f"With the test for unknown: {measured['unknown']:,.0f} lines/s. Runs as: {done.chosen.method}. "
        f"Agrees with the exact model on {percent(agreement, 2)} of the timed pixels."
    )
    return Row(name, "lines/s", measured["ours"], {peer: measured[peer] for peer in theirs}, TARGET, note)
