"""Samples of a table that is too large to be given to a learner whole."""

import math
from dataclasses import replace

import numpy as np

from surefit.runtime.pool import free_memory
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.large.sizes import SIZES

# A rare class keeps this many rows, as long as all such classes make up only a tenth of the sample.
_ROWS_OF_A_RARE_CLASS, _SHARE_FOR_RARE_CLASSES = 1000, 0.1
# Comparing learners takes about this many bytes for each cell: folds, views and working arrays.
BYTES_PER_CELL = 100
_SURELY_WHOLE = 1 << 20


def cells_in(data: Dataset) -> int:
    features = data.features
    return int(
        features.numbers.size + features.codes.size + (features.n_sparse and features.sparse.nnz)
    )


def most_whole_cells(run: Run) -> float:
    """The size up to which every learner sees every row."""
    room = free_memory() if run.workers is None else run.workers.room
    return min(SIZES.large_cells, max(_SURELY_WHOLE, room / BYTES_PER_CELL))


def sample_of(data: Dataset, n_rows: int) -> Dataset:
    """About `n_rows` random rows. A rare class gets more than its share, with smaller weights."""
    if n_rows >= data.n_rows:
        return data
    rows = data.rule.sample(data.n_rows, n_rows)
    if not data.n_classes:
        return data.take(rows)
    totals = np.bincount(data.target, minlength=data.n_classes)
    floor = min(_ROWS_OF_A_RARE_CLASS, math.ceil(_SHARE_FOR_RARE_CLASSES * n_rows / data.n_classes))
    share, factors = n_rows / data.n_rows, np.ones(data.n_classes)
    is_rare = (totals > 0) & (totals * share < floor)
    pieces = [rows[~is_rare[data.target[rows]]]]
    of_rare = np.flatnonzero(is_rare[data.target])
    for label in np.flatnonzero(is_rare):
        own = of_rare[data.target[of_rare] == label]
        pieces.append(own[data.rule.sample(len(own), floor)])
        factors[label] = share * len(own) / len(pieces[-1])
    sample = data.take(np.sort(np.concatenate(pieces)))
    return replace(sample, weights=sample.weights * factors[sample.target])
