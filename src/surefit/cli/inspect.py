"""surefit inspect"""

from typing import Annotated, Any

import typer

from surefit.cli import console
from surefit.cli.options import AsJson, Data, Kinds, pairs
from surefit.cli.reading import reads_a_file
from surefit.cli.startup import quick_imports
from surefit.core.errors import counted


@reads_a_file
def inspect(
    data: Data,
    target: Annotated[
        str | None, typer.Option("--target", metavar="COL", help="Read as for this target.")
    ] = None,
    kinds: Kinds = None,
    as_json: AsJson = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how a file is read, column by column."""
    with quick_imports():
        from surefit.api.inspection import inspect_table

    n_rows, n_columns, columns, repairs = inspect_table(
        data, target, pairs("--kind", kinds), reading
    )
    console.warn(*repairs)
    if as_json:
        described = [column._asdict() for column in columns]
        console.print_json({"rows": n_rows, "columns": described, "warnings": repairs})
        return
    console.say(f"{counted(n_rows, 'row')}, {counted(n_columns, 'column')}")
    console.say()
    rows = [
        (name, kind, f"{n_missing:,}", *map(_shown, summary), use)
        for name, kind, use, n_missing, *summary in columns
    ]
    header = ("column", "kind", "missing", "mean", "min", "max", "used as")
    console.columns_table([header, *rows], numeric=(2, 3, 4, 5))


def _shown(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:,.7g}"
    return "" if value is None else str(value)
