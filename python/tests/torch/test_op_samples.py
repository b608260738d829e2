"""A quick part of PyTorch's own op samples."""

import pathlib

import op_samples
import pytest

# Whatever the manual lists as right.
PAGE = (pathlib.Path(__file__).parents[3] / "docs/reference/pytorch-ops.md").read_text()
RIGHT = PAGE.partition("## Right on every sample")[2].partition("##")[0].split("`")[1::2]


def test_the_manual_lists_enough_ops():
    assert len(RIGHT) >= 450


@pytest.mark.parametrize("name", RIGHT)
def test_samples(name):
    row = op_samples.run_entry(name, limit=2)
    assert op_samples.worst(row) == "right", row
