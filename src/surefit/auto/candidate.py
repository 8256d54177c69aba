"""A learner with its settings, as one row of the comparison."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from surefit.core.settings import Settings
from surefit.learners.model import Model
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset

Effort = Literal["fast", "default", "best"]
# From the easiest to read and to run, to the hardest.
Family = Literal[
    "baseline", "linear", "perceptron", "bayes", "tree", "forest", "boosting", "svm", "mlp"
]
FAMILIES: tuple[Family, ...] = get_args(Family)
EFFORTS: tuple[Effort, ...] = get_args(Effort)
FAST: tuple[Effort, ...] = ("fast",)
USUAL: tuple[Effort, ...] = ("default", "best")
BEST: tuple[Effort, ...] = ("best",)

# Bounds on `size_of`. Cross-validating one booster takes a core about 1, 5 and 40 seconds at these.
SMALL, MEDIUM, LARGE = 4e5, 1.5e6, 1e7


def size_of(data: Dataset) -> float:
    """A table's cells, with an allowance for what each row and class costs whatever its width."""
    features = data.features
    width = 10 + features.numbers.shape[1] + len(features.codes)
    stored = features.sparse.nnz if features.schema.sparse_width else 0
    return float(data.n_rows * (width + 4 * data.n_classes * (data.n_classes > 2)) + 4 * stored)


@dataclass(frozen=True)
class Candidate:
    """
    estimator: the public class that does the same, by which `models=` can ask for it.
    predicts: the targets that it suits.
    efforts, over, up_to: it runs unasked at these efforts, on tables of these sizes.
    variant: what tells it from other candidates of the same estimator.
    objection: why it should not be tried on a table, or "" if it should.
    sized: the candidate as it is to run on a table, given whether it was asked for by name. This
        is decided once, so that the folds and the final fit agree.
    is_bagged: its fold models are averaged, which helps a noisy learner more than a refit would.
    is_costly: it is dropped after two folds if it is hopeless.
    honours_monotone: its `monotonic_cst` setting constrains the whole model.
    """

    estimator: str
    family: Family
    fit: Callable[[Dataset, Any, Run], Model]
    settings: Settings
    predicts: Literal["classes", "amounts", "both"]
    efforts: tuple[Effort, ...] = EFFORTS
    variant: str = ""
    objection: Callable[[Dataset], str] = lambda _: ""
    sized: Callable[["Candidate", Dataset, bool], "Candidate"] = lambda candidate, *_: candidate
    is_bagged: bool = False
    is_costly: bool = False
    honours_monotone: bool = False
    over: float = 0
    up_to: float = math.inf

    def suits(self, n_classes: int) -> bool:
        return self.predicts != ("amounts" if n_classes else "classes")

    @property
    def name(self) -> str:
        stem = self.estimator.removesuffix("Classifier").removesuffix("Regressor")
        return f"{stem} ({self.variant})" if self.variant else stem


def for_both_tasks(
    stem: str,
    family: Family,
    fit: Callable[[Dataset, Any, Run], Model],
    for_classes: Callable[..., Settings],
    for_amounts: Callable[..., Settings],
    **traits: Any,
) -> Callable[..., list[Candidate]]:
    """A function that makes a classifier and a regressor from efforts, a variant and settings."""

    def pair(
        efforts: tuple[Effort, ...],
        variant: str = "",
        over: float = 0,
        up_to: float = math.inf,
        **chosen: Any,
    ) -> list[Candidate]:
        rest = {"efforts": efforts, "variant": variant, "over": over, "up_to": up_to, **traits}
        return [
            Candidate(f"{stem}Classifier", family, fit, for_classes(**chosen), "classes", **rest),
            Candidate(f"{stem}Regressor", family, fit, for_amounts(**chosen), "amounts", **rest),
        ]

    return pair
