"""Checks of what least squares assumes, each with what its failure means."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from surefit.core.errors import InputError, listed
from surefit.core.text import printable
from surefit.learners.linear.statistics.rows import TrainingRows
from surefit.learners.linear.statistics.summary import uncentred_root
from surefit.learners.linear.statistics.text import Printable, figure, p_figure
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.runtime.shards import merge_shards

_MOST_LAGS = 10
_HIGH_VIF, _HIGH_CONDITION, _HIGH_COOK = 10, 30, 0.5
# The columns that the auxiliary regressions use, counted from the end.
_ONE, _SQUARE, _CUBE, _RESIDUAL, _SQUARED_RESIDUAL = range(-5, 0)

_MEANINGS = {
    "linearity": (
        "The target bends in a way that the terms cannot follow, so predictions are too high in "
        "some ranges and too low in others. Add powers or interactions, or transform a column."
    ),
    "independence": (
        "Neighbouring rows err together, so there is less information than the row count suggests "
        "and standard errors are wrong, usually too small. Add the missing trend or lag, or use "
        'errors="clustered". If the rows are merely sorted, shuffle them and look again.'
    ),
    "constant variance": (
        "Errors are larger for some rows than for others. The coefficients are still unbiased, but "
        'their standard errors are not. Use errors="robust", weight the rows, or take the '
        "target's logarithm."
    ),
    "no collinearity": (
        "Some terms nearly repeat others, so their separate coefficients are unstable. Predictions "
        "for similar rows are unharmed. Drop or combine such columns, or use Ridge."
    ),
    "normality": (
        "The errors are skewed or heavy-tailed. With many rows the tests still hold, but with few "
        "they do not, nor does any interval for a single prediction. Look for outliers, or "
        "transform the target."
    ),
    "no influential rows": (
        "Leaving out one of these rows would shift the coefficients markedly. Check them for "
        "mistakes, and compare the fit without them."
    ),
}


class Check(NamedTuple):
    """`meaning` says what a failure implies, whether or not the assumption `holds` here."""

    holds: bool
    evidence: str
    meaning: str


@dataclass(frozen=True, repr=False, eq=False)
class Assumptions(Printable):
    """
    checks: by assumption.
    statistics: every test's figure, by name.
    vif: each term's variance inflation factor; infinite for an aliased one.
    rows: each row's position in X, fitted value, residual, leverage and Cook's distance.
    """

    checks: dict[str, Check]
    statistics: dict[str, float]
    vif: dict[str, float]
    rows: pl.DataFrame

    @property
    def influential_rows(self) -> list[int]:
        """Positions in X, counted from 0, the most influential first."""
        return _influential(self.rows)

    def lines(self) -> list[str]:
        lines, indent = [], " " * 28
        for name, check in self.checks.items():
            lead = f"{'ok' if check.holds else 'FAILS':7}{name:21}"
            lines += textwrap.wrap(lead + printable(check.evidence), 100, subsequent_indent=indent)
            if not check.holds:
                lines += textwrap.wrap(
                    check.meaning, 100, initial_indent=indent, subsequent_indent=indent
                )
        return lines


def _influential(rows: pl.DataFrame) -> list[int]:
    distance = pl.col("cooks_distance").fill_nan(0)
    return rows.filter(distance > _HIGH_COOK).sort(distance, descending=True)["row"].to_list()


def check_assumptions(
    rows: TrainingRows, names: list[str], target: int, alpha: float, run: Run
) -> Assumptions:
    """A test fails below p = `alpha`."""
    inference, data = rows.inference, rows.data
    n_rows, n_estimates = data.n_rows, len(inference.root)
    if n_rows <= n_estimates or inference.loss[target] <= 1e-24 * inference.null_loss[target]:
        raise InputError("The model fits every row exactly, so there are no residuals to examine.")
    unit = np.sqrt(inference.loss[target] / (n_rows - n_estimates))
    residuals = rows.residuals[:, target] * np.sqrt(data.weights) / unit
    fitted = rows.fitted[:, target]
    gram, squares, leverage = _auxiliary_sums(rows, fitted / inference.unit[target], residuals, run)
    in_order = residuals
    if data.rule.times is not None:
        in_order = residuals[np.argsort(data.rule.times, kind="stable")]
    with np.errstate(divide="ignore", invalid="ignore"):
        vif, conditions = _collinearity(rows, squares, names)
        found = _auxiliary_tests(gram, n_rows) | _serial_tests(in_order) | _shape_test(residuals)
        studentised = np.where(leverage < 1 - 1e-10, residuals / np.sqrt(1 - leverage), np.nan)
        distances = studentised**2 * leverage / (1 - leverage) / n_estimates
    statistics = {name: float(value) for name, value in (found | conditions).items()}
    by_row = {"row": data.row_numbers, "fitted": fitted}
    by_row["residual"] = rows.residuals[:, target] * inference.unit[target]
    by_row["studentised_residual"] = studentised
    table = pl.DataFrame(by_row | {"leverage": leverage, "cooks_distance": distances})
    return Assumptions(_verdicts(statistics, vif, table, alpha), statistics, vif, table)


def _auxiliary_sums(
    rows: TrainingRows, fitted: Array, residuals: Array, run: Run
) -> tuple[Array, Array, Array]:
    """The Gram matrix of the orthonormal terms and auxiliary columns; squared terms; leverages."""
    fitted = fitted - fitted.mean() * rows.terms.has_intercept
    fitted /= np.sqrt(np.mean(fitted**2)) or 1
    roots = np.sqrt(rows.data.weights / rows.data.weights.mean())
    leverage = np.empty(len(fitted))

    def answer(shard: slice) -> tuple[Array, Array]:
        gram, squares = np.zeros(()), np.zeros(())
        for picked in rows.tiles(shard, run):
            terms = rows.estimated(picked)
            basis, own, error = terms @ rows.inference.root, fitted[picked], residuals[picked]
            leverage[picked] = np.sum(basis**2, axis=1)
            square = roots[picked] * own**2
            block = np.column_stack(
                [basis, np.ones(len(own)), square, square * own, error, error**2]
            )
            gram, squares = gram + block.T @ block, squares + np.sum(terms**2, axis=0)
        return gram, squares

    return *merge_shards(run, rows.shards(), answer), leverage


def _explained(gram: Array, added: list[int], outcome: int) -> tuple[float, int]:
    """How much more of `outcome` the `added` columns explain than the terms, and their rank."""
    terms = slice(_ONE)
    left = (
        gram[np.ix_(added, [*added, outcome])] - gram[added, terms] @ gram[terms, [*added, outcome]]
    )
    sizes = np.sqrt(gram[added, added] + np.finfo(float).tiny)
    values, vectors = np.linalg.eigh(left[:, :-1] / sizes / sizes[:, None])
    is_new = values > 1e-10
    return np.sum((left[:, -1] / sizes @ vectors)[is_new] ** 2 / values[is_new]), int(is_new.sum())


def _auxiliary_tests(gram: Array, n_rows: int) -> dict[str, float]:
    """Ramsey's RESET with squares and cubes, and Koenker's form of the Breusch-Pagan test."""
    n_estimates = len(gram) + _ONE
    gain, n_powers = _explained(gram, [_SQUARE, _CUBE], _RESIDUAL)
    freedom = n_rows - n_estimates - n_powers
    reset = gain / n_powers / ((gram[_RESIDUAL, _RESIDUAL] - gain) / freedom)
    by_constant, n_constants = _explained(gram, [_ONE], _SQUARED_RESIDUAL)
    by_mean = gram[_ONE, _SQUARED_RESIDUAL] ** 2 / n_rows
    explained = np.sum(gram[:_ONE, _SQUARED_RESIDUAL] ** 2) + by_constant - by_mean
    multiplier = n_rows * explained / (gram[_SQUARED_RESIDUAL, _SQUARED_RESIDUAL] - by_mean)
    return {
        "reset": reset,
        "reset_p_value": special.fdtrc(n_powers, freedom, reset),
        "breusch_pagan": multiplier,
        "breusch_pagan_p_value": special.chdtrc(
            n_estimates + n_constants - 1 or np.nan, multiplier
        ),
    }


def _serial_tests(residuals: Array) -> dict[str, float]:
    n_rows, centred = len(residuals), residuals - residuals.mean()
    lags = np.arange(1, 1 + np.clip(n_rows // 5, 1, _MOST_LAGS))
    correlations = np.array([centred[lag:] @ centred[:-lag] for lag in lags]) / (centred @ centred)
    ljung_box = n_rows * (n_rows + 2) * np.sum(correlations**2 / (n_rows - lags))
    return {
        "durbin_watson": np.sum(np.diff(residuals) ** 2) / (residuals @ residuals),
        "ljung_box": ljung_box,
        "ljung_box_lags": len(lags),
        "ljung_box_p_value": special.chdtrc(len(lags), ljung_box),
    }


def _shape_test(residuals: Array) -> dict[str, float]:
    standard = (residuals - residuals.mean()) / residuals.std()
    squares = standard**2
    skew, kurtosis = np.mean(squares * standard), np.mean(squares**2)
    jarque_bera = len(residuals) / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    tested = {"jarque_bera": jarque_bera, "jarque_bera_p_value": special.chdtrc(2, jarque_bera)}
    return tested | {"skew": skew, "kurtosis": kurtosis}


def _collinearity(
    rows: TrainingRows, squares: Array, names: list[str]
) -> tuple[dict[str, float], dict[str, float]]:
    inference, terms, weights = rows.inference, rows.terms, rows.data.weights
    first = int(terms.has_intercept)
    if first and terms.has_sparse:
        # Sparse terms were not centred.
        sums = terms.sums(slice(0, terms.n_rows), weights[None])[0, inference.estimated]
        squares = squares - sums**2 / weights.sum()
    root = inference.root[first:, first:] * np.sqrt(squares[first:, None])
    factors = np.full(len(names), np.inf)
    factors[inference.estimated[first:] - 1] = np.sum(root**2, axis=1)
    raw = uncentred_root(inference, terms.has_intercept)
    raw = raw / inference.of_estimated(inference.scale, 1)[:, None]
    conditions = {
        "condition_number": np.linalg.cond(raw) if raw.size else 1.0,
        "standardised_condition_number": np.linalg.cond(root) if root.size else 1.0,
    }
    return dict(zip(names, factors.tolist(), strict=True)), conditions


def _verdicts(
    statistics: dict[str, float], vif: dict[str, float], rows: pl.DataFrame, alpha: float
) -> dict[str, Check]:
    def tested(name: str, title: str, more: str = "") -> tuple[bool, str]:
        p_value = statistics[f"{name}_p_value"]
        if np.isnan(p_value):
            return True, f"{title} has nothing to test here"
        return (
            p_value >= alpha,
            f"{title} {figure(statistics[name], 3)} (p {p_figure(p_value)}){more}",
        )

    inflated = sorted((name for name in vif if vif[name] > _HIGH_VIF), key=lambda name: -vif[name])
    condition, influential = statistics["standardised_condition_number"], _influential(rows)
    collinear = f"largest VIF {figure(max(vif.values(), default=1), 3)}"
    collinear += f", condition number {figure(condition, 3)} when standardised"
    collinear += f"; VIF over {_HIGH_VIF} for {listed(inflated)}" if inflated else ""
    influence = f"largest Cook's distance {figure(rows['cooks_distance'].fill_nan(0).max(), 3)}"  # type: ignore[arg-type]
    influence += f"; over {_HIGH_COOK} at positions {listed(influential)}" if influential else ""
    serial = f", Durbin–Watson {figure(statistics['durbin_watson'], 3)}"
    found = {
        "linearity": tested("reset", "RESET"),
        "independence": tested("ljung_box", "Ljung–Box", serial),
        "constant variance": tested("breusch_pagan", "Breusch–Pagan"),
        "no collinearity": (not inflated and condition <= _HIGH_CONDITION, collinear),
        "normality": tested("jarque_bera", "Jarque–Bera"),
        "no influential rows": (not influential, influence),
    }
    return {name: Check(*verdict, _MEANINGS[name]) for name, verdict in found.items()}
