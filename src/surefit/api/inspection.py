"""How a table is read, column by column."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from surefit.api.tables import SchemaGatherer, open_if_large, open_table, schema_of
from surefit.table.files.options import Purpose, read_options
from surefit.table.files.streaming.typed import first_pass
from surefit.table.files.table import Table
from surefit.table.kinds import infer_schema
from surefit.table.profile import Extent, Profile, extent_of, profile, profile_of, sparse_profile


class Inspection(NamedTuple):
    n_rows: int
    n_columns: int
    columns: list[Profile]
    repairs: list[str]


class _FirstPass:
    def __init__(self, heading: Table, kinds: Mapping[str, str]) -> None:
        self._columns, self._n_rows = SchemaGatherer(heading, kinds, set()), 0
        self._extents = [Extent(0)] * heading.frame.width

    def needs(self, name: str) -> bool:
        return True

    def add(self, batch: Table) -> None:
        self._columns.add(batch)
        self._n_rows += len(batch.frame)
        self._extents = list(map(Extent.plus, self._extents, map(extent_of, batch.frame)))

    def inspection(self, heading: Table) -> Inspection:
        schema, types = self._columns.schema(heading), heading.frame.dtypes
        columns = list(map(profile_of, schema.columns, types, self._extents))
        return Inspection(self._n_rows, len(columns), columns, list(heading.repairs))


def inspect_table(
    data: Any, target: str | None, kinds: Mapping[str, str], reading: Mapping[str, Any]
) -> Inspection:
    purpose = Purpose(target, kinds)
    if (cells := open_if_large(data, reading, purpose)) is not None:
        file, found = first_pass(
            cells, read_options(reading), purpose, lambda heading: _FirstPass(heading, kinds)
        )
        return found.inspection(file.decision.heading)
    table = open_table(data, reading, purpose)
    frame, repairs = table.frame, list(table.repairs)
    if table.sparse is None:
        with table.naming_places():
            columns = profile(frame, schema_of(table, kinds, set()))
        return Inspection(len(frame), frame.width, columns, repairs)
    columns = profile(frame, infer_schema(frame, kinds=kinds, written=table.written))
    columns += sparse_profile(table.sparse, table.first_index or 0)
    return Inspection(len(frame), frame.width + table.sparse.shape[1], columns, repairs)
