"""A type checker accepts a right program, and finds the mistakes in a wrong one."""

import pathlib
import re

import pytest

import lithe


def test_mypy_checks_a_users_program(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    right = (pathlib.Path(__file__).parent / "typed_program.py").read_text()
    mistakes = ["nn.Dense(unit=3)", 'lithe.Adam(learning_rate="fast")', "lithe.no_such_op", "step.compile_count()"]
    (tmp_path / "program.py").write_text(right + "\n".join(mistakes))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", str(pathlib.Path(lithe.__file__).parents[1]))
    report = api.run(["--strict", "--follow-imports=silent", "program.py"])[0]
    first = right.count("\n") + 1
    lines = [int(line) for line in re.findall(r"program.py:(\d+): error", report)]
    assert lines == list(range(first, first + len(mistakes))), report
