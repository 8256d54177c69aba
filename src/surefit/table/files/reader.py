"""The one reader: it tells a file's format by its content, and gives its columns their types."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from surefit.core.errors import InputError
from surefit.table.files.formats import arff, columnar, libsvm
from surefit.table.files.formats.delimited import read_delimited
from surefit.table.files.formats.workbook import read_workbook
from surefit.table.files.options import Purpose, ReadOptions, read_options
from surefit.table.files.source import STANDARD_INPUT, Source, as_utf8, open_source
from surefit.table.files.table import Table
from surefit.table.files.unpacking import ZIP
from surefit.table.files.values.conformed import conformed
from surefit.table.files.values.typed import with_types

_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
NOT_TEXT = (*columnar.SIGNATURES, *_WORKBOOKS)
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"')


def read_table(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    kind: dict[str, str] | None = None,
    **options: Any,
) -> pl.DataFrame:
    """A file as the typed polars frame that `train` would use. "-" is standard input.

    It reads delimited text, workbooks, Parquet, Arrow, JSON Lines, ARFF and LIBSVM, packed or not.
    Each option overrules what would be worked out from the file.

    target : the column to be predicted, in which no code is taken as missing on a mere guess.
    kind : "number", "category", "text", "date" or "id", by column.
    encoding : such as "cp1251". UTF-8, UTF-16 and Windows-1252 need no naming.
    separator : one character, "tab", "space", or "none" for a file of one column.
    quote : the character that quotes cells, or "none".
    header : the line or row that has the column names, or 0 if none has.
    ragged : "skip" leaves out rows with too few or too many cells; "fill" completes short ones.
    sheet : the name of a workbook's sheet, or its number from 1.
    decimal : "." or ",".
    dates : "dmy", "mdy" or "ymd", for dates such as 03/04/21.
    missing : values that mean missing, each as "VALUE" or "COLUMN=VALUE". With the value "none",
        no negative code and no level is taken as missing on a guess.
    keep_case : columns in which "Yes" and "yes" are different levels.
    """
    table = read_file(Path(path), read_options(options), Purpose(target, kind or {}))
    return table.frame if table.sparse is None else libsvm.as_dense_frame(table)


@contextmanager
def reporting_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path} cannot be read: {str(error).partition(chr(10))[0]}") from error


def no_rows(path: Path) -> InputError:
    return InputError(f"{path} has a header but no rows.")


def read_file(path: Path, options: ReadOptions, purpose: Purpose) -> Table:
    with reporting_faults(path):
        table = _read_cells(path, options, purpose)
    if table.frame.is_empty():
        raise no_rows(path)
    with table.naming_places():
        if purpose.schema is None or (purpose.schema.sparse_width and table.sparse is None):
            return with_types(table, options, Purpose(purpose.target, purpose.kinds))
        return conformed(table, options, purpose.schema)


def _read_cells(path: Path, options: ReadOptions, purpose: Purpose) -> Table:
    if path != STANDARD_INPUT and path.is_dir():
        return columnar.scan_folder(path).whole()
    source = open_source(path)
    start = source.content[:8]
    if start.startswith(_WORKBOOKS):
        return read_workbook(source, options, purpose)
    if options.sheet is not None:
        raise InputError(
            f"{source.name} is not a workbook, so it has no sheets. Leave out --sheet."
        )
    if scan := columnar.scan_file(source.name, start, source.for_polars()):
        return scan.whole()
    if start.startswith(columnar.ARROW_STREAM):
        return columnar.read_arrow_stream(source)
    source = as_utf8(source, options.encoding)
    if read_other := other_text_format(source, options, purpose):
        return read_other(source)
    return read_delimited(source, options, purpose)


def other_text_format(
    start: Source, options: ReadOptions, purpose: Purpose
) -> Callable[[Source], Table] | None:
    """The reader of text that starts this way, or None if it is delimited."""
    if _JSON.match(start.content):
        return columnar.read_json
    if arff.SIGNATURE.match(start.content):
        return arff.read_arff
    if options.separator is None and libsvm.is_libsvm(start, purpose.schema):
        return lambda source: libsvm.read_libsvm(source, purpose.schema)
    return None
