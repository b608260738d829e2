"""Runs the manual's pages. The Python blocks of one are a program, which must print its output blocks."""

import pathlib
import re

from programs import python

ROOT = pathlib.Path(__file__).parents[2]
PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def program(page):
    return "\n".join(blocks(page, "python"))


def needs_pytorch(page):
    return "lithe.torch" in program(page)


def run(page, folder, monkeypatch, after="", launcher=()):
    monkeypatch.chdir(folder)
    assert python(folder, program(page) + after, *launcher) == "".join(blocks(page, "output"))
