"""Each row's score as a base value plus one contribution from each column."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from surefit.explain.bayes import describe_naive_bayes
from surefit.explain.composite import composite_contributions
from surefit.explain.linear import LinearForm, describe_linear, linear_contributions
from surefit.explain.result import Contributions, Reference, needed
from surefit.explain.sampled import sampled_contributions
from surefit.explain.trees.method import DESCRIBERS, tree_explainer
from surefit.learners.bayes.naive import NaiveBayesModel
from surefit.learners.linear.model import LinearModel
from surefit.learners.model import Model
from surefit.runtime.pool import pool
from surefit.runtime.run import Run
from surefit.table.background import Background, empty_rows
from surefit.table.features import Features
from surefit.table.schema import Schema

_STAND_IN_ROWS = 1000
_STAND_INS: WeakKeyDictionary[Background, Reference] = WeakKeyDictionary()


def contributions(
    model: Model,
    features: Features,
    run: Run,
    *,
    reference: Features | None = None,
    background: Background | None = None,
) -> Contributions:
    """Shapley values of the columns, against `reference` or else the training rows.

    A model that knows too little about its training rows needs `reference` or `background`.
    """
    schema, against = features.schema, None
    if reference is not None:
        against = Reference.given(reference)
    elif schema.sparse_width:
        against = Reference(empty_rows(schema, 1), "a row of zeros", is_stand_in=True)
    elif background is not None:
        if background not in _STAND_INS:
            rows, title = (
                background.draw(schema, _STAND_IN_ROWS),
                "synthetic rows like the training rows",
            )
            _STAND_INS[background] = Reference(rows, title, is_stand_in=True)
        against = _STAND_INS[background]
    with pool.serial_blas():
        return _explain(model, features, against, 1.0, run)


def _linear_describer(model: Model) -> Callable[[Any, Schema], LinearForm] | None:
    if isinstance(model, NaiveBayesModel):
        return describe_naive_bayes
    return describe_linear if isinstance(model, LinearModel) else None


def _has_exact_part(model: Model) -> bool:
    """Without one, sampling the whole costs no more than sampling its parts, and is closer."""
    parts = getattr(model, "parts", ())
    is_exact = _linear_describer(model) is not None or type(model) in DESCRIBERS
    return is_exact or any(_has_exact_part(part) for _, part in parts)


def _explain(
    model: Model, features: Features, reference: Reference | None, share: float, run: Run
) -> Contributions:
    """`share` is the model's weight in the whole that it is a part of."""
    if hasattr(model, "parts") and _has_exact_part(model):
        reference = needed(reference)
        of_parts = [
            _explain(part, features, reference, share * weight, run) for weight, part in model.parts
        ]
        return composite_contributions(model, of_parts, features, reference, run)
    if describe := _linear_describer(model):
        return linear_contributions(describe(model, features.schema), features, reference, run)
    if trees := tree_explainer(model, features.schema):
        if reference is None or reference.is_stand_in:
            return trees.path_dependent(features, run)
        if trees.takes_reference:
            return trees.interventional(features, reference, run)
    return sampled_contributions(model, features, needed(reference), share, run)
