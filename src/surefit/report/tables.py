"""The report's tables, each as a header and rows of text."""

from typing import Any

import numpy as np

from surefit.auto.leaderboard import number_text
from surefit.core.errors import InputError
from surefit.core.metrics import METRICS
from surefit.decisions.conformal import Intervals
from surefit.report.summary import rate_text
from surefit.table.files.table import Table
from surefit.table.profile import treatment
from surefit.table.target import label_text

Rows = list[list[str]]

_MOST_COLUMNS_OF_A_ROW = 30
_LONGEST_CELL = 200


def tables_of(model: Any, source: Table | None) -> dict[str, Rows]:
    scores = model.leaderboard_.winner.scores or {}
    tables = {
        "columns": [
            ["column", "kind", "used as"],
            *([each.name, each.kind, treatment(each)] for each in model.schema_.columns),
        ],
        "leaderboard": model.leaderboard_.as_text_rows(),
        "scores": [
            ["metric", "score"],
            *([METRICS[name].title, number_text(score)] for name, score in scores.items()),
        ],
        "mistakes": _mistakes(model, source),
    }
    if getattr(model, "intervals_", None) and model.intervals_.coverage:
        tables["intervals"] = _intervals(model.intervals_)
    return tables


def _intervals(intervals: Intervals) -> Rows:
    rows = zip(intervals.coverage, intervals.mean_widths, intervals.constant_widths, strict=True)
    return [
        ["promised", "measured", "mean width", "if all alike"],
        *([rate.name, rate_text(rate), *map(number_text, widths)] for rate, *widths in rows),
    ]


def _mistakes(model: Any, source: Table | None) -> Rows:
    """Only with the `source` table do the rows' own cells appear."""
    mistakes = model.dossier_.diagnostics.mistakes
    rows = [[model.dossier_.row_noun, "true", "predicted"]]
    if hasattr(model, "classes_"):
        labels = label_text(model.classes_)
        rows[0].append("chance given to the truth")
        rows += [
            [str(m.row), labels[int(m.truth)], labels[int(m.predicted)], f"{m.chance:.2%}"]
            for m in mistakes
        ]
    else:
        rows += [[str(m.row), number_text(m.truth), number_text(m.predicted)] for m in mistakes]
    if source is not None:
        for row, cells in zip(rows, _cells_of_mistakes(model, source), strict=True):
            row += cells
    return rows


def _cells_of_mistakes(model: Any, source: Table) -> Rows:
    names = [name for name in source.frame.columns if name != model.roles_.target]
    rows, frame = [names[:_MOST_COLUMNS_OF_A_ROW]], source.frame[names[:_MOST_COLUMNS_OF_A_ROW]]
    for mistake in model.dossier_.diagnostics.mistakes:
        # A file's lines are not a frame's rows, so the same number would be another row's.
        found = np.flatnonzero(source.places == mistake.row)
        if source.noun != model.dossier_.row_noun or not len(found):
            raise InputError(
                f"The data has no {model.dossier_.row_noun} {mistake.row}. Give the very file or "
                "frame that the model was trained on."
            )
        cells = frame.row(int(found[0])) if names else ()
        rows.append(["" if cell is None else str(cell)[:_LONGEST_CELL] for cell in cells])
    return rows
