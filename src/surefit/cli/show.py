"""surefit show"""

from typing import Any

from surefit.cli import console
from surefit.cli.options import AsJson, ModelPath, model_file
from surefit.cli.startup import quick_imports


def show(path: ModelPath, as_json: AsJson = False) -> None:
    """Print what a model file holds."""
    with quick_imports():
        from surefit.api.files import load
        from surefit.report.summary import reference_models, task_sentence
        from surefit.table.profile import treatment

    model = load(model_file(path))
    is_compared = hasattr(model, "leaderboard_")
    columns = model.schema_.columns if hasattr(model, "schema_") else ()
    if as_json:
        kinds = [{"name": column.name, "kind": column.kind} for column in columns]
        described = {"estimator": type(model).__name__, "columns": kinds}
        console.print_json(described | (comparison_json(model) if is_compared else {}))
        return
    if is_compared:
        console.say(task_sentence(model.task_, model.roles_.target, model.n_rows_))
        console.say()
        print_comparison(model)
    else:
        console.say(" ".join(repr(model).split()))
    console.say()
    rows = [(column.name, column.kind, treatment(column)) for column in columns]
    console.columns_table([("column", "kind", "used as"), *rows])
    for heading, lines in reference_models(model).items() if is_compared else ():
        console.lines(["", heading, "", *lines])


def print_comparison(model: Any) -> None:
    from surefit.report.summary import result_sentences

    console.table(model.leaderboard_.as_text_rows(), numeric=(2, 3, 4))
    console.say()
    for sentence in result_sentences(model):
        console.say(sentence)
    console.warn(*model.warnings_)


def comparison_json(model: Any) -> dict[str, Any]:
    board, decision = model.leaderboard_, getattr(model, "decision_", None)
    return {
        "task": model.task_,
        "target": model.roles_.target,
        "rows": model.n_rows_,
        "positive": getattr(model, "positive_class_", None),
        "metric": board.metric,
        "validation": board.validation,
        "warnings": model.warnings_,
        "leaderboard": [vars(entry) for entry in board.entries],
        "winner": {key: vars(board.winner)[key] for key in ("name", "score", "interval")},
        "blend": board.blend,
        "best_single": board.best_single,
        "simplest": board.simplest,
        "threshold": getattr(decision, "threshold", None),
        "mean_cost": getattr(decision, "mean_cost", None),
    }
