"""When two pieces of text name the same level."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from decimal import Decimal

import polars as pl

from surefit.table.parsing.distinct import ONE_EACH, Counts

_TRUTHS = dict.fromkeys(("true", "yes", "t", "y"), True)
_TRUTHS |= dict.fromkeys(("false", "no", "f", "n"), False)
_FEW = 200
_LETTERS = re.compile(r"[^\W\d_]+")
_DECIMAL = re.compile(r"[-+]?[0-9]+([.,][0-9]+)?([eE][-+]?[0-9]{1,3})?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,' ][0-9]{3})+")


def truth_of(text: str) -> bool | None:
    return _TRUTHS.get(text.lower())


def plain_spacing(text: str) -> str:
    """With one form for each accent, width of letter and kind of space."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _case_is_style(text: str) -> bool:
    """True of Paris, PARIS and New york; not of codes such as Aa, AaBb and x1."""
    words = _LETTERS.findall(text)
    if any(map(str.isdigit, text)) or max(map(len, words), default=0) < 3:
        return text.lower() == "no"
    return all(word.islower() or word.isupper() or word.istitle() for word in words)


def _word_key(text: str, keeps_case: bool) -> str:
    text = plain_spacing(text)
    return text.casefold() if not keeps_case and _case_is_style(text) else text


def merges(
    text: pl.Series, levels: pl.Series, keeps_case: bool, counts: Counts = ONE_EACH
) -> dict[str, str]:
    """For each of the distinct `levels` that is another's variant, the commonest form of it."""
    levels = levels.drop_nulls()
    if len(levels) <= _FEW and len({plain_spacing(t).casefold() for t in levels.to_list()}) == len(
        levels
    ):
        return {}
    rough = levels.str.normalize("NFKC").str.to_uppercase().str.replace_all(r"\s+", "")
    suspects = levels.filter(rough.is_duplicated()).to_list()
    if not suspects:
        return {}
    is_yes_or_no = not keeps_case and all(truth_of(level) is not None for level in levels)
    suspected = text.set(~text.is_in(suspects).fill_null(False), None).to_frame("level")
    n_rows = Counter(dict(counts.of_each(suspected).rows()))
    usual: dict[str, str] = {}
    merged = {}
    for level in sorted(suspects, key=lambda level: (-n_rows[level], not level.istitle(), level)):
        key = level.lower() if is_yes_or_no else _word_key(level, keeps_case)
        if usual.setdefault(key, level) != level:
            merged[level] = usual[key]
    return merged


class LevelFinder:
    """Finds the level that a new table spells another way: YES for Yes, 1.0 for 1, 1 for true."""

    def __init__(self, levels: Sequence[str], keeps_case: bool) -> None:
        self._keeps_case = keeps_case
        truths = [
            _TRUTHS.get(level.lower(), {"0": False, "1": True}.get(level)) for level in levels
        ]
        self._is_yes_or_no = len(levels) == 2 and set(truths) == {False, True}
        self._numbers: dict[Hashable, set[int]] = {}
        for number, level in enumerate(levels):
            for key in self._keys(level):
                self._numbers.setdefault(key, set()).add(number)

    def _keys(self, text: str) -> list[Hashable]:
        text = plain_spacing(text)
        if self._is_yes_or_no and not self._keeps_case and (truth := truth_of(text)) is not None:
            return [Decimal(truth)]
        readings = [text.replace(",", ".")] if _DECIMAL.fullmatch(text) else []
        readings += [re.sub("[.,' ]", "", text)] if _GROUPED.fullmatch(text) else []
        return [*map(Decimal, readings)] or [_word_key(text, self._keeps_case)]

    def find(self, text: str) -> int:
        """The level's position, or -1 unless exactly one fits."""
        found = set().union(*(self._numbers.get(key, ()) for key in self._keys(text)))
        return found.pop() if len(found) == 1 else -1
