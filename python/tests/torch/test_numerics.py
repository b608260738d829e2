"""Linear algebra and special functions, beyond the sizes and the ranges of PyTorch's own samples."""

import numpy as np
import pytest
import scipy.special
import torch
from agreement import Lambda, check, traced
from torch import linalg, special


def positive(x):
    return x @ x.mT + torch.eye(x.shape[-2])


ON_MATRICES = {
    "cholesky": lambda x: torch.cholesky_solve(x, linalg.cholesky(positive(x))),
    "cholesky inverse": lambda x: torch.cholesky_inverse(positive(x), upper=True),
    "solve": lambda x: (
        linalg.solve(positive(x), x.sum(-1)) + linalg.solve_triangular(positive(x), x, upper=True).sum(-1)
    ),
    "inverse": lambda x: linalg.inv(positive(x)) * (linalg.det(positive(x)) + torch.logdet(positive(x)))[:, None, None],
    "exponential": lambda x: linalg.matrix_exp(positive(x).tril() - 2 * positive(x).triu()),
    "lu": lambda x: linalg.lu(x),
    "lu solve": lambda x: linalg.lu_solve(*linalg.lu_factor(positive(x).flip(-1)), x),
    "qr": lambda x: linalg.qr(x),
    "values": lambda x: (linalg.svdvals(x), linalg.eigvalsh(positive(x)).sum(), linalg.matrix_rank(x)),
    "vectors": lambda x: [part.abs() for part in linalg.svd(x, full_matrices=False)],
    "pseudoinverse": lambda x: linalg.pinv(x) + linalg.lstsq(x, positive(x)).solution,
    "root": lambda x: linalg.matrix_sqrth(positive(x)),
}


@pytest.mark.parametrize("name", ON_MATRICES)
def test_matrices_of_any_size(name):
    torch.manual_seed(0)
    calls = [[torch.randn(shape, dtype=torch.float64)] for shape in [(2, 5, 3), (1, 2, 4), (3, 1, 1), (0, 2, 2)]]
    check(Lambda(ON_MATRICES[name]), [["batch", "m", "n"]], calls)


def test_repeated_singular_values_have_a_gradient():
    check(Lambda(lambda x: (linalg.pinv(x), *linalg.polar(x), linalg.matrix_sqrth(x))), [[3, 3]], [[torch.eye(3)]])


ON_FLOATS = [
    *(f"{kind}{order}" for kind in ("modified_bessel_k", "scaled_modified_bessel_k") for order in (0, 1)),
    *"i0 i1 i0e i1e erfcx log_ndtr ndtri entr spherical_bessel_j0".split(),
]
MAGNITUDES = np.concatenate([np.geomspace(1e-30, 1, 20), np.linspace(1, 30, 100), [80, 600]])


@pytest.mark.parametrize("name", ON_FLOATS)
def test_special_functions_keep_their_digits(name):
    x = np.concatenate([-MAGNITUDES, [0, np.nan], MAGNITUDES])
    function = getattr(special, name)
    ours = traced(lambda x: function(x), ["n"], dtype="float64")(x)
    np.testing.assert_allclose(ours, function(torch.tensor(x)), rtol=1e-8, atol=1e-200)


@pytest.mark.parametrize("name", ["j0", "j1", "y0", "y1"])
def test_bessel_functions(name):
    """PyTorch's own have only six digits in places."""
    reference = getattr(scipy.special, name)
    x = np.concatenate([-MAGNITUDES, [0, np.nan], MAGNITUDES])
    ours = traced(lambda x: getattr(special, f"bessel_{name}")(x), ["n"], dtype="float64")(x)
    np.testing.assert_allclose(ours, reference(x), rtol=1e-10, atol=1e-10)


def test_airys_function():
    x = np.linspace(-30, 30, 601)
    ours = traced(lambda x: special.airy_ai(x), ["n"], dtype="float64")(x)
    np.testing.assert_allclose(ours, scipy.special.airy(x)[0], rtol=1e-8)


@pytest.mark.parametrize("function", [torch.igamma, torch.igammac, special.zeta])
def test_special_functions_of_two_arguments(function):
    values = np.array([-20.5, -1, 0, 1e-3, 0.5, 1, 2, 3, 7.5, 40, 41, 1000, 1010, np.inf, np.nan])
    a, x = np.meshgrid(values[:-5] if function is special.zeta else values, values)
    ours = traced(lambda a, x: function(a, x), ["m", "n"], ["m", "n"], dtype="float64")(a, x)
    np.testing.assert_allclose(ours, function(torch.tensor(a), torch.tensor(x)), rtol=1e-7, atol=1e-200)
