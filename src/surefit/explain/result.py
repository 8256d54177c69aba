"""Contributions, and the rows that they are measured against."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import scipy.sparse

from surefit.core.errors import InputError, counted
from surefit.runtime.kernel import Array
from surefit.runtime.pool import free_memory
from surefit.table.background import spread_rows
from surefit.table.features import Features
from surefit.table.schema import Schema

# What contributions add up to: `Model.scores`, their logarithm, or class probabilities.
Scale = Literal["score", "logarithm", "probability"]

TRAINING_ROWS = "the training rows"


@dataclass(frozen=True, eq=False)
class Contributions:
    """For each output, `base` plus a row's `values` is the row's score on `scale`.

    values: a (rows, columns) matrix for each output; CSR for sparse input, else an array.
    against: whose average score `base` is, in words.
    """

    values: tuple[Any, ...]
    base: Array
    is_exact: bool
    against: str
    scale: Scale = "score"

    @property
    def totals(self) -> Array:
        """(rows, outputs)."""
        return np.column_stack([matrix.sum(axis=1) for matrix in self.values]) + self.base


@dataclass(frozen=True, eq=False)
class Reference:
    """Rows to compare with. Stand-ins serve only the models that know no better.

    prepared: by model, what sampling has worked out about these rows and can use again.
    """

    rows: Features
    title: str
    is_stand_in: bool = False
    prepared: dict[Any, Any] = field(default_factory=dict, init=False)

    @classmethod
    def given(cls, rows: Features) -> "Reference":
        if not rows.n_rows:
            raise InputError("The reference has no rows. Give at least one.")
        return cls(rows, counted(rows.n_rows, "reference row"))

    def at_most(self, n_rows: int) -> "Reference":
        if self.rows.n_rows <= n_rows:
            return self
        rows = self.rows.take(spread_rows(np.ones(self.rows.n_rows), n_rows))
        return Reference(rows, f"{n_rows:,} of {self.title}", self.is_stand_in)


def needed(reference: Reference | None) -> Reference:
    if reference is None:
        raise InputError(
            "This model keeps no summary of its training rows, so there is nothing to compare a "
            "row with. Pass reference=, such as the training rows or the group of interest."
        )
    return reference


def require_room(n_rows: int, cells_per_row: float) -> None:
    # A cell is held twice while blocks are joined, and a sparse one has an index.
    gigabytes = 24 * n_rows * cells_per_row / 1e9
    if gigabytes > 0.1 and gigabytes > free_memory() / 1e9:
        raise InputError(
            f"The contributions of {n_rows:,} rows would need {gigabytes:,.1f} GB of memory, more "
            "than is free. Explain fewer rows at a time."
        )


def joined(blocks: Sequence[Any]) -> Any:
    """Blocks of rows, dense or sparse, as one matrix."""
    if len(blocks) == 1:
        return blocks[0]
    is_sparse = scipy.sparse.issparse(blocks[0])
    return scipy.sparse.vstack(blocks, format="csr") if is_sparse else np.vstack(blocks)


def in_every_column(values: Array, players: Array, schema: Schema) -> Any:
    """`values` (rows, the ascending `players`) as a matrix over all columns."""
    shape = (len(values), schema.width)
    if schema.sparse_width:
        cells = scipy.sparse.csr_array(values)
        return scipy.sparse.csr_array((cells.data, players[cells.indices], cells.indptr), shape)
    if len(players) == schema.width:
        return values
    matrix = np.zeros(shape, order="F")
    matrix[:, players] = values
    return matrix
