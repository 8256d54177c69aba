"""How a table is read, column by column."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from surefit.api.tables import open_if_large, open_table
from surefit.table.files.options import Purpose, read_options
from surefit.table.files.schemas import SchemaGatherer, schema_of
from surefit.table.files.streaming.typed import first_pass
from surefit.table.files.table import Table
from surefit.table.profile import Extent, Profile, extents_of, profile, profile_of, sparse_profile


class Inspection(NamedTuple):
    n_rows: int
    n_columns: int
    columns: list[Profile]
    repairs: list[str]


class _FirstPass:
    def __init__(self, heading: Table, kinds: Mapping[str, str]) -> None:
        self._columns = SchemaGatherer(heading, kinds, set())
        self._extents = [Extent(0)] * heading.frame.width

    def needs(self, name: str) -> bool:
        return True

    def add(self, batch: Table) -> None:
        self._columns.add(batch)
        self._extents = list(map(Extent.plus, self._extents, extents_of(batch.frame)))

    def inspection(self, heading: Table) -> Inspection:
        schema, heading = self._columns.schema(heading)
        columns = list(map(profile_of, schema.columns, heading.frame.dtypes, self._extents))
        return Inspection(len(self._columns.places), len(columns), columns, list(heading.repairs))


def inspect_table(
    data: Any, target: str | None, kinds: Mapping[str, str], reading: Mapping[str, Any]
) -> Inspection:
    purpose = Purpose(target, kinds)
    if (stream := open_if_large(data, reading, purpose)) is not None:
        file, found = first_pass(
            stream, read_options(reading), purpose, lambda heading: _FirstPass(heading, kinds)
        )
        return found.inspection(file.heading)
    table = open_table(data, reading, purpose)
    # Beside sparse features, the frame has only the labels.
    schema, dense = schema_of(replace(table, sparse=None), kinds, set())
    with table.naming_places():
        columns = profile(table.frame, schema)
    n_columns = len(columns)
    if table.sparse is not None:
        columns += sparse_profile(table.sparse, table.first_index or 0)
        n_columns += table.sparse.shape[1]
    return Inspection(len(table.frame), n_columns, columns, list(dense.repairs))
