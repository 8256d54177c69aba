"""Signs in the training table that its score will not hold in use."""

import shlex
from collections.abc import Iterator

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
from surefit.table.features import MISSING_CODE
from surefit.table.views.binned import binned_view

_FEWEST_ROWS = 50
_MOST_ROWS = 20_000
_FEWEST_BINS = 8
_CELLS_AT_ONCE, _MOST_TALLIES = 1 << 16, 10**7
_VALUES, _GAPS, _ZEROS = "The column {}", "Whether {} is missing", "Whether {} is zero"
# The share of the target's variance that one column must explain, in each of those ways.
_TELLING = {_VALUES: 0.9, _GAPS: 0.5, _ZEROS: 0.5}
# Zero is an ordinary value of a flag, a grade or a small count.
_LARGEST_CODE = 10
_MOST_COLUMNS_NAMED = 5
_NOTABLE_REPEATS = 0.01
_NOTABLE_DECAY = 1.03
_QUICK = BoostingSettings(learning_rate=0.2, n_iter_no_change=10, refit="leaves")


def table_warnings(data: Dataset, run: Run) -> list[str]:
    if data.n_rows < _FEWEST_ROWS:
        return []
    sample = data.take(data.rule.sample(data.n_rows, _MOST_ROWS))
    return [*_leaks(sample, run), *_repeats(data), *_decay_over_time(sample, run)]


def _explained_shares(codes: Array, data: Dataset, half: Array) -> Array:
    """For each row of `codes`, how much of the target's variance it explains.

    Each half of the table is predicted by the other's mean for the code, which is drawn toward the
    overall mean by one row's weight. Classes count as a column of zeros and ones each.
    """
    n_codes, weights = int(codes.max()) + 1, data.weights / data.weights.mean()
    cells = (2 * np.arange(len(codes))[:, None] + half) * n_codes + codes

    def sums(by_row: Array, n_slots: int = 1, slots: Array | int = 0) -> Array:
        repeated = np.broadcast_to(by_row, cells.shape).ravel()
        found = np.bincount(
            (cells * n_slots + slots).ravel(), repeated, len(codes) * 2 * n_codes * n_slots
        )
        return found.reshape(len(codes), 2, n_codes, n_slots)

    if data.n_classes:
        by_class = sums(weights, data.n_classes, data.target)
        shares = np.bincount(data.target, weights, data.n_classes) / weights.sum()
        support = by_class.sum(axis=3, keepdims=True)
        totals, variation = by_class - support * shares, weights.sum() * (1 - shares @ shares)
    else:
        target = data.strata / (np.abs(data.strata).max() or 1)
        target = target - np.average(target, weights=weights)
        support, totals, variation = sums(weights), sums(weights * target), weights @ target**2
    means = (totals / (support + 1))[:, ::-1]
    return np.asarray(
        (means * (2 * totals - support * means)).sum(axis=(1, 2, 3)) / (variation or 1)
    )


def _clues(data: Dataset, run: Run) -> Iterator[tuple[str, list[str], Array]]:
    """Ways to look at columns: which way, the columns' names, and a row of codes for each.

    Where several give a column away, the last is the one to tell.
    """
    features, n_outputs = data.features, max(1, data.n_classes)
    for column, codes in zip(features.schema.categories, features.codes, strict=True):
        if len(column.levels) * n_outputs <= _MOST_TALLIES:
            yield _VALUES, [column.name], codes[None]
            yield _GAPS, [column.name], codes[None] == MISSING_CODE
    names = [number.column for number in features.schema.numbers]
    # Fine bins would spread a rare class too thinly, and coarse ones blur an amount.
    bin_counts = sorted({_FEWEST_BINS, int(np.clip(data.n_rows // 20, _FEWEST_BINS, 255))})
    step = 1 + _CELLS_AT_ONCE // (data.n_rows + bin_counts[-1] * n_outputs)
    for first in range(0, len(names), step):
        own = slice(first, min(first + step, len(names)))
        numbers = features.numbers[:, own].T
        if data.n_classes:
            # An amount that only arises after the event, such as what was recovered of a bad loan.
            is_amount = np.fmax.reduce(np.abs(numbers), axis=1, keepdims=True) > _LARGEST_CODE
            yield _ZEROS, names[own], (numbers == 0) & is_amount
        for n_bins in bin_counts:
            yield _VALUES, names[own], binned_view(data, run, n_bins).dense[own, : data.n_rows]
        yield _GAPS, names[own], np.isnan(numbers)


def _clocks(data: Dataset) -> set[str]:
    """The columns that only tell the time by which the folds run. A trend is no leak."""
    if data.rule.times is None:
        return set()
    rises = np.diff(data.features.numbers[np.argsort(data.rule.times)], axis=0)
    numbers = data.features.schema.numbers
    return {numbers[at].column for at in np.flatnonzero((rises >= 0).all(axis=0))}


def _leaks(data: Dataset, run: Run) -> list[str]:
    half, clocks = SplitRule(groups=data.rule.groups).parts(data.strata, 2), _clocks(data)
    findings: dict[str, tuple[float, str]] = {}
    for way, names, codes in _clues(data, run):
        shares = _explained_shares(codes, data, half) if codes.any() else ()
        for name, share in zip(names, shares, strict=False):
            if share > _TELLING[way] and name not in clocks:
                findings[name] = share, way.format(quoted(name))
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
    remedy = "give --group an ID that they share"
    for text in features.schema.of_kind("text")[:1]:
        name = shlex.quote(text.name)
        remedy = f"keep them together with --group {name} --kind {name}=text"
    return [
        f"There are {counted(n_repeats, 'duplicate row')} ({n_repeats / data.n_rows:.0%}). If new "
        "rows will not repeat old ones like this, the scores are too good: remove the copies, or "
        f"{remedy}."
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
