"""A comparison's result in plain sentences."""

import math
from typing import Any

from surefit.auto.leaderboard import Leaderboard, number_text
from surefit.core.errors import counted, quoted
from surefit.core.metrics import METRICS
from surefit.decisions.conformal import Intervals
from surefit.decisions.costs import REVIEW, Decision
from surefit.decisions.rates import Rate
from surefit.learners.linear.reference import reference_summary_lines
from surefit.learners.trees.rules import rule_lines
from surefit.table.target import label_text

_TASK_NAMES = {
    "binary": "binary classification",
    "multiclass": "multiclass classification",
    "regression": "regression",
}


def task_sentence(task: str, target: str, n_rows: int) -> str:
    subject = quoted(target) if target else "the target"
    return f"Predicting {subject} from {counted(n_rows, 'row')}: {_TASK_NAMES[task]}."


def result_sentences(model: Any) -> list[str]:
    sentences = _comparison_sentences(model.leaderboard_)
    if (positive := getattr(model, "positive_class_", None)) is not None:
        sentences.append(f"The positive class is {quoted(positive)}.")
    if (decision := getattr(model, "decision_", None)) is not None:
        sentences += _decision_sentences(decision, label_text(model.classes_))
    if (intervals := getattr(model, "intervals_", None)) is not None:
        sentences += _interval_sentences(intervals)
    return sentences


def _comparison_sentences(board: Leaderboard) -> list[str]:
    winner, metric, baseline = board.winner, METRICS[board.metric], board.baseline
    name = winner.name
    if winner.family == "blend":
        name = f"a blend of {len(board.blend)} models, led by {next(iter(board.blend))}"
    expectation = f"On new data, expect {metric.title} {number_text(winner.score)}"
    if not math.isnan(winner.error):
        expectation += " (95% interval {} to {})".format(*map(number_text, winner.interval))
    direction = "higher" if metric.higher_is_better else "lower"
    sentences = [
        f"The model is {name}.",
        f"{expectation}, going by {board.validation}; {direction} is better.",
    ]
    if winner.name != baseline.name:
        sentences.append(
            f"The baseline, which ignores every column, scores {number_text(baseline.score)}."
        )
    if board.simplest != board.best_single:
        sentences.append(
            f"The best single model is {board.best_single}, "
            f"and the simplest within noise of it is {board.simplest}."
        )
    elif winner.name != board.best_single:
        sentences.append(
            f"The best single model is {board.best_single}, "
            "and no simpler one is within noise of it."
        )
    return sentences


def rate_text(rate: Rate) -> str:
    return "{:.1%} ({:.1%} to {:.1%})".format(rate.value, *rate.interval)


def _decision_sentences(decision: Decision, labels: list[str]) -> list[str]:
    sentences = []
    if decision.threshold is not None:
        rates = ", ".join(f"{r.name.replace('_', ' ')} {rate_text(r)}" for r in decision.rates)
        sentences.append(
            f"It is predicted from a chance of {decision.threshold:.4g}, "
            f"which on held-out rows gives {rates}."
        )
    if decision.mean_cost is not None:
        always = zip([*labels, REVIEW], decision.constant_costs, strict=False)
        cheapest = sorted(always, key=lambda pair: pair[1])[:3]
        others = ", ".join(
            f"{number_text(cost)} for always {quoted(name)}" for name, cost in cheapest
        )
        sentences.append(
            f"Acting on the model costs {number_text(decision.mean_cost)} a row, against {others}."
        )
    return sentences


def _interval_sentences(intervals: Intervals) -> list[str]:
    if (measured := intervals.measured_at(0.9)) is None:
        return []
    return [
        f"Its 90% intervals held {measured[0].value:.1%} of held-out values, and were "
        f"{number_text(measured[1])} wide on average."
    ]


def reference_models(model: Any) -> dict[str, list[str]]:
    """The lines of each small model that is kept to be read, under its heading."""
    dossier, found = model.dossier_, {}
    labels = label_text(model.classes_) if hasattr(model, "classes_") else []
    if dossier.reference_tree is not None:
        found["Reference model: a small tree"] = rule_lines(
            dossier.reference_tree, model.schema_, labels
        )
    if dossier.reference_linear is not None:
        positive = dossier.diagnostics.sweeps[0].label if len(labels) == 2 else 1
        lines = reference_summary_lines(dossier.reference_linear, model.schema_, labels, positive)
        found["Reference model: linear"] = lines
    return found
