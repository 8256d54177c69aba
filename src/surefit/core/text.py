"""Plain text for a terminal."""

from collections.abc import Container, Iterable, Sequence


def printable(text: str) -> str:
    """A user's text with control characters spelt out, so that a terminal does not obey them."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def table_lines(rows: Iterable[Sequence[str]], numeric: Container[int] = ()) -> list[str]:
    """A line for each row, with the columns at `numeric` aligned to the right."""
    columns = []
    for position, cells in enumerate(zip(*(map(printable, row) for row in rows), strict=True)):
        pad, width = str.rjust if position in numeric else str.ljust, max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
