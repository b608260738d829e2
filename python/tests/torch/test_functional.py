"""Layers and losses give PyTorch's numbers at sizes that are unknown until the call."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from agreement import Lambda, check, check_function, traced
from torch import nn

import lithe

DRAWS = torch.rand(1, 4, 2, generator=torch.Generator().manual_seed(0))
ON_IMAGES = {
    "nearest": lambda x: F.interpolate(x, scale_factor=2),
    "bilinear": lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"),
    "to a size": lambda x: F.interpolate(x[..., ::2, ::2], size=x.shape[2:], mode="bicubic", align_corners=True),
    "antialias": lambda x: F.interpolate(x, size=(3, 4), mode="bilinear", antialias=True),
    "area": lambda x: F.interpolate(x, size=(3, 2), mode="area"),
    "linear": lambda x: F.interpolate(x.flatten(2), size=x.shape[2] + 1, mode="linear"),
    "adaptive average": lambda x: F.adaptive_avg_pool2d(x, (3, None)).sum(-1) + F.adaptive_avg_pool2d(x, 1)[..., 0],
    "adaptive max": lambda x: F.adaptive_max_pool2d(x, 2),
    "pools in 1d": lambda x: F.adaptive_avg_pool1d(F.max_pool1d(F.avg_pool1d(x.flatten(2), 2), 3, 2), 3),
    "pools in 3d": lambda x: F.adaptive_avg_pool3d(F.max_pool3d(F.avg_pool3d(x[:, None], 2, 1), 2, ceil_mode=True), 2),
    "unfold": lambda x: F.unfold(x, (2, 3), dilation=(2, 1), padding=1, stride=(1, 2)),
    "fold": lambda x: F.fold(F.unfold(x, 3, padding=1).sin(), x.shape[2:], 3, padding=1),
    "same": lambda x: F.conv2d(x, torch.arange(48.0).sin().view(2, 4, 2, 3), padding="same"),
    "pixel shuffle": lambda x: F.pixel_unshuffle(F.pixel_shuffle(x, 2).cumsum(-1), 2),
    "channel shuffle": lambda x: F.channel_shuffle(x, 2),
    "warp": lambda x: F.grid_sample(x, F.affine_grid(x[:, :2, 0, :3], x.shape, False), align_corners=False),
    "unpool": lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2, output_size=x.shape),
    "fractional": lambda x: F.fractional_max_pool2d(x[:1], 2, 3, _random_samples=DRAWS),
    "circular": lambda x: F.pad(x, (2, -1, 1, 1), mode="circular"),
    "reflect": lambda x: F.pad(x, (2, 1, 1, 1), mode="reflect") + F.pad(x, (2, 1, 1, 1), mode="replicate"),
    "local response": lambda x: F.local_response_norm(x, 3),
    "distances": lambda x: (torch.cdist(x[:, 0].mT[..., :3], x[:, 1, :, :3]), torch.pdist(x[0, 0], 1)),
    "cosine": lambda x: F.cosine_similarity(x, x.flip(-1) + 1) + F.pairwise_distance(x[:, 0], x[:, 1])[..., None],
    "losses": lambda x: (
        F.binary_cross_entropy(x.sigmoid(), x.cos().abs()),
        F.smooth_l1_loss(x, x.flip(1)),
        F.kl_div(x.log_softmax(1), x.flip(1).softmax(1), reduction="batchmean"),
        F.gaussian_nll_loss(x, x.flip(1), x.exp()),
    ),
}


@pytest.mark.parametrize("name", ON_IMAGES)
def test_images_of_any_size(name):
    check_function(ON_IMAGES[name], [["n", 4, "h", "w"]], {"n": 2, "h": 6, "w": 7}, {"n": 1, "h": 9, "w": 4})


@pytest.mark.parametrize("layer", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_cells_take_any_batch(layer):
    check(layer(3, 4), [["n", 3]], [[torch.randn(n, 3)] for n in (5, 1, 0)])


@pytest.mark.parametrize("options", [{"mode": "max"}, {"padding_idx": 2}, {"mode": "sum", "sparse": True}])
def test_bags_of_any_size(options):
    calls = [[torch.tensor([1, 2, 4, 4, 2, 0]), torch.tensor([0, 2, 2, 5])], [torch.tensor([3]), torch.tensor([0])]]
    check(nn.EmbeddingBag(5, 3, **options), [["ids"], ["bags"]], calls)


def test_bags_of_one_length():
    check(nn.EmbeddingBag(5, 3), [["n", "k"]], [[torch.randint(5, shape)] for shape in [(4, 3), (1, 1)]])


def test_a_table_limits_its_norms_and_scales_by_frequency():
    layer = nn.Embedding(5, 3, max_norm=1.0, scale_grad_by_freq=True)
    check(layer, [["n"]], [[torch.tensor([1, 2, 1, 1])], [torch.tensor([4])]])


@pytest.mark.parametrize("shape", [["n", "steps"], ["steps"]])
def test_ctc_takes_any_lengths(shape):
    def call(frames, steps):
        labels = torch.randint(1, 4, [len(steps), max(steps)] if len(shape) == 2 else [sum(steps)])
        return [torch.randn(max(frames), len(frames), 4), labels, torch.tensor(frames), torch.tensor(steps)]

    # With no log_softmax, PyTorch's gradient is not that of its value.
    loss = Lambda(lambda x, *rest: F.ctc_loss(x, *rest, zero_infinity=True))
    check(loss, [["frames", "n", 4], shape, ["n"], ["n"]], [call([9, 2, 5], [3, 3, 0]), call([1], [1])])


def test_binary_cross_entropy_at_its_ends():
    x, target = torch.tensor([0.0, 1, 0, 1]), torch.tensor([0, 1, 1, 0])
    check(Lambda(lambda x, y: F.binary_cross_entropy(x, y.float(), reduction="none")), [[4], [4]], [[x, target]])
    with pytest.raises(lithe.Error, match="between 0 and 1"):
        traced(F.binary_cross_entropy, ["n"], ["n"])(np.full(2, 1.5, "f"), np.ones(2, "f"))


def test_a_negative_variance_fails_the_call():
    with pytest.raises(lithe.Error, match="negative variance"):
        traced(lambda x: F.gaussian_nll_loss(x, x, x), ["n"])(-np.ones(2, "f"))


def test_tied_distances():
    points = torch.tensor([[0.0, 0], [1, 1], [1, -1], [0, 0]])
    distances = Lambda(lambda x: [torch.cdist(x, x * 1, p) for p in (1, 2, math.inf)])
    check(distances, [["n", 2]], [[points], [points[:0]]])
