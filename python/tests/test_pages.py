"""The manual's samples. torch/test_pytorch_pages.py has those that need PyTorch."""

import os
import pathlib
import re
import shutil
import subprocess

import pytest
from pages import PAGES, ROOT, blocks, needs_pytorch, program, run

import lithe

SHIPPING, DISTRIBUTED = "docs/guides/ahead-of-time.md", "docs/guides/distributed.md"
CUSTOM_OPS = "docs/guides/custom-ops.md"
PLAIN = [page for page in PAGES
         if program(page) and not needs_pytorch(page) and page not in (SHIPPING, DISTRIBUTED, CUSTOM_OPS)]
needs_command = pytest.mark.skipif("LITHE_BINARIES" not in os.environ, reason="needs the command, which ctest names")


@pytest.mark.parametrize("page", PLAIN)
def test_a_page_prints_what_it_shows(page, tmp_path, monkeypatch):
    run(page, tmp_path, monkeypatch)


@pytest.mark.skipif(not (pathlib.Path(lithe.__file__).parent / "_lithe_mpi.so").exists() or not shutil.which("mpirun"),
                    reason="needs Open MPI")
def test_two_ranks_train(tmp_path, monkeypatch):
    run(DISTRIBUTED, tmp_path, monkeypatch, launcher=["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"])
    assert lithe.read_safetensors("model.safetensors").tensors


@needs_command
def test_a_shipped_step_trains_in_c(tmp_path, monkeypatch):
    run(SHIPPING, tmp_path, monkeypatch)
    (tmp_path / "main.c").write_text(blocks(SHIPPING, "c")[0])
    monkeypatch.setenv("PATH", os.environ["LITHE_BINARIES"], prepend=os.pathsep)
    assert subprocess.check_output(["sh", "-ec", blocks(SHIPPING, "sh")[0]], text=True) == blocks(SHIPPING, "text")[0]
    run(SHIPPING, tmp_path, monkeypatch, 'lithe.Checkpoint().add(model).add(adam).restore("trained.safetensors")')


@needs_command
def test_a_c_function_is_an_op(tmp_path, monkeypatch):
    (tmp_path / "ops.c").write_text(blocks(CUSTOM_OPS, "c")[0])
    monkeypatch.setenv("PATH", os.environ["LITHE_BINARIES"], prepend=os.pathsep)
    # Only an installation has the headers beside the libraries.
    monkeypatch.setenv("CPATH", str(ROOT / "runtime/include"))
    subprocess.check_call(["sh", "-ec", blocks(CUSTOM_OPS, "sh")[0]], cwd=tmp_path)
    run(CUSTOM_OPS, tmp_path, monkeypatch)


def test_each_cpp_sample_is_in_a_test():
    tests = "".join(file.read_text() for file in ROOT.glob("tests/manual/*.cc"))
    # tests/readme runs these two whole.
    for page in set(PAGES) - {"README.md", "docs/start/tutorial-cpp.md"}:
        for section in re.split(r"\n##+ ", "top\n" + (ROOT / page).read_text()):
            heading = re.sub("[^a-z0-9]+", "-", section.partition("\n")[0].lower())
            count = tests.count(f'#include "{(ROOT / page).stem}/{heading}.inc"')
            assert section.count("```cpp") == count <= 1, f"{page}, under {heading}"
