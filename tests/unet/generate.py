"""Writes the weights of the PyTorch twin of examples/unet, and what it makes of some images."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, channels: int, filters: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, filters, 3, stride, padding=1)
        self.norm = nn.GroupNorm(2, filters)
        nn.init.normal_(self.norm.weight, 1, 0.3)
        nn.init.normal_(self.norm.bias, 0, 0.3)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.norm(self.conv(x)))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down0 = Block(1, 8)
        self.down1 = Block(8, 16, stride=2)
        self.bottom = Block(16, 16)
        self.up1 = Block(32, 16)
        self.grow = nn.ConvTranspose2d(16, 8, 2, 2)
        self.up0 = Block(16, 8)
        self.logits = nn.Conv2d(8, 2, 1)

    def forward(self, image: Tensor) -> Tensor:
        fine = self.down0(image)
        middle = self.down1(fine)
        coarse = self.bottom(F.max_pool2d(middle, 2, ceil_mode=True))
        x = F.interpolate(coarse, middle.shape[2:], mode="bilinear")
        x = self.grow(self.up1(torch.cat([x, middle], 1)))
        x = x[..., : fine.shape[2], : fine.shape[3]]
        return self.logits(self.up0(torch.cat([x, fine], 1)))


def main() -> None:
    torch.manual_seed(0)
    model = UNet()
    expected = {}
    for i, (batch, height, width) in enumerate([(1, 16, 12), (2, 9, 14), (1, 1, 3)]):
        image = torch.randn(batch, height, width, 1)
        expected[f"image{i}"] = image
        expected[f"logits{i}"] = model(image.movedim(-1, 1)).movedim(1, -1).contiguous()
    save_file(model.state_dict(), Path(__file__).with_name("state_dict.safetensors"))
    save_file(expected, Path(__file__).with_name("expected.safetensors"))


if __name__ == "__main__":
    main()
