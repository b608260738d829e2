"""fit on PyTorch's DataLoader."""

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

import lithe
import lithe.torch

X = torch.linspace(-1, 1, 60).reshape(20, 3)
EXAMPLES = TensorDataset(X, torch.arange(20) % 2)


def fitted(loader, **options):
    model = lithe.nn.Dense(units=2)
    history = lithe.fit(model, lithe.Sgd(0.5), lithe.sparse_cross_entropy, loader, epochs=2, progress=False,
                        backend="interpreter", **options)
    return model.kernel.numpy(), history


@pytest.mark.parametrize("generator", [None, torch.Generator()])
def test_a_shuffled_loader_resumes_within_an_epoch(generator, tmp_path):
    loader = DataLoader(EXAMPLES, batch_size=6, shuffle=True, generator=generator)
    state = torch.get_rng_state()
    whole, history = fitted(loader)
    assert torch.equal(torch.get_rng_state(), state) and history.steps == 8

    def stop(fit):
        fit.stop = (fit.epoch, fit.batch) == (2, 2)

    checkpoints = {"directory": tmp_path}
    assert fitted(loader, checkpoints=checkpoints, on_batch_end=stop)[1].steps == 6
    torch.rand(1, generator=generator)
    resumed, history = fitted(loader, checkpoints=checkpoints)
    assert history.resumed_from
    np.testing.assert_array_equal(resumed, whole)
    assert not np.array_equal(fitted(loader, seed=1)[0], whole)


def test_each_epoch_has_an_order_of_its_own():
    losses = []
    lithe.fit(lithe.nn.Dense(units=2), lithe.Sgd(0), lithe.sparse_cross_entropy, DataLoader(EXAMPLES, shuffle=True),
              epochs=2, on_batch_end=lambda fit: losses.append(fit.figures["batch_loss"]), progress=False)
    assert losses[:20] != losses[20:] and sorted(losses[:20]) == sorted(losses[20:])


def test_a_converted_model_takes_fields_by_the_names_in_its_forward():
    class Affine(torch.nn.Module):
        def forward(self, x, scale=1, offset=0):
            return x * scale + offset

    loader = DataLoader([{"offset": x[:1], "x": x} for x in X], batch_size=8)
    np.testing.assert_allclose(lithe.predict(lithe.torch.convert(Affine()), loader), X + X[:, :1])
    assert lithe.predict(lithe.torch.convert(torch.nn.Linear(3, 2)), DataLoader(EXAMPLES, 8)).shape == (20, 2)
    with pytest.raises(lithe.Error, match="put it in a DataLoader"):
        fitted(EXAMPLES)
