"""surefit predict"""

import itertools
from pathlib import Path
from typing import Annotated, Any

import typer

from surefit.cli import console
from surefit.cli.options import Cluster, Data, ModelPath, model_file, require_not_an_input
from surefit.cli.reading import reads_a_file
from surefit.cli.startup import quick_imports


@reads_a_file
def predict(
    path: ModelPath,
    data: Data,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write here, as .csv, .tsv, .xlsx, .parquet, .arrow, .jsonl or .json. "
            "FOLDER/ gets a Parquet file for each batch of rows.",
        ),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(metavar="COVERAGE", help="Add lower and upper ends, such as for 0.9."),
    ] = None,
    reasons: Annotated[
        int,
        typer.Option(metavar="N", min=0, help="Add the N columns that push most toward the event."),
    ] = 0,
    toward: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="What the reasons are for: a class, higher or lower."),
    ] = None,
    reference: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Rows to rank reasons against, if not the training's."),
    ] = None,
    copy: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Copy a column of DATA to the output. Repeatable."),
    ] = None,
    verbatim: Annotated[
        bool,
        typer.Option("--verbatim", help="Put no apostrophe before text that is like a formula."),
    ] = False,
    cluster: Cluster = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Predict for each row of a table. Prints CSV."""
    with quick_imports():
        from surefit.api.clusters import mapper_for
        from surefit.api.files import load
        from surefit.api.scoring import Extras, predict_batches
        from surefit.table.files.output.writer import Output

    place = Output.named(output)
    if place.path is not None:
        require_not_an_input(place.first_file, data, model_file(path), *filter(None, [reference]))
        place.require_writable()
    with mapper_for(cluster) as mapper:
        with console.progress():
            model = load(model_file(path))
            extras = Extras(interval, reasons, toward, reference, copy or ())
            batches = predict_batches(
                model, data, extras, lambda said: console.warn(*said), mapper=mapper, **reading
            )
            # A small table is then finished, with its warnings, before anything is written.
            first = list(itertools.islice(batches, 2))
        console.warn(*place.write(itertools.chain(first, batches), verbatim=verbatim))
