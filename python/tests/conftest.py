"""Leaves out the tests that need PyTorch where it is not installed."""

import importlib.util

import pytest

# Without PyTorch, the folder torch/ here is found in its place, and has no origin.
HAS_PYTORCH = getattr(importlib.util.find_spec("torch"), "origin", None) is not None

collect_ignore = [] if HAS_PYTORCH else ["torch"]


@pytest.fixture
def pytorch():
    if not HAS_PYTORCH:
        pytest.skip("needs PyTorch")
