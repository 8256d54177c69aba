"""The settings of the multi-layer perceptron."""

from dataclasses import field
from typing import Annotated, Literal

from msgspec import Meta

from surefit.core.settings import Count, NonNegative, Positive, ProperShare, Settings, settings
from surefit.learners.neural.kernels.activations import Activation
from surefit.learners.optimisers import OptimiserName, ScheduleName

_Width = Annotated[int, Meta(ge=1, le=65_536)]
_BelowOne = Annotated[float, Meta(ge=0, lt=1)]


@settings
class NetworkSettings(Settings):
    """
    hidden_layer_sizes : int or sequence of int, default=(128, 128)
        The width of each hidden layer.
    activation : {"relu", "leaky_relu", "tanh", "logistic"}, default="relu"
        What the hidden units apply. The leaky ReLU has a slope of 0.01 below zero.
    solver : {"adam", "rmsprop", "momentum", "sgd"}, default="adam"
        The optimiser. "sgd" is plain, and "momentum" is SGD with momentum.
    learning_rate_init : float or None, default=None
        The rate at the top of the schedule. None suits the solver and the widths.
    learning_rate : {"cosine", "linear", "exponential", "invscaling", "constant"}, default="cosine"
        How the rate falls over `max_iter` epochs: to zero along a cosine or a line, to a
        hundredth, with the square root of the step, or not at all.
    max_iter : int or None, default=None
        Epochs. None is from 200 on small tables to 2 on tables of millions of rows.
    n_init : int or "auto", default="auto"
        Train from this many random starts, and keep the lowest validation loss, or training loss
        without early stopping. "auto" is 1, but up to 20 if a layer has at most 4 units and the
        fit is short. `partial_fit` has one start.
    batch_size : int or "auto", default="auto"
        Rows in each step, at most: an epoch is cut into equal batches. "auto" is from 32 on small
        tables to 256 on large ones.
    momentum : float, default=0.9
        The share of the velocity that each step keeps, for "momentum" and "adam" (its β₁).
    beta_2 : float, default=0.99
        The share of the mean squared gradient that each step keeps, for "adam" and "rmsprop".
    weight_decay : float or None, default=None
        Each step shrinks the weights by this share of its rate, as in AdamW. With None, a weight
        that gets no gradient fades over about 40 epochs or 1,000 steps, whichever is longer; but
        for "sgd", "momentum" and `partial_fit` it is 0.0001.
    alpha : float, default=0.0
        An L2 penalty as in scikit-learn: each batch's summed loss gains `alpha / 2` times the
        squared weights. Neither this nor `weight_decay` applies to biases and gains.
    dropout : float, default=0.1
        The share of hidden units that are silenced for each training row.
    batch_norm : bool, default=False
        Normalise each hidden unit's weighted sum over the batch, before its activation.
    early_stopping : bool or "auto", default="auto"
        Hold out rows by the split rule, and keep the epoch that scores best on them. "auto" does
        so if `max_iter` is None and there are at least 20 rows.
    validation_fraction : float, default=0.1
        The share of rows that early stopping holds out, up to about 50,000 rows. On a small table
        "auto" raises it to 25 rows, or a quarter of them if that is fewer.
    n_iter_no_change : int, default=20
        Stop after this many epochs without a better validation loss.
    average : bool, default=True
        Under early stopping, score and keep a running average of about the last five epochs'
        weights, which is less noisy than those of one epoch.
    standardize : bool, default=True
        Centre and scale numeric columns robustly, compress their far tails, and scale the target.
    embedding_size : int, default=8
        The inputs learned for each level of a category of more than 32 levels. With 0, every
        category is one-hot.
    numeric_bins : int or "auto", default="auto"
        Give the first layer a piecewise-linear embedding of each numeric column, with this many
        pieces, up to 31. 0 turns that off. "auto" is 8 or 16 if `standardize` is on and the
        table has at least 500 rows and at most 64 numeric columns.
    """

    hidden_layer_sizes: _Width | Annotated[tuple[_Width, ...], Meta(min_length=1)] = (128, 128)
    activation: Activation = "relu"
    solver: OptimiserName = "adam"
    learning_rate_init: Positive | None = None
    learning_rate: ScheduleName = "cosine"
    max_iter: Count | None = None
    n_init: Count | Literal["auto"] = field(default="auto", kw_only=True)
    batch_size: Count | Literal["auto"] = "auto"
    momentum: _BelowOne = 0.9
    beta_2: _BelowOne = 0.99
    weight_decay: NonNegative | None = None
    alpha: NonNegative = 0.0
    dropout: _BelowOne = 0.1
    batch_norm: bool = False
    early_stopping: bool | Literal["auto"] = "auto"
    validation_fraction: ProperShare = 0.1
    n_iter_no_change: Count = 20
    average: bool = True
    standardize: bool = True
    embedding_size: Annotated[int, Meta(ge=0, le=1024)] = 8
    numeric_bins: Annotated[int, Meta(ge=0, le=31)] | Literal["auto"] = "auto"


@settings
class NetworkRegressorSettings(NetworkSettings):
    """
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson"}
        Squared error, the default, predicts the mean and absolute error the median. Huber's loss
        turns from squared to absolute at errors of one spread of the target. Poisson is for counts.
    quantile : float, default=0.5
        The quantile that the quantile loss predicts.
    """

    loss: Literal["squared_error", "absolute_error", "huber", "quantile", "poisson"] = field(
        default="squared_error", kw_only=True
    )
    quantile: ProperShare = field(default=0.5, kw_only=True)
