"""Getting the table that a job works on, and its labelled rows."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from surefit.core.errors import InputError, counted, listed, quoted
from surefit.table import frames
from surefit.table.files.options import Purpose, ReadOptions, find_column, read_options
from surefit.table.files.reader import read_file
from surefit.table.files.streaming.cells import Cells
from surefit.table.files.streaming.opening import cells_if_large
from surefit.table.files.table import Table
from surefit.table.files.values.conformed import conformed
from surefit.table.kinds import infer_schema
from surefit.table.large.survey import merged, schema_from, survey
from surefit.table.schema import Schema
from surefit.table.target import are_missing


def open_table(data: Any, reading: Mapping[str, Any], purpose: Purpose) -> Table:
    """A file, read with the options in `reading`, or a frame, which is taken as it is."""
    options = read_options(reading)
    if isinstance(data, str | os.PathLike):
        return read_file(Path(data), options, purpose)
    if options != ReadOptions():
        given = [name for name, value in reading.items() if value is not None]
        raise InputError(f"{listed(given)} can only be given with a file, not with a frame.")
    table = Table.counted_from_one(frames.as_frame(data))
    return table if purpose.schema is None else conformed(table, options, purpose.schema)


def open_if_large(data: Any, reading: Mapping[str, Any], purpose: Purpose) -> Cells | None:
    """The cells of a file that is to be read in batches. None for any other data."""
    if not isinstance(data, str | os.PathLike):
        return None
    return cells_if_large(Path(data), read_options(reading), purpose)


def unlabelled_notes(target: str, n_unlabelled: int, n_labelled: int) -> list[str]:
    if not n_labelled:
        raise InputError(f"The target {quoted(target)} has no value in any row.")
    note = f"Left out {counted(n_unlabelled, 'row')} with no {quoted(target)}."
    return [note] * bool(n_unlabelled)


def labelled_rows(table: Table, target: str) -> Table:
    """The rows that have a target, with a note if any do not."""
    labelled = table.without(are_missing(table.frame[target]))
    n_labelled = len(labelled.frame)
    return labelled.noting(*unlabelled_notes(target, len(table.frame) - n_labelled, n_labelled))


def schema_of(table: Table, kinds: Mapping[str, str], left_out: set[str]) -> Schema:
    """The schema of the columns to learn from, with what a later file needs to be read alike."""
    if table.sparse is not None:
        return replace(infer_schema(table.sparse), first_index=table.first_index)
    inputs, chosen = table.frame.drop(left_out), _chosen_kinds(table, kinds, left_out)
    with table.naming_places():
        return _with_layout(infer_schema(inputs, kinds=chosen, written=table.written), table)


def _chosen_kinds(table: Table, kinds: Mapping[str, str], left_out: set[str]) -> dict[str, str]:
    names = [name for name in table.frame.columns if name not in left_out]
    chosen = {name: kind for name, kind in table.kinds.items() if name not in left_out}
    return chosen | {find_column(names, name): kind for name, kind in kinds.items()}


def _with_layout(schema: Schema, table: Table) -> Schema:
    return replace(schema, headerless_width=0 if table.has_header else table.frame.width)


class SchemaGatherer:
    """`schema_of` for a table that comes in batches. A `heading` is that table without rows."""

    def __init__(self, heading: Table, kinds: Mapping[str, str], left_out: set[str]) -> None:
        self._left_out, self._kinds = left_out, _chosen_kinds(heading, kinds, left_out)
        self._survey = survey(heading.frame.drop(left_out), kinds=self._kinds)

    def needs(self, name: str) -> bool:
        return name not in self._left_out and not self._survey.is_settled(name)

    def add(self, batch: Table) -> None:
        open_columns = pl.DataFrame([cells for cells in batch.frame if self.needs(cells.name)])
        self._survey = merged(self._survey, survey(open_columns, kinds=self._kinds))

    def schema(self, heading: Table) -> Schema:
        found = schema_from(self._survey, kinds=self._kinds, written=heading.written)
        return _with_layout(found, heading)
