"""Each page's examples run from top to bottom, in a folder of synthetic files."""

import re
import shlex
import subprocess

import polars as pl
import pytest

from tests.docs.pages import PAGES, ROOT, blocks_of, links_of, tokens_of

# What a page's comments say of its examples' results.
CLAIMS = {"theory.md": lambda names: names["model"].size_ == 3 and names["size"] == 100}


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def write_loans(loans):
    status = pl.col("default").replace({"yes": "default", "no": "repaid"})
    loans = loans.with_columns(status=status)
    loans[:200].write_csv("loans.csv")
    loans[200:250].write_csv("new_loans.csv")


def run_shell(text, command):
    for line in text.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line, comments=True) or [None]
        if program == "surefit":
            outcome = command(*arguments)
            assert outcome.code == 0, f"{line}\n{outcome.err}"
        elif program == "make":
            # Its targets install packages and run these very tests, so it only plans them.
            subprocess.run(["make", "-n", *arguments], cwd=ROOT, check=True, capture_output=True)
        else:
            assert program is None, f"Nothing runs {line!r}. See _EXCUSE in pages.py."


@each_page([page for page in PAGES if any(each.language != "text" for each in blocks_of(page))])
def test_the_examples_run_and_print_what_is_shown(page, command, loans, capsys):
    write_loans(loans)
    names, printed = {}, ""
    for language, text, line in blocks_of(page):
        if language == "python":
            # Padded, so that a traceback has the page's line numbers.
            exec(compile("\n" * line + text, page, "exec"), names)
        elif language == "sh":
            run_shell(text, command)
        elif printed:
            assert text.strip() in printed
        printed = capsys.readouterr().out
    assert CLAIMS.get(page.name, lambda _: True)(names)


def anchors_of(page):
    tokens = tokens_of(page)
    titles = (
        tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"
    )
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@each_page(PAGES)
def test_links_lead_somewhere(page):
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link
