"""The schema of a `Table`, with what a later file needs to be read alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from surefit.table.files.options import find_column
from surefit.table.files.table import PlaceRuns, Table
from surefit.table.kinds import Notices, infer_schema
from surefit.table.large.survey import merged, schema_from, survey
from surefit.table.schema import Schema


def schema_of(table: Table, kinds: Mapping[str, str], left_out: set[str]) -> tuple[Schema, Table]:
    """The schema of the columns to learn from, and the table with any repairs that it implies."""
    if table.sparse is not None:
        return replace(infer_schema(table.sparse), first_index=table.first_index), table
    inputs, chosen = table.frame.drop(left_out), _chosen_kinds(table, kinds, left_out)
    repairs: list[str] = []
    notices = Notices(repairs.append, table.place_of)
    with table.naming_places():
        schema = infer_schema(inputs, kinds=chosen, written=table.written, notices=notices)
    return _with_layout(schema, table), table.noting(*repairs)


class SchemaGatherer:
    """`schema_of` for a table that comes in batches. A `heading` is that table without rows."""

    def __init__(self, heading: Table, kinds: Mapping[str, str], left_out: set[str]) -> None:
        self._kinds = _chosen_kinds(heading, kinds, left_out)
        # The columns that later rows could still change, in their order.
        self._open = dict.fromkeys(name for name in heading.frame.columns if name not in left_out)
        self._survey: Any = None
        self.places = PlaceRuns()

    def needs(self, name: str) -> bool:
        return name in self._open

    def add(self, batch: Table) -> None:
        self.places.extend(batch.places)
        open_columns = pl.DataFrame([batch.frame[name] for name in self._open])
        self._survey = merged(self._survey, survey(open_columns, self._kinds))
        self._open = {name: None for name in self._open if self._survey.columns[name] is not None}

    def schema(self, heading: Table) -> tuple[Schema, Table]:
        repairs: list[str] = []
        notices = Notices(repairs.append, replace(heading, places=self.places).place_of)
        found = schema_from(self._survey, written=heading.written, notices=notices)
        return _with_layout(found, heading), heading.noting(*repairs)


def _chosen_kinds(table: Table, kinds: Mapping[str, str], left_out: set[str]) -> dict[str, str]:
    names = [name for name in table.frame.columns if name not in left_out]
    chosen = {name: kind for name, kind in table.kinds.items() if name not in left_out}
    return chosen | {find_column(names, name): kind for name, kind in kinds.items()}


def _with_layout(schema: Schema, table: Table) -> Schema:
    return replace(schema, headerless_width=0 if table.has_header else table.frame.width)
