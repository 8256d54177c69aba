"""A tall table's standard units and its Gram matrix in those units, from one pass over the rows.

Finding the means first would take a pass of its own. A glance gives rough ones, the products are
summed about those, and they then show the true means and spreads.
"""

import numpy as np

from surefit.learners.linear.problem import Problem, as_design, problem_of, standard_problem
from surefit.learners.linear.settings import LinearSettings
from surefit.learners.linear.terms import Terms, centred_products
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.views.design import Design, plain_view
from surefit.table.views.moments import Moments

_GLANCED_ROWS, _FEWEST_ROWS, _MOST_COLUMNS = 64, 1000, 1000


def problem_and_gram(
    data: Dataset, settings: LinearSettings, run: Run, *, is_penalised: bool
) -> tuple[Problem, Array | None]:
    """As `problem_of`; and the Gram matrix of its terms and targets, if that came free."""
    features = data.features
    is_plain = features.schema.is_all_numbers and not features.has_missing_numbers
    is_tall = data.n_rows > _FEWEST_ROWS and features.numbers.shape[1] < _MOST_COLUMNS
    if is_plain and is_tall and settings.fit_intercept and features.parts is None:
        with np.errstate(all="ignore"):
            if found := _in_one_pass(data, settings, run):
                return found
    return problem_of(data, settings, run, is_penalised=is_penalised), None


def _in_one_pass(data: Dataset, settings: LinearSettings, run: Run) -> tuple[Problem, Array] | None:
    """None if the glance shows a constant, or proves so far off that digits would cancel."""
    numbers, targets = data.features.numbers, as_design(data.target)
    of_terms, of_targets = slice(numbers.shape[1]), slice(numbers.shape[1], None)
    step = data.n_rows // _GLANCED_ROWS
    glance = np.hstack([numbers[::step], targets.dense[::step]])
    centre, scale = glance.mean(axis=0), np.ptp(glance, axis=0)
    if not scale.all():
        return None
    terms = Terms(Design(numbers, None), centre[of_terms], scale[of_terms])
    gram = terms.gram(data.weights, run, Terms(targets, centre[of_targets], scale[of_targets]))
    weight = gram[0, 0]
    covariances, offsets = centred_products(gram, weight, len(centre))
    spreads = np.sqrt(covariances.diagonal())
    if not ((np.abs(offsets) < spreads) & (spreads < np.inf)).all():
        return None
    means, has_missing = centre + offsets * scale, np.zeros(len(centre), bool)
    moments = np.full(len(centre), weight), means, spreads * scale, has_missing
    first, last = (Moments(*(each[own] for each in moments)) for own in (of_terms, of_targets))
    problem = standard_problem(data, plain_view(numbers, first.mean), first, last, settings)
    # The means were rounded, so the standard terms do not quite average 0.
    averages = np.append(1, (offsets - (means - centre) / scale) / spreads)
    products = np.outer(averages, averages)
    products[1:, 1:] += covariances / np.outer(spreads, spreads)
    return problem, weight * products
