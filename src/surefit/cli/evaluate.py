"""surefit evaluate"""

import math
from typing import Annotated, Any

import typer

from surefit.cli import console
from surefit.cli.options import AsJson, Cluster, Data, ModelPath, model_file
from surefit.cli.reading import reads_a_file
from surefit.cli.startup import quick_imports
from surefit.core.errors import counted


@reads_a_file
def evaluate(
    path: ModelPath,
    data: Data,
    target: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The column of true values, if not as in training."),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(metavar="COVERAGE", help="Also measure the intervals, such as those for 0.9."),
    ] = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model on new rows whose target is known."""
    with quick_imports():
        from surefit.api.clusters import mapper_for
        from surefit.api.evaluation import evaluate_table
        from surefit.api.files import load
        from surefit.auto.leaderboard import number_text
        from surefit.core.metrics import METRICS

    with mapper_for(cluster) as mapper, console.progress():
        model = load(model_file(path))
        n_rows, scores, expected, warnings = evaluate_table(
            model, data, target, interval, mapper=mapper, **reading
        )
    console.warn(*warnings)
    if as_json:
        found = {"metrics": scores, "cross_validated": expected}
        console.print_json({"rows": n_rows, **found, "warnings": warnings})
        return
    columns = {f"these {counted(n_rows, 'row')}": scores}
    if expected:
        columns["cross-validation"] = expected
    rows = [
        (
            METRICS[name].title if name in METRICS else name.replace("_", " "),
            *(number_text(column.get(name, math.nan)) for column in columns.values()),
        )
        for name in scores
    ]
    console.table([("metric", *columns), *rows], numeric=(1, 2))
