"""What PyTorch's own samples leave out: ties, NaN, repeated indices, other dtypes, and one compile for all sizes."""

import math

import numpy as np
import pytest
import torch
from agreement import Lambda, check, check_function, traced

import lithe


def tied(x):
    """Few distinct values, with the gradient of `x`."""
    return x.round().detach() + (x - x.detach())


def holed(x):
    return torch.where(x > 1, math.nan, x)


def ids(x, limit=2):
    return (x.detach().abs() * 10).long() % limit


ANY_SIZE = {
    "scatter": lambda x: x.scatter(1, ids(x), x * 2),
    "index_copy": lambda x: x.index_copy(1, ids(x[:, :1].sum(0)).expand(3), x * 2),
    "index_put": lambda x: x.T.index_put((ids(x.sum(0), 1),), x.T * 2),
    "scatter_max": lambda x: [
        tied(x).scatter_reduce(1, ids(x), tied(x * 0.7), "amax", include_self=own) for own in (False, True)
    ],
    "masked_scatter": lambda x: x.masked_scatter(x > 0, x.flip(0) * 2),
    "view_scatters": lambda x: [x.slice_scatter(x[::2] * 2, 0, step=2), x.select_scatter(x[:, 0] * 2, 1, -1)],
    "repeat_interleave": lambda x: [x.repeat_interleave(2, 0), x.repeat_interleave(ids(x[:, 0], 3), 0)],
    "unique": lambda x: torch.unique(ids(x, 5), return_inverse=True, return_counts=True) + (x,),
    "bincount": lambda x: [torch.bincount(ids(x, 5).flatten(), minlength=2), x],
    "bucketize": lambda x: [torch.bucketize(holed(x), torch.tensor([-1.0, 0.0])), x],
    "isin": lambda x: x * torch.isin(ids(x, 5), ids(x[:, 0])),
    "linspace": lambda x: torch.linspace(-1, 1, x.shape[0])[:, None] * x,
    "meshgrid": lambda x: torch.meshgrid(x[:, 0], x[:, 1].repeat(2), indexing="xy"),
    "shapes": lambda x: [x.tile(2), x.movedim(0, 1), x.diff(), torch.outer(x[:, 0], x[:, 1]), x.argsort(0)],
    "sections": lambda x: [*x.tensor_split(3), x.diff(2, 0), torch.kron(x, x[:, 0])],
    "take_along_dim": lambda x: [x.take_along_dim(ids(x), 1), x.take_along_dim(torch.tensor([[2, 0]]), 1)],
    "nan": lambda x: [holed(x).nan_to_num(2), holed(x).nansum(0), torch.fmax(x + holed(x), x.flip(1))],
    "ties": lambda x: [torch.logaddexp(tied(x), tied(x).flip(1)), torch.fmin(tied(x), tied(x * 0.9))],
    "bools": lambda x: [(x > 0).diff(), (x > 0).scatter_add(1, ids(x), x < 1), (x > 0).count_nonzero(0), x],
}
SOME_ROWS = {
    "median": lambda x: [tied(x).median(), *tied(x).median(0), *holed(x).nanmedian(0), holed(x).median(0).indices],
    "mode": lambda x: [*tied(x).mode(0), *ids(x, 3).mode(0), *x.kthvalue(2, 0)],
    "quantile": lambda x: [x.quantile(0.3, 0), x.double().quantile(torch.tensor([0.1, 1]).double())],
    "spread": lambda x: [x.std(0), x.var(), *torch.var_mean(x, 0, False), torch.cov(x.T), torch.corrcoef(x)],
    "unfold": lambda x: [x.unfold(0, 2, 1), x.unfold(0, 2, 2)],
    "as_strided": lambda x: [(x * 2).as_strided((x.shape[0] - 1, 6), (3, 1)), (x * 2).T.as_strided((2,), (2,), 1)],
    "narrow": lambda x: x.narrow(0, ids(x[0, 0]), 1),
    "linspace": lambda x: x + torch.linspace(x.min().detach(), 2, 3),
    "chunk": lambda x: [*x.chunk(2), *x.chunk(2, 1)],
    "histc": lambda x: [x.detach().histc(4), x],
    "clamp": lambda x: [tied(x).clamp(-1, 1), tied(x).clamp(tied(x).flip(0), tied(x).flip(1)), tied(x).clamp_min(0)],
}


@pytest.mark.parametrize("name", ANY_SIZE)
def test_any_size(name):
    check_function(ANY_SIZE[name], [["n", 3]], {"n": 7}, {"n": 1}, {"n": 0})


@pytest.mark.parametrize("name", SOME_ROWS)
def test_some_rows(name):
    check_function(SOME_ROWS[name], [["n", 3]], {"n": 7}, {"n": 4})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_neighbouring_floats_are_exact(dtype):
    kind = np.finfo(dtype)
    x = np.array([0, 1, -1, 0.3, 4 * kind.tiny, kind.max, np.inf, -np.inf, np.nan], dtype)

    def neighbours(x):
        return [*x.frexp(), x.nextafter(x * 0 + 2), x.nextafter(torch.full_like(x, -math.inf))]

    for ours, theirs in zip(traced(neighbours, ["n"], dtype=dtype)(x), neighbours(torch.tensor(x)), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_integers():
    def function(i, x):
        return [i.median(), *i.sort(), i.square(), i.diff(), torch.fmax(i, -i), i.isclose(-i), x]

    check(Lambda(function), [["n"], ["n"]], [[torch.tensor([3, -1, 0, 3]), torch.ones(4)]])


def test_draws_have_their_distributions():
    def draws(x):
        weights = torch.tensor([0.0, 1.0, 3.0]).expand(x.shape[0], 3)
        return [
            torch.multinomial(weights, 2, replacement=True)[:, 1],
            *torch.multinomial(weights, 2).unbind(1),
            x.clone().exponential_(2),
            x.clone().geometric_(0.25),
            x.clone().log_normal_(0, 0.5),
            x.clone().cauchy_(1, 2) < 3,
            torch.randperm(x.shape[0]),
        ]

    *found, order = traced(draws, ["n"])(np.zeros(20000, "float32"))
    means = [np.mean(np.asarray(x)) for x in found]
    np.testing.assert_allclose(means, [1.75, 1.75, 1.25, 0.5, 4, math.exp(0.125), 0.75], rtol=0.03)
    assert sorted(np.asarray(order)) == list(range(20000)) != list(np.asarray(order))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: torch.multinomial(-x, 1), "not negative"),
        (lambda x: x.masked_scatter(x > 0, x[:2]), "needs 4 elements"),
        (lambda x: x.chunk(3), "fewer than 3 chunks"),
        (lambda x: x.byte(), "cannot leave the module"),
        (lambda x: x.quantile(x[0] * 2), "lies in"),
        (lambda x: x.as_strided((2,), (1,), 1), "without the memory around it"),
        (lambda x: torch.equal(x, x), "cannot depend on a tensor's values"),
    ],
)
def test_bad_input_is_explained(function, message):
    with pytest.raises(lithe.Error, match=message):
        traced(function, ["n"])(np.ones(4, "float32"))
