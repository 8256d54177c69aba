"""Multi-layer perceptrons: speed with everything alike, then quality at each one's defaults."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from sklearn import compose, feature_extraction, impute, neural_network, pipeline, preprocessing

import surefit
from benchmarks import data
from benchmarks.data import Problem
from benchmarks.harness import OURS, THREADS, Case, Options, held_out_loss, run_cases, timed
from surefit.learners.neural.kernels import blocks, products
from surefit.runtime.kernel import kernel
from surefit.runtime.memory import aligned
from surefit.runtime.simd import load, store

_RATE, _EPOCHS = 1e-3, 5
# Up to this width, PyTorch can be faster on one thread than on several.
_NARROW = 128
# Both sides train on no more, because scikit-learn needs minutes for the one longer table.
_MOST_ROWS = 50_000


class TorchNetwork:
    """A bare training loop: tensors in memory, no data loader, fused Adam, subnormals flushed."""

    def __init__(self, widths: tuple[int, ...], batch: int, n_classes: int, threads: int) -> None:
        self.widths, self.batch, self.n_classes, self.threads = widths, batch, n_classes, threads

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        torch.set_num_threads(self.threads)
        torch.set_flush_denormal(True)
        torch.manual_seed(0)
        layers = []
        for shape in itertools.pairwise([X.shape[1], *self.widths, max(1, self.n_classes)]):
            layers += [torch.nn.Linear(*shape), torch.nn.ReLU(inplace=True)]
            torch.nn.init.xavier_uniform_(layers[-2].weight)
        self.network = torch.nn.Sequential(*layers[:-1])
        optimiser = torch.optim.Adam(self.network.parameters(), _RATE, fused=True)
        loss = torch.nn.CrossEntropyLoss() if self.n_classes else torch.nn.MSELoss()
        X, y = torch.from_numpy(X), torch.from_numpy(y if self.n_classes else y[:, None])
        for _ in range(_EPOCHS):
            order = torch.randperm(len(y))
            for rows, answers in zip(X[order].split(self.batch), y[order].split(self.batch)):  # noqa: B905
                optimiser.zero_grad()
                loss(self.network(rows), answers).backward()
                optimiser.step()
        torch.set_flush_denormal(False)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Amounts, or class probabilities. Blocks of rows keep the activations in cache."""
        torch.set_num_threads(self.threads)
        with torch.inference_mode():
            scores = torch.cat([self.network(rows) for rows in torch.from_numpy(X).split(2048)])
            return (scores.softmax(1) if self.n_classes else scores[:, 0]).numpy()


def contenders(
    widths: tuple[int, ...], batch: int, problem: Problem
) -> dict[str, Callable[[], Any]]:
    name = "MLPClassifier" if problem.n_classes else "MLPRegressor"
    alike = {"batch_size": batch, "max_iter": _EPOCHS, "alpha": 0.0, "beta_2": 0.999}
    alike |= {"learning_rate": "constant", "learning_rate_init": _RATE, "random_state": 0}
    plain = {"dropout": 0.0, "weight_decay": 0.0, "standardize": False, "n_jobs": THREADS}
    entries = {
        OURS: partial(getattr(surefit, name), widths, **alike, **plain),
        "scikit-learn": partial(getattr(neural_network, name), hidden_layer_sizes=widths, **alike),
        "PyTorch": partial(TorchNetwork, widths, batch, problem.n_classes, THREADS),
    }
    if THREADS > 1 and max(widths) <= _NARROW:
        entries["PyTorch, 1 thread"] = partial(TorchNetwork, widths, batch, problem.n_classes, 1)
    return entries


def in_float32(make: Callable[[], Problem]) -> Problem:
    """The peers are fastest in float32, and need a target of unit scale."""
    X, y, X_test, y_test, n_classes = make()
    if not n_classes:
        y, y_test = (((each - y.mean()) / y.std()).astype(np.float32) for each in (y, y_test))
    return Problem(X.astype(np.float32), y, X_test.astype(np.float32), y_test, n_classes)


def _speed_cases() -> list[Case]:
    synthetic = partial(data.synthetic, 30_000, 28, 2)
    runs = [("synthetic 30,000 × 28", synthetic, width, 256) for width in (64, 128, 256, 512)]
    real = [("california_housing", 64, 32), ("adult", 128, 256), ("letter", 256, 128)]
    real.append(("mnist_5k", 512, 256))
    runs += [
        (name, partial(data.as_numbers, name), width, batch)
        for name, width, batch in real
        if name in data.real_tables()
    ]
    return [
        Case(
            f"{name}, {width}×{width}, batch {batch}",
            partial(in_float32, make),
            partial(contenders, (width, width), batch),
            is_large=width > 256,
        )
        for name, make, width, batch in runs
    ]


def _with_calendar_parts(frame: pl.DataFrame) -> Any:
    dates = pl.col(pl.Datetime, pl.Date).cast(pl.Datetime)
    parts = {"day": dates.dt.ordinal_day(), "weekday": dates.dt.weekday(), "hour": dates.dt.hour()}
    frame = frame.with_columns(part.name.suffix(f" {name}") for name, part in parts.items())
    return frame.with_columns(dates.dt.epoch("d"), pl.col(pl.Boolean).cast(pl.Int8)).to_pandas()


def prepared_peer(problem: Problem) -> Any:
    """scikit-learn's MLP with early stopping, behind imputing, scaling, one-hot and TF-IDF."""
    words = problem.X.select(pl.col(pl.String))
    texts = [column.name for column in words if column.n_unique() > len(column) / 2]
    levels = [name for name in words.columns if name not in texts]
    numbers = pipeline.make_pipeline(
        impute.SimpleImputer(add_indicator=True), preprocessing.StandardScaler()
    )
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), levels),
        *((feature_extraction.text.TfidfVectorizer(min_df=2), name) for name in texts),
        remainder=numbers,
    )
    network = neural_network.MLPClassifier(early_stopping=True, random_state=0)
    if not problem.n_classes:
        network = compose.TransformedTargetRegressor(
            neural_network.MLPRegressor(early_stopping=True, random_state=0),
            transformer=preprocessing.StandardScaler(),
        )
    dates = preprocessing.FunctionTransformer(_with_calendar_parts)
    return pipeline.make_pipeline(dates, columns, network)


def our_defaults(problem: Problem) -> Any:
    return surefit.MLPClassifier() if problem.n_classes else surefit.MLPRegressor()


def loss_and_seconds(make: Callable[[Problem], Any], problem: Problem) -> tuple[float, float]:
    model = make(problem)
    seconds, _ = timed(lambda: model.fit(problem.X, problem.y))
    predict = model.predict_proba if problem.n_classes else model.predict
    return held_out_loss(problem, predict(problem.X_test)), seconds


def _compare_defaults(options: Options) -> None:
    names = [
        name
        for name, entry in data.real_tables().items()
        if options.only in f"defaults on {name}" and not (options.quick and entry["rows"] > 10_000)
    ]
    if not names:
        return
    print("\nAt the defaults: held-out log loss or RMSE\n")
    print("| table | surefit | scikit-learn | fit s | scikit-learn's |\n|---|--:|--:|--:|--:|")
    n_won = 0
    for name in names:
        problem = data.raw(name)
        problem = problem._replace(X=problem.X[:_MOST_ROWS], y=problem.y[:_MOST_ROWS])
        ours, theirs = (loss_and_seconds(make, problem) for make in (our_defaults, prepared_peer))
        n_won += ours[0] < theirs[0]
        print(
            f"| {name} | {ours[0]:.5g} | {theirs[0]:.5g} | {ours[1]:.2f} | {theirs[1]:.2f} |",
            flush=True,
        )
    print(f"\nsurefit has the lower loss on {n_won} of {len(names)}.")


@kernel
def _multiply_and_add(cells: np.ndarray, n_times: int) -> None:
    """Enough independent sums to keep the arithmetic busy, and nothing to load."""
    some, others, factor = load(cells, 0, 64), load(cells, 64, 32), cells[-1]
    for _ in range(n_times):
        some, others = some * factor + factor, others * factor + factor
    store(cells, 0, some)
    store(cells, 64, others)


@kernel
def _multiply_blocks(
    factors: np.ndarray, masks: np.ndarray, result: np.ndarray, n_times: int
) -> None:
    for turn in range(n_times):
        own, other = turn % len(masks), (turn + 1) % len(masks)
        products.multiply(factors[own], masks[own], 64, factors[other], result, False)


def _block_products(share: float) -> tuple[float, Callable[[], Any]]:
    factors, masks = aligned((16, blocks.BLOCK), np.float32), np.empty((16, 64), np.uint64)
    factors[:] = np.random.default_rng(0).random(factors.shape) < share
    for block, own_masks in zip(factors, masks, strict=True):
        products.mark_rows(block, 64, own_masks)
    result = aligned((blocks.BLOCK,), np.float32)
    work = partial(_multiply_blocks, factors, masks, result, 4000)
    return 4000 * 64**3 * float(factors.mean()), work


def _compare_with_peak() -> None:
    torch.set_num_threads(1)
    cells, rows, weights = np.full(96, 0.5, np.float32), torch.ones(256, 512), torch.ones(512, 512)
    multiplications = {
        "multiply-adds in registers": (96 * 10**7, partial(_multiply_and_add, cells, 10**7)),
        "PyTorch's product": (20 * 256 * 512**2, lambda: [rows @ weights for _ in range(20)]),
        "surefit's product, no zeros": _block_products(1),
        "surefit's product, 60% zeros, which are not counted": _block_products(0.4),
    }
    print("\nOne core's float32 arithmetic\n\n| work | GFLOP/s |\n|---|--:|")
    for name, (count, work) in multiplications.items():
        print(f"| {name} | {2e-9 * count / min(timed(work)[0] for _ in range(5)):.0f} |")


def main(options: Options) -> None:
    if cases := [case for case in _speed_cases() if options.only in case.name]:
        run_cases(f"Networks, {_EPOCHS} epochs of Adam", cases, options)
    _compare_defaults(options)
    if options.only in "peak":
        _compare_with_peak()
