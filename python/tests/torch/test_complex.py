"""Complex tensors inside a module: audio front ends, spectral layers and rotary positions."""

import numpy as np
import pytest
import torch
from agreement import check, check_function, traced
from torch import fft, nn

import lithe
import lithe.torch

WINDOW = torch.hann_window(12) + 0.1
TURNS = torch.polar(torch.ones(64, 1), torch.arange(64.0)[:, None] / 3)


def spectrum(x, **options):
    return torch.stft(x, 16, 4, 12, WINDOW, return_complex=True, **options)


def edited(x):
    z = fft.fft(x)
    z[..., -3:] *= 2j
    z.imag[:, 0] = 1
    z[:, 1] = x[:, 2]
    return torch.view_as_real(z)


ON_SIGNALS = {
    "power": lambda x: (spectrum(x)[..., :-1].abs() ** 2 + 1e-3).log(),
    "window": lambda x: torch.stft(x, 8, window=torch.hann_window(8), return_complex=True).abs(),
    "whole": lambda x: torch.istft(spectrum(x), 16, 4, 12, WINDOW),
    "pairs": lambda x: torch.view_as_real(spectrum(x[0], center=False, normalized=True, onesided=False)),
    "mask": lambda x: torch.istft(spectrum(x) * spectrum(x).real.sigmoid(), 16, 4, 12, WINDOW, length=x.shape[1]),
    "convolution": lambda x: fft.irfft(fft.rfft(x, 2 * x.shape[1]) * fft.rfft(x.sin(), 2 * x.shape[1]).conj()) / 9,
    "mixing": lambda x: fft.fft2(x, norm="ortho").real,
    "shifted": lambda x: fft.ifftn(fft.fftshift(fft.fftn(x)) / (2 + torch.exp(1j * x))).imag,
    "hermitian": lambda x: fft.hfft(fft.ihfft(x, dim=1) ** 2, 9, norm="forward"),
    "phase": lambda x: (torch.complex(x, x.cos()) - 1j).log().angle(),
    "rotary": lambda x: torch.view_as_real(torch.view_as_complex(torch.stack([x, -x], -1)) * TURNS[: len(x)]),
    "writes": edited,
}


@pytest.mark.parametrize("name", ON_SIGNALS)
def test_signals_of_any_length(name):
    check_function(ON_SIGNALS[name], [["n", "t"]], {"n": 3, "t": 37}, {"n": 1, "t": 20})


@pytest.mark.parametrize("name", ["hann", "hamming", "blackman", "bartlett", "kaiser"])
def test_windows(name):
    window = getattr(torch, f"{name}_window")
    check_function(lambda x: x * window(6) + window(6, periodic=False) * window(1), [[6]], {})


class SpectralLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(2, 3, 4, dtype=torch.complex64))
        self.register_buffer("turns", TURNS[:3].clone())

    def forward(self, x):
        z = fft.rfft(x)
        kept = torch.zeros(len(x), 3, z.shape[-1], dtype=z.dtype)
        kept[:, :, :4] = torch.einsum("bix,iox->box", z[:, :, :4], self.weight) * self.turns
        return fft.irfft(kept, x.shape[-1])


def test_complex_weights_train_and_go_back():
    layer, other = SpectralLayer(), SpectralLayer()
    check(layer, [["n", 2, "t"]], [[torch.randn(3, 2, 16)], [torch.randn(1, 2, 9)]])
    assert lithe.torch.compare(layer, torch.randn(2, 2, 8)) is None
    lithe.torch.convert(layer).copy_to(other)
    assert torch.equal(other.weight, layer.weight)


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda x: fft.rfft(x), "view_as_real"),
        (lambda x: fft.rfft(x).tanh().real, "tanh"),
        (lambda x: fft.rfft(x).conj().mul_(2j).real, "conjugate"),
    ],
)
def test_what_is_refused(function, message):
    with pytest.raises(lithe.torch.ConversionError, match=message):
        traced(function, [4])(np.ones(4, "f"))
