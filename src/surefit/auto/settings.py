"""The settings of the comparison."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from surefit.auto.candidate import Effort
from surefit.core.settings import Positive, Settings, settings


@settings
class AutoSettings(Settings):
    """
    models : str, list of str or None, default=None
        Families or estimators to compare. None is all that suit the task.
    metric : str or None, default=None
        What ranks the models: "log_loss" (the default for classes), "auc", "accuracy",
        "balanced_accuracy", "f1", "brier"; "rmse" (the default for amounts), "mae", "r2".
    effort : {"fast", "default", "best"}, default="default"
        How many configurations to try. Each is a fixed amount of work, so a run repeats exactly.
    time_limit : float or None, default=None
        Seconds after which the best model so far is returned.
    folds : int or None, default=None
        Folds of cross-validation. None is 4, 5 or 8, by effort, and at most 6 past 100,000 rows.
    keep : {"blend", "best", "simplest"}, default="blend"
        What predicts: a blend of the models if that scores best, the best single model, or the
        simplest that is within noise of it.
    monotone : dict or None, default=None
        1 or "up" for each column with which the prediction may only rise, and -1 or "down" where
        it may only fall. With two classes that is the positive one's chance. Learners that cannot
        promise this are skipped.
    kinds : dict or None, default=None
        Column kinds by name, to overrule the inferred ones: "number", "category", "text", "date",
        "id" or "constant". The last two are not learned from.
    parameters : dict or None, default=None
        Parameters for the one estimator that `models` names.
    """

    models: str | list[str] | None = None
    metric: str | None = None
    effort: Effort = "default"
    time_limit: Positive | None = None
    folds: Annotated[int, Meta(ge=2, le=100)] | None = None
    keep: Literal["blend", "best", "simplest"] = "blend"
    monotone: dict[str, Literal[-1, 0, 1, "down", "up"]] | None = None
    kinds: dict[str, str] | None = None
    parameters: dict[str, Any] | None = None
