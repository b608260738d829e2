"""Writes the fixtures of pytorch_test.cc beside this file. Needs PyTorch 2."""

import json
import struct
from pathlib import Path

import torch
from torch import Tensor, nn

TYPES = {torch.float32: "F32", torch.float16: "F16", torch.bfloat16: "BF16", torch.int64: "I64"}


def save(name: str, tensors: dict[str, Tensor]) -> None:
    header, data = {}, b""
    for key, tensor in tensors.items():
        raw = tensor.detach().contiguous().flatten().view(torch.uint8).numpy().tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[key] = {"dtype": TYPES[tensor.dtype], "shape": list(tensor.shape), "data_offsets": offsets}
        data += raw
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    Path(__file__).with_name(name).write_bytes(struct.pack("<Q", len(text)) + text + data)


def main() -> None:
    torch.manual_seed(0)
    m = nn.ModuleDict(
        {
            "embed": nn.Embedding(7, 4),
            "fp16": nn.Linear(4, 3),
            "bf16": nn.Linear(4, 3, bias=False),
            "conv1": nn.Conv1d(4, 3, 2),
            "conv2": nn.Conv2d(4, 3, (2, 3)),
            "batch": nn.BatchNorm1d(4),
            "lstm": nn.LSTM(4, 3, num_layers=2, batch_first=True),
            "gru": nn.GRU(4, 3, bidirectional=True, batch_first=True),
            "rnn": nn.RNN(4, 3, batch_first=True),
            "attend": nn.MultiheadAttention(4, 2, kdim=3, vdim=3, batch_first=True),
            "encoder": nn.TransformerEncoderLayer(4, 2, 5, batch_first=True, norm_first=True),
            "decoder": nn.TransformerDecoderLayer(4, 2, 5, batch_first=True),
        }
    ).eval()
    stored = {"fp16": torch.float16, "bf16": torch.bfloat16}
    state = {}
    for key, value in m.state_dict().items():
        if value.is_floating_point():
            value = torch.rand_like(value) + 0.5 if key.endswith("running_var") else torch.randn_like(value) * 0.6
        state[key] = value.to(stored.get(key.split(".")[0], value.dtype))
    m.load_state_dict(state)
    save("state_dict.safetensors", state)

    ids, image = torch.randint(7, (2, 5)), torch.randn(2, 3, 4, 4)
    x = m["embed"](ids)
    memory = m["conv1"](x.mT).mT
    encoded = m["encoder"](x)
    causal = nn.Transformer.generate_square_subsequent_mask(5)
    expected = {
        "embedding": x,
        "fp16": m["fp16"](x),
        "bf16": m["bf16"](x),
        "conv1": memory,
        "conv2": m["conv2"](image.permute(0, 3, 1, 2)).permute(0, 2, 3, 1),
        "batch": m["batch"](x.mT).mT,
        "lstm": m["lstm"](x)[0],
        "gru": m["gru"](x)[0],
        "rnn": m["rnn"](x)[0],
        "attention": m["attend"](x, memory, memory)[0],
        "encoder": encoded,
        "decoder": m["decoder"](x, encoded, causal),
    }
    save("expected.safetensors", {"ids": ids, "image": image} | expected)


if __name__ == "__main__":
    main()
