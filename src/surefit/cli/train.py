"""surefit train"""

import itertools
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from surefit.cli import console
from surefit.cli.options import (
    MODEL_FILE,
    REPORT_FILE,
    AsJson,
    Cluster,
    Data,
    Kinds,
    Out,
    literal,
    pairs,
    require_not_an_input,
)
from surefit.cli.reading import reads_a_file
from surefit.cli.show import comparison_json, print_comparison
from surefit.cli.startup import quick_imports
from surefit.core.errors import InputError, listed

_RUNS = Path("surefit-runs")


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


@reads_a_file
def train(
    data: Data,
    target: Annotated[str, _option("COL", "The column to predict.", "--target")],
    out: Out = None,
    task: Annotated[
        str | None,
        _option("TASK", "binary, multiclass or regression. Inferred by default.", "--task"),
    ] = None,
    models: Annotated[
        list[str] | None, _option("NAMES", "Families or estimators to compare, with commas.")
    ] = None,
    parameters: Annotated[
        list[str] | None, _option("NAME=VALUE", "Set a parameter of the one model named.", "--set")
    ] = None,
    metric: Annotated[
        str | None,
        _option("NAME", "log_loss, auc, accuracy, balanced_accuracy, f1, brier; rmse, mae, r2."),
    ] = None,
    effort: Annotated[str, _option("LEVEL", "fast, default or best.")] = "default",
    time_limit: Annotated[
        float | None, _option("SECONDS", "Return the best model so far after this long.")
    ] = None,
    folds: Annotated[
        int | None, _option("N", "Folds of cross-validation; 4, 5 or 8 by effort.")
    ] = None,
    group: Annotated[str | None, _option("COL", "Keep rows of one value in one fold.")] = None,
    time: Annotated[str | None, _option("COL", "Validate on later rows than are learned.")] = None,
    weight: Annotated[str | None, _option("COL", "Multiply each row's loss by this.")] = None,
    drop: Annotated[list[str] | None, _option("COL", "Leave a column out. Repeatable.")] = None,
    kinds: Kinds = None,
    positive: Annotated[str | None, _option("LABEL", "The class that is the event.")] = None,
    costs: Annotated[
        list[str] | None,
        _option(
            "'A as B=COST'",
            "The cost of predicting B for a true A; 'A=COST' for any miss of A; "
            "'review=COST' to allow review. Repeatable.",
            "--cost",
        ),
    ] = None,
    threshold: Annotated[
        str | None,
        _option(
            "RULE",
            "A chance such as 0.3, or precision=, recall= or false_positive_rate= with a goal.",
        ),
    ] = None,
    monotone: Annotated[
        list[str] | None,
        _option("COL=up|down", "The prediction may only rise, or fall, with COL. Repeatable."),
    ] = None,
    keep: Annotated[str, _option("WHICH", "What to save: blend, best or simplest.")] = "blend",
    show_rows: Annotated[
        bool, typer.Option("--show-rows", help="Put the cells of the worst mistakes in the report.")
    ] = False,
    seed: Annotated[int, _option("N", "The seed of every random choice.")] = 0,
    threads: Annotated[int | None, _option("N", "Threads; all cores by default.")] = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Compare learners on a table; write the best model and a report."""
    cost = _values("--cost", costs)
    review_cost = cost.pop("review", None)
    options = {
        "cost": cost or None,
        "review_cost": review_cost,
        "threshold": threshold
        and (_values("--threshold", [threshold]) if "=" in threshold else literal(threshold)),
        "monotone": _values("--monotone", monotone) or None,
        "keep": keep,
        "task": task,
        "models": ",".join(models) if models else None,
        "set": _values("--set", parameters) or None,
        "metric": metric,
        "effort": effort,
        "time_limit": time_limit,
        "folds": folds,
        "group": group,
        "time": time,
        "weight": weight,
        "drop": drop or (),
        "kind": pairs("--kind", kinds) or None,
        "positive": positive,
        "seed": seed,
        "threads": threads,
        "cluster": cluster,
    }
    if out is not None:
        require_not_an_input(out / MODEL_FILE, data)
        require_not_an_input(out / REPORT_FILE, data)
    name = "stdin" if data == Path("-") else data.resolve().stem
    run_job(data, target, options | reading, out, name, as_json=as_json, show_rows=show_rows)


def _values(option: str, texts: list[str] | None) -> dict[str, Any]:
    return {name: literal(text) for name, text in pairs(option, texts).items()}


def run_job(
    data: Any,
    target: str,
    options: dict[str, Any],
    out: Path | None,
    name: str,
    *,
    as_json: bool,
    show_rows: bool = False,
) -> None:
    """Train, save and report. Without `out`, the new folder is called after `name`."""
    _require_writable(out or _RUNS)

    with quick_imports():
        from surefit.api.files import save
        from surefit.api.training import train
        from surefit.report.page import Report
        from surefit.runtime.files import replacing

    sources = []

    def on_plan(plan: Any) -> None:
        _print_plan(plan)
        sources.append(plan.rows)

    with console.progress() as show:
        model = train(data, target, on_plan=on_plan, on_progress=show, **options)
    mistakes = [mistake.row for mistake in model.dossier_.diagnostics.mistakes]
    page = Report(model, sources[0].rows_at(mistakes) if show_rows else None).html
    folder = out or _new_folder(name)
    folder.mkdir(parents=True, exist_ok=True)
    # Nested, so that neither file is replaced unless both could be written.
    with replacing(folder / REPORT_FILE) as draft:
        draft.write_text(page, encoding="utf-8")
        save(model, folder / MODEL_FILE)
    written = {"model": str(folder / MODEL_FILE), "report": str(folder / REPORT_FILE)}
    if as_json:
        console.warn(*model.warnings_)
        console.print_json(comparison_json(model) | written)
    else:
        console.say()
        print_comparison(model)
        console.say()
        for what, path in written.items():
            console.say(f"{what.title()}: {path}")


def _require_writable(folder: Path) -> None:
    """Find out before the work, rather than after it."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"{existing} is not a folder that can be written to. Give another --out.")


def _new_folder(name: str) -> Path:
    _RUNS.mkdir(exist_ok=True)
    numbers = itertools.count(1)
    while True:
        folder = _RUNS / f"{name}-{next(numbers)}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder


def _print_plan(plan: Any) -> None:
    from surefit.report.summary import task_sentence
    from surefit.table.schema import KINDS

    console.note(task_sentence(plan.task, plan.target, plan.n_rows))
    for kind in KINDS:
        if columns := plan.schema.of_kind(kind):
            title = kind if columns[0].is_used else f"{kind} (not used)"
            console.note(f"  {title}: {listed(column.name for column in columns)}")
