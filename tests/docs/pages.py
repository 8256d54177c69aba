"""The README and the manual, as data."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The start of a comment that excuses the block below it, and says why.
_EXCUSE = "<!-- not run:"


class Block(NamedTuple):
    language: str
    text: str
    line: int


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks_of(page):
    tokens = tokens_of(page)
    return [
        Block(token.info, token.content, token.map[0] + 1)
        for before, token in pairwise(tokens)
        if token.type == "fence" and not before.content.startswith(_EXCUSE)
    ]


def links_of(page):
    parts = (part for token in tokens_of(page) for part in token.children or ())
    targets = (part.attrs.get("href") or part.attrs.get("src") for part in parts)
    return [target for target in targets if target and "://" not in target]


def table_of(page, first_title):
    """The rows of a table, with each cell as the list of the code spans in it."""
    tables, tokens = [], tokens_of(page)
    for opening, cell in pairwise(tokens):
        if opening.type == "table_open":
            tables.append([])
        elif opening.type == "tr_open":
            tables[-1].append([])
        elif opening.type == "th_open":
            tables[-1][-1].append(cell.content)
        elif opening.type == "td_open":
            spans = [part.content for part in cell.children if part.type == "code_inline"]
            tables[-1][-1].append(spans)
    (rows,) = (rows for titles, *rows in tables if titles[0] == first_title)
    return rows
