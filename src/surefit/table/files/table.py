"""A table on its way from a file to a job, with where each row came from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from surefit.core.errors import InputError, RowError
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.large.sizes import SIZES
from surefit.table.parsing.distinct import ONE_EACH, Counts
from surefit.table.reading import Reading
from surefit.table.schema import Column

_FEWEST_CELLS_FOR_THREADS = 500_000


def map_work(work: Callable[[Any], Any], items: Sequence[Any], n_cells: int) -> list[Any]:
    """On all cores, unless starting them would take longer than the work."""
    if n_cells < _FEWEST_CELLS_FOR_THREADS:
        return list(map(work, items))
    return Run.on(None).map(work, items)


class PlaceRuns:
    """The places of very many rows. Most follow on from the one before, and take no memory."""

    def __init__(self) -> None:
        self._n_rows, self._starts, self._offsets = 0, [np.zeros(0, int)], [np.zeros(0, int)]

    def __len__(self) -> int:
        return self._n_rows

    def extend(self, places: Array) -> None:
        offsets = places - np.arange(self._n_rows, self._n_rows + len(places))
        starts = np.flatnonzero(np.diff(offsets, prepend=-1))
        self._starts.append(starts + self._n_rows)
        self._offsets.append(offsets[starts])
        self._n_rows += len(places)

    def __getitem__(self, rows: Any) -> Any:
        """For one row number, or an array of them."""
        run = np.searchsorted(np.concatenate(self._starts), rows, side="right") - 1
        return rows + np.concatenate(self._offsets)[run]


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    # The number under which the user finds each row, and whether that is a "line" or a "row".
    # It is an array, or `PlaceRuns` for the few whole columns of a table read in batches.
    places: Any
    noun: str = "row"
    # Each repair that reading made, as a sentence for the user.
    repairs: tuple[str, ...] = ()
    separator: str = ","
    has_header: bool = True
    # Whether the format has types, so that text in it is meant as text.
    is_typed: bool = False
    # The kinds that the file itself declares, and how each column that needed it was read.
    kinds: dict[str, str] = field(default_factory=dict)
    readings: dict[str, Reading] = field(default_factory=dict)
    # The target's values as the file spells them, where that is not as they would be printed.
    labels: dict[Any, str] = field(default_factory=dict)
    # The features of a LIBSVM file, beside the frame of its labels, and the index of the first.
    sparse: Any = None
    first_index: int | None = None
    # If the frame only lists the cells of a table too large to hold: what each column's stand for.
    listed: dict[str, Counts] = field(default_factory=dict)

    @classmethod
    def counted_from_one(cls, frame: pl.DataFrame, **others: Any) -> "Table":
        return cls(frame, np.arange(1, len(frame) + 1), **others)

    @property
    def inputs(self) -> Any:
        """What a model is given."""
        return self.frame if self.sparse is None else self.sparse

    @property
    def written(self) -> dict[str, Column]:
        return {name: reading.column(name) for name, reading in self.readings.items()}

    def place_of(self, row: int) -> str:
        return f"{self.noun} {self.places[row]}"

    def counts(self, name: str) -> Counts:
        return self.listed.get(name, ONE_EACH)

    def for_column(self, name: str) -> "Table":
        """With the places of this column's cells, which differ by column in a listing."""
        return replace(self, places=self.listed[name].firsts) if self.listed else self

    def noting(self, *repairs: str) -> "Table":
        return replace(self, repairs=(*self.repairs, *repairs))

    def rows(self, rows: slice) -> "Table":
        sparse = None if self.sparse is None else self.sparse[rows]
        return replace(self, frame=self.frame[rows], places=self.places[rows], sparse=sparse)

    def without(self, is_left_out: Array) -> "Table":
        if not is_left_out.any():
            return self
        kept = ~is_left_out
        sparse = None if self.sparse is None else self.sparse[kept]
        return replace(self, frame=self.frame.filter(kept), places=self.places[kept], sparse=sparse)

    @contextmanager
    def naming_places(self) -> Iterator[None]:
        """Make an error about one of these rows say where the user will find it."""
        try:
            yield
        except RowError as error:
            raise InputError(error.at(self.place_of(error.row))) from None


def joined(parts: Sequence[Table]) -> Table:
    """Dense rows one below the other, with the last part's repairs. Text in any part stays text."""
    frame = pl.concat([part.frame for part in parts], how="vertical_relaxed")
    return replace(parts[-1], frame=frame, places=np.concatenate([part.places for part in parts]))


def in_batches(table: Table, least_width: int = 0) -> Iterator[Table]:
    """A table cut up. `least_width` is for work that makes more cells of a row than it has."""
    n_rows, width = table.frame.shape
    if table.sparse is not None:
        width += table.sparse.nnz // max(1, n_rows)
    # Pieces of about one length, so that a batch which is a little long is not followed by a stub.
    step = -(-n_rows // max(1, round(n_rows / SIZES.batch_rows(max(width, least_width))))) or 1
    return (table.rows(slice(start, start + step)) for start in range(0, n_rows, step))


def rows_at(batches: Iterable[Table], places: Sequence[int]) -> Table:
    """The rows that the user finds under these numbers."""
    found = (batch.without(~np.isin(batch.places, places)) for batch in batches)
    # Copied, because text that was filtered still holds on to the whole of its batch.
    return joined([replace(t, frame=t.frame.with_columns(pl.col(pl.String) + "")) for t in found])
