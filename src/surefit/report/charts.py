"""The report's figures."""

from typing import Any

from surefit.core.metrics import METRICS
from surefit.decisions.conformal import REPORTED_COVERAGES
from surefit.estimators.explanations import DependenceTable, ImportanceTable
from surefit.figures import performance
from surefit.table.target import label_text

_AGREEMENT_AXES = {
    "binary": ("predicted chance", "observed share"),
    "multiclass": ("confidence", "share that is right"),
    "regression": ("prediction", "true value"),
}


def figures_of(model: Any) -> dict[str, Any]:
    board, dossier = model.leaderboard_, model.dossier_
    diagnostics, scored = dossier.diagnostics, [e for e in board.entries if e.status == "ok"]
    figures = {
        "scores": performance.score_figure(
            [entry.name for entry in scored],
            [entry.score for entry in scored],
            [entry.interval for entry in scored],
            METRICS[board.metric].title,
        ),
        "agreement": performance.agreement_figure(diagnostics.bands, *_AGREEMENT_AXES[model.task_]),
    }
    if model.task_ == "regression":
        figures["residuals"] = performance.error_histogram(*diagnostics.residuals)
        if measured := [(rate.value, *rate.interval) for rate in model.intervals_.coverage]:
            figures["coverage"] = performance.coverage_figure(REPORTED_COVERAGES, measured)
    else:
        labels = label_text(model.classes_)
        figures |= performance.curve_figures(diagnostics.sweeps, labels)
        if model.task_ == "multiclass" and diagnostics.confusion is not None:
            figures["confusion"] = performance.confusion_figure(diagnostics.confusion, labels)
    if dossier.importance is not None:
        figures["importance"] = ImportanceTable(dossier.importance).plot()
    for number, effect in enumerate(dossier.effects, 1):
        figure = DependenceTable(effect, model._outputs()).plot()
        figures[f"effect{number}"] = figure.update_layout(height=270)
    return figures
