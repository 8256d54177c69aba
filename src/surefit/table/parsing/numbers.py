"""Numbers as people write them: 1,234.5 or 1.234,5, $12, 7%, (300), 5 kg."""

import re

import polars as pl

from surefit.table.parsing.distinct import once_each

CURRENCY_CODES = "USD|EUR|GBP|CHF"
_MONEY = rf"[A-Z]{{0,2}}\p{{Sc}}|{CURRENCY_CODES}"
_SYMBOL = rf"{_MONEY}|%"
_NUMBER = (
    rf"^(?<sign>[-+−–(])? ?(?<before>{_MONEY})? ?(?<inner>[-+−–(])?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,'’ ]*[0-9])?)(?<power>[eE][-+]?[0-9]+)?"
    rf"(?<after> ?(?:{_SYMBOL}|°[CF]?)| \p{{L}}[\p{{L}}/.]{{0,11}}[23]?)?(?<last>[-)])?$"
)
# The one form that reads both ways: 1,234 and 1.234.
DOUBTFUL = r"^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"
OTHER_MARK = {".": ",", ",": "."}
LEADING_ZERO = "^0[0-9]+$"

_PLAIN = {
    mark: re.compile(rf"(?:(?:-?[0-9]+(?:[{mark}][0-9]+)?|[^0-9\n]*)\n)*+") for mark in OTHER_MARK
}
_PROOFS = {
    mark: re.compile(rf"[{mark}]([0-9][0-9]?|[0-9]{{4,}})\n|\b0[{mark}]") for mark in OTHER_MARK
}


def plain_mark(sample: pl.Series) -> str | None:
    """The decimal mark of numbers with no other marks, if some cell proves it: the quick case."""
    text = "\n".join(sample.drop_nulls().to_list()) + "\n"
    marks = (mark for mark in OTHER_MARK if _PROOFS[mark].search(text))
    return next((mark for mark in marks if _PLAIN[mark].fullmatch(text)), None)


def _parts(text: pl.Series) -> pl.DataFrame:
    parts = text.str.normalize("NFKC").str.extract_groups(_NUMBER).struct.unnest()
    unit = pl.concat_str("before", pl.col("after").str.strip_chars(), ignore_nulls=True)
    return parts.with_columns(unit=unit)


def _fits(mark: str) -> pl.Expr:
    """Whether the digits are well formed with this decimal mark. Indians group by hundreds."""
    grouped = rf"[1-9][0-9]{{0,2}}([{OTHER_MARK[mark]}'’ ][0-9]{{3}})+"
    indian = "|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}" * (mark == ".")
    return pl.col("digits").str.contains(rf"^([0-9]*|{grouped}{indian})([{mark}][0-9]+)?$")


def _value(mark: str) -> pl.Expr:
    digits = pl.col("digits").str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".")
    number = pl.concat_str(digits, pl.col("power").fill_null("")).cast(pl.Float64, strict=False)
    return pl.when(_fits(mark)).then(number)


def _parse_decorated(text: pl.Series, mark: str, unit: str) -> pl.Series:
    signs = pl.concat_str("sign", "inner", "last", ignore_nulls=True)
    is_allowed = pl.col("unit").is_in(["", unit])
    if not unit:
        is_allowed |= pl.col("unit").str.contains(f"^({_SYMBOL})$")
    size = pl.when(is_allowed).then(pl.coalesce(_value(mark), _value(OTHER_MARK[mark])))
    signed = pl.when(signs.is_in(["", "+"])).then(size)
    return _parts(text).select(signed.when(signs.is_in([*"-−–", "()"])).then(-size)).to_series()


def parse_numbers(text: pl.Series, mark: str = ".", unit: str = "") -> pl.Series:
    """Stripped text as floats. `mark` decides only the cells that read both ways.

    A cell may carry `unit` or, if there is none, a currency or percent sign.
    """
    plain = text
    if mark == ",":
        has_point = text.str.contains(".", literal=True).fill_null(False)
        plain = (text.set(has_point, None) if has_point.any() else text).str.replace(
            ",", ".", literal=True
        )
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        rest = (numbers.is_null() & text.is_not_null()).arg_true()
        numbers.scatter(rest, once_each(text[rest], lambda t: _parse_decorated(t, mark, unit)))
    return numbers.fill_nan(None)


def share_of_numbers(sample: pl.Series) -> float:
    """How much of the text has the form of a number, in any unit."""
    numbers = parse_numbers(sample, plain_mark(sample) or ".", usual_unit(sample))
    return numbers.count() / max(1, len(sample))


def marks_shown(text: pl.Series) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    proofs = {mark: _fits(mark) & ~_fits(other) for mark, other in OTHER_MARK.items()}
    proofs["."] |= _fits(".") & pl.col("before").is_in(["$", "£"])
    shown = _parts(text).select(proof.any().alias(mark) for mark, proof in proofs.items())
    return {mark for mark in proofs if shown[mark].item()}


def usual_unit(sample: pl.Series) -> str:
    """The commonest sign or, if nearly every number has the same word after it, that word."""
    if not sample.cast(pl.Float64, strict=False).has_nulls() or plain_mark(sample):
        return ""
    units = _parts(sample).drop_nulls("digits")["unit"]
    written = units.filter(units != "")
    if written.is_empty():
        return ""
    usual = written.mode().sort().head(1)
    is_general = (units == usual).sum() >= 0.8 * len(units)
    return usual[0] if is_general or usual.str.contains(f"^({_SYMBOL})$")[0] else ""
