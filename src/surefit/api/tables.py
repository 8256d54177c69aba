"""Getting the table that a job works on, and its labelled rows."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from surefit.core.errors import InputError, counted, listed, quoted
from surefit.table import frames
from surefit.table.files.options import Purpose, ReadOptions, read_options
from surefit.table.files.reader import read_file
from surefit.table.files.streaming.opening import stream_if_large
from surefit.table.files.streaming.stream import CellStream
from surefit.table.files.table import Table
from surefit.table.files.values.conformed import conformed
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


def open_if_large(data: Any, reading: Mapping[str, Any], purpose: Purpose) -> CellStream | None:
    """The cells of a file that is to be read in batches. None for any other data."""
    if not isinstance(data, str | os.PathLike):
        return None
    return stream_if_large(Path(data), read_options(reading), purpose)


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
