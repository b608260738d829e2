"""Checkpoints of earlier releases. tests/aot/frozen_test.cc has their exports and libraries."""

import shutil

import numpy as np
import release_0_2 as release

import lithe


def test_a_fit_of_0_2_goes_on_within_an_epoch(tmp_path):
    shutil.copy(release.FOLDER / "checkpoint.safetensors", tmp_path / "checkpoint-1.safetensors")
    model, adam = release.trainer()
    # Only the file can put these right.
    model.table.assign(np.zeros((4, 4)).tolist())
    steps = []
    release.fit(model, adam, tmp_path, on_batch_end=lambda state: steps.append((state.epoch, state.batch)))
    assert steps == [(2, 2), (2, 3)]

    wanted = lithe.read_safetensors(release.FOLDER / "model.safetensors").tensors
    functions = release.functions(model, adam)
    for name in ("step", "predict"):
        np.testing.assert_allclose(functions[name](release.ROWS), wanted[f"{name}.0"], rtol=0, atol=2e-5)
