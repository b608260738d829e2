"""Fourier transforms, made of Lithe's transforms of real signals, and their windows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch.dtypes import FLOAT64, cast
from lithe.torch.errors import Unsupported
from lithe.torch.registry import Call, rule
from lithe.torch.rules.bessel import modified_bessel
from lithe.torch.rules.common import along, positions
from lithe.torch.rules.complex_numbers import Complex, complex_rule
from lithe.torch.sizes import as_size

# From a real or a complex value, the length, the axis and the norm.
_Transform = Callable[[Any, Any, int, str], Any]
_OPPOSITE = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def _on_real_or_complex(*names: str) -> Callable[[Any], Any]:
    return lambda function: complex_rule(*names)(rule(*names)(function))


def _rfft(x: Expr, n: Any, axis: int, norm: str) -> Complex:
    return Complex.from_pairs(lithe.rfft(x, n=n, axis=axis, norm=norm))


def _irfft(z: Any, n: Any, axis: int, norm: str) -> Expr:
    return lithe.irfft(Complex.of(z).pairs(), n=n, axis=axis, norm=norm)


def _fft(z: Any, n: Any, axis: int, norm: str) -> Complex:
    if isinstance(z, Complex):
        a, b = _fft(z.real, n, axis, norm), _fft(z.imag, n, axis, norm)
        return Complex(a.real - b.imag, a.imag + b.real)
    bins = positions(z.shape[axis] if n is None else n)
    mirrored = bins > bins.shape[0] // 2
    places = lithe.select(mirrored, bins.shape[0] - bins, bins)
    whole = _rfft(z, n, axis, norm).map(lambda half: lithe.gather(half, places, axis=axis))
    return Complex(
        whole.real, lithe.select(mirrored.reshape([-1, *[1] * (z.rank - axis - 1)]), -whole.imag, whole.imag)
    )


def _reversed(transform: _Transform) -> _Transform:
    """The same with the other sign in the exponent, and the factor of the other direction."""

    def conjugate(z: Any) -> Any:
        return z.conjugate() if isinstance(z, Complex) else z

    return lambda z, n, axis, norm: conjugate(transform(conjugate(z), n, axis, _OPPOSITE[norm]))


def _register(name: str, last: _Transform, others: _Transform, gives_real: bool) -> None:
    def transform(x: Any, lengths: Sequence[Any] | None, dims: Sequence[int] | None, norm: Any, *, call: Call) -> Any:
        rank = len(call.shape)
        axes = [axis % rank for axis in (range(-len(lengths or call.shape), 0) if dims is None else dims)]
        if not axes:
            raise Unsupported("it transforms no axis")
        sizes = call.arguments["self"].shape
        wanted = [
            None if n is None else as_size(call.sizes.of(sizes[axis]) if isinstance(n, int) and n == -1 else n)
            for axis, n in zip(axes, lengths or [None] * len(axes))
        ]
        steps = list(zip([others] * (len(axes) - 1) + [last], wanted, axes))
        x = x if isinstance(x, Complex) else cast(x, call.dtype)
        for step, n, axis in steps if gives_real else reversed(steps):
            x = step(x, n, axis, norm or "backward")
        return x

    _on_real_or_complex(f"fft_{name}2", f"fft_{name}n")(transform)
    _on_real_or_complex(f"fft_{name}")(lambda x, n, dim, norm, *, call: transform(x, [n], [dim], norm, call=call))


_register("fft", _fft, _fft, gives_real=False)
_register("ifft", _reversed(_fft), _reversed(_fft), gives_real=False)
_register("rfft", _rfft, _fft, gives_real=False)
_register("irfft", _irfft, _reversed(_fft), gives_real=True)
_register("ihfft", _reversed(_rfft), _reversed(_fft), gives_real=False)
_register("hfft", _reversed(_irfft), _fft, gives_real=True)


@_on_real_or_complex("stft.default")
def stft(
    x: Any,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Any,
    normalized: bool,
    onesided: bool | None,
    return_complex: bool | None,
) -> Expr:
    if isinstance(x, Complex) or isinstance(window, Complex):
        raise Unsupported("its signal or its window is complex")
    lithe.assert_(x.shape[-1] >= n_fft, "stft needs {} samples, but finds {}", n_fft, x.shape[-1])
    options: dict[str, Any] = {"normalized": normalized, "onesided": onesided is not False, "center": False}
    return lithe.stft(x, n_fft, hop_length=hop_length, win_length=win_length, window=window, **options).swapaxes(-2, -3)


@complex_rule("istft", "lithe::istft")
def inverse_stft(
    z: Complex,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Any,
    center: bool,
    normalized: bool,
    onesided: bool | None,
    length: Any,
    *,
    call: Call,
) -> Expr:
    if isinstance(window, Complex):
        raise Unsupported("its window is complex")
    hop, width = hop_length or n_fft // 4, win_length or n_fft
    window = lithe.ones([width], call.dtype) if window is None else cast(window, call.dtype)
    window = lithe.pad(window, [((n_fft - width) // 2, (n_fft - width + 1) // 2)])
    frames = _irfft(z.map(lambda part: part.mT), n_fft, z.real.rank - 1, "ortho" if normalized else "backward")
    count, start, kept = frames.shape[-2], n_fft // 2 if center else 0, call.shape[-1]
    places, total = positions(count)[:, None] * hop + positions(n_fft), n_fft + hop * (count - 1)

    def overlapped(pieces: Expr) -> Expr:
        zeros = lithe.zeros([*pieces.shape[:-2], lithe.max_size(total, start + kept)], pieces.dtype)
        return along(lithe.scatter(zeros, places, pieces, -1, mode="sum"), -1, slice(start, start + kept))

    weights = overlapped(lithe.broadcast_to(window * window, [count, n_fft]))
    weights = lithe.select(positions(weights.shape[0]) + start < total, weights, 1)
    lithe.assert_((weights >= 1e-11).all(), "the windows of istft leave a sample uncovered")
    return overlapped(frames * window) / weights


def _window(name: str, shape: Callable[..., Expr]) -> None:
    """`shape` takes positions from -1 to 1, and the op's `alpha` and `beta`."""

    @rule(f"{name}_window")
    def window(length: Any, *, periodic: bool = True, call: Call, **others: Any) -> Expr:
        options = {key: others[key] for key in ("alpha", "beta") if key in others}
        size = cast(length, FLOAT64)
        x = 2 * cast(positions(as_size(length)), FLOAT64) / (size if periodic else size - 1) - 1
        return cast(lithe.select(size == 1, 1, shape(x, **options)), call.dtype)


def _kaiser(x: Expr, beta: float = 12.0) -> Expr:
    peak = modified_bessel(0, False, cast(beta, FLOAT64))
    return modified_bessel(0, False, beta * lithe.sqrt(abs(1 - x * x))) / peak


_window("hann", lambda x: 0.5 + 0.5 * lithe.cos(math.pi * x))
_window("hamming", lambda x, alpha=0.54, beta=0.46: alpha + beta * lithe.cos(math.pi * x))
_window("blackman", lambda x: 0.42 + 0.5 * lithe.cos(math.pi * x) + 0.08 * lithe.cos(2 * math.pi * x))
_window("bartlett", lambda x: 1 - abs(x))
_window("kaiser", _kaiser)
