"""Signs in the training table that its score will not hold in use."""

import numpy as np
import polars as pl

from surefit.auto.leaderboard import number_text
from surefit.core.errors import counted, quoted
from surefit.core.metrics import Outcomes, metric_named
from surefit.core.splits import SplitRule
from surefit.learners.boosting.fit import fit_boosting
from surefit.learners.boosting.settings import BoostingSettings
from surefit.learners.model import predictions
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset
from surefit.table.views.binned import binned_view

_FEWEST_ROWS = 50
_MOST_ROWS = 20_000
_FEWEST_BINS = 8
# The share of the target's variance that one column must explain, by its values or its gaps.
_TELLING_VALUES, _TELLING_GAPS = 0.9, 0.5
_MOST_COLUMNS_NAMED = 5
_NOTABLE_REPEATS = 0.01
_NOTABLE_DECAY = 1.03
_QUICK = BoostingSettings(learning_rate=0.2, n_iter_no_change=10, refit="leaves")


def table_warnings(data: Dataset, run: Run) -> list[str]:
    if data.n_rows < _FEWEST_ROWS:
        return []
    sample = data.take(data.rule.sample(data.n_rows, _MOST_ROWS))
    return [*_leaks(sample, run), *_repeats(data), *_decay_over_time(sample, run)]


def _explained_share(codes: Array, data: Dataset, half: Array) -> float:
    """How much of the target's variance the codes explain, each half predicted by the other."""
    n_codes, weights = int(codes.max()) + 1, data.weights / data.weights.mean()
    cell, other = half * n_codes + codes, (1 - half) * n_codes + codes
    support = np.bincount(cell, weights, 2 * n_codes) + 1
    if not data.n_classes:
        target = data.strata / (np.abs(data.strata).max() or 1)
        target = target - np.average(target, weights=weights)
        means = np.bincount(cell, weights * target, 2 * n_codes) / support
        return float(1 - weights @ (target - means[other]) ** 2 / (weights @ target**2 or 1))
    shares = np.bincount(data.target, weights, data.n_classes) / weights.sum()
    counts = np.bincount(cell * data.n_classes + data.target, weights, len(support) * len(shares))
    chances = (counts.reshape(len(support), -1) + shares) / support[:, None]
    brier = 1 - 2 * chances[other, data.target] + np.square(chances).sum(axis=1)[other]
    return float(1 - np.average(brier, weights=weights) / (1 - shares @ shares or 1))


def _leaks(data: Dataset, run: Run) -> list[str]:
    schema, half = data.features.schema, SplitRule(groups=data.rule.groups).parts(data.strata, 2)
    coded = [(column.name, data.features.codes[at]) for at, column in enumerate(schema.categories)]
    # Fine bins would spread a rare class too thinly, and coarse ones blur an amount.
    for n_bins in sorted({_FEWEST_BINS, int(np.clip(data.n_rows // 20, _FEWEST_BINS, 255))}):
        bins = binned_view(data, run, n_bins).dense[:, : data.n_rows]
        coded += [(number.column, bins[at]) for at, number in enumerate(schema.numbers)]
    findings: dict[str, tuple[float, str]] = {}
    for name, codes in coded:
        if int(codes.max()) * data.n_classes > 10**7:
            continue
        if not codes.all() and (share := _explained_share(codes == 0, data, half)) > _TELLING_GAPS:
            findings[name] = share, f"Whether {quoted(name)} is missing"
        elif (share := _explained_share(codes.astype(np.int64), data, half)) > _TELLING_VALUES:
            findings[name] = share, f"The column {quoted(name)}"
    return [
        f"{subject} nearly gives away the target: alone it explains {share:.0%}. If that is not "
        "known at the time of predicting, it is a leak: leave the column out with --drop."
        for share, subject in sorted(findings.values(), reverse=True)[:_MOST_COLUMNS_NAMED]
    ]


def _repeats(data: Dataset) -> list[str]:
    features = data.features
    if data.rule.groups is not None:
        return []
    # Rows are equal if a random mixture of their cells is.
    generator = np.random.default_rng(0)
    keys = {"target": data.strata}
    if features.n_sparse:
        keys["sparse"] = features.sparse @ generator.random(features.n_sparse)
    for name, block in (("numbers", features.numbers), ("codes", features.codes.T)):
        if block.shape[1]:
            keys[name] = pl.DataFrame(block, orient="row").hash_rows().to_numpy()
    n_repeats = data.n_rows - pl.DataFrame(keys).n_unique()
    if n_repeats < max(2, _NOTABLE_REPEATS * data.n_rows):
        return []
    return [
        f"There are {counted(n_repeats, 'duplicate row')} ({n_repeats / data.n_rows:.0%}). If new "
        "rows will not repeat old ones like this, the scores are too good: remove the copies, or "
        "give --group an ID that they share."
    ]


def _decay_over_time(data: Dataset, run: Run) -> list[str]:
    """Score half of the latest rows twice: after learning from earlier rows, and from any rows."""
    schema = data.features.schema
    dates = [column.name for column in schema.of_kind("date")]
    if data.rule.times is not None or not dates:
        return []
    days = data.features.numbers[:, [number.column for number in schema.numbers].index(dates[0])]
    dated = np.flatnonzero(~np.isnan(days))
    if len(dated) < _FEWEST_ROWS:
        return []
    split = SplitRule(times=np.unique(days[dated], return_inverse=True)[1]).holdout(dated, 0.25)
    if split is None or len(split.test) < _FEWEST_ROWS // 2:
        return []
    generator = np.random.default_rng(data.rule.seed)
    earlier, later = dated[split.train], generator.permutation(dated[split.test])
    scored = data.take(later[::2])
    shuffled = generator.permutation(np.concatenate([earlier, later[1::2]]))[: len(earlier)]
    metric = metric_named(None, data.n_classes)

    def score(rows: Array) -> float:
        model = fit_boosting(data.take(rows), _QUICK, run)
        predicted = predictions(model, scored.features, data.n_classes, run)
        return metric.score(Outcomes(scored.target, predicted), scored.weights)

    forward, mixed = run.map(score, [earlier, shuffled])
    if not forward > _NOTABLE_DECAY * mixed > 0:
        return []
    return [
        f"On later dates of {quoted(dates[0])}, a quick model scores "
        f"{forward / mixed - 1:.0%} worse than on shuffled rows ({metric.title} "
        f"{number_text(forward)} against {number_text(mixed)}). If the model is to predict the "
        "future, train with --time."
    ]
