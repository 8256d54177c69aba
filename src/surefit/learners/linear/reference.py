"""The plain linear model that is kept beside whichever learner wins, to be read by people."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.core.errors import listed
from surefit.learners.linear.least_squares import fit_penalised, unpenalised_model
from surefit.learners.linear.logistic import fit_logistic, likeliest_model
from surefit.learners.linear.model import LinearModel
from surefit.learners.linear.problem import problem_of
from surefit.learners.linear.settings import LogisticSettings, RidgeSettings
from surefit.learners.linear.statistics.summary import Names, summarise
from surefit.runtime.pool import pool
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.features import MISSING_CODE
from surefit.table.schema import Schema
from surefit.table.views.design import MOST_DENSE_LEVELS

_MOST_ESTIMATES, _MOST_COEFFICIENTS = 400, 1_000_000
# Rows are sampled until one pass takes about this many multiplications.
_MOST_PRODUCTS, _MOST_CELLS, _FEWEST_ROWS = 2e9, 2e7, 2000


def fit_reference_linear(data: Dataset, run: Run) -> LinearModel | None:
    """Least squares or logistic regression, in about a second at most; None without any terms.

    It is unpenalised, and so has standard errors, wherever the table allows. Words and categories
    of many levels are then left out. Otherwise it is lightly penalised, and takes every column.
    """
    schema = data.features.schema
    sizes = [len(column.levels) for column in schema.categories]
    n_dense = len(schema.numbers) + sum(size - 1 for size in sizes if size <= MOST_DENSE_LEVELS)
    n_terms = len(schema.numbers) + sum(sizes) + data.features.n_sparse
    n_outputs = data.n_classes if data.n_classes > 2 else 1
    if not 0 < n_terms * n_outputs <= _MOST_COEFFICIENTS:
        return None
    with pool.serial_blas():
        n_estimates = n_dense * n_outputs
        if 0 < n_estimates <= _MOST_ESTIMATES and 2 * n_dense < data.n_rows:
            n_rows = min(_MOST_PRODUCTS / n_estimates**2, _MOST_CELLS / (n_estimates + 16))
            sample, remarks = _at_most(data, n_rows)
            if (model := _unpenalised(sample, run)).inference is not None:
                return replace(model, remarks=(*remarks, *model.remarks))
        width = n_dense + (data.features.sparse.nnz / data.n_rows if data.features.n_sparse else 0)
        sample, remarks = _at_most(data, _MOST_CELLS / 4 / (width + 16 * n_outputs))
        if data.n_classes:
            model = fit_logistic(sample, LogisticSettings(tol=1e-4), run)
        else:
            model = fit_penalised(sample, RidgeSettings(), run)
        return replace(model, remarks=remarks)


def _at_most(data: Dataset, n_rows: float) -> tuple[Dataset, tuple[str, ...]]:
    n_rows = max(int(n_rows), _FEWEST_ROWS)
    if data.n_rows <= n_rows:
        return data, ()
    remark = f"Fitted on a random {n_rows:,} of {data.n_rows:,} rows."
    return data.take(data.rule.sample(data.n_rows, n_rows)), (remark,)


def _unpenalised(data: Dataset, run: Run) -> LinearModel:
    settings = LogisticSettings(max_iter=50)
    whole = problem_of(data, settings, run, is_penalised=False)
    problem = whole.select(np.arange(whole.terms.first_sparse))
    if data.n_classes:
        model = likeliest_model(problem, settings, run)
    else:
        model = unpenalised_model(problem, None, run)
    remarks, schema = model.remarks, data.features.schema
    if data.rule.groups is not None or data.rule.times is not None:
        remarks += ("The errors take rows as independent, so they are likely too small here.",)
    if not whole.terms.has_sparse:
        return replace(model, remarks=remarks)
    many = [schema.categories[each.category] for each in model.encoder.sparse_indicators]
    left_out = listed(column.name for column in many + schema.of_kind("text"))
    zeros = (0, 0), (0, whole.terms.count - problem.terms.count)
    remarks += (f"Left out for having too many levels or words: {left_out}.",)
    unlabelled = (replace(each, reference=MISSING_CODE) for each in model.encoder.sparse_indicators)
    encoder = replace(model.encoder, sparse_indicators=tuple(unlabelled))
    coefficients = np.pad(model.coefficients, zeros)
    return replace(model, encoder=encoder, coefficients=coefficients, remarks=remarks)


def reference_summary_lines(
    model: LinearModel, schema: Schema, class_labels: Sequence[str] = (), positive: int = 1
) -> list[str]:
    """The summary as plain text. With two classes, it describes the odds of class `positive`."""
    if len(class_labels) == 2 and positive == 0:
        model = replace(model, coefficients=-model.coefficients, intercepts=-model.intercepts)
        class_labels = class_labels[::-1]
    return summarise(model, Names.of(model, schema, class_labels)).lines()
