"""Other architectures, widths and sizes than those of zoo.py, which show whether its gains carry over."""

import dataclasses
from collections.abc import Callable

import torch
import transformers as T
from torch import Tensor, nn
from zoo import Classifier, Text, UNet, Workload, images, language, sentences


class PlainAttention(nn.Module):
    """Causal attention with a soft cap on its scores, written from products and a softmax."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.project(self.norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        scores = 30 * torch.tanh(q @ k.mT * q.shape[-1] ** -0.5 / 30)
        position = torch.arange(x.shape[1])
        weights = scores.masked_fill(position > position[:, None], float("-inf")).softmax(-1)
        y: Tensor = x + self.out((weights @ v).transpose(1, 2).flatten(2))
        return y


class Speech(nn.Module):
    def __init__(self, width: int = 200) -> None:
        super().__init__()
        self.front = nn.Sequential(
            nn.Conv1d(40, width, 5, 2, 2), nn.BatchNorm1d(width), nn.ReLU(),
            nn.Conv1d(width, width, 3, padding=2, dilation=2), nn.BatchNorm1d(width), nn.ReLU())
        self.lstm = nn.LSTM(width, width, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * width, 10)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.lstm(self.front(x).mT)[0].mean(1))
        return logits


class Tokens(nn.Module):
    """A network from token ids to a row of logits for each token."""

    def __init__(self, vocabulary: int, width: int, *blocks: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Embedding(vocabulary, width), *blocks, nn.Linear(width, vocabulary))

    def forward(self, ids: Tensor) -> Tensor:
        logits: Tensor = self.layers(ids).flatten(0, 1)
        return logits


def plain_attention() -> Workload:
    net = Tokens(1000, 192, *(PlainAttention(192, 4) for _ in range(4)))
    ids = [torch.randint(1000, size) for size in [(4, 512), (2, 900)]]
    return Workload(Classifier(net), [(x.flatten(), x) for x in ids], [["tokens"], ["batch", "length"]])


def gpt2() -> Workload:
    config = T.GPT2Config(n_embd=320, n_layer=3, n_head=5, vocab_size=20_011, resid_pdrop=0.0, embd_pdrop=0.0,
                          attn_pdrop=0.0, use_cache=False, bos_token_id=0, eos_token_id=0)
    return language(T.GPT2LMHeadModel(config), config.vocab_size, [(4, 128), (3, 200)])


def t5() -> Workload:
    config = T.T5Config(vocab_size=4000, d_model=256, d_kv=32, d_ff=1024, num_layers=3, num_heads=8, dropout_rate=0.0,
                        decoder_start_token_id=0, use_cache=False)
    batches = [(torch.randint(4000, (n, out)), torch.randint(4000, (n, length))) for n, length, out in
               [(8, 96, 40), (6, 130, 55)]]
    return Workload(Text(T.T5ForConditionalGeneration(config)), list(batches),
                    [["batch", "target"], ["batch", "length"]])


def distilbert() -> Workload:
    config = T.DistilBertConfig(n_layers=2, dropout=0.0, attention_dropout=0.0, num_labels=9)
    return sentences(T.DistilBertForTokenClassification(config), config.vocab_size, 9, rows=8)


def resnet50() -> Workload:
    """With Adam, rounding decides its second loss: PyTorch's own is 1e-3 from that of float64."""
    work = images(T.ResNetForImageClassification(T.ResNetConfig(num_labels=10)), [(6, 128), (4, 150)])
    return dataclasses.replace(work, optimizer="sgd")


def convnext() -> Workload:
    config = T.ConvNextConfig(hidden_sizes=[40, 80, 160, 320], depths=[2, 2, 6, 2], num_labels=10)
    return images(T.ConvNextForImageClassification(config), [(16, 128), (12, 160)])


def regnet() -> Workload:
    config = T.RegNetConfig(hidden_sizes=[48, 104, 208, 440], depths=[1, 3, 6, 6], groups_width=8, num_labels=10)
    return images(T.RegNetForImageClassification(config), [(16, 128), (12, 160)])


def vgg() -> Workload:
    widths = [3, 50, 100, 150, 250]
    stages = [
        nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.Conv2d(b, b, 3, padding=1), nn.ReLU(),
                      nn.MaxPool2d(2))
        for a, b in zip(widths, widths[1:])
    ]
    net = nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], 10))
    return images(net, [(48, 32), (20, 50)])


def wide_unet() -> Workload:
    batches = [(torch.randint(7, (1, h, w)), torch.randn(1, 3, h, w)) for h, w in [(256, 256), (200, 320)]]
    return Workload(Classifier(UNet((24, 48, 96, 192), 7)), list(batches),
                    [["batch", "height", "width"], ["batch", 3, "height", "width"]])


def speech() -> Workload:
    batches = [(torch.randint(10, (n,)), torch.randn(n, 40, frames)) for n, frames in [(16, 200), (12, 333)]]
    return Workload(Classifier(Speech()), list(batches), [["batch"], ["batch", 40, "frames"]])


WORKLOADS: dict[str, Callable[[], Workload]] = {
    make.__name__: make
    for make in (gpt2, t5, distilbert, plain_attention, resnet50, convnext, regnet, vgg, wide_unet, speech)
}
