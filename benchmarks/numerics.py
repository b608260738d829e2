"""Runs build/bin/numerics, times the same work in PyTorch, and prints both with their ratio."""

import argparse
import functools
import math
import pathlib
import statistics
import subprocess
import time
from collections.abc import Callable

import torch


def make_input(rows: int, columns: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return (torch.arange(rows * columns).square() % 10007).double().sin().reshape(rows, columns).to(dtype)


def mel_filters() -> torch.Tensor:
    mels = torch.linspace(0, 2595 * math.log10(1 + 8000 / 700), 82, dtype=torch.float64)
    corners = 700 * (10 ** (mels / 2595) - 1)
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    hertz = torch.linspace(0, 8000, 201)[:, None]
    return torch.minimum((hertz - left) / (peak - left), (right - hertz) / (right - peak)).relu().float()


def spectra(x: torch.Tensor, window: torch.Tensor, hop: int) -> torch.Tensor:
    return torch.view_as_real(torch.stft(x, len(window), hop, window=window, return_complex=True))


def mel_gradient(x: torch.Tensor, window: torch.Tensor, filters: torch.Tensor) -> torch.Tensor:
    real, imaginary = spectra(x, window, 160).unbind(-1)
    power = real.square() + imaginary.square()
    return torch.autograd.grad((power.mT @ filters + 1).log().sum(), x)[0]


def gaussian_process(x: torch.Tensor, eye: torch.Tensor, by_cholesky: bool) -> torch.Tensor:
    y = x.sum(1, keepdim=True).sin()
    logs = (x.mean() - 0.5 * torch.arange(3)).to(x.dtype).requires_grad_()
    scaled = x * (-logs[0]).exp()
    squares = scaled.square().sum(1, keepdim=True)
    distances = squares + squares.T - 2 * scaled @ scaled.T
    kernel = (logs[1] - 0.5 * distances).exp() + logs[2].exp() * eye
    if by_cholesky:
        factor = torch.linalg.cholesky(kernel)
        loss = 0.5 * (y * torch.cholesky_solve(y, factor)).sum() + factor.diagonal().log().sum()
    else:
        loss = 0.5 * ((y * torch.linalg.solve(kernel, y)).sum() + torch.linalg.slogdet(kernel).logabsdet)
    return torch.autograd.grad(loss, logs)[0]


def work_of(name: str) -> Callable[[], torch.Tensor]:
    if name == "stft_mel_gradient":
        x = make_input(8, 48_000).requires_grad_()
        return functools.partial(mel_gradient, x, torch.hann_window(400), mel_filters())
    n = int(name.split("_")[-1])
    if name.startswith("stft"):
        hop, rows, samples = {400: (160, 16, 160_000), 512: (128, 8, 16_000), 2048: (512, 1, 441_000)}[n]
        return functools.partial(spectra, make_input(rows, samples), torch.hann_window(n), hop)
    dtype = torch.float64 if "f64" in name else torch.float32
    return functools.partial(gaussian_process, make_input(n, 8, dtype), torch.eye(n, dtype=dtype), "lu" not in name)


def median_milliseconds(work: Callable[[], torch.Tensor], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=pathlib.Path(__file__).parent.parent / "build/bin/numerics")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", default="", help="stft, gp, or a longer start of a name")
    parser.add_argument("--seconds", type=float, default=1)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    command = [args.program, f"--threads={args.threads}", f"--only={args.only}", f"--seconds={args.seconds}"]
    print(f"{'':18} {'Lithe, ms':>10} {'PyTorch, ms':>12} {'Ratio':>6}")
    for line in subprocess.check_output(command, text=True).splitlines():
        name, ours, norm = line.split()
        work = work_of(name)
        wanted = work().double().norm().item()
        if not math.isclose(float(norm), wanted, rel_tol=1e-3):
            raise SystemExit(f"{name}: the result's norm is {norm}, and {wanted} in PyTorch")
        theirs = median_milliseconds(work, args.seconds)
        print(f"{name:18} {float(ours):10.2f} {theirs:12.2f} {theirs / float(ours):6.2f}")


if __name__ == "__main__":
    main()
