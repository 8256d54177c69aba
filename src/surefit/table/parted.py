"""Laying a table's features out in parts, a batch at a time, without ever holding them all."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from surefit.runtime.parts import LocalHost, Parts
from surefit.table.features import Features


class Outline(NamedTuple):
    """All that the leader learns of a part. `blank` has its columns and no rows."""

    blank: Features
    n_rows: int
    n_stored: int


def outline_of(features: Features) -> Outline:
    empty = features.take(slice(0))
    blank = replace(empty, numbers=empty.numbers.copy(), codes=empty.codes.copy())
    return Outline(blank, features.n_rows, features.sparse.nnz if features.n_sparse else 0)


def stand_in(outlines: Sequence[Outline], parts: Parts) -> Features:
    has_missing = any(each.blank.has_missing_numbers for each in outlines)
    n_rows, n_stored = sum(o.n_rows for o in outlines), sum(o.n_stored for o in outlines)
    blank = replace(outlines[0].blank, has_missing_numbers=has_missing)
    return blank.standing_for(parts, n_rows, n_stored)


def on_disk(batches: Iterable[Features], memory_limit: int | None = None) -> Features:
    """A stand-in for the batches' rows, which go to this machine's scratch folder."""
    host = LocalHost(memory_limit)
    outlines: list[Outline] = []
    for features in batches:
        host.shelf.put(len(outlines), features)
        outlines.append(outline_of(features))
    return stand_in(outlines, host.table([each.n_rows for each in outlines]))
