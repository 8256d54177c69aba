"""A dataset as a linear problem in standard units, and the way back to the user's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from surefit.core.errors import counted
from surefit.learners.linear.centring import UNCENTRED, SparseCentre
from surefit.learners.linear.model import Inference, LinearModel
from surefit.learners.linear.settings import LinearSettings
from surefit.learners.linear.terms import Terms, standard_terms
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.views.design import Design, DesignEncoder, DesignInParts, DesignView, design_view
from surefit.table.views.moments import Moments, column_moments

# Beyond this ratio of mean squares, one term drowns the others' digits.
MOST_UNEVEN = 1e8


class Found(NamedTuple):
    """A solver's answer: (outputs, count), in standard units."""

    solution: Array
    n_steps: int
    has_converged: bool


@dataclass(frozen=True, eq=False)
class Problem:
    """Solvers always work at unit scale, for accuracy.

    penalty_scale: converts a solution to the coefficients that the settings penalise.
    is_standardised: for each term, whether its penalty follows its spread.
    origin, unit: what amounts are measured from, and in.
    sparse_centre: what has been taken off the sparse terms. Only `restored` allows for it.
    """

    data: Dataset
    encoder: DesignEncoder
    terms: Terms
    penalty_scale: Array
    is_standardised: Array
    origin: Array
    unit: Array
    sparse_centre: SparseCentre = UNCENTRED

    @cached_property
    def total_weight(self) -> float:
        return float(self.data.weights.sum())

    @cached_property
    def targets(self) -> Array:
        """Standardised amounts as (rows, targets), or class numbers."""
        data = self.data
        if data.n_classes:
            return data.target
        targets = np.subtract(data.target.reshape(data.n_rows, -1), self.origin, order="C")
        targets /= self.unit
        return data.paged(targets)

    @cached_property
    def target_terms(self) -> Terms:
        """The same amounts, standardised only as they are read. It spares a tall table a copy."""
        target, parts = self.data.target, self.terms.parts
        design = as_design(target)
        if parts is not None:
            design = DesignInParts(*design, parts.build(as_design, parts.cut(target)))
        return Terms(design, self.origin, self.unit)

    @property
    def n_outputs(self) -> int:
        return len(self.unit)

    @cached_property
    def error_shares(self) -> Array:
        """What each target's standardised squared error counts for, against the largest's."""
        return np.asarray((self.unit / self.unit.max()) ** 2)

    def losses_in_user_units(self, losses: Array) -> Array:
        """From losses weighted by `error_shares`, which are compared first: these may overflow."""
        with np.errstate(over="ignore"):
            return np.asarray(losses * self.unit.max() * self.unit.max())

    def select(self, positions: Array) -> "Problem":
        """The problem with only these terms, as `Terms.select` takes them."""
        return replace(
            self,
            terms=self.terms.select(positions),
            penalty_scale=self.penalty_scale[positions],
            is_standardised=self.is_standardised[positions],
        )

    def with_centred_sparse(self, run: Run) -> "Problem":
        """For the solvers that neither factorise the rows nor give standard errors."""
        terms = self.terms
        centre = SparseCentre.of(terms.design, run) if terms.has_intercept else UNCENTRED
        if centre is UNCENTRED:
            return self
        centred = replace(terms, design=centre.centred(terms.design, run))
        return replace(self, terms=centred, sparse_centre=centre)

    def gathered(self, run: Run) -> "Problem":
        """With its terms in this process's memory, for a table of few rows."""
        return replace(self, terms=self.terms.gathered(run))

    def penalised_mean_squares(self, run: Run) -> Array:
        """About how large each term is in the units that are penalised."""
        terms, dense = self.terms, self.penalty_scale[1 : self.terms.first_sparse] ** -2
        if not terms.has_sparse:
            return dense
        sparse = terms.all_sparse_squares(self.data.weights, run)
        return np.concatenate([dense, sparse / self.total_weight])

    def penalised_rows(self) -> Array:
        """All terms but the constant, spelt out in the units that are penalised."""
        terms = self.terms
        scale = terms.scale * self.penalty_scale[1 : terms.first_sparse]
        return replace(terms, scale=scale).block(np.arange(terms.n_rows))[:, 1:]

    def suits_row_products(self, run: Run) -> bool:
        """Products of rows with one another would lose most terms beside a few far larger ones."""
        squares = self.penalised_mean_squares(run)
        return bool(squares.any() and squares.max() < MOST_UNEVEN * np.median(squares[squares > 0]))

    def in_user_units(self, solution: Array) -> Array:
        """(..., outputs, count), the intercept first."""
        converted = self.terms.in_user_units(solution * self.unit[:, None])
        converted[..., 0] += self.origin
        return converted

    def restored(self, coefficients: Array) -> Array:
        """What `in_user_units` gave, for the sparse terms as the user has them. In place."""
        coefficients[..., 0] -= self.sparse_centre.score(coefficients, self.terms.first_sparse)
        return coefficients

    def model(self, coefficients: Array, **details: Any) -> LinearModel:
        """The model whose `coefficients` are as `in_user_units` gives them."""
        slopes = np.array(coefficients[:, 1:], order="C")
        intercepts = self.restored(coefficients)[:, 0].copy()
        return LinearModel(self.encoder, slopes, intercepts, self.terms.has_intercept, **details)

    def model_of(self, found: Found, **details: Any) -> LinearModel:
        if not found.has_converged:
            steps = counted(found.n_steps, "step")
            details["warning"] = f"The solver stopped after {steps}, short of its tolerance."
        return self.model(self.in_user_units(found.solution), n_steps=found.n_steps, **details)

    def inference(self, estimated: Array, root: Array, loss: Array, null_loss: Array) -> Inference:
        terms, weights = self.terms, self.data.weights
        log_weights = 0.0 if (weights == 1).all() else float(np.log(weights).sum())
        units, root = (terms.centre, terms.scale, self.unit[: len(loss)]), np.array(root, order="C")
        return Inference(estimated, *units, root, self.data.n_rows, log_weights, loss, null_loss)


def as_design(amounts: Array) -> Design:
    return Design(np.ascontiguousarray(amounts, np.float64).reshape(len(amounts), -1), None)


def problem_of(data: Dataset, settings: LinearSettings, run: Run, *, is_penalised: bool) -> Problem:
    # A penalty treats all levels alike only if each has a term.
    if settings.fit_intercept and not is_penalised:
        view = design_view(data, run, drop_reference=True)
    else:
        view = design_view(data, run)
    of_targets = None
    if not data.n_classes:
        of_targets = column_moments(data.target.reshape(data.n_rows, -1), data.weights, run)
    problem = standard_problem(data, view, view.moments(data, run), of_targets, settings)
    return problem.with_centred_sparse(run) if is_penalised else problem


def standard_problem(
    data: Dataset,
    view: DesignView,
    of_terms: Moments,
    of_targets: Moments | None,
    settings: LinearSettings,
) -> Problem:
    terms = standard_terms(view, of_terms, settings.fit_intercept)
    dense_scale = np.ones(len(terms.scale)) if settings.standardize else 1 / terms.scale
    is_standardised = terms.widen(settings.standardize & ~view.encoder.is_indicator(), 0, 0) > 0
    if of_targets is None:
        n_outputs = 1 if data.n_classes == 2 else data.n_classes
        origin, unit = np.zeros(n_outputs), np.ones(n_outputs)
    else:
        origin = of_targets.mean * settings.fit_intercept
        unit = np.hypot(of_targets.spread, of_targets.mean - origin)
        unit[unit == 0] = 1
    penalty_scale = terms.widen(dense_scale, 0, 1)
    return Problem(data, view.encoder, terms, penalty_scale, is_standardised, origin, unit)
