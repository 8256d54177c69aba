"""What the settings come to on one table."""

import numpy as np

from surefit.core.errors import InputError
from surefit.learners.neural.architecture import Architecture
from surefit.learners.neural.encoder import InputEncoder
from surefit.learners.neural.kernels.steps import Rules
from surefit.learners.neural.settings import NetworkSettings
from surefit.learners.optimisers import OPTIMISERS, SCHEDULES, Optimiser, Schedule
from surefit.learners.stopping import stopping_split
from surefit.runtime.pool import free_memory
from surefit.runtime.run import Run
from surefit.table.dataset import Dataset

_FEWEST_ROWS_TO_HOLD_OUT = 20
# On a small table, a few validation rows cannot tell when the network begins to overfit.
_WANTED_VALIDATION_ROWS, _LARGEST_AUTOMATIC_SHARE = 25, 0.25
_EPOCHS_TO_FORGET, _FEWEST_STEPS_TO_FORGET, _SLIGHT_DECAY = 40, 1000, 1e-4
_NARROW, _MOST_STARTS = 4, 20
# An epoch's fixed cost, in the rows that a narrow network would learn from meanwhile.
_EPOCH_IN_ROWS = 200
_RATE_CUT = 0.1
_RATES = {"adam": 2e-3, "rmsprop": 1e-3, "momentum": 0.02, "sgd": 0.1}
# The parameters, the optimiser's two memories, gradients, and the copies that an epoch keeps.
_BYTES_PER_CELL = 4 * 8


def validation_split(
    data: Dataset, settings: NetworkSettings, run: Run
) -> tuple[Dataset, Dataset] | None:
    suits = settings.max_iter is None and data.n_rows >= _FEWEST_ROWS_TO_HOLD_OUT
    share = settings.validation_fraction
    if settings.early_stopping == "auto":
        share = max(share, min(_WANTED_VALIDATION_ROWS / data.n_rows, _LARGEST_AUTOMATIC_SHARE))
    return stopping_split(data, run, settings.early_stopping, suits, share)


def count_epochs(n_rows: int, settings: NetworkSettings, row_visits: int) -> int:
    return int(settings.max_iter or np.clip(row_visits // n_rows, 2, 200))


def count_starts(n_rows: int, n_epochs: int, settings: NetworkSettings, row_visits: int) -> int:
    """A narrow layer has no spare unit to make up for one that starts badly."""
    if settings.n_init != "auto":
        return int(settings.n_init)
    if min(hidden_widths(settings)) > _NARROW:
        return 1
    return int(np.clip(row_visits // (n_epochs * (n_rows + _EPOCH_IN_ROWS)), 1, _MOST_STARTS))


def batch_size_for(n_rows: int, settings: NetworkSettings) -> int:
    wanted = settings.batch_size
    size = min(n_rows, int(np.clip(n_rows // 32, 32, 256) if wanted == "auto" else wanted))
    if settings.batch_norm and size < 2:
        raise InputError("Batch normalisation needs batches of more than 1 sample.")
    return size


def count_pieces(data: Dataset, settings: NetworkSettings) -> int:
    """The pieces of each numeric embedding."""
    if settings.numeric_bins != "auto":
        return int(settings.numeric_bins)
    n_numbers = data.features.numbers.shape[1]
    if not settings.standardize or data.n_rows < 500 or n_numbers > 64:
        return 0
    return 8 if data.n_rows < 20_000 or n_numbers > 32 else 16


def architecture_for(
    encoder: InputEncoder, n_outputs: int, settings: NetworkSettings
) -> Architecture:
    levels = [len(each.codes) for each in encoder.design.sparse_indicators]
    level_counts = tuple(levels if settings.embedding_size else ())
    architecture = Architecture(
        n_plain_inputs=encoder.n_plain_inputs,
        level_counts=level_counts,
        embedding_size=int(settings.embedding_size),
        n_sparse=encoder.n_sparse_terms - sum(level_counts),
        hidden=hidden_widths(settings),
        n_outputs=n_outputs,
        activation=settings.activation,
        normalises=bool(settings.batch_norm),
    )
    needed = architecture.n_cells * _BYTES_PER_CELL
    if needed > 1 << 28 and needed > free_memory():
        raise InputError(
            f"Training {sum(architecture.layer_parameters):,} parameters needs about "
            f"{needed / 1e9:,.1f} GB, more than is free. Use narrower layers or fewer columns."
        )
    return architecture


def require_same_network(architecture: Architecture, settings: NetworkSettings) -> None:
    asked = hidden_widths(settings), settings.activation, settings.batch_norm
    if asked != (architecture.hidden, architecture.activation, architecture.normalises):
        raise InputError(
            "hidden_layer_sizes, activation and batch_norm cannot change between calls of "
            "partial_fit. Set them back, or start again with fit."
        )


def hidden_widths(settings: NetworkSettings) -> tuple[int, ...]:
    return tuple(np.atleast_1d(settings.hidden_layer_sizes).tolist())


def share_in_average(epoch: int, n_epochs: int, settings: NetworkSettings) -> float:
    """An epoch's share in the running average of the weights.

    The first epochs are soon out of date, and so is every epoch of a short schedule.
    """
    return min(1.0, max(0.2, 2 / (epoch + 1), 10 / n_epochs)) if settings.average else 1.0


def rules_for(
    settings: NetworkSettings,
    n_batches: int,
    n_epochs: int | None,
    seed: int,
    n_recoveries: int = 0,
) -> Rules:
    """`n_epochs` is None for a stream, which has no last step for the rate to fall towards."""
    usual = _RATES[settings.solver] * min(1.0, (128 / max(hidden_widths(settings))) ** 0.5)
    rate, shape = float(settings.learning_rate_init or usual), settings.learning_rate
    if n_recoveries:
        # The highest rate that does not diverge is seldom a good one.
        rate = min(rate, usual / _RATE_CUT) * _RATE_CUT**n_recoveries
    if n_epochs is None and shape != "invscaling":
        shape = "constant"
    decay = settings.weight_decay
    if decay is None:
        steps_to_forget = max(_FEWEST_STEPS_TO_FORGET, _EPOCHS_TO_FORGET * n_batches)
        is_adaptive = settings.solver in ("adam", "rmsprop")
        decay = 1 / (rate * steps_to_forget) if is_adaptive and n_epochs else _SLIGHT_DECAY
    return Rules(
        Optimiser(OPTIMISERS[settings.solver], float(settings.momentum), float(settings.beta_2)),
        Schedule(SCHEDULES[shape], rate, n_batches * (n_epochs or 1)),
        float(settings.alpha),
        float(decay),
        float(settings.dropout),
        seed,
    )
