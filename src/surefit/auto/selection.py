"""Which of the portfolio's candidates a comparison tries."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from surefit.auto import portfolio
from surefit.auto.candidate import Candidate, size_of
from surefit.auto.settings import AutoSettings
from surefit.core.errors import InputError, quoted, unknown_name
from surefit.core.settings import Settings, check_settings
from surefit.learners.baseline import fit_baseline
from surefit.learners.boosting.objective import number_directions
from surefit.learners.derived import words
from surefit.table.dataset import Dataset

BASELINE = Candidate("Baseline", "baseline", fit_baseline, Settings(), "both")
_WAYS = {"up": 1, 1: 1, 0: 0, "down": -1, -1: -1}


def choose_candidates(data: Dataset, settings: AutoSettings, positive: int) -> list[Candidate]:
    """The baseline and this task's candidates, limited to the named families and estimators."""
    n_classes, effort, names = data.n_classes, settings.effort, settings.models
    names = [name.strip() for name in names.split(",")] if isinstance(names, str) else names
    suited = [candidate for candidate in portfolio.PORTFOLIO if candidate.suits(n_classes)]
    size = size_of(data)
    chosen = [each for each in suited if effort in each.efforts and each.over < size <= each.up_to]
    # A variant that does not apply is not worth a row, as its learner has one.
    chosen = [each for each in chosen if not (each.variant and each.objection(data))]
    if names is not None:
        wanted = [each for name in names for each in _named(name, suited, chosen, n_classes)]
        chosen = [candidate for candidate in suited if any(candidate is each for each in wanted)]
    if settings.parameters:
        if names is None or len(chosen) != 1:
            raise InputError("To set parameters, name exactly one estimator among the models.")
        chosen = [_with_parameters(chosen[0], settings.parameters)]
    if settings.monotone:
        ways = {name: _WAYS[way] for name, way in settings.monotone.items()}
        number_directions(data, ways)
        # A learner constrains the second class's chance, but the user speaks of the positive one.
        sign = -1 if n_classes == 2 and positive == 0 else 1
        directions = {name: sign * way for name, way in ways.items()}
        chosen = [_constrained(candidate, directions) for candidate in chosen]
    return [BASELINE, *(_fitted_to(each, data, is_named=names is not None) for each in chosen)]


def _fitted_to(candidate: Candidate, data: Dataset, *, is_named: bool) -> Candidate:
    """The candidate sized for this table and, if there is text, given it in the form that suits."""
    if not words.has_text(data) or candidate.estimator == "NaiveBayes":
        return candidate.sized(candidate, data, is_named)
    if candidate.family in ("linear", "perceptron") or candidate.estimator.startswith("LinearSV"):
        sized = candidate.sized(candidate, data, is_named)
        return dataclasses.replace(sized, fit=words.on_weighted_words(sized.fit))
    rest = dataclasses.replace(data, features=words.without_text(data.features))
    sized = candidate.sized(candidate, rest, is_named)
    objection = sized.objection(rest)
    return dataclasses.replace(
        sized, fit=words.on_word_scores(sized.fit), objection=lambda _: objection
    )


def _constrained(candidate: Candidate, directions: Mapping[str, int]) -> Candidate:
    if candidate.honours_monotone:
        return _with_parameters(candidate, {"monotonic_cst": directions})
    reason = "it cannot promise monotone predictions"
    return dataclasses.replace(candidate, objection=lambda _: reason, sized=BASELINE.sized)


def _named(
    name: str, suited: list[Candidate], at_effort: list[Candidate], n_classes: int
) -> list[Candidate]:
    def answers(candidate: Candidate) -> bool:
        return name.casefold() in (candidate.estimator.casefold(), candidate.name.casefold())

    if name == BASELINE.family:
        return []
    if family := [candidate for candidate in suited if candidate.family == name.casefold()]:
        return [each for each in at_effort if each.family == name.casefold()] or family[:1]
    if estimators := list(filter(answers, suited)):
        return estimators[:1]
    if any(answers(candidate) or candidate.family == name for candidate in portfolio.PORTFOLIO):
        task = "classification" if n_classes else "regression"
        raise InputError(f"The model {quoted(name)} does not apply to {task}.")
    known = [*(each.family for each in suited), *(each.estimator for each in suited)]
    raise unknown_name("model", name, dict.fromkeys(known))


def _with_parameters(candidate: Candidate, parameters: Mapping[str, Any]) -> Candidate:
    settings: Any = candidate.settings
    known = [field.name for field in dataclasses.fields(settings)]
    for name in parameters:
        if name in ("random_state", "n_jobs"):
            raise InputError(
                f"Set {name} for the whole run (--seed, --threads), not for one model."
            )
        if name not in known:
            raise unknown_name(f"{candidate.estimator} parameter", name, known)
    settings = dataclasses.replace(settings, **parameters)
    check_settings(settings)
    return dataclasses.replace(candidate, settings=settings)
