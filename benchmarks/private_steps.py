"""Times a differentially private step in Lithe, by torch.func and in Opacus's two modes. All run one PyTorch model.

It needs `pip install opacus`. First each takes a step with no noise, and must reach the same weights. The exit status
is 1 if one does not, or if Lithe is not 3 times as fast as the fastest other.
"""

import argparse
import copy
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import opacus
import torch
from opacus.utils.fast_gradient_clipping_utils import DPLossFastGradientClipping
from torch import Tensor, nn
from torch.nn import functional

import lithe
import lithe.torch

RATE = 0.1
CLIP = 1.0
# A step, and what brings the module up to date after it.
Runner = tuple[Callable[[Tensor, Tensor], object], Callable[[], object]]


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        y: Tensor = x + self.down(functional.gelu(self.up(self.norm2(x))))
        return y


class Classifier(nn.Module):
    def __init__(self, words: int, length: int, width: int) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(words, width), nn.Embedding(length, width)
        self.blocks = nn.Sequential(Block(width, 4), Block(width, 4))
        self.out = nn.Linear(width, 10)

    def forward(self, ids: Tensor) -> Any:
        places = torch.arange(ids.shape[1]).repeat(ids.shape[0], 1)
        return self.out(self.blocks(self.words(ids) + self.places(places)).mean(1))


def mlp() -> tuple[nn.Module, Tensor]:
    layers = [nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10)]
    return nn.Sequential(*layers), torch.randn(256, 784)


def transformer() -> tuple[nn.Module, Tensor]:
    return Classifier(8000, 64, 128), torch.randint(8000, (32, 64))


def by_lithe(module: nn.Module, x: Tensor, noise: float) -> Runner:
    model, sgd = lithe.torch.convert(module), lithe.Sgd(learning_rate=RATE)
    privacy = lithe.PrivateTraining(example_count=60000, batch_size=len(x), clip_norm=CLIP, noise_multiplier=noise)
    signature = [lithe.TensorSpec(["batch", *x.shape[1:]], x.numpy().dtype), lithe.TensorSpec(["batch"], "int64")]

    @lithe.function(input_signature=signature, mode="training")
    def step(*batch: lithe.Expr) -> lithe.Expr:
        return privacy.minimize(sgd, batch, lambda x, y: lithe.sparse_cross_entropy(y[None], model(x[None])), model)

    return step, lambda: model.copy_to(module)


def by_vmap(module: nn.Module, x: Tensor, noise: float) -> Runner:
    weights = {name: weight.detach() for name, weight in module.named_parameters()}

    def loss(weights: dict[str, Tensor], x: Tensor, y: Tensor) -> Tensor:
        return functional.cross_entropy(torch.func.functional_call(module, weights, x[None]), y[None])

    def step(x: Tensor, y: Tensor) -> None:
        gradients = torch.func.vmap(torch.func.grad(loss), (None, 0, 0))(weights, x, y)
        norms = torch.stack([each.flatten(1).norm(dim=1) for each in gradients.values()]).norm(dim=0)
        scales = CLIP / norms.clamp(min=CLIP)
        for name, each in gradients.items():
            total = torch.tensordot(scales, each, 1)
            weights[name].sub_(total.add_(torch.randn_like(total), alpha=noise * CLIP), alpha=RATE / len(x))

    return step, lambda: None


def by_opacus(ghost: bool) -> Callable[[nn.Module, Tensor, float], Runner]:
    def make(module: nn.Module, x: Tensor, noise: float) -> Runner:
        sgd = torch.optim.SGD(module.parameters(), RATE)
        settings = {"noise_multiplier": noise, "max_grad_norm": CLIP, "expected_batch_size": len(x)}
        criterion: Any = nn.CrossEntropyLoss()
        if ghost:
            model = opacus.GradSampleModuleFastGradientClipping(module, max_grad_norm=CLIP)
            optimizer = opacus.optimizers.DPOptimizerFastGradientClipping(sgd, **settings)
            criterion = DPLossFastGradientClipping(model, optimizer, criterion)
        else:
            model, optimizer = opacus.GradSampleModule(module), opacus.optimizers.DPOptimizer(sgd, **settings)

        def step(x: Tensor, y: Tensor) -> None:
            optimizer.zero_grad(set_to_none=True)
            criterion(model(x), y).backward()
            optimizer.step()

        return step, lambda: None

    return make


RUNNERS = {"Lithe": by_lithe, "vmap": by_vmap, "Opacus": by_opacus(False), "Opacus, ghost": by_opacus(True)}


def first_update(runner: str, module: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    trained = copy.deepcopy(module)
    step, finish = RUNNERS[runner](trained, x, 0)
    step(x, y)
    finish()
    return torch.cat([(new - old).detach().flatten() for new, old in zip(trained.parameters(), module.parameters())])


def step_ms(runner: str, module: nn.Module, x: Tensor, y: Tensor, seconds: float) -> float:
    step, _ = RUNNERS[runner](copy.deepcopy(module), x, 1)
    step(x, y)
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        step(x, y)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3, help="each runner's best counts")
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(flags.threads)
    torch.set_flush_denormal(True)
    lithe.set_thread_count(flags.threads)

    failed = False
    print(f"| Model | {' | '.join(f'{name}, ms' for name in RUNNERS)} | Ratio |\n" + "| --- " * 6 + "|")
    for make in (mlp, transformer):
        module, x = make()
        y = torch.randint(10, (len(x),))
        ours, *others = (first_update(runner, module, x, y) for runner in RUNNERS)
        for name, theirs in zip(list(RUNNERS)[1:], others):
            if not (ours - theirs).norm() <= 0.01 * theirs.norm():
                print(f"{make.__name__}: {name} makes another update", file=sys.stderr)
                failed = True
        rounds = [[step_ms(runner, module, x, y, flags.seconds) for runner in RUNNERS] for _ in range(flags.rounds)]
        times = [min(each) for each in zip(*rounds)]
        ratio = min(times[1:]) / times[0]
        failed |= ratio < 3
        print(f"| `{make.__name__}` | {' | '.join(f'{ms:.3g}' for ms in times)} | {ratio:.1f} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
