"""The partitions of Dask frames and arrays: listing them, answering for each, gathering them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import dask
import numpy as np
import pandas as pd

from surefit.table import frames

Answer = Callable[[Any, Any], Any]


def _is_array(collection: Any) -> bool:
    return hasattr(collection, "rechunk")


def partitions_of(collection: Any, *, is_alone: bool = True) -> list[Any]:
    """Unless it `is_alone`, its graph stays as it is, to be shared with those of the others.

    Optimised apart, X and y of one frame would each merge its files into partitions differently,
    and each make a shuffle of its own, which leaves their rows in different orders.
    """
    if not _is_array(collection):
        return list(collection.to_delayed(optimize_graph=is_alone))
    if collection.ndim == 2 and collection.numblocks[1] > 1:
        collection = collection.rechunk({1: -1})
    return list(collection.to_delayed(optimize_graph=is_alone).ravel())


def blank_of(collection: Any) -> Any:
    """The columns of a Dask frame or array, with no rows."""
    if _is_array(collection):
        return frames.as_table(np.empty((0, *map(int, collection.shape[1:])), collection.dtype))
    return frames.as_table(dask.dataframe.utils.make_meta(collection))


def first_row_of(collection: Any) -> Any:
    for partition in partitions_of(collection):
        if len(row := partition[:1].compute()):
            break
    return row


def by_partition(answer: Answer, model: Any, table: Any, example: Any) -> Any:
    """A Dask array of `answer(model, partition)`, whose rows are like the array `example`'s."""
    import dask.array

    blank, partitions = example[:0], partitions_of(table)
    lengths = table.chunks[0] if _is_array(table) else [np.nan] * len(partitions)
    tasks = _for_each(functools.partial(_answer_or, blank, answer), model, partitions)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(task, (length, *blank.shape[1:]), meta=blank)
            for task, length in zip(tasks, lengths, strict=True)
        ]
    )


def gathered(values: Sequence[Any]) -> list[Any]:
    """The values, with the Dask collections among them brought here by one computation."""
    return _gathered_with([], values)[1]


def answered_beside(answer: Answer, model: Any, table: Any, others: Sequence[Any]) -> list[Any]:
    """From one computation: the table without its columns, the answers for it, and `others`."""
    partitions = partitions_of(table, is_alone=not any(map(frames.is_dask, others)))
    tasks = _for_each(functools.partial(_rows_and_answer, answer), model, partitions)
    found, others = _gathered_with(tasks, others)
    pieces, answers = zip(*found, strict=True)
    rows = np.concatenate(pieces) if _is_array(table) else pd.concat(pieces)
    return [rows, np.concatenate([each for each in answers if len(each)] or answers), *others]


def _for_each(answer: Answer, model: Any, partitions: Sequence[Any]) -> list[Any]:
    shared = dask.delayed(model, traverse=False, pure=False)
    return [dask.delayed(answer, pure=False)(shared, partition) for partition in partitions]


def _answer_or(blank: Any, answer: Answer, model: Any, partition: Any) -> Any:
    return answer(model, partition) if len(partition) else blank


def _rows_and_answer(answer: Answer, model: Any, partition: Any) -> tuple[Any, Any]:
    rows = partition[:, :0].copy() if isinstance(partition, np.ndarray) else partition[[]]
    return rows, _answer_or(np.empty(0), answer, model, partition)


def _gathered_with(tasks: list[Any], values: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    lazy = [each for each in values if frames.is_dask(each)]
    is_alone = len(lazy) == 1 and not tasks
    found, *pieces = dask.compute(tasks, *(partitions_of(each, is_alone=is_alone) for each in lazy))
    wholes = map(_joined, lazy, pieces)
    return found, [next(wholes) if frames.is_dask(each) else each for each in values]


def _joined(collection: Any, pieces: list[Any]) -> Any:
    if _is_array(collection):
        return np.concatenate(pieces)
    # Dask's own way keeps a category one, though its partitions have different levels.
    join, arguments = collection.__dask_postcompute__()
    return join(pieces, *arguments)
