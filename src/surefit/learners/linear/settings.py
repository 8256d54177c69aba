"""The settings of the linear models."""

from dataclasses import field
from typing import Annotated, Any, Literal

from msgspec import Meta

from surefit.core.settings import Count, NonNegative, Positive, Settings, settings

Ratio = Annotated[float, Meta(ge=0, le=1)]
Choices = Annotated[list[Positive], Meta(min_length=1)] | Literal["cv"]


@settings
class LinearSettings(Settings):
    """
    fit_intercept : bool, default=True
        Whether to fit a constant term. It is never penalised.
    standardize : bool, default=True
        Penalise, or descend on, the coefficients that dense numeric columns would have at unit
        variance, so that their units do not matter. False gives a penalty scikit-learn's meaning.
    """

    fit_intercept: bool = field(default=True, kw_only=True)
    standardize: bool = field(default=True, kw_only=True)


@settings
class LeastSquaresSettings(LinearSettings):
    """
    solver : {"exact", "gd", "sgd"}, default="exact"
        Solve outright, or descend the gradient of all rows, or that of small batches.
    learning_rate : float or None, default=None
        The step of "gd" and "sgd" on half the mean squared error. None derives it from the data.
    batch_size : int, default=32
        The rows behind each step of "sgd".
    tol : float or None, default=None
        "gd" stops when the gradient has shrunk to this share of its first size (1e-10 if None).
        "sgd" stops when ever smaller steps improve the loss by less than this share (1e-4).
    max_iter : int, default=10000
        The most passes of "gd" and "sgd" over the rows.
    """

    solver: Literal["exact", "gd", "sgd"] = field(default="exact", kw_only=True)
    learning_rate: Positive | None = field(default=None, kw_only=True)
    batch_size: Count = field(default=32, kw_only=True)
    tol: NonNegative | None = field(default=None, kw_only=True)
    max_iter: Count = field(default=10_000, kw_only=True)


@settings
class ExpansionSettings(Settings):
    """
    degree : int, default=2
        The most numeric columns, repeats included, that one term multiplies.
    interactions : bool, default=True
        Whether to multiply different columns. False leaves only each column's own powers.
    """

    degree: Count = 2
    interactions: bool = field(default=True, kw_only=True)


@settings
class PolynomialSettings(LeastSquaresSettings, ExpansionSettings):
    """ """


@settings
class PenaltySettings(LinearSettings):
    """
    cv : int, splitter or list of splits, default=5
        The folds that choose among several penalties. A number of them follows `groups` and
        `times`; a scikit-learn splitter, or pairs of training and test rows, are used as given.
    """

    cv: Any = field(default=5, kw_only=True)


@settings
class RidgeSettings(PenaltySettings):
    """
    alpha : float, list of floats or "cv", default=1.0
        The weight of the penalty in: sum of squared errors + alpha * sum of squared coefficients.
        Cross-validation chooses from a list, or with "cv" from a grid that suits the data.
    """

    alpha: NonNegative | Choices = 1.0


@settings
class LassoSettings(PenaltySettings):
    """
    alpha : float, list of floats or "cv", default=1.0
        The weight of the penalty in: half the mean squared error + alpha * penalty.
        Cross-validation chooses from a list, or with "cv" from a grid that suits the data.
    """

    alpha: NonNegative | Choices = 1.0


@settings
class ElasticNetSettings(LassoSettings):
    """
    l1_ratio : float, default=0.5
        The penalty is l1_ratio * sum of absolute coefficients + (1 - l1_ratio) * half the sum of
        their squares.
    """

    l1_ratio: Ratio = 0.5


@settings
class LogisticSettings(PenaltySettings):
    """
    C : float, list of floats or "cv", default=1.0
        The weight of the data in: C * sum of log losses + penalty. Infinity means no penalty.
        Cross-validation chooses from a list, or with "cv" from a grid that suits the data.
    l1_ratio : float, default=0.0
        The penalty is l1_ratio * sum of absolute coefficients + (1 - l1_ratio) * half the sum of
        their squares: 0 is L2, 1 is L1, and between them lies the elastic net.
    tol : float, default=1e-9
        Stop when a further step would lower the objective by less than this share.
    max_iter : int, default=1000
        The most steps that the solver takes.
    """

    C: Annotated[float, Meta(gt=0)] | Choices = 1.0
    l1_ratio: Ratio = field(default=0.0, kw_only=True)
    tol: Positive = field(default=1e-9, kw_only=True)
    max_iter: Count = field(default=1000, kw_only=True)
