"""Warming up leaves nothing for later fits to compile."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.sparse

from surefit import SVC, SVR, LinearSVC, LinearSVR, Perceptron
from surefit.api.warmup import warm_up_margins
from surefit.auto.warmup import warm_up
from surefit.runtime.cache import KernelCache
from tests.support import wavy


def exit_at_a_kernel_that_warming_up_missed():
    warm_up(["svm", "perceptron"])
    warm_up_margins()
    KernelCache.load_overload = lambda cache, *_: sys.exit(cache._name)
    X, y = wavy(1500, 6, 0)
    words = scipy.sparse.random_array((1500, 900), density=0.01, rng=0).tocsr()
    for model, table, target in [
        (SVR(), X, y),
        (SVR(3000), X[:300], y[:300]),
        (SVC("cv"), X, np.digitize(y, [-0.5, 0.5])),
        (SVC(np.inf), X[:300], X[:300, 0] > 0),
        (SVC(rank=40), X.astype(np.float32), y > 0),
        (SVR(kernel="precomputed"), X @ X.T / 50, y),
        (SVC(), words, y > 0),
        (LinearSVC(), words, y > 0),
        (LinearSVR(), words, y),
        (Perceptron("pocket"), X, y > 0),
    ]:
        model.fit(table, target).predict(table)
        model.predict(table[:1])


def test_margins_need_no_other_kernel_after_warming_up():
    # A new process, in which no other test has loaded a kernel.
    program = "from tests.api.test_warmup import *; exit_at_a_kernel_that_warming_up_missed()"
    arguments, root = [sys.executable, "-c", program], Path(__file__).parents[2]
    finished = subprocess.run(arguments, cwd=root, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
