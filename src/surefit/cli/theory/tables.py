"""The tables that the theory commands read. Import it inside a command: it is heavy."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from surefit.api.tables import labelled_rows, open_table
from surefit.cli import console
from surefit.core.errors import InputError, listed
from surefit.table.files.options import Purpose, find_column
from surefit.table.kinds import infer_schema
from surefit.table.schema import Schema

_SAMPLE = 20_000


def read_frame(
    path: Path,
    reading: Mapping[str, Any] | None = None,
    schema: Schema | None = None,
    target: str | None = None,
) -> pl.DataFrame:
    """With a `target`, only the rows that have one."""
    table = open_table(path, reading or {}, Purpose(target, schema=schema))
    if target is not None:
        table = labelled_rows(table, find_column(table.frame.columns, target))
    console.warn(*table.repairs)
    if table.sparse is not None:
        raise InputError(f"{path} is sparse, and the theory commands need named columns.")
    return table.frame


def column(frame: pl.DataFrame, name: str) -> pl.Series:
    return frame[find_column(frame.columns, name)]


def split_target(
    frame: pl.DataFrame, target: str, drop: list[str] | None
) -> tuple[pl.DataFrame, pl.Series]:
    """The columns to learn from, which IDs are not among, and the target."""
    inputs = frame.drop({column(frame, name).name for name in (target, *(drop or ()))})
    # A sample finds the suspects in far less time than a million rows would.
    sample = inputs.gather_every(max(1, len(inputs) // _SAMPLE))
    suspects = [each.name for each in infer_schema(sample).of_kind("id")] if inputs.width else []
    if ids := suspects and [each.name for each in infer_schema(inputs[suspects]).of_kind("id")]:
        console.note(f"Left out as IDs: {listed(ids)}")
    if len(ids) == inputs.width:
        raise InputError("The table has no column to learn from besides the target.")
    return inputs.drop(ids), column(frame, target)
