"""Arguments and options that several commands take."""

import ast
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from surefit.core.errors import InputError, quoted

Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="Delimited text, a workbook, Parquet (a folder too), Arrow, JSON Lines, ARFF or "
        "LIBSVM; - for standard input.",
    ),
]
ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file, or the folder that train wrote.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, for scripts.")]
Kinds = Annotated[
    list[str] | None,
    typer.Option(
        "--kind",
        metavar="COL=KIND",
        help="Overrule a column's kind: number, category, text, date, id or constant. Repeatable.",
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="A Dask scheduler, as tcp://HOST:PORT or tls://HOST:PORT; or local to start one here.",
    ),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where to write. By default a new folder in surefit-runs."),
]

MODEL_FILE, REPORT_FILE = "model.surefit", "report.html"


def model_file(path: Path) -> Path:
    return path / MODEL_FILE if path.is_dir() else path


def require_not_an_input(output: Path, *inputs: Path) -> None:
    for source in inputs:
        try:
            status = os.fstat(0) if source == Path("-") else source.stat()
            is_input = os.path.samestat(status, output.stat())
        except OSError:
            is_input = False
        # A Parquet file in a folder of them would be read with the rest the next time.
        is_among = output.suffix == ".parquet" and output.resolve().is_relative_to(source.resolve())
        if is_input or is_among:
            raise InputError(f"{output} is also an input. Give another place to write to.")


def literal(text: str) -> Any:
    """A number, truth value, tuple or dict if the text spells one, and otherwise the text."""
    words = {"true": True, "false": False, "none": None, "inf": float("inf")}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """NAME=VALUE options as a dict. The name may itself hold an equals sign."""
    for text in texts or ():
        if "=" not in text:
            raise InputError(f"{option} takes NAME=VALUE, not {quoted(text)}.")
    halves = (text.rsplit("=", 1) for text in texts or ())
    return {name.strip(): value.strip() for name, value in halves}
