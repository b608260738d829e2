"""Fourier transforms and windows from PyTorch, and mel filters from transformers."""

import functools
from typing import Any

import torch
from torch_cases import Family, Ragged, dense, normal, ragged
from transformers.audio_utils import mel_filter_bank

family = Family("signals")


def rfft(x: torch.Tensor, axis: int = -1, **options: Any) -> torch.Tensor:
    """PyTorch refuses an empty batch, so one more signal comes along."""
    return torch.view_as_real(torch.fft.rfft(torch.cat([x, x.new_zeros(1, *x.shape[1:])]), dim=axis, **options))[:-1]


def irfft(spectrum: torch.Tensor, axis: int = -1, **options: Any) -> torch.Tensor:
    pairs = torch.cat([spectrum, spectrum.new_zeros(1, *spectrum.shape[1:])])
    return torch.fft.irfft(torch.view_as_complex(pairs), dim=axis, **options)[:-1]


def stft(x: torch.Tensor, window: torch.Tensor | None = None, **options: Any) -> torch.Tensor:
    if options.get("pad_mode") == "zeros":
        options["pad_mode"] = "constant"
    if window is None:
        window = torch.ones(options.get("win_length", options["n_fft"]), dtype=x.dtype)
    rows = torch.cat([x, x.new_zeros(1, x.shape[1])])
    spectra = torch.stft(rows, window=window, return_complex=True, **{"win_length": len(window), **options})
    return torch.view_as_real(spectra.mT)[:-1]


attrs: dict[str, Any]
lengths = [(3, 8), (9, 7), (1, 1), (2, 2), (0, 4)]
family.add("rfft.any_length", [dense("x", [None, None])], rfft, [[normal(*shape) / 8] for shape in lengths])
# This prime takes Bluestein's algorithm.
family.add("rfft.prime", [dense("x", [None, None], "float64")], rfft, [[normal(2, 191) / 8]], tolerance=1e-11)
family.add(
    "irfft.even",
    [dense("spectrum", [None, None, 2])],
    irfft,
    [[normal(*shape, 2)] for shape in [(3, 5), (1, 2), (9, 4), (0, 3)]],
)
for label, attrs in [
    ("odd", {"n": 7, "norm": "forward"}),
    ("inner_axis", {"n": 6, "axis": 1, "norm": "ortho"}),
]:
    family.add(
        f"rfft.{label}",
        [dense("x", [None, None, None], "float64")],
        functools.partial(rfft, **attrs),
        [[normal(2, 3, 9)], [normal(1, 8, 4)], [normal(0, 1, 1)]],
        attrs,
        tolerance=1e-11,
    )
    family.add(
        f"irfft.{label}",
        [dense("spectrum", [None, None, None, 2], "float64")],
        functools.partial(irfft, **attrs),
        [[normal(2, 3, 6, 2)], [normal(1, 6, 2, 2)], [normal(0, 1, 1, 2)]],
        attrs,
        tolerance=1e-11,
    )
family.add(
    "rfft.ragged",
    [ragged("x", [None, None])],
    lambda x: [rfft(row[None])[0] for row in x.rows()],
    [[Ragged(normal(10), [5, 1, 4])]],
)

for label, attrs in [
    ("default", {"n_fft": 8}),
    ("short_window", {"n_fft": 8, "hop_length": 3, "win_length": 5, "normalized": True, "pad_mode": "zeros"}),
    ("two_sided", {"n_fft": 7, "hop_length": 2, "onesided": False, "pad_mode": "circular"}),
    ("not_centred", {"n_fft": 6, "hop_length": 7, "center": False, "onesided": False}),
]:
    family.add(
        f"stft.{label}",
        [dense("x", [None, None])],
        functools.partial(stft, **attrs),
        [[normal(2, 21) / 4], [normal(1, 6) / 4], [normal(0, 8)]],
        attrs,
        tolerance=3e-5,
    )
attrs = {"n_fft": 8, "hop_length": 3, "pad_mode": "replicate"}
family.add(
    "stft.window",
    [dense("x", [None, None], "float64"), dense("window", [None], "float64")],
    functools.partial(stft, **attrs),
    [[normal(2, 13), normal(8)], [normal(1, 2), normal(3)], [normal(0, 8), normal(1)]],
    attrs,
    tolerance=1e-11,
)
family.add(
    "stft.ragged",
    [ragged("x", [None, None]), dense("window", [6])],
    lambda x, window: [
        stft(row[None], window, n_fft=6, hop_length=2)[0] if len(row) else row.new_zeros(0, 4, 2) for row in x.rows()
    ],
    [[Ragged(normal(26) / 4, [15, 0, 4, 7]), normal(6)], [Ragged(normal(0), [0, 0]), normal(6)]],
    {"n_fft": 6, "hop_length": 2},
)
family.add(
    "squared_magnitude.pairs",
    [dense("pairs", [None, 2])],
    lambda pairs: pairs.square().sum(-1),
    [[normal(19, 2)], [normal(0, 2)]],
)

for window in ("hann_window", "hamming_window", "blackman_window"):
    for attrs in ({"length": 8}, {"length": 5, "periodic": False}, {"length": 1}):
        options = {"periodic": attrs.get("periodic", True), "dtype": torch.float64}
        expected = functools.partial(getattr(torch, window), attrs["length"], **options)
        family.add(f"{window}.of_{attrs['length']}", [], expected, [[]], attrs)

for scale, normalized in [("htk", False), ("slaney", True)]:
    filters = mel_filter_bank(33, 6, 100, 7000, 16000, "slaney" if normalized else None, scale)
    attrs = {"n_fft": 64, "n_mels": 6, "sample_rate": 16000, "f_min": 100, "f_max": 7000}
    attrs |= {"mel_scale": scale, "normalized": normalized}
    family.add(f"mel_filters.{scale}", [], functools.partial(torch.tensor, filters), [[]], attrs, tolerance=1e-7)
family.write()
