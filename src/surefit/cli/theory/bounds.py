"""surefit theory sample-complexity, bound and holdout-bound"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from surefit import theory
from surefit.cli import console
from surefit.cli.options import AsJson, model_file
from surefit.cli.reading import reads_a_file
from surefit.cli.theory.shared import option
from surefit.core.errors import InputError, counted, quoted

Delta = Annotated[float, option("D", "The chance that the guarantee fails.", "--delta")]
Hypotheses = Annotated[str | None, option("N", "The size of a finite class: 1000, 1e6 or 3^20.")]
VcDimension = Annotated[int | None, option("N", "The VC dimension of the class.")]
Form = Annotated[
    str, option("FORM", "proved, or textbook, which drops constants and is no guarantee.", "--form")
]


def sample_complexity(
    epsilon: Annotated[float, option("E", "The error to stay within.", "--epsilon")],
    delta: Delta = 0.05,
    hypotheses: Hypotheses = None,
    vc_dimension: VcDimension = None,
    agnostic: Annotated[
        bool, typer.Option("--agnostic", help="Do not assume that some hypothesis is perfect.")
    ] = False,
    form: Form = "proved",
    as_json: AsJson = False,
) -> None:
    """Say how many examples are enough to learn."""
    capacity = _capacity(hypotheses, vc_dimension, form)
    size = theory.sample_complexity(epsilon=epsilon, delta=delta, agnostic=agnostic, **capacity)
    _print(size, {"examples": int(size), "unrounded": size.unrounded}, as_json)


def generalization_bound(
    train_error: Annotated[float, option("RATE", "The error rate on the training rows.")],
    n: Annotated[int, option("N", "The number of training rows.", "--n", "-n")],
    delta: Delta = 0.05,
    hypotheses: Hypotheses = None,
    vc_dimension: VcDimension = None,
    form: Form = "proved",
    as_json: AsJson = False,
) -> None:
    """Bound the true error, from the training error."""
    capacity = _capacity(hypotheses, vc_dimension, form)
    bound = theory.generalization_bound(train_error=train_error, n=n, delta=delta, **capacity)
    _print(bound, {"bound": float(bound), "vacuous": bound.is_vacuous}, as_json)


@reads_a_file
def holdout_bound(
    model: Annotated[
        Path | None, typer.Argument(metavar="[MODEL]", help="A classifier's file.")
    ] = None,
    data: Annotated[Path | None, typer.Argument(metavar="[DATA]", help="Its test rows.")] = None,
    target: Annotated[
        str | None, option("COL", "The labels, if not as in training.", "--target")
    ] = None,
    errors: Annotated[int | None, option("K", "Without files: how many rows were wrong.")] = None,
    n: Annotated[int | None, option("N", "Without files: the test rows.", "--n", "-n")] = None,
    delta: Delta = 0.05,
    as_json: AsJson = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Bound the true error exactly, from a test set."""
    if model and data and errors is None and n is None:
        errors, n = _count_errors(model, data, target, reading)
        console.note(f"Wrong on {errors:,} of {counted(n, 'row')}.")
    elif model or errors is None or n is None:
        raise InputError("Give either a model and its test rows, or --errors and --n.")
    bound = theory.holdout_bound(errors=errors, n=n, delta=delta)
    numbers = {"bound": float(bound), "vacuous": bound.is_vacuous, "errors": errors, "n": n}
    _print(bound, numbers, as_json)


def _count_errors(
    path: Path, data: Path, target: str | None, reading: dict[str, Any]
) -> tuple[int, int]:
    from surefit.api.evaluation import count_errors
    from surefit.api.files import load

    model = load(model_file(path))
    if not hasattr(model, "classes_"):
        raise InputError(f"The bound is on a rate of wrong labels, but {path} predicts amounts.")
    with console.progress():
        n_errors, n_rows, repairs = count_errors(model, data, target, reading)
    console.warn(*repairs)
    return n_errors, n_rows


def _capacity(hypotheses: str | None, vc_dimension: int | None, form: str) -> dict[str, Any]:
    count = None
    if hypotheses is not None:
        spelled = re.fullmatch(r"(\d{1,100})(?:(\^|e)(\d{1,5}))?", re.sub("[,_]", "", hypotheses))
        if not spelled:
            raise InputError(f"--hypotheses takes 1000, 1e6 or 3^20, not {quoted(hypotheses)}.")
        base, exponent = int(spelled[1]), int(spelled[3] or 0)
        count = base**exponent if spelled[2] == "^" else base * 10**exponent
    return {"hypotheses": count, "vc_dimension": vc_dimension, "form": form}


def _print(bound: Any, numbers: dict[str, Any], as_json: bool) -> None:
    if as_json:
        about = {name: getattr(bound, name) for name in ("statement", "formula", "source")}
        console.print_json(numbers | {"guarantee": bound.is_guarantee} | about)
    else:
        console.lines(repr(bound).splitlines())
