"""Every metric of a task, for rows that come in batches. Memory does not grow with the rows.

All are exact but the AUC. That is exact until there are too many distinct probabilities to list.
Neighbouring ones are then taken as tied, and the most that this can have changed it is known.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from surefit.core import metrics
from surefit.core.metrics import METRICS, Outcomes
from surefit.runtime.kernel import Array

MOST_RANKS, _FEWEST_RANKS_A_CLASS = 2**18, 2**10
_MEANS = ("log_loss", "accuracy", "brier", "mae")
_HALF = np.float64(0.5).view(np.int64)


class Ranking(NamedTuple):
    """The weight of a class's members and of the others, in ascending runs of their probability.

    lowest, highest: the keys at the ends of each run. Keys that agree but for their last
        `n_bits_lost` bits are in one run.
    """

    lowest: Array
    highest: Array
    members: Array
    others: Array
    n_bits_lost: int = 0

    @classmethod
    def of(cls, chances: Array, is_member: Array, weights: Array) -> "Ranking":
        # The bits of a float order as it does. Mirrored above a half, they are as fine near 1 as 0.
        chances = np.abs(chances, dtype=np.float64)
        mirrored = 2 * _HALF - np.maximum(1 - chances, 0).view(np.int64)
        keys = np.where(chances <= 0.5, chances.view(np.int64), mirrored)
        return cls(keys, keys, weights * is_member, weights * ~is_member)._pooled(len(keys))

    def plus(self, other: "Ranking", most: int) -> "Ranking":
        both: Any = map(np.concatenate, zip(self[:4], other[:4], strict=True))
        return Ranking(*both)._replace(n_bits_lost=self.n_bits_lost)._pooled(most)

    def _pooled(self, most: int) -> "Ranking":
        order, n_lost = np.argsort(self.lowest, kind="stable"), self.n_bits_lost
        lowest, highest, members, others = (part[order] for part in self[:4])
        while len(starts := np.flatnonzero(np.diff(lowest >> n_lost, prepend=-1))) > most:
            n_lost += 1
        members, others = np.add.reduceat(members, starts), np.add.reduceat(others, starts)
        return Ranking(
            lowest[starts], np.maximum.reduceat(highest, starts), members, others, n_lost
        )

    @property
    def doubt(self) -> float:
        """A pair that is taken as tied counts a half, and is really worth between 0 and 1."""
        tied = np.sum((self.members * self.others)[self.lowest < self.highest])
        return float(tied / 2 / (self.members.sum() * self.others.sum())) if tied else 0.0


@dataclass(frozen=True)
class Totals:
    """
    means: the metrics that are a mean over rows.
    rmse, centre, spread: of amounts; the last two are the truth's mean and standard deviation.
    tallies, rankings: of classes.
    """

    weight: float
    means: dict[str, float]
    rmse: float = 0.0
    centre: float = 0.0
    spread: float = 0.0
    tallies: Any = 0
    rankings: tuple[Ranking, ...] = ()

    @classmethod
    def of(cls, outcomes: Outcomes, weights: Array, n_classes: int) -> "Totals":
        """Some of the `weights` must be above 0."""
        names = (m.name for m in metrics.metrics_for(n_classes) if m.name in _MEANS)
        means = {name: METRICS[name].score(outcomes, weights) for name in names}
        weight, (truth, predicted, _) = float(weights.sum()), outcomes
        if not n_classes:
            centre, spread = metrics.centre_and_spread(truth, weights)
            return cls(weight, means, METRICS["rmse"].score(outcomes, weights), centre, spread)
        rankings = tuple(
            Ranking.of(predicted[:, label], truth == label, weights)
            for label in metrics.ranked_classes(n_classes)
        )
        tallies = np.array(metrics.class_tallies(outcomes)(weights))
        return cls(weight, means, tallies=tallies, rankings=rankings)

    def with_means(self, weights: Array, **by_row: Array) -> "Totals":
        """With more means over the same rows, which `scores` gives after the metrics."""
        means = {name: float(np.average(each, weights=weights)) for name, each in by_row.items()}
        return replace(self, means=self.means | means)

    def plus(self, other: "Totals") -> "Totals":
        weights = np.array([self.weight, other.weight])

        def between(one: float, another: float) -> float:
            return one if one == another else float(weights / weights.sum() @ [one, another])

        def pooled(*deviations: float) -> float:
            return metrics.root_mean_square(np.array(deviations))(weights)

        centre = between(self.centre, other.centre)
        apart = pooled(self.centre - centre, other.centre - centre)
        most = max(_FEWEST_RANKS_A_CLASS, MOST_RANKS // max(1, len(self.rankings)))
        return Totals(
            self.weight + other.weight,
            {name: between(mean, other.means[name]) for name, mean in self.means.items()},
            pooled(self.rmse, other.rmse),
            centre,
            float(np.hypot(pooled(self.spread, other.spread), apart)),
            self.tallies + other.tallies,
            tuple(a.plus(b, most) for a, b in zip(self.rankings, other.rankings, strict=True)),
        )

    def scores(self, positive: int = 1) -> dict[str, float]:
        if self.rankings:
            found = {
                "auc": metrics.mean_area((each.members, each.others) for each in self.rankings),
                "balanced_accuracy": metrics.balanced_accuracy_of(self.tallies),
                "f1": metrics.f1_of(self.tallies, positive),
            }
        else:
            found = {"rmse": self.rmse, "r2": metrics.r2_of(self.rmse, self.spread)}
        found |= self.means
        return {name: found[name] for name in METRICS if name in found} | found

    @property
    def auc_doubt(self) -> float:
        """The AUC is within this of its exact value."""
        return max((ranking.doubt for ranking in self.rankings), default=0.0)
