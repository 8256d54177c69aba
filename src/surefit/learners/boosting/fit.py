"""Rounds of boosting, from a dataset to a model."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from surefit.core.losses import POISSON
from surefit.learners.boosting.growth import add_trees
from surefit.learners.boosting.leader import Leader
from surefit.learners.boosting.objective import objective_for
from surefit.learners.boosting.plan import Plan, make_plan, max_bins_for
from surefit.learners.boosting.settings import BoostingSettings
from surefit.learners.boosting.trees import BoostedModel, Trees
from surefit.learners.boosting.validation import Validation
from surefit.learners.boosting.workspace import new_workspace
from surefit.learners.stopping import stopping_split
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.views.binned import Binned, binned_view, rebinned

# Fills in the trees from a first to a stop.
Grower = Callable[[Trees, int, int], None]

_FEWEST_ROWS_TO_HOLD_OUT = 50
# More rows bear more rounds, by about this power of their number.
_ROUNDS_EXPONENT = 0.6
# Compiled code answers neither Ctrl-C nor deadlines, so it returns about this often.
_SECONDS_PER_CALL = 0.05


def fit_boosting(data: Dataset, settings: BoostingSettings, run: Run) -> BoostedModel:
    objective = objective_for(data, settings)
    suits = settings.n_estimators is None and data.n_rows >= _FEWEST_ROWS_TO_HOLD_OUT
    split = stopping_split(data, run, settings.early_stopping, suits, settings.validation_fraction)
    training, validates = (data, False) if split is None else (split[0], True)
    max_bins = max_bins_for(training, settings, validates)
    binned = binned_view(training, run, max_bins)
    plan = make_plan(training, binned.binner, objective, settings, validates)
    base, trees = objective.base(training), Trees.blank(plan.n_trees, plan.width, plan.n_leaves)
    grow, per_round = _grower(training, binned, base, plan, run, True), len(base) // plan.width
    if split is None:
        n_trees, was_cut_short = _boost(grow, trees, per_round, None, run)
        trees, losses = trees[:n_trees], []
    else:
        patience = settings.n_iter_no_change
        validation = Validation(
            split[1].gathered(run), binned.binner, objective, base, patience, run
        )
        _, was_cut_short = _boost(grow, trees, per_round, validation, run)
        trees, losses = trees[: validation.best_round * per_round], validation.losses
        del grow
        seen_share = training.n_rows / data.n_rows
        regrows = _wants_new_trees(data, settings, seen_share) and not was_cut_short
        if regrows:
            # The held-out rows may have values that no others do, such as the latest dates.
            binned = binned_view(data, run, max_bins)
            plan = make_plan(training, binned.binner, objective, settings, validates)
            n_trees = round(validation.best_round / seen_share**_ROUNDS_EXPONENT) * per_round
            trees = Trees.blank(min(n_trees, plan.n_trees), plan.width, plan.n_leaves)
        else:
            binned = rebinned(data, run, binned.binner)
        base = objective.base(data)
        grow = _grower(data, binned, base, plan, run, regrows)
        _boost(grow, trees, per_round, None, replace(run, wrap_up_at=np.inf))
    binner, trees = binned.binner, trees.trimmed()
    if binner.sparse is not None:
        trees, used = trees.without_unused(binner.n_dense, binner.n_features)
        binner = replace(binner, sparse=binner.sparse.keeping(used))
    curve, is_logarithmic = (
        objective.in_target_units(np.array(losses)),
        objective.loss.kind == POISSON,
    )
    model = BoostedModel(binner, trees, base, objective.unit, is_logarithmic, curve, was_cut_short)
    return model.narrowed()


def _wants_new_trees(data: Dataset, settings: BoostingSettings, seen_share: float) -> bool:
    if settings.refit != "auto":
        return settings.refit == "trees"
    return seen_share <= 0.9 or data.rule.times is not None


def _grower(
    data: Dataset, binned: Binned, base: Array, plan: Plan, run: Run, searches: bool
) -> Grower:
    if data.parts is not None:
        return Leader(data, binned, base, plan, run, searches=searches).add_trees
    return partial(add_trees, new_workspace(data, binned, base, plan, run, searches=searches))


def _boost(
    grow: Grower, trees: Trees, per_round: int, validation: Validation | None, run: Run
) -> tuple[int, bool]:
    """Add trees until all are made, patience runs out or time does.

    Returns how many were added, and whether it was time that ran out. The clock decides only how
    the work is divided between calls, so the trees never depend on it.
    """
    n_trees, n_done, n_followed, per_call = len(trees.splits), 0, 0, 1
    while n_done < n_trees:
        run.check()
        limit = n_trees if validation is None else n_followed + validation.rounds_left * per_round
        stop, started = min(n_done + per_call, limit, n_trees), time.monotonic()
        if stop == n_done:
            break
        grow(trees, n_done, stop)
        pace = (time.monotonic() - started + 1e-6) / (stop - n_done)
        n_done, per_call = stop, max(1, min(int(_SECONDS_PER_CALL / pace), 8 * per_call))
        n_whole = n_done - n_done % per_round
        if validation is not None:
            validation.follow(trees[n_followed:n_whole], run)
            n_followed = n_whole
        run.report(f"round {n_done // per_round}")
        if run.should_wrap_up and 0 < n_whole < n_trees:
            return n_whole, True
    return n_done, False
