"""The learners that need only sums of rows, and so can learn from a table that lies in parts."""

from typing import Any

from surefit.learners.bayes.discriminant import fit_linear_discriminant, fit_quadratic_discriminant
from surefit.learners.bayes.naive import fit_naive_bayes
from surefit.learners.boosting.fit import fit_boosting
from surefit.learners.derived.words import inner_fit
from surefit.learners.linear.least_squares import fit_least_squares, fit_penalised
from surefit.learners.linear.logistic import fit_logistic
from surefit.learners.linear.polynomial import fit_polynomial

_FITS = {
    fit_boosting,
    fit_least_squares,
    fit_linear_discriminant,
    fit_logistic,
    fit_naive_bayes,
    fit_penalised,
    fit_polynomial,
    fit_quadratic_discriminant,
}


def learns_in_parts(fit: Any, settings: Any) -> bool:
    # Stochastic descent shuffles all the rows together.
    return inner_fit(fit) in _FITS and getattr(settings, "solver", None) != "sgd"
