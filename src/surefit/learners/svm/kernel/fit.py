"""A kernel machine from its settings: exact or approximate, with C and gamma given or tuned."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from surefit.core.errors import InputError
from surefit.core.folds import splits_of
from surefit.learners.model import best_classes
from surefit.learners.multiclass import Reduction
from surefit.learners.svm.kernel.model import KernelModel, Tuning
from surefit.learners.svm.kernel.training import Training
from surefit.learners.svm.settings import KernelSettings
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks
from surefit.table.dataset import Dataset

MOST_EXACT_ROWS = 100_000
_AUTOMATIC_RANK = 512
_MOST_MARGINS = 1 << 21
_C_GRID = (0.1, 1.0, 10.0, 100.0)
_GAMMA_MULTIPLES = np.array([1 / 16, 1 / 4, 1, 4])


def fit_kernel_machine(data: Dataset, settings: KernelSettings, run: Run) -> KernelModel:
    data = data.with_class_weights(getattr(settings, "class_weight", None))
    Cs = _grid(_C_GRID if isinstance(settings.C, str) else settings.C)
    rank = _rank(data, settings, is_hard=bool(np.isinf(Cs).any()))
    training = Training(data, settings, rank, run)
    gammas, tuning = _gammas(settings, training), None
    gamma, C = gammas[0], Cs[0]
    if len(Cs) * len(gammas) > 1:
        losses = _validation_losses(data, settings, rank, gammas, Cs, run)
        # Of equals, the first is the smoothest.
        best = np.unravel_index(np.round(losses / (losses.max() or 1), 12).argmin(), losses.shape)
        gamma, C, tuning = gammas[best[0]], Cs[best[1]], Tuning(Cs, gammas, losses)
    model = training.fit(gamma, C, run)
    notes = [model.note] if model.note else []
    if rank and settings.rank == "auto":
        notes.append(
            f"With over {MOST_EXACT_ROWS:,} rows the model is approximate, of rank {rank}. Set "
            "rank to a number to accept that, or to None for the exact solver."
        )
    return replace(model, tuning=tuning, note=" ".join(notes))


def _grid(values: Any) -> Array:
    return np.unique(np.asarray(values, np.float64))


def _rank(data: Dataset, settings: KernelSettings, *, is_hard: bool) -> int | None:
    if is_hard and not data.n_classes:
        raise InputError("C=inf is a hard margin, which only a classifier has. Give a finite C.")
    must_be_exact = is_hard or settings.kernel == "precomputed"
    if isinstance(settings.rank, str):
        return None if must_be_exact or data.n_rows <= MOST_EXACT_ROWS else _AUTOMATIC_RANK
    if settings.rank and must_be_exact:
        raise InputError("A hard margin or a precomputed kernel is solved exactly. Leave rank out.")
    return settings.rank


def _gammas(settings: KernelSettings, training: Training) -> Array:
    if settings.kernel in ("linear", "precomputed"):
        return np.ones(1)
    if not isinstance(settings.gamma, str):
        return _grid(settings.gamma)
    size = training.n_terms if settings.gamma == "auto" else training.variance
    return (_GAMMA_MULTIPLES if settings.gamma == "cv" else np.ones(1)) / (size if size > 0 else 1)


def _validation_losses(
    data: Dataset,
    settings: KernelSettings,
    rank: int | None,
    gammas: Array,
    Cs: Array,
    run: Run,
) -> Array:
    """The error rate or mean squared error (gammas, Cs) over held-out rows.

    A fold prepares its own rows, so that nothing about the held-out ones reaches its models.
    """
    splits = splits_of(settings.cv, data.rule, data.strata, data.taken)

    # Tasks come fold by fold, so only the latest few folds are kept.
    @lru_cache(maxsize=2 + run.threads // len(gammas))
    def prepared(fold: int) -> tuple[Training, Dataset]:
        train, test = splits[fold]
        return Training(data.take(train), settings, rank, run), data.take(test)

    def total_losses(task: tuple[int, float]) -> Array:
        training, held_out = prepared(task[0])
        model = training.fit_side_by_side(task[1], list(Cs), run)
        n_margins = held_out.n_rows * len(model.intercepts)
        blocks = equal_blocks(held_out.n_rows, 1 + n_margins // _MOST_MARGINS)
        totals = np.zeros(len(Cs))
        for rows in blocks:
            part = held_out.take(np.r_[rows]) if len(blocks) > 1 else held_out
            by_C = np.hsplit(model.margins(part.features, run), len(Cs))
            totals += [_total_loss(margins, training.reduction, part) for margins in by_C]
        return totals

    tasks = [(fold, gamma) for fold in range(len(splits)) for gamma in gammas]
    memory = int(min(settings.cache_size * 2**20, 4 * data.n_rows**2))
    totals = np.reshape(run.map(total_losses, tasks, bytes_each=memory), (-1, len(gammas), len(Cs)))
    return np.asarray(totals.sum(axis=0) / sum(data.weights[test].sum() for _, test in splits))


def _total_loss(margins: Array, reduction: Reduction | None, held_out: Dataset) -> float:
    if reduction is None:
        return float(held_out.weights @ (margins[:, 0] - held_out.target) ** 2)
    return float(held_out.weights @ (best_classes(reduction.scores(margins)) != held_out.target))
