"""The rows that `train` learns from, whether they are held whole or read in batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from surefit.api.tables import (
    labelled_rows,
    open_if_large,
    open_table,
    unlabelled_notes,
)
from surefit.core.errors import InputError, listed, quoted
from surefit.estimators.auto import Roles
from surefit.runtime.run import Run
from surefit.table import frames
from surefit.table.files.options import Purpose, find_column, read_options
from surefit.table.files.schemas import SchemaGatherer, schema_of
from surefit.table.files.streaming.typed import TypedFile, first_pass
from surefit.table.files.table import Table, in_batches, rows_at
from surefit.table.kinds import Notices
from surefit.table.schema import Column, Schema
from surefit.table.target import are_missing


@dataclass(frozen=True)
class Labelled:
    """
    roles: with each name as the table spells it.
    table: every row that has a target, with the places, repairs and labels of the whole table.
        If it is streamed, its frame has only the columns that have a role.
    file: where the other columns are, if it is streamed.
    partitions: where they are, if it is a Dask frame.
    """

    roles: Roles
    schema: Schema
    table: Table
    file: TypedFile | None = None
    partitions: Any = None

    @property
    def n_rows(self) -> int:
        return len(self.table.frame)

    @property
    def is_streamed(self) -> bool:
        return self.file is not None

    def batches(self) -> Iterator[Table]:
        """The same rows again, in order, with at least the columns that the schema uses."""
        if self.file is None:
            return in_batches(self.table)
        names = {self.roles.target, *(column.name for column in self.schema.used)}
        labelled = (_with_target(batch, self.roles.target) for batch in self.file.batches(names))
        return (batch for batch in labelled if len(batch.frame))

    def rows_at(self, places: Sequence[int]) -> Table:
        """The rows that the user finds under these numbers, with all their columns."""
        return rows_at([self.table] if self.file is None else self.file.batches(), places)


def open_labelled(
    data: Any,
    roles: Roles,
    drop: Sequence[str],
    kinds: Mapping[str, str],
    reading: Mapping[str, Any],
    run: Run | None = None,
) -> Labelled:
    """Read a table for training or, if it is large, make the first pass over it."""
    # Columns that are not learned from are not parsed either, so they cannot be at fault.
    unparsed = {*drop, roles.group or roles.target} - {roles.target, roles.weight, roles.time}
    purpose = Purpose(roles.target, dict.fromkeys(unparsed, "id") | dict(kinds))
    job_for = partial(_Job, roles=roles, drop=drop, kinds=kinds)
    if frames.is_dask(data):
        return _partitioned(data, reading, job_for, run or Run())
    if (stream := open_if_large(data, reading, purpose)) is not None:
        start = partial(_FirstPass, job_for)
        return _streamed(*first_pass(stream, read_options(reading), purpose, start))
    table = open_table(data, reading, purpose)
    job = job_for(table)
    schema, table = schema_of(labelled_rows(table, job.roles.target), job.kinds, job.left_out)
    return Labelled(job.roles, job.completed(schema, table), table)


class _Job:
    """What the user asked for, by the names that the table has."""

    def __init__(
        self, table: Table, roles: Roles, drop: Sequence[str], kinds: Mapping[str, str]
    ) -> None:
        names = table.frame.columns
        others = (roles.weight, roles.group, roles.time)
        found = [None if name is None else find_column(names, name) for name in others]
        self.roles = roles = Roles(find_column(names, roles.target), *found)
        if roles.target in found:
            raise InputError(f"The target {quoted(roles.target)} cannot have a second role.")
        self.with_roles = list(dict.fromkeys(filter(None, [roles.target, *found])))
        self._outcomes = [name for name in (roles.target, roles.weight) if name]
        self.left_out = {*self._outcomes, *(find_column(names, name) for name in drop)}
        if table.sparse is None and len(self.left_out) == len(names):
            raise InputError(
                f"The table has no column to learn from besides {quoted(roles.target)}."
            )
        chosen = {roles.group: "id"} if roles.group else {}
        chosen |= {find_column(names, name): kind for name, kind in kinds.items()}
        self.kinds = {name: kind for name, kind in chosen.items() if name not in self.left_out}

    def completed(self, schema: Schema, table: Table) -> Schema:
        if not (schema.used or schema.sparse_width):
            raise InputError(
                f"No column can be learned from: {listed(c.name for c in schema.columns)} "
                "are IDs or constant. Overrule that with --kind COLUMN=category, or add columns."
            )
        written = (table.written.get(name, Column(name, "number")) for name in self._outcomes)
        return replace(schema, outcomes=tuple(written))


class _FirstPass:
    """Keeps the columns that have a role, and surveys those to learn from."""

    def __init__(self, job_for: Callable[[Table], _Job], heading: Table) -> None:
        self.job = job = job_for(heading)
        self.inputs = SchemaGatherer(heading, job.kinds, job.left_out)
        self.parts: list[pl.DataFrame] = []
        self.n_unlabelled = 0

    def needs(self, name: str) -> bool:
        return name in self.job.with_roles or self.inputs.needs(name)

    def add(self, batch: Table) -> None:
        labelled = _with_target(batch, self.job.roles.target)
        self.n_unlabelled += len(batch.frame) - len(labelled.frame)
        self.parts.append(labelled.frame[self.job.with_roles].rechunk())
        self.inputs.add(labelled)


def _with_target(batch: Table, target: str) -> Table:
    return batch.without(are_missing(batch.frame[target]))


def _streamed(file: TypedFile, found: _FirstPass) -> Labelled:
    job, frame = found.job, pl.concat(found.parts, rechunk=False)
    notes = unlabelled_notes(job.roles.target, found.n_unlabelled, len(frame))
    schema, heading = found.inputs.schema(file.heading.noting(*notes))
    table = replace(heading, frame=frame, places=found.inputs.places)
    return Labelled(job.roles, job.completed(schema, heading), table, file)


def _partitioned(
    data: Any, reading: Mapping[str, Any], job_for: Callable[[Table], _Job], run: Run
) -> Labelled:
    from surefit.cluster.collections import DaskTable
    from surefit.cluster.partitions import blank_of

    heading = open_table(blank_of(data), reading, Purpose())
    job = job_for(heading)
    partitions = DaskTable(data, (), run, job.with_roles, job.left_out, job.kinds)
    whole = zip(job.with_roles, partitions.columns, strict=True)
    frame = pl.DataFrame(frames.cells_of(cells, name).whole() for name, cells in whole)
    table = labelled_rows(Table.counted_from_one(frame), job.roles.target)
    repairs: list[str] = []
    schema = partitions.schema(keep_numbers=False, notices=Notices(repairs.append, table.place_of))
    schema, table = job.completed(schema, heading), table.noting(*repairs)
    return Labelled(job.roles, schema, table, partitions=partitions)
