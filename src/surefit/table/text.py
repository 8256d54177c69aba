"""Free text as a sparse matrix of the terms that occur: words, pairs of words, and parts of words.

A part is two to four characters, written with "…" where its word goes on: "cla…", "…aim". Parts
catch misspellings and endings, and stand in for words in scripts that have no spaces.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
import polars as pl
import scipy.sparse

# Words in any script, amounts such as "£5", and runs such as "!!!".
_TOKEN = re.compile(r"[$£€¥]?\w+|[!?$*]+")
_DIGIT = re.compile(r"\d")
_PART_LENGTHS = (2, 3, 4)
_MOST_TERMS = 30_000
_MOST_TEXTS = 50_000
_MOST_WORDS_REMEMBERED = 1 << 16
# In how many texts a word must occur, and a pair or a part. A single one can teach nothing, and
# might give away what one person wrote.
_FEWEST_FOR_WORDS, _FEWEST_FOR_OTHERS = 2, 5


@lru_cache(_MOST_WORDS_REMEMBERED)
def _with_parts(word: str) -> frozenset[str]:
    # The shape of a number says more than its digits do.
    shape = _DIGIT.sub("0", word)
    parts = (
        "…" * (start > 0) + shape[start : start + length] + "…" * (start + length < len(shape))
        for length in _PART_LENGTHS
        for start in range(len(shape) - length + 1)
        if length < len(shape)
    )
    return frozenset([word, *parts])


def _words_and_pairs(text: str | None) -> tuple[list[str], Iterator[str]]:
    words = _TOKEN.findall(text.lower()) if text else []
    return words, map(" ".join, itertools.pairwise(words))


def _terms(text: str | None) -> set[str]:
    words, pairs = _words_and_pairs(text)
    return set(pairs).union(*map(_with_parts, words))


def vocabulary_of(texts: pl.Series) -> tuple[str, ...]:
    """The commonest terms first."""
    distinct = texts.unique(maintain_order=True)
    sample = distinct.gather_every(1 + len(distinct) // _MOST_TEXTS).to_list()
    ranked = sorted(
        (-count, term)
        for term, count in Counter(itertools.chain.from_iterable(map(_terms, sample))).items()
        if count >= (_FEWEST_FOR_OTHERS if " " in term or "…" in term else _FEWEST_FOR_WORDS)
    )
    return tuple(term for _, term in ranked[:_MOST_TERMS])


def word_presence(texts: pl.Series, number_of: dict[str, int]) -> scipy.sparse.csr_array:
    def known(terms: Iterable[str]) -> set[int]:
        return set(map(number_of.__getitem__, filter(number_of.__contains__, terms)))

    # Words recur, so each one's parts are looked up once.
    of_word = lru_cache(_MOST_WORDS_REMEMBERED)(lambda word: known(_with_parts(word)))
    rows = [
        sorted(known(pairs).union(*map(of_word, words)))
        for words, pairs in map(_words_and_pairs, texts.to_list())
    ]
    columns = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
    starts = np.cumsum([0, *map(len, rows)])
    return scipy.sparse.csr_array(
        (np.ones(len(columns)), columns, starts), shape=(len(rows), len(number_of))
    )
