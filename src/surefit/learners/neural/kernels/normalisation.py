"""Batch normalisation of a strip of units. Tiles pool their sums through their `tallies`."""

from typing import Any

from surefit.learners.neural.kernels.blocks import line_of, set_line, sum_of_lines, zeros
from surefit.learners.neural.kernels.network import BIAS, GAIN, MEAN, VARIANCE
from surefit.learners.neural.kernels.workspace import Batch, count_rows, count_tiles
from surefit.runtime.kernel import Array, kernel
from surefit.runtime.simd import square_root

_VARIANCE_FLOOR = 1e-5
# Each batch has this share in the running moments.
_FRESH_SHARE = 0.1


@kernel(inline=True)
def tally_moments(block: Array, n_rows: int, tallies: Array) -> None:
    """The tile's means, and its sums of squares about them."""
    mean, squares = zeros(), zeros()
    for row in range(n_rows):
        mean += line_of(block, row)
    mean /= n_rows
    for row in range(n_rows):
        offset = line_of(block, row) - mean
        squares += offset * offset
    set_line(tallies, 0, mean)
    set_line(tallies, 1, squares)


@kernel
def _batch_moments(tallies: Array, batch: Batch) -> tuple[Any, Any]:
    """The mean and variance of the units over the batch, from its tiles' tallies."""
    mean, squares, n_merged = zeros(), zeros(), 0
    for tile in range(count_tiles(batch)):
        n_rows = count_rows(batch, tile)
        gap, share = line_of(tallies[tile], 0) - mean, n_rows / (n_merged + n_rows)
        mean += gap * share
        squares += line_of(tallies[tile], 1) + gap * gap * (share * n_merged)
        n_merged += n_rows
    return mean, squares / n_merged


@kernel(inline=True)
def _inverse_spread(variance: Any) -> Any:
    return 1 / square_root(variance + _VARIANCE_FLOOR)


@kernel
def normalise(
    block: Array, normalised: Array, units: Array, tallies: Array, batch: Batch, tile: int
) -> None:
    """Normalise a block and apply the gains. `normalised` keeps it as it was between the two."""
    mean, variance = line_of(units, MEAN), line_of(units, VARIANCE)
    if batch.is_training:
        mean, variance = _batch_moments(tallies, batch)
    factor = _inverse_spread(variance)
    for row in range(count_rows(batch, tile)):
        values = (line_of(block, row) - mean) * factor
        set_line(normalised, row, values)
        set_line(block, row, values * line_of(units, GAIN))


@kernel
def through_normalisation(
    deltas: Array,
    normalised: Array,
    units: Array,
    tallies: Array,
    gradient_tallies: Array,
    batch: Batch,
    tile: int,
) -> None:
    factor = line_of(units, GAIN) * _inverse_spread(_batch_moments(tallies, batch)[1])
    # Every row moves the batch's mean and variance, and through them every other row.
    through_mean = sum_of_lines(gradient_tallies, count_tiles(batch), BIAS) / len(batch.rows)
    through_variance = sum_of_lines(gradient_tallies, count_tiles(batch), GAIN) / len(batch.rows)
    for row in range(count_rows(batch, tile)):
        own = line_of(deltas, row) - through_mean - line_of(normalised, row) * through_variance
        set_line(deltas, row, own * factor)


@kernel
def follow_moments(units: Array, tallies: Array, batch: Batch, n_earlier_steps: int) -> None:
    """Move the running moments, which prediction uses, towards the batch's."""
    mean, variance = _batch_moments(tallies, batch)
    variance *= len(batch.rows) / max(len(batch.rows) - 1, 1)
    fresh = max(_FRESH_SHARE, 1 / (n_earlier_steps + 1))
    set_line(units, MEAN, line_of(units, MEAN) * (1 - fresh) + mean * fresh)
    set_line(units, VARIANCE, line_of(units, VARIANCE) * (1 - fresh) + variance * fresh)
