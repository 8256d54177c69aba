"""Laying a table's features out in parts, a batch at a time, without ever holding them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from surefit.core.errors import InputError
from surefit.runtime.parts import Host, LocalHost, Parts
from surefit.runtime.pool import usable_cores
from surefit.runtime.run import Run
from surefit.runtime.shards import equal_blocks
from surefit.table.features import Features, encode, joined
from surefit.table.schema import Schema
from surefit.table.views.design import MOST_DENSE_LEVELS

# Every step of a fit costs something for each part, and each thread may hold a copy of one.
_MOST_PART_CELLS, _FEWEST_PART_ROWS, _PARTS_PER_THREAD = 10_000_000, 1000, 2


class Outline(NamedTuple):
    """All that the leader learns of a part. `blank` has its columns and no rows."""

    blank: Features
    n_rows: int
    n_stored: int


def outline_of(features: Features) -> Outline:
    empty = features.take(slice(0))
    blank = replace(empty, numbers=empty.numbers.copy(), codes=empty.codes.copy())
    return Outline(blank, features.n_rows, features.sparse.nnz if features.n_sparse else 0)


def stand_in(by_number: Mapping[int, Outline], host: Host) -> Features:
    outlines = [by_number[number] for number in range(len(by_number))]
    return _joined_outlines(outlines, host.table([each.n_rows for each in outlines]))


def as_one_table(result: Features | Parts, run: Run) -> Features:
    """The features that a `partwise` function returned: a stand-in, if they lie in parts."""
    if isinstance(result, Features):
        return result
    return _joined_outlines(result.collect(run, outline_of, result), result)


def _joined_outlines(outlines: Sequence[Outline], parts: Parts) -> Features:
    has_missing = any(each.blank.has_missing_numbers for each in outlines)
    blank = replace(outlines[0].blank, has_missing_numbers=has_missing)
    n_rows, n_stored = sum(o.n_rows for o in outlines), sum(o.n_stored for o in outlines)
    return blank.standing_for(parts, n_rows, n_stored)


def on_disk(parts: Iterable[Features], memory_limit: int | None = None) -> Features:
    """A stand-in for the parts' rows, which go to this machine's scratch folder."""
    host, outlines = LocalHost(memory_limit), {}
    for number, features in enumerate(parts):
        host.shelf.put(number, features)
        outlines[number] = outline_of(features)
    return stand_in(outlines, host)


def part_rows(schema: Schema, n_rows: int, n_threads: int = 0) -> int:
    """About how long a part should be, for this many threads or else for this machine's."""
    # A linear model spells each level out as a column, and boosting does not: this is in between.
    levels = (len(column.levels) for column in schema.categories)
    width = len(schema.numbers) + sum(1 + n // 2 * (n <= MOST_DENSE_LEVELS) for n in levels) + 10
    even_share = -(-n_rows // (_PARTS_PER_THREAD * (n_threads or usable_cores())))
    return max(_FEWEST_PART_ROWS, min(_MOST_PART_CELLS // width, even_share))


class LargeTable(ABC):
    """An X whose rows are never all in one process's memory."""

    shape: tuple[int, int]

    @abstractmethod
    def features(self, schema: Schema) -> Features:
        """Read the rows into parts, and return their stand-in."""


@dataclass(frozen=True)
class Batches(LargeTable):
    """`read` gives the same `Table`s, in order, whenever it is called."""

    read: Callable[[], Iterable[Any]]
    shape: tuple[int, int]
    run: Run

    def features(self, schema: Schema) -> Features:
        return on_disk(self.parts(schema))

    def parts(self, schema: Schema, n_threads: int = 0) -> Iterator[Features]:
        wanted, n_read = part_rows(schema, self.shape[0], n_threads), 0
        waiting: list[Features] = []
        for batch in self.read():
            with batch.naming_places():
                waiting.append(encode(schema, batch.inputs, threads=self.run.threads))
            n_read += waiting[-1].n_rows
            self.run.report("the table", f"row {n_read:,} of {self.shape[0]:,}")
            if sum(each.n_rows for each in waiting) >= 0.6 * wanted or n_read == self.shape[0]:
                features, waiting = waiting[0] if len(waiting) == 1 else joined(waiting), []
                n_pieces = max(1, round(features.n_rows / wanted))
                yield from map(features.take, equal_blocks(features.n_rows, n_pieces))
        if n_read != self.shape[0]:
            raise InputError("The file changed while it was being read. Train on a copy of it.")
