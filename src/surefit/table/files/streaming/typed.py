"""Giving the columns of a large file their types.

The rules that type a whole file suggest a reading for each column from the first batch. A pass
reads all batches that way and gathers evidence, on which the same rules then decide. Only if they
decide otherwise is it repeated.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Protocol, TypeVar

import polars as pl

from surefit.core.errors import InputError
from surefit.table.files.options import Purpose, ReadOptions
from surefit.table.files.streaming.evidence import Evidence
from surefit.table.files.streaming.stream import CellStream, map_columns
from surefit.table.files.table import Table
from surefit.table.files.values.codes import without_codes
from surefit.table.files.values.typed import with_types

# Estimates for a column on the edge of a rule could go back and forth. The last reading stands.
_MOST_PASSES = 5


class Gatherer(Protocol):
    """Whatever else is to be learned in the first pass."""

    def needs(self, name: str) -> bool:
        """Whether the next batch must have this column."""

    def add(self, batch: Table) -> None: ...


Gathered = TypeVar("Gathered", bound=Gatherer)


class TypedFile(NamedTuple):
    """`heading` has no rows, but the types, readings, repairs and all else of the whole table."""

    stream: CellStream
    heading: Table

    def batches(self, names: set[str] | None = None) -> Iterator[Table]:
        """All the columns, or just those of `names`."""
        readings = self.heading.readings
        wanted = {name for name in self.heading.frame.columns if names is None or name in names}

        def read(cells: pl.Series) -> pl.Series:
            return readings[cells.name].read(cells)

        for batch in self.stream.batches(wanted.__contains__):
            values = batch.frame.with_columns(map_columns(read, batch, wanted & readings.keys()))
            yield _typed_batch(self.heading, batch, values, wanted)


def _typed_batch(heading: Table, batch: Table, values: pl.DataFrame, kept: set[str]) -> Table:
    frame = values[[name for name in values.columns if name in kept]]
    frame = without_codes(frame, heading.readings)
    return replace(heading, frame=frame, places=batch.places, repairs=())


def first_pass(
    stream: CellStream, options: ReadOptions, purpose: Purpose, start: Callable[[Table], Gathered]
) -> tuple[TypedFile, Gathered]:
    """`start` makes a gatherer from a heading. The one returned has had every row, rightly read."""

    def decide(cells: Table) -> Table:
        typed = with_types(stream.with_tidy_columns(cells), options, purpose)
        return replace(typed, frame=typed.frame.clear(), places=typed.places[:0], listed={})

    def is_wanted(name: str) -> bool:
        return (
            gathered is None or evidence is None or name in evidence.names or gathered.needs(name)
        )

    heading: Table | None = None
    evidence: Evidence | None = None
    n_passes = 0
    while True:
        gathered: Gathered | None = None
        batches = stream.batches(is_wanted)
        first = next(batches)
        # The first batch alone may not be readable, as when all its dates read both ways.
        with suppress(InputError):
            heading = heading or decide(first)
        evidence = Evidence(stream, first, purpose, heading.readings if heading else {}, evidence)
        gathered = start(heading) if heading else None
        for batch in itertools.chain([first], batches):
            if stream.types == evidence.types:
                values = evidence.add(batch)
                if heading and gathered is not None:
                    gathered.add(_typed_batch(heading, batch, values, set(heading.frame.columns)))
        if stream.types != evidence.types:
            # A column that started as numbers has turned out to need reading as text.
            heading = evidence = None
            continue
        found, n_passes = decide(evidence.listing()), n_passes + 1
        if heading and gathered is not None:
            if _decisions(found) == _decisions(heading):
                return TypedFile(stream, found), gathered
            if n_passes >= _MOST_PASSES:
                return TypedFile(stream, heading), gathered
        heading = found


def _decisions(heading: Table) -> tuple[object, ...]:
    return heading.frame.columns, heading.readings, heading.kinds
