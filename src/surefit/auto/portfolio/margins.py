"""Support vector machines and the perceptron in the comparison."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from surefit.auto.candidate import BEST, SMALL, USUAL, Candidate, Effort
from surefit.auto.portfolio.sizing import TOO_SLOW, objecting, size_many_passes
from surefit.learners.multiclass import MOST_CLASSES_IN_PAIRS
from surefit.learners.perceptron.fit import fit_perceptron
from surefit.learners.perceptron.settings import PerceptronSettings
from surefit.learners.svm.kernel.fit import MOST_EXACT_ROWS, fit_kernel_machine
from surefit.learners.svm.linear.fit import fit_linear_machine
from surefit.learners.svm.settings import (
    LinearSVCSettings,
    LinearSVRSettings,
    SVCSettings,
    SVRSettings,
)
from surefit.table.dataset import Dataset
from surefit.table.views.design import MOST_DENSE_LEVELS

# Work is counted in kernel values times their cost in terms. Both limits are a few seconds.
_MOST_EXACT_WORK = 1.5e10
_MOST_LOW_RANK_WORK = 4e9
# At a low rank, each pair of classes takes about a millisecond however few its rows.
_MOST_LOW_RANK_CLASSES = 50
_RANKS = (512, 256, 128, 64)
_TERMS_FOR_A_LINK = 20
_COST_OF_TUNING = 8
_MOST_LINEAR_WORK = 3e8


def _terms_per_row(data: Dataset) -> float:
    features, statistics = data.features, max(2, min(data.n_classes, 16))
    sizes = [len(column.levels) for column in features.schema.categories]
    levels = sum(size if size <= MOST_DENSE_LEVELS else statistics for size in sizes)
    words = 0 if features.sparse is None else 4 * features.sparse.nnz / data.n_rows
    return float(_TERMS_FOR_A_LINK + features.numbers.shape[1] + levels + words)


def _size_kernel_machine(candidate: Candidate, data: Dataset, is_named: bool) -> Candidate:
    """Exact if that is quick, else of the highest rank that is, else not tried unasked."""
    settings: Any = candidate.settings
    if data.n_classes > MOST_CLASSES_IN_PAIRS:
        return objecting(candidate, "too many classes for a machine for each pair")
    if settings.rank == "auto" and float("inf") != settings.C:
        n_rows = data.n_rows
        cost = _terms_per_row(data) * (_COST_OF_TUNING if settings.C == "cv" else 1)
        # Each pair of classes has a fixed cost too.
        pairs_work = 1.5e5 * data.n_classes**2
        if n_rows <= MOST_EXACT_ROWS and n_rows**2 * cost + pairs_work <= _MOST_EXACT_WORK:
            return candidate
        visits = n_rows * max(1, data.n_classes - 1)
        ranks = [
            rank for rank in _RANKS if visits * rank * (cost + rank / 4) <= _MOST_LOW_RANK_WORK
        ]
        if not is_named and (not ranks or data.n_classes > _MOST_LOW_RANK_CLASSES):
            return objecting(candidate, TOO_SLOW)
        settings = replace(settings, rank=ranks[0] if ranks else _RANKS[-2])
    if not isinstance(settings.rank, int):
        return candidate
    variant = ", ".join(filter(None, [candidate.variant, "approximate"]))
    return replace(candidate, settings=settings, variant=variant)


def _size_linear(candidate: Candidate, data: Dataset, is_named: bool) -> Candidate:
    work = data.n_rows * _terms_per_row(data) * max(1, data.n_classes - 1)
    if is_named or work <= _MOST_LINEAR_WORK:
        return candidate
    return objecting(candidate, TOO_SLOW)


def _size_linear_machine(candidate: Candidate, data: Dataset, is_named: bool) -> Candidate:
    return size_many_passes(_size_linear(candidate, data, is_named), data, is_named)


def _kernel_machines(
    efforts: tuple[Effort, ...], variant: str = "", up_to: float = math.inf, **chosen: Any
) -> list[Candidate]:
    shared = partial(
        Candidate, variant=variant, sized=_size_kernel_machine, is_costly=True, up_to=up_to
    )
    return [
        shared("SVC", "svm", fit_kernel_machine, SVCSettings(**chosen), "classes", efforts),
        shared("SVR", "svm", fit_kernel_machine, SVRSettings(**chosen), "amounts", efforts),
    ]


_PERCEPTRON = PerceptronSettings(variant="averaged", standardize=True, max_iter=10)

CANDIDATES = [
    Candidate(
        "Perceptron",
        "perceptron",
        fit_perceptron,
        _PERCEPTRON,
        "classes",
        USUAL,
        sized=_size_linear,
    ),
    Candidate(
        "LinearSVC",
        "svm",
        fit_linear_machine,
        LinearSVCSettings(),
        "classes",
        BEST,
        sized=_size_linear_machine,
    ),
    Candidate(
        "LinearSVR",
        "svm",
        fit_linear_machine,
        LinearSVRSettings(),
        "amounts",
        BEST,
        sized=_size_linear_machine,
    ),
    *_kernel_machines(USUAL, C=5.0),
    *_kernel_machines(BEST, "tuned", SMALL / 3, C="cv", gamma="cv", cv=3),
]
