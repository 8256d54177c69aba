"""Dask frames and arrays as tables. Their partitions are read twice, and never gathered."""

import functools
import hashlib
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd

from surefit.cluster.connection import count_threads, current_client
from surefit.cluster.host import ClusterHost
from surefit.cluster.jobs import Jobs, finished
from surefit.cluster.keeper import keep_here
from surefit.cluster.partitions import blank_of, partitions_of
from surefit.core.errors import InputError, RowError
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks
from surefit.table import frames
from surefit.table.features import Features, encode
from surefit.table.kinds import AS_WARNINGS, Notices, infer_schema, require_cells
from surefit.table.large.parted import LargeTable, Outline, on_disk, outline_of, part_rows, stand_in
from surefit.table.large.survey import Survey, merged, schema_from, survey
from surefit.table.schema import Schema
from surefit.table.target import are_missing


class _Choice(NamedTuple):
    """What to take from a partition. Rows with no value in the first of `beside` are left out."""

    beside: Sequence[str]
    left_out: Collection[str]
    kinds: Mapping[str, str]
    wants_index: bool

    def divide(self, table: Any, others: Sequence[Any]) -> tuple[Any, list[Any]]:
        """The rows to learn from, and the columns that go with all rows."""
        for other in others:
            has_indexes = hasattr(table, "index") and hasattr(other, "index")
            if len(other) != len(table) or (has_indexes and not other.index.equals(table.index)):
                raise _misaligned()
        if not self.beside:
            return table, list(others)
        table = table.rename(columns=str) if frames.column_names(table) else _named(table)
        is_labelled = ~are_missing(frames.cells_of(table[self.beside[0]], self.beside[0]).whole())
        inputs = table if is_labelled.all() else table[is_labelled]
        return inputs.drop(columns=list(self.left_out)), [table[name] for name in self.beside]


class _Look(NamedTuple):
    n_rows: int
    survey: Survey | None
    columns: list[Any]
    index: Any


class _Order(NamedTuple):
    """How to lay out one partition, and what the first pass saw in it."""

    first_row: int
    blocks: dict[int, slice]
    n_rows: int
    fingerprint: bytes


class DaskTable(LargeTable):
    """Makes the first pass. `columns` then has the whole of `others`, or of those named `beside`.

    If any of `others` is a pandas object, `index` is a frame of no columns with the table's index.
    Without a Dask client, the partitions are computed one by one and kept on this machine's disk.
    """

    def __init__(
        self,
        table: Any,
        others: Sequence[Any],
        run: Run,
        beside: Sequence[str] = (),
        left_out: Collection[str] = (),
        kinds: Mapping[str, str] | None = None,
    ) -> None:
        self._client = current_client(run)
        self.run = run if self._client is None else replace(run, workers=Jobs(self._client))
        self._blank = blank_of(table)
        has_index = any(frames.is_pandas(each, "Series", "DataFrame") for each in others)
        wants_index = has_index and hasattr(self._blank, "index")
        self._choice = _Choice(beside, left_out, kinds or {}, wants_index)
        lazy = [each for each in (table, *others) if frames.is_dask(each)]
        partitions = [partitions_of(each, is_alone=len(lazy) == 1) for each in lazy]
        if len(set(map(len, partitions))) > 1:
            raise _misaligned()
        self._partitions = list(zip(*partitions, strict=True))
        run.report("the partitions, first pass")
        self._survey: Any = None
        self._seen, pieces, indexes = [], [], []
        for look in self._each(_look_at, [self._choice] * len(self._partitions)):
            self._survey = look.survey and merged(self._survey, look.survey)
            self._seen.append((look.n_rows, _fingerprint(look.columns)))
            pieces.append(look.columns)
            indexes.append(look.index)
        self.index = pd.DataFrame(index=indexes[0].append(indexes[1:])) if wants_index else None
        whole = map(_joined, zip(*pieces, strict=True))
        self.columns = [next(whole) if frames.is_dask(each) else each for each in others] + [*whole]
        self.shape = sum(n_rows for n_rows, _ in self._seen), self._blank.shape[1]

    def _each(
        self, function: Callable[..., Any], orders: Sequence[Any], at: Sequence[int] | None = None
    ) -> Iterator[Any]:
        """`function(order, table, *others)` for the partitions `at`, or all."""
        chosen = self._partitions if at is None else [self._partitions[each] for each in at]
        tasks = [
            dask.delayed(functools.partial(function, order), pure=False)(*partition)
            for order, partition in zip(orders, chosen, strict=True)
        ]
        if self._client is None:
            yield from (task.compute() for task in tasks)
            return
        futures = self._client.compute(tasks)[::-1]
        # With no rows there would be no result, so a time limit does not end their reading.
        unhurried = replace(self.run, deadline=math.inf)
        while futures:
            yield finished(self._client, futures.pop(), unhurried)

    def schema(self, *, keep_numbers: bool, notices: Notices = AS_WARNINGS) -> Schema:
        require_cells(self.shape)
        if self._survey is None:
            return infer_schema(np.zeros((1, self.shape[1])), keep_numbers=True)
        is_named = bool(self._choice.beside) or frames.column_names(self._blank) is not None
        keep_numbers = keep_numbers or not is_named
        schema = schema_from(self._survey, keep_numbers=keep_numbers, notices=notices)
        return replace(schema, named=is_named)

    def features(self, schema: Schema) -> Features:
        self.run.report("the partitions, second pass")
        n_threads = 0 if self._client is None else count_threads(self._client, self.run)
        most = part_rows(schema, self.shape[0], n_threads)
        numbers, orders, first_row = itertools.count(), [], 0
        for n_rows, fingerprint in self._seen:
            blocks = equal_blocks(n_rows, -(-n_rows // most)) if n_rows else []
            orders.append(
                _Order(first_row, {next(numbers): b for b in blocks}, n_rows, fingerprint)
            )
            first_row += n_rows
        read = functools.partial(_read, self._choice, schema)
        if self._client is None:
            return on_disk(part for parts in self._each(read, orders) for part in parts.values())
        outlines: dict[int, Outline] = {}

        def load(host: ClusterHost, lost: set[int] | None, run: Run) -> None:
            due = [at for at, o in enumerate(orders) if lost is None or lost & o.blocks.keys()]
            shelve = functools.partial(_shelve, host.name, read)
            for address, found in self._each(shelve, [orders[at] for at in due], due):
                outlines.update(found)
                host.found_at(address, {number: each.n_rows for number, each in found.items()})

        return stand_in(outlines, ClusterHost(self._client, load, self.run))


def _named(table: Any) -> Any:
    return pd.DataFrame(table).set_axis(frames.positional_names(table.shape[1]), axis=1)


def _misaligned() -> InputError:
    return InputError(
        "X, y and any weights, groups or times must have the same rows in each Dask partition. "
        "Take them from one frame."
    )


def _look_at(choice: _Choice, table: Any, *others: Any) -> _Look:
    inputs, columns = choice.divide(table, others)
    is_matrix = isinstance(inputs, np.ndarray) and inputs.dtype.kind in "fiub"
    found = None if is_matrix else survey(frames.as_frame(inputs), choice.kinds)
    own = [c.reset_index(drop=True) if hasattr(c, "index") else c for c in columns]
    return _Look(len(inputs), found, own, inputs.index if choice.wants_index else None)


def _joined(pieces: Sequence[Any]) -> Any:
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    return pd.concat([each for each in pieces if len(each)] or pieces, ignore_index=True)


def _fingerprint(columns: Sequence[Any]) -> bytes:
    hashes = (pd.util.hash_pandas_object(pd.DataFrame(each), index=False) for each in columns)
    return hashlib.sha256(b"".join(each.to_numpy().tobytes() for each in hashes)).digest()


def _read(
    choice: _Choice, schema: Schema, order: _Order, table: Any, *others: Any
) -> dict[int, Features]:
    inputs, columns = choice.divide(table, others)
    # The targets were kept from the first pass, and would otherwise meet the wrong rows.
    if (len(inputs), _fingerprint(columns)) != (order.n_rows, order.fingerprint):
        raise InputError(
            "A Dask partition had other rows, or another order, when it was computed again. That "
            "follows a shuffle or a random sample: persist the frame, or write it to Parquet first."
        )
    if not order.blocks:
        return {}
    try:
        features = encode(schema, frames.as_table(inputs))
    except RowError as error:
        raise RowError(error.args[0], order.first_row + error.row, error.args[2]) from None
    return {number: features.take(rows) for number, rows in order.blocks.items()}


def _shelve(
    name: str, read: Callable[..., dict[int, Features]], order: _Order, *partition: Any
) -> tuple[str | None, dict[int, Outline]]:
    parts = read(order, *partition)
    return keep_here(name, parts), {number: outline_of(part) for number, part in parts.items()}
