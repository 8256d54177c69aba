"""A skewed target, learned on a scale where its errors are more even."""

from collections.abc import Callable
from typing import Any

import numpy as np

from surefit.core.stored import stored
from surefit.learners.derived.model import DerivedModel
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.derived import retargeted
from surefit.table.features import Features

_LEAST_SKEW = 0.75
_CORRECTION_ROWS = 5000


@stored
class StraightenedModel(DerivedModel):
    """`inner` predicts the logarithm or else the square root of the target, within `bounds`.

    Undoing that gives a typical value, which is below the mean; `factor` makes up the difference.
    """

    is_logarithm: bool
    bounds: tuple[float, float]
    factor: float

    @property
    def parts(self) -> list[tuple[float, Model]]:
        return [(1.0, self.inner)]

    def scores(self, features: Features, run: Run) -> Array:
        straight = np.clip(self.inner.scores(features, run), *self.bounds)
        return np.asarray(self.factor * (np.exp(straight) if self.is_logarithm else straight**2))


def _skew(values: Array) -> float:
    centred = values / (np.abs(values).max() or 1)
    centred = centred - centred.mean()
    return float(np.mean(centred**3) / (np.mean(centred**2) ** 1.5 or 1))


def is_not_skewed(data: Dataset) -> str:
    is_skewed = data.target.min() >= 0 and _skew(data.target) > _LEAST_SKEW
    return "" if is_skewed else "the target is not a skewed amount"


def on_straightened_target(fit: Callable[[Dataset, Any, Run], Model]) -> Callable[..., Model]:
    def fit_straightened(data: Dataset, settings: Any, run: Run) -> StraightenedModel:
        roots = np.sqrt(data.target)
        is_logarithm = bool(roots.min() > 0 and abs(_skew(np.log(roots))) < abs(_skew(roots)))
        target = np.log(data.target) if is_logarithm else roots
        inner = fit(retargeted(data, target), settings, run)
        bounds = float(target.min()), float(target.max() + np.ptp(target) / 10)
        sample = data.take(data.rule.sample(data.n_rows, _CORRECTION_ROWS))
        typical = StraightenedModel(inner, is_logarithm, bounds, 1.0).scores(sample.features, run)
        factor = sample.weights @ sample.target / (sample.weights @ typical[:, 0] or np.inf)
        return StraightenedModel(inner, is_logarithm, bounds, float(factor))

    return fit_straightened
