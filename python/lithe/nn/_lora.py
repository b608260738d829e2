"""What Python adds to LoRA: its default targets include the kernels of modules from another framework."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lithe._generated import nn_lora
from lithe.nn._module import Module


class Lora(nn_lora.Lora):
    """Freezes `base` and becomes its child. Its layers then see each target as `weight + alpha / rank * a @ b`.

    `b` starts at 0, so the model starts as it was. By default `alpha` is `rank`. `targets` are paths from the base, in
    which "*" stands for any text: that of a weight names it, and that of a module its kernels. By default they are
    every kernel, which in a converted PyTorch model is the weight of each layer but an embedding.
    """

    def __init__(
        self, base: Module, rank: int = 8, alpha: float | None = None, targets: Sequence[str] = (), name: str = "lora"
    ) -> None:
        if isinstance(base, Module):
            base._ready()
            kernels = list(_foreign_kernels(base, ""))
            targets = targets or ([nn_lora.EVERY_KERNEL, *kernels] if kernels else ())
        super().__init__(base, rank, alpha, targets, name)


def _foreign_kernels(module: Module, prefix: str) -> Iterator[str]:
    yield from (prefix + name for name in module._kernel_names())
    for name, (part, owned) in module._tree.parts.items():
        if owned and isinstance(part, Module):
            yield from _foreign_kernels(part, f"{prefix}{name}/")
