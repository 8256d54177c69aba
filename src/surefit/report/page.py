"""One self-contained HTML page about a comparison."""

import html
import json
import os
import platform
from collections import Counter
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import plotly.offline
import polars as pl

from surefit.report.charts import figures_of
from surefit.report.summary import reference_models, result_sentences, task_sentence
from surefit.report.tables import tables_of
from surefit.runtime.files import replacing
from surefit.table.files.table import Table
from surefit.table.target import label_text
from surefit.version import __version__

_MOST_REFERENCE_LINES = 70


class Report:
    """The page, which shows itself in a notebook, and each of its figures and tables by name."""

    def __init__(self, model: Any, source: Table | None = None) -> None:
        self._model, self._tables = model, tables_of(model, source)

    @cached_property
    def figures(self) -> dict[str, Any]:
        return figures_of(self._model)

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {
            # A user's column may share a name with one of ours, and polars wants them distinct.
            name: pl.DataFrame(rows, schema=_distinct(header), orient="row")
            for name, (header, *rows) in self._tables.items()
        }

    @cached_property
    def html(self) -> str:
        model = self._model
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("surefit.report"), autoescape=True
        )
        figures = {name: json.loads(figure.to_json()) for name, figure in self.figures.items()}
        kinds = Counter(column.kind for column in model.schema_.columns)
        packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "polars"))
        return templates.get_template("report.html").render(
            title=model.roles_.target or "Model report",
            task=task_sentence(model.task_, model.roles_.target, model.n_rows_),
            results=result_sentences(model),
            warnings=model.warnings_,
            kinds=", ".join(f"{count:,} {kind}" for kind, count in kinds.items()),
            tables=self._tables,
            is_regression=model.task_ == "regression",
            references={name: _shortened(lines) for name, lines in reference_models(model).items()},
            recipe=_recipe(model),
            versions=f"surefit {__version__}, Python {platform.python_version()}, {packages}",
            data={"figures": figures, **_slider(model)},
            plotly=plotly.offline.get_plotlyjs(),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path)) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; border: 0"
        page = html.escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def _distinct(names: list[str]) -> list[str]:
    return [
        name if name not in names[:at] else f"{name} ({at + 1})" for at, name in enumerate(names)
    ]


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_REFERENCE_LINES:
        return lines
    n_more = len(lines) - _MOST_REFERENCE_LINES
    return [
        *lines[:_MOST_REFERENCE_LINES],
        f"… and {n_more:,} more lines, which `surefit show` prints.",
    ]


def _slider(model: Any) -> dict[str, Any]:
    if model.task_ != "binary":
        return {}
    (sweep,) = model.dossier_.diagnostics.sweeps
    labels, decision = label_text(model.classes_), model.decision_
    return {
        "sweep": {
            name: getattr(sweep, name).tolist() for name in ("thresholds", "found", "alarms")
        },
        "threshold": 0.5 if decision is None or decision.threshold is None else decision.threshold,
        "positive": labels[sweep.label],
        "negative": labels[1 - sweep.label],
    }


def _recipe(model: Any) -> str:
    if not model.recipe_:
        return f"surefit.{model!r}.fit(X, y)"
    options = "".join(f",\n    {name}={value!r}" for name, value in model.recipe_.items())
    return f"surefit.train(\n    data{options},\n)"
