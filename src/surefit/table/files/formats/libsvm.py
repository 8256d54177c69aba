"""LIBSVM's sparse format: a label, then `index:value` for each feature that is not zero."""

import itertools
import re

import numpy as np
import polars as pl
import scipy.sparse

from surefit.core.errors import InputError, counted, quoted
from surefit.table.files.source import Source
from surefit.table.files.table import Table
from surefit.table.limits import MOST_SPARSE_COLUMNS, require_memory
from surefit.table.schema import Schema

LABEL = "label"
_NUMBER = r"[-+]?[\d.]++(?:[eE][-+]?\d++)?"
_LINE = re.compile(rf"(?:{_NUMBER}(?!:)|[A-Za-z]\w*+)?(?:\s*+(?:qid|\d++):\S++)*+")
_PAIR = re.compile(rf"(?:^|\s)\d+:{_NUMBER}(?:\s|$)")
_LINES_PER_BATCH = 20_000


def _without_comment(line: str) -> str:
    return line.partition("#")[0].strip()


def is_libsvm(source: Source, schema: Schema | None) -> bool:
    lines = list(filter(None, map(_without_comment, itertools.islice(source.lines(), 50))))
    # A row may have no feature at all. In a file of one such row, only the model can tell.
    is_expected = schema is not None and schema.first_index is not None
    has_pairs = any(_PAIR.search(line[:1000]) for line in lines) or (is_expected and bool(lines))
    return (
        has_pairs
        and sum(not _LINE.fullmatch(line) for line in lines[:9]) <= len(lines[:9]) // 4
        and bool(_LINE.fullmatch(lines[0]))
    )


def _entries(lines: pl.DataFrame, name: str) -> pl.DataFrame:
    """The row, index and value of each pair."""
    words = pl.col("pairs").str.replace_all("\t", " ", literal=True).str.split(" ")
    pairs = lines.select("row", "line", pair=words).explode("pair").filter(pl.col("pair") != "")
    halves = pl.col("pair").str.splitn(":", 2).struct
    entries = pairs.with_columns(
        index=halves[0].cast(pl.Int64, strict=False), value=halves[1].cast(pl.Float64, strict=False)
    )
    faults = {
        "is not index:value with a finite value": ~(
            pl.col("value").is_finite() & (pl.col("index") >= 0)
        ).fill_null(False),
        f"has an index past the limit of {MOST_SPARSE_COLUMNS - 1:,}": pl.col("index")
        >= MOST_SPARSE_COLUMNS,
    }
    for fault, is_faulty in faults.items():
        for line, pair in entries.filter(is_faulty).select("line", "pair").iter_rows():
            raise InputError(f"In line {line} of {name}, {quoted(pair)} {fault}. Correct it.")
    return entries.select(pl.col("row", "index").cast(pl.Int32), "value")


def read_libsvm(source: Source, schema: Schema | None) -> Table:
    text = pl.Series("text", map(_without_comment, source.lines()), pl.String)
    lines = text.to_frame().with_row_index("line", 1).filter(pl.col("text") != "")
    start = r"^(?:([^\s:]+)(?:\s+|$))?(?:qid:(\S+))?"
    lines = lines.with_row_index("row").with_columns(
        pl.col("text").str.extract(start, 1).alias(LABEL),
        qid=pl.col("text").str.extract(start, 2),
        pairs=pl.col("text").str.replace(start, ""),
    )
    entries = pl.concat(_entries(part, source.name) for part in lines.iter_slices(_LINES_PER_BATCH))
    rows, indices, values = (column.to_numpy() for column in entries)
    first = int(indices.min(initial=1))
    width = int(indices.max(initial=first)) + 1 - first
    if schema is not None:
        first, width = first if schema.first_index is None else schema.first_index, schema.width
    is_known = (indices >= first) & (indices < first + width)
    cells = values[is_known], (rows[is_known], indices[is_known] - first)
    matrix = scipy.sparse.csr_array(cells, shape=(len(lines), width))
    if matrix.nnz < is_known.sum():
        row = (np.diff(matrix.indptr) < np.bincount(rows[is_known], minlength=len(lines))).argmax()
        raise InputError(f"Line {lines['line'][int(row)]} of {source.name} gives an index twice.")
    frame = lines.select(LABEL, *["qid"] * bool(lines["qid"].count()))
    table = Table(frame, lines["line"].to_numpy(), "line", sparse=matrix, first_index=first)
    if is_known.all():
        return table
    unknown = counted(len(np.unique(indices[~is_known])), "feature")
    return table.noting(f"Ignored {unknown} that training did not have.")


def as_dense_frame(table: Table) -> pl.DataFrame:
    """The label, and a column for each feature, named by its index."""
    n_rows, width = table.sparse.shape
    require_memory(8 * n_rows * width + 1000 * width, "This sparse file, as a frame,")
    names = [str(position + (table.first_index or 0)) for position in range(width)]
    return table.frame.hstack(pl.DataFrame(table.sparse.toarray(order="F"), names, orient="row"))
