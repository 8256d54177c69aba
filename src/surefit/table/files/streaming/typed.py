"""Giving the columns of a large file their types.

The first batch suggests how each column is read. A pass reads all batches that way and gathers
evidence, on which the ordinary rules then decide. Only if they decide otherwise is it repeated.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeVar

import polars as pl

from surefit.core.errors import InputError
from surefit.table.files.options import Purpose, ReadOptions, find_column
from surefit.table.files.streaming.evidence import Evidence, listing_of
from surefit.table.files.streaming.readings import Parsed, Reading, readings_of
from surefit.table.files.streaming.stream import CellStream
from surefit.table.files.table import Table, map_work
from surefit.table.files.values.typed import with_types
from surefit.table.files.values.wishes import has_date_name, wishes_of

# Estimates for a column on the edge of a rule could go back and forth. The last reading stands.
_MOST_PASSES = 5
_FEWEST_ROWS_FOR_THREADS = 20_000


class Gatherer(Protocol):
    """Whatever else is to be learned in the first pass."""

    def needs(self, name: str) -> bool:
        """Whether the next batch must have this column."""

    def add(self, batch: Table) -> None: ...


Gathered = TypeVar("Gathered", bound=Gatherer)


class Decision(NamedTuple):
    """`heading` has no rows, but the types, repairs and all else that a whole table would."""

    heading: Table
    readings: dict[str, Reading]


class TypedFile(NamedTuple):
    stream: CellStream
    decision: Decision

    def batches(self, names: set[str] | None = None) -> Iterator[Table]:
        """All the columns, or just those of `names`."""
        heading, readings = self.decision
        wanted = {name: each for name, each in readings.items() if names is None or name in names}
        for batch in self.stream.batches(wanted.__contains__):

            def read(cells: pl.Series) -> pl.Series:
                return wanted[cells.name].values(wanted[cells.name].parse(cells))

            columns = [batch.frame[name] for name in wanted]
            yield _batch_like(heading, _map_columns(read, columns), batch)


def _map_columns(work: Callable[[pl.Series], Any], columns: list[pl.Series]) -> list[Any]:
    """Short columns are mostly Python's work, which threads would only queue for."""
    return map_work(
        work, columns, sum(len(c) for c in columns if len(c) >= _FEWEST_ROWS_FOR_THREADS)
    )


def _batch_like(heading: Table, columns: list[pl.Series], cells: Table) -> Table:
    return replace(heading, frame=pl.DataFrame(columns), places=cells.places, repairs=())


def first_pass(
    stream: CellStream, options: ReadOptions, purpose: Purpose, start: Callable[[Table], Gathered]
) -> tuple[TypedFile, Gathered]:
    """`start` makes a gatherer from a heading. The one returned has had every row, rightly read."""
    study, decision, n_passes = _Study(stream, options, purpose), None, 0
    while True:
        decision, gathered, listing = study.run(decision, start)
        if listing is None:
            decision = None
            continue
        found, n_passes = study.decide(listing), n_passes + 1
        if decision is not None and gathered is not None:
            if (found.readings, found.heading.kinds) == (decision.readings, decision.heading.kinds):
                return TypedFile(stream, found), gathered
            if n_passes >= _MOST_PASSES:
                return TypedFile(stream, decision), gathered
        decision = found


class _Study:
    def __init__(self, stream: CellStream, options: ReadOptions, purpose: Purpose) -> None:
        self._stream, self._options, self._purpose = stream, options, purpose
        self._evidence: dict[str, Evidence] = {}
        self._unparsed: set[str] = set()
        self._is_free_of_codes = cache(stream.is_free_of_codes)

    def decide(self, listing: Table) -> Decision:
        listing = self._stream.with_tidy_columns(listing)
        typed = with_types(listing, self._options, self._purpose)
        readings = readings_of(listing, typed, wishes_of(listing, self._options, self._purpose))
        heading = replace(typed, frame=typed.frame.clear(), places=typed.places[:0], listed={})
        return Decision(heading, readings)

    def run(
        self, decision: Decision | None, start: Callable[[Table], Gathered]
    ) -> tuple[Decision | None, Gathered | None, Table | None]:
        """One pass: the decision that it went by, what it gathered, and its evidence.

        There is no evidence if a column that started as numbers turned out to need reading as text.
        """
        gathered, is_first, is_void, watched = None, True, False, set[str]()

        def is_wanted(name: str) -> bool:
            return gathered is None or name in watched or gathered.needs(name)

        for batch in self._stream.batches(is_wanted):
            if is_first:
                decision = decision or self._suggested_by(batch)
                self._evidence = {n: each.carried_over() for n, each in self._evidence.items()}
                watched = {name for name in self._evidence if self._needs_evidence(name, decision)}
                gathered, is_first = None if decision is None else start(decision.heading), False
            given = batch.frame.to_dict()
            is_void |= any(given[name].dtype != self._evidence[name].dtype for name in given)
            if not is_void:
                wanted = [cells for name, cells in given.items() if is_wanted(name)]
                columns = self._read(wanted, batch, decision, watched)
                if decision is not None and gathered is not None:
                    gathered.add(_batch_like(decision.heading, columns, batch))
        return decision, gathered, None if is_void else listing_of(self._evidence.values(), batch)

    def _suggested_by(self, batch: Table) -> Decision | None:
        """None if this batch alone cannot be read, as when all its dates read both ways."""
        names, purpose = batch.frame.columns, self._purpose
        target = purpose.target and find_column(names, purpose.target)
        wishes = wishes_of(batch, self._options, purpose)
        self._unparsed = {name for name in names if wishes[name].kind == "id"}
        self._evidence = {}
        for name, dtype in batch.frame.schema.items():
            may_be_index = name == names[0] and batch.has_header and self._stream.is_unnamed(name)
            counts_all = may_be_index or (name == target and dtype == pl.String)
            self._evidence[name] = Evidence(name, dtype, counts_all=counts_all)
        with suppress(InputError):
            return self.decide(batch)
        return None

    def _needs_evidence(self, name: str, decision: Decision | None) -> bool:
        dtype = self._evidence[name].dtype
        if self._stream.is_unnamed(name):
            return True
        if name in self._unparsed or not (dtype == pl.String or dtype.is_numeric()):
            return False
        is_parsed = decision is None or decision.readings[name].form
        return bool(
            dtype == pl.String
            or is_parsed
            or has_date_name(name)
            or not self._is_free_of_codes(name)
        )

    def _read(
        self, columns: list[pl.Series], batch: Table, decision: Decision | None, watched: set[str]
    ) -> list[pl.Series]:
        readings = {} if decision is None else decision.readings

        def read(cells: pl.Series) -> pl.Series | None:
            reading = readings.get(cells.name)
            parsed = Parsed(cells) if reading is None else reading.parse(cells)
            if cells.name in watched:
                self._evidence[cells.name].add(cells, batch.places, parsed)
            return None if reading is None else reading.values(parsed)

        found = _map_columns(read, columns)
        return [values for values in found if values is not None]
