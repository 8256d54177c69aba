"""The settings of the support vector machines."""

from dataclasses import field
from typing import Annotated, Any, Literal

from msgspec import Meta

from surefit.core.settings import (
    ClassWeightSettings,
    Count,
    NonNegative,
    Positive,
    Settings,
    settings,
)
from surefit.learners.svm.matrices.functions import MOST_DEGREE

_Grid = Annotated[list[Positive], Meta(min_length=1)]
_Finite = Annotated[float, Meta(gt=-1e300, lt=1e300)]


@settings
class KernelSettings(Settings):
    """
    C : float, "cv" or list of float, default=1.0
        The weight of the data in: C * sum of slacks + |w|² / 2. Infinity asks a classifier for a
        hard margin. Cross-validation chooses from a list; "cv" is [0.1, 1, 10, 100].
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"}, default="rbf"
        exp(-gamma |x - z|²), x·z, (gamma x·z + coef0)^degree or tanh(gamma x·z + coef0). With
        "precomputed", X holds kernel values, with a column for each training row.
    gamma : float, "scale", "auto", "cv" or list of float, default="scale"
        "scale" is 1 / (number of terms * their variance) and "auto" is 1 / number of terms.
        Cross-validation chooses from a list; "cv" is "scale" times [1/16, 1/4, 1, 4].
    degree : int, default=3
        Of the polynomial kernel.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    standardize : bool, default=True
        Give dense numeric columns, and a regression's target, mean 0 and variance 1 first. False
        gives every parameter scikit-learn's meaning.
    rank : int, "auto" or None, default="auto"
        None solves exactly. A number asks for the approximate mode, on the kernel values of that
        many rows. "auto" is exact up to 100,000 rows; beyond, it takes 512 and warns.
    tol : float, default=1e-3
        Stop when no pair of rows violates the optimality conditions by more, as in LIBSVM.
    max_iter : int or None, default=None
        The most steps, each on one pair of rows. None is 1,000 a row, and at least 50 million.
    cv : int, splitter or list of splits, default=5
        The folds that choose C and gamma. A number of them follows `groups` and `times`.
    cache_size : float, default=1024
        Megabytes of kernel values that one problem may keep. They are claimed only when used.
    """

    C: Annotated[float, Meta(gt=0)] | Literal["cv"] | _Grid = 1.0
    kernel: Literal["rbf", "linear", "poly", "sigmoid", "precomputed"] = "rbf"
    gamma: Positive | Literal["scale", "auto", "cv"] | _Grid = "scale"
    degree: Annotated[int, Meta(ge=0, le=MOST_DEGREE)] = 3
    coef0: _Finite = 0.0
    standardize: bool = True
    rank: Annotated[int, Meta(ge=1, le=8192)] | Literal["auto"] | None = "auto"
    tol: Positive = 1e-3
    max_iter: Count | None = None
    cv: Any = 5
    cache_size: Annotated[float, Meta(gt=0, le=1e9)] = 1024


@settings
class SVCSettings(KernelSettings, ClassWeightSettings):
    # A dataclass without a docstring would get its signature as one.
    """ """


@settings
class SVRSettings(KernelSettings):
    """
    epsilon : float, default=0.1
        Errors up to this size cost nothing. With `standardize` it is in standard deviations of y.
    """

    epsilon: NonNegative = field(default=0.1, kw_only=True)


@settings
class LinearMachineSettings(Settings):
    """
    C : float, default=1.0
        The weight of the data in: C * sum of losses + |w|² / 2.
    fit_intercept : bool, default=True
        Whether to fit a constant term. As in LIBLINEAR, it is penalised with the coefficients.
    standardize : bool, default=True
        Give dense numeric columns, and a regression's target, mean 0 and variance 1 first. False
        gives every parameter scikit-learn's meaning.
    tol : float, default=1e-4
        Stop when the duality gap proves the objective to be within this share of its minimum.
    max_iter : int, default=1000
        The most Newton steps or, with many terms, passes over all rows.
    """

    C: Positive = 1.0
    fit_intercept: bool = field(default=True, kw_only=True)
    standardize: bool = field(default=True, kw_only=True)
    tol: Positive = field(default=1e-4, kw_only=True)
    max_iter: Count = field(default=1000, kw_only=True)


@settings
class LinearSVCSettings(LinearMachineSettings, ClassWeightSettings):
    """
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        The slack, squared or as it is.
    """

    loss: Literal["squared_hinge", "hinge"] = "squared_hinge"


@settings
class LinearSVRSettings(LinearMachineSettings):
    """
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        The error beyond epsilon, as it is or squared.
    epsilon : float, default=0.0
        Errors up to this size cost nothing. With `standardize` it is in standard deviations of y.
    """

    loss: Literal["epsilon_insensitive", "squared_epsilon_insensitive"] = "epsilon_insensitive"
    epsilon: NonNegative = 0.0
