"""Runs the examples of the README, the manual and the docstrings, and checks the pages' links.

A page's blocks run in order, in one scratch folder beside a copy of `examples/`:

- `python` blocks share their variables. One that is written with `>>>` has its output checked.
- In `console` blocks, each `$` line that calls `optrec`, or that writes or shows a file, runs in a shell. Output that
  is shown must match: words exactly, numbers to 1%, and `...` stands for anything. A command must succeed unless its
  output shows `error:`.
"""

import doctest
import importlib
import math
import pkgutil
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import optrec

ROOT = Path(__file__).parents[2]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/**/*.md")),
    Path(__file__).with_name("further_examples.md"),
]
BLOCK = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
RUNNABLE = re.compile(r"(optrec|cat|cut|echo|gzip|head|printf|tail) |.*\| *optrec ")
TOKEN = re.compile(r"\.\.\.|…|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|\w+|\S")
LINK = re.compile(r"\]\(([^)\s]+)\)")
HEADING = re.compile(r"^#+ +(.+)", re.MULTILINE)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    """The line, language and text of each block that runs."""
    text = page.read_text(encoding="utf-8")
    return [
        (text.count("\n", 0, block.start(3)), block[2], re.sub(rf"(?m)^{block[1]}", "", block[3]))
        for block in BLOCK.finditer(text)
        if block[2] in ("python", "pycon", "console")
    ]


def same_token(shown, printed):
    try:
        return shown == printed or math.isclose(float(shown), float(printed), rel_tol=0.01, abs_tol=1e-9)
    except ValueError:
        return False


def matches(shown, printed):
    printed = TOKEN.findall(printed)
    ends = {0}  # Where in the printed text the tokens so far can end.
    for token in TOKEN.findall(shown):
        if token in ("...", "…"):
            ends = set(range(min(ends, default=len(printed) + 1), len(printed) + 1))
        else:
            ends = {end + 1 for end in ends if end < len(printed) and same_token(token, printed[end])}
    return len(printed) in ends


def run_console(text, where):
    for line, shown in COMMAND.findall(text):
        if RUNNABLE.match(line):
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(line, shell=True, encoding="utf-8", check=False, **streams)
            outcome = f"{where}: `{line}` ended with status {done.returncode} and printed:\n{done.stdout}"
            assert (done.returncode != 0) == bool(re.search(r"(?m)^error:", shown)), outcome
            assert not shown.strip() or matches(shown, done.stdout), outcome


@pytest.mark.filterwarnings("default::optrec.OptrecWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_a_page_runs(page, scratch):
    shutil.copytree(ROOT / "examples", scratch / "examples")
    names = {"__name__": "__main__"}
    for line, language, text in examples(page):
        if language == "console":
            run_console(text, f"{name_of(page)}:{line}")
        elif text.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), line)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(session, clear_globs=False).failed
            names = session.globs
        else:
            exec(compile("\n" * line + text, str(page), "exec"), names)


def test_the_docstrings_run(scratch):
    names = ["optrec", *(module.name for module in pkgutil.iter_modules(optrec.__path__, "optrec."))]
    results = [doctest.testmod(importlib.import_module(name), optionflags=FLAGS) for name in names]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_shown_output_may_round_and_skip_but_not_mislead():
    printed = "rmse   1.2345 over\n  40 rows\ncoverage 0.95\n"
    assert matches("rmse 1.23 over 40 rows\n...\n", printed)
    assert matches("...\ncoverage 0.95", printed)
    assert not matches("rmse 1.3 over 40 rows\n...\n", printed)
    assert not matches("rmse 1.23 over 40 rows", printed)
    assert not matches("mae 1.23 ...", printed)


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The anchors that GitHub gives the page's headings. A repeated one gets a number."""
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in HEADING.findall(prose(page))]
    return {f"{slug}-{slugs[:k].count(slug)}" if slug in slugs[:k] else slug for k, slug in enumerate(slugs)}


def links(page):
    """The text, file and anchor of each relative link."""
    for link in LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", link):
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path if path else page).resolve(), anchor


def broken_links(page):
    return [link for link, file, anchor in links(page) if not file.exists() or (anchor and anchor not in anchors(file))]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_of_a_page_resolve(page):
    assert broken_links(page) == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {file for _, file, _ in links(index)}
    assert [page for page in ROOT.glob("docs/**/*.md") if page != index and page.resolve() not in listed] == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The class `mix`\n## Limits\n## Limits\n```sh\n# comment\n```\n"
        "[a](#the-class-mix) [b](page.md#limits-1) [c](https://example.org) `[d](code)`\n"
        "[e](gone.md) [f](#comment) [g](page.md#limits-2)\n"
    )
    assert broken_links(page) == ["gone.md", "#comment", "page.md#limits-2"]
