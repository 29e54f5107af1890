import subprocess
import sys

import numpy as np
import pytest

from inline.models import forms
from tools.benchmarks import peers, workloads
from tools.benchmarks.timing import Row


@pytest.mark.parametrize(
    ("ours", "lower_is_better", "met"), [(79, False, False), (80, False, True), (40, True, True), (41, True, False)]
)
def test_a_row_is_judged_against_the_best_peer(ours, lower_is_better, met):
    assert Row("work", "units", ours, {"a": 10, "b": 20}, target=4, lower_is_better=lower_is_better).met is met


def test_the_timed_work_labels_the_pixels_as_its_peer_does(monkeypatch):
    monkeypatch.setattr(workloads, "INPUT_BYTES", 1)
    monkeypatch.setattr(workloads, "RING_BYTES", 1)
    full, sparse = workloads.Workload(100, 40), workloads.Workload(100, 40, coverage=0.3)
    form = forms.Linear(np.random.default_rng(0).normal(size=(7, 34)), np.zeros(7))
    model, expected = full.model(form), peers.job(full, peers.tuned_network(full, [form.layer]), 20)[0]()

    assert len(np.unique(expected)) > 1
    assert full.agreement(model, expected) > 0.999
    assert (sparse.job(model)[0]() > 0).mean() == pytest.approx(0.3, abs=0.01)


def test_an_unknown_name_is_refused_with_the_choices(pytestconfig):
    command = [sys.executable, "-m", "tools.benchmarks", "classifier"]

    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)

    assert done.returncode == 2
    assert "classifiers" in done.stderr
