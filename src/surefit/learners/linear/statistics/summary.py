"""A fitted model's coefficients with their errors and tests, and its measures of fit."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from surefit.core.errors import InputError, listed, quoted
from surefit.core.text import printable, table_lines
from surefit.learners.linear.model import Inference, LinearModel, Penalty
from surefit.learners.linear.statistics.sandwich import Sandwich
from surefit.learners.linear.statistics.text import Printable, figure, p_figure
from surefit.runtime.kernel import Array
from surefit.table.schema import Schema

_MOST_PENALISED_LINES = 40
_MEASURES = {
    "r_squared": "R²",
    "adjusted_r_squared": "adjusted R²",
    "pseudo_r_squared": "McFadden's R²",
    "residual_std": "residual s.d.",
    "f": "F",
    "f_p_value": "p of F",
    "likelihood_ratio": "likelihood ratio",
    "likelihood_ratio_p_value": "p of the ratio",
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
}


class Names(NamedTuple):
    """`classes` is empty for regression."""

    terms: list[str]
    reference_levels: list[str]
    classes: Sequence[str]

    @classmethod
    def of(cls, model: LinearModel, schema: Schema, classes: Sequence[str] = ()) -> "Names":
        return cls(
            model.encoder.term_names(schema), model.encoder.reference_levels(schema), classes
        )


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Printable):
    """
    table: a row for each term and, where there are several, each class or target.
    statistics: measures of the whole fit, by name; arrays if there are several targets.
    """

    title: str
    table: pl.DataFrame
    statistics: dict[str, Any]
    notes: tuple[str, ...]
    level: float = 0.95
    # The rows of `table` that are printed, if not all.
    shown: Array | None = None

    def lines(self) -> list[str]:
        table = self.table if self.shown is None else self.table[self.shown]
        table = table.drop("odds_ratio_low", "odds_ratio_high", strict=False)
        ends = {"low": f"[{50 * (1 - self.level):g}%", "high": f"{50 * (1 + self.level):g}%]"}
        header = [ends.get(name, name.replace("_", " ")) for name in table.columns]
        columns = [
            each.to_list()
            if each.dtype == pl.String
            else list(map(p_figure if each.name == "p_value" else figure, each))
            for each in table
        ]
        numeric = range(table.dtypes.count(pl.String()), table.width)
        body = table_lines([header, *zip(*columns, strict=True)], numeric)
        measures = [
            [
                title,
                *map(p_figure if "p_value" in name else figure, np.ravel(self.statistics[name])),
            ]
            for name, title in _MEASURES.items()
            if name in self.statistics
        ]
        notes = [line for note in self.notes for line in textwrap.wrap(printable(note), 100)]
        figures = range(1, max(map(len, measures), default=0))
        parts = [printable(self.title)], body, table_lines(measures, figures), notes
        return [line for part in parts if part for line in ("", *part)][1:]


def summarise(
    model: LinearModel, names: Names, robust: Sandwich | None = None, level: float = 0.95
) -> Summary:
    if not 0 < level < 1:
        raise InputError(f"level={level!r} is not valid: give a share such as 0.95.")
    inference, classes = model.inference, names.classes
    values = np.column_stack([model.intercepts, model.coefficients])
    outputs = list(classes) or [str(number + 1) for number in range(len(values))]
    title = "Logistic regression" if classes else "Linear regression"
    if len(classes) == 2:
        title += f": the odds of {quoted(classes[1])} against {quoted(classes[0])}"
    elif classes and model.penalty is None:
        values, outputs = values[1:] - values[0], outputs[1:]
        title += f": the odds of each class against {quoted(classes[0])}"
    positions = np.arange(not model.has_intercept, values.shape[1])
    if inference is not None:
        positions = np.union1d(inference.estimated, np.array(model.aliased, np.int64) + 1)
    labels = np.array(["intercept", *names.terms], object)[positions].tolist()
    columns: dict[str, Any] = {}
    if len(values) > 1:
        columns["class" if classes else "target"] = np.repeat(outputs, len(labels)).tolist()
    columns |= {"term": labels * len(values), "coefficient": values[:, positions].ravel()}
    notes, shown = _notes(model, names), None
    statistics: dict[str, Any] = {}
    if inference is not None:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            tests, statistics = _inferred(model, inference, values, bool(classes), robust, level)
        columns |= {name: each[:, positions].ravel() for name, each in tests.items()}
        title += f", {inference.n_rows:,} rows, {robust.name if robust else 'classical'} errors"
    if len(classes) == 2 or (classes and model.penalty is None):
        ratios = {"coefficient": "odds_ratio", "low": "odds_ratio_low", "high": "odds_ratio_high"}
        with np.errstate(over="ignore"):
            columns |= {new: np.exp(columns[old]) for old, new in ratios.items() if old in columns}
    if model.penalty is not None:
        title += f", {_described(model.penalty)}"
        shown = _largest(values, positions, model.penalty, notes)
    return Summary(title, pl.DataFrame(columns), statistics, tuple(notes), level, shown)


def _notes(model: LinearModel, names: Names) -> list[str]:
    notes = [model.warning] if model.warning else []
    if names.reference_levels:
        notes.append(f"Reference levels: {'; '.join(names.reference_levels)}.")
    if model.aliased:
        aliased = listed(names.terms[term] for term in model.aliased)
        fate = ", so held at 0" if model.inference is not None else ""
        notes.append(
            f"Aliased (constant, or a sum of multiples of earlier terms){fate}: {aliased}."
        )
    if model.penalty is not None:
        notes.append(
            "A penalty shrinks coefficients, so the usual errors and p-values do not hold."
        )
    return [*notes, *model.remarks]


def _described(penalty: Penalty) -> str:
    names = {0.0: "L2", 1.0: "L1"}
    kind = names.get(penalty.l1_ratio, f"elastic net (l1_ratio {penalty.l1_ratio:g})")
    where = " on standardised columns" * penalty.is_standardised
    how = "" if penalty.tried is None else " by cross-validation"
    return f"{kind} penalty{where}, {penalty.name} = {penalty.value:.4g}{how}"


def _largest(values: Array, positions: Array, penalty: Penalty, notes: list[str]) -> Array | None:
    """The rows to print of a table that is too long, with a note to say so."""
    sizes = np.abs(values)
    sizes[:, 1 : 1 + len(penalty.spreads)] *= penalty.spreads
    sizes = np.where(positions == 0, 0, sizes[:, positions]).ravel()
    if len(sizes) <= _MOST_PENALISED_LINES:
        return None
    shown = np.argsort(-sizes, kind="stable")[: min(_MOST_PENALISED_LINES, np.count_nonzero(sizes))]
    notes.append(f"Shown: the {len(shown)} of {len(sizes):,} coefficients with the largest effect.")
    return shown


def _inferred(
    model: LinearModel,
    inference: Inference,
    values: Array,
    has_classes: bool,
    robust: Sandwich | None,
    level: float,
) -> tuple[dict[str, Array], dict[str, Any]]:
    """Errors, tests and intervals in the shape of `values`; and the measures of fit."""
    estimated = inference.estimated
    freedom = inference.n_rows - len(inference.root)
    root = uncentred_root(inference, model.has_intercept)
    if robust is not None:
        variances = np.array([np.sum(root @ each * root, axis=1) for each in robust.fillings])
    else:
        dispersion = np.ones(1) if has_classes else inference.loss / (freedom or np.nan)
        variances = np.outer(dispersion, np.sum(root**2, axis=1))
    errors = np.full(values.shape, np.nan)
    errors[:, estimated] = np.sqrt(variances).reshape(len(values), -1) * _units(inference)
    errors[:, list(inference.unbounded)] = np.nan
    scores = values / errors
    if has_classes:
        tail, width = special.ndtr(-np.abs(scores)), special.ndtri((1 + level) / 2) * errors
        measures = _likelihood_measures(inference, len(values) * model.has_intercept)
    else:
        freedom = robust.n_clusters - 1 if robust and robust.n_clusters else freedom
        tail = special.stdtr(freedom, -np.abs(scores))
        width = special.stdtrit(freedom, (1 + level) / 2) * errors
        measures = _least_squares_measures(model, inference, values, robust, freedom)
    tests = {"std_error": errors, "z" if has_classes else "t": scores, "p_value": 2 * tail}
    statistics = {name: each.item() if each.size == 1 else each for name, each in measures.items()}
    statistics |= {"n_rows": inference.n_rows, "n_estimates": len(root)}
    return tests | {"low": values - width, "high": values + width}, statistics


def _units(inference: Inference) -> Array:
    """(targets, estimated): what a standard coefficient of 1 is in the user's units."""
    return np.asarray(inference.unit[:, None] / inference.of_estimated(inference.scale, 1))


def uncentred_root(inference: Inference, has_intercept: bool) -> Array:
    """The root for the intercept as the user sees it, where all terms are zero."""
    if not has_intercept:
        return inference.root
    by_class = inference.root.reshape(-1, len(inference.estimated), len(inference.root)).copy()
    by_class[:, 0] -= inference.of_estimated(inference.centre / inference.scale, 0) @ by_class
    return by_class.reshape(inference.root.shape)


def _criteria(log_likelihood: Array, inference: Inference) -> dict[str, Array]:
    n_estimates = len(inference.root)
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * n_estimates - 2 * log_likelihood,
        "bic": np.log(inference.n_rows) * n_estimates - 2 * log_likelihood,
    }


def _likelihood_measures(inference: Inference, n_intercepts: int) -> dict[str, Array]:
    ratio = 2 * (inference.null_loss - inference.loss)
    return {
        "pseudo_r_squared": 1 - inference.loss / inference.null_loss,
        "likelihood_ratio": ratio,
        "likelihood_ratio_p_value": special.chdtrc(len(inference.root) - n_intercepts, ratio),
        **_criteria(-inference.loss, inference),
    }


def _least_squares_measures(
    model: LinearModel, inference: Inference, values: Array, robust: Sandwich | None, freedom: int
) -> dict[str, Array]:
    n_rows, first = inference.n_rows, int(model.has_intercept)
    n_slopes, unexplained = len(inference.root) - first, inference.loss / inference.null_loss
    residual_freedom = n_rows - len(inference.root) or np.nan
    variance = inference.loss / residual_freedom
    f = (inference.null_loss - inference.loss) / (n_slopes or np.nan) / variance
    if robust is not None and n_slopes:
        # The root is triangular, so its last block belongs to the slopes alone.
        slopes = (values[:, inference.estimated] / _units(inference))[:, first:]
        whitened = np.linalg.solve(inference.root[first:, first:], slopes.T).T
        for target, (own, filling) in enumerate(zip(whitened, robust.fillings, strict=True)):
            solved, _, rank, _ = np.linalg.lstsq(filling[first:, first:], own)
            f[target] = own @ solved / n_slopes if rank == n_slopes else np.nan
    spread = n_rows * (np.log(2 * np.pi * inference.loss / n_rows) + 2 * np.log(inference.unit) + 1)
    return {
        "r_squared": 1 - unexplained,
        "adjusted_r_squared": 1 - unexplained * (n_rows - first) / residual_freedom,
        "residual_std": np.sqrt(variance) * inference.unit,
        "f": f,
        "f_p_value": special.fdtrc(n_slopes, freedom, f),
        **_criteria((inference.sum_of_log_weights - spread) / 2, inference),
    }
