"""A page's Python blocks are one program, which must print its output blocks. tests/readme checks the C++."""

import pathlib
import re

import pytest
from programs import python


def blocks(page, language):
    text = (pathlib.Path(__file__).parents[2] / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/start/tutorial.md", "docs/guides/batching.md", "docs/guides/privacy.md"])
def test_a_page_prints_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert python(tmp_path, "\n".join(blocks(page, "python"))) == "".join(blocks(page, "output"))
