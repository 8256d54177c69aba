"""The words of a text that push its row furthest toward a class, or up, or down.

Any model can be asked, since it is only shown the row with some of its words deleted. The words are
put back one at a time, in a few fixed orders and their reverses, and each is credited with the
change in score. That estimates its Shapley value. Deleting one word from the whole text would show
little, because the others are often enough to decide.
"""

import itertools
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import scipy.sparse
from scipy.special import logsumexp

from surefit.explain.players import players_of
from surefit.learners.model import Model
from surefit.runtime.kernel import Array
from surefit.runtime.run import Run
from surefit.table.features import Features
from surefit.table.text import word_presence

# Of a longer text, only the words that push hardest on their own are put back.
_MOST_WORDS = 24
_N_ORDERS = 2
_CHARACTERS_PER_BLOCK = 20_000
_TURNS = np.random.default_rng(0).random((_N_ORDERS, _MOST_WORDS))
_PUNCTUATION = string.punctuation.replace("$", "").replace("%", "") + "“”‘’«»…"

# For some texts of each of some rows: how far that row is toward its outcome with each text.
Pushes = Callable[[Array, list[list[str]]], list[Array]]


class _Text:
    """Words are what spaces divide. Those that differ only in case or punctuation are one."""

    def __init__(self, text: str) -> None:
        self._pieces = text.split()
        bare = [piece.strip(_PUNCTUATION) or piece for piece in self._pieces]
        self._keys = [word.casefold() for word in bare]
        self.spellings = dict(zip(self._keys[::-1], bare[::-1], strict=True))
        self.alone = dict(zip(self._keys, self._pieces, strict=True))

    def walks(self, words: list[str], orders: Array) -> Iterator[str]:
        """For each order of `words`, the text with none of them, then one more, up to all."""
        number_of = {word: number for number, word in enumerate(words)}
        pairs = zip(map(number_of.get, self._keys), self._pieces, strict=True)
        numbered = [(number, piece) for number, piece in pairs if number is not None]
        for turns in orders.argsort(axis=1).tolist():
            for step in range(len(words) + 1):
                yield " ".join(piece for number, piece in numbered if turns[number] < step)


def leading_words(
    model: Model, features: Features, player: int, texts: Sequence[str], toward: Array, run: Run
) -> list[list[str]]:
    """For each row, the words of its text that push it `toward` an outcome, strongest first.

    player: the column that `texts` are from.
    toward: a class number for each row. For one amount, 1 is higher and 0 is lower.
    """
    pushes, found = _pushes(model, features, player, toward, run), list[list[str]]()
    block_of_row = np.cumsum(list(map(len, texts))) // _CHARACTERS_PER_BLOCK
    for block in np.unique(block_of_row):
        run.check()
        rows = np.flatnonzero(block_of_row == block)
        found += _ranked_words([_Text(texts[row]) for row in rows.tolist()], rows, pushes)
    return found


def _ranked_words(texts: list[_Text], rows: Array, pushes: Pushes) -> Iterator[list[str]]:
    sizes = pushes(rows, [list(text.alone.values()) for text in texts])
    words = [
        _strongest(list(t.alone), size)[:_MOST_WORDS] for t, size in zip(texts, sizes, strict=True)
    ]
    forward = (_TURNS[:, : len(own)].argsort(axis=1) for own in words)
    orders = [np.vstack([each, each[:, ::-1]]) for each in forward]
    along = pushes(rows, list(map(list, map(_Text.walks, texts, words, orders))))
    for text, own, order, scores in zip(texts, words, orders, along, strict=True):
        credits = np.bincount(order.ravel(), np.diff(scores.reshape(len(order), -1)).ravel())
        leading = _strongest(own, credits)[: np.count_nonzero(credits > 0)]
        yield [text.spellings[word] for word in leading]


def _strongest(words: list[str], sizes: Array) -> list[str]:
    return [words[at] for at in np.argsort(-sizes, kind="stable")]


def _pushes(model: Model, features: Features, player: int, toward: Array, run: Run) -> Pushes:
    vocabulary = features.schema.columns[player].level_numbers
    owners, dense = players_of(features.schema).of_sparse, replace(features, sparse=None)
    before, after = features.sparse[:, owners < player], features.sparse[:, owners > player]

    def pushes(rows: Array, texts: list[list[str]]) -> list[Array]:
        counts = list(map(len, texts))
        rows, flat = rows.repeat(counts), pl.Series(itertools.chain(*texts), dtype=pl.String)
        blocks = before[rows], word_presence(flat, vocabulary), after[rows]
        edited = replace(dense.take(rows), sparse=scipy.sparse.hstack(blocks, format="csr"))
        return np.split(_lead(model.scores(edited, run), toward[rows]), np.cumsum(counts)[:-1])

    return pushes


def _lead(scores: Array, toward: Array) -> Array:
    """How far each row's outcome is ahead of its rivals."""
    if scores.shape[1] == 1:
        return scores[:, 0] * (2 * toward - 1)
    is_chosen = toward[:, None] == np.arange(scores.shape[1])
    return np.asarray(scores[is_chosen] - logsumexp(np.where(is_chosen, -np.inf, scores), axis=1))
