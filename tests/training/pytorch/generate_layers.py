"""Writes the fixtures of imports_test.cc beside this file: a model in two shards, and its outputs."""

import json
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file, save_model
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

HERE = Path(__file__).parent


def make() -> nn.ModuleDict:
    attention = {"q_proj": nn.Linear(4, 4), "k_proj": nn.Linear(4, 2), "v_proj": nn.Linear(4, 2)}
    adapted = {"base_layer": nn.Linear(4, 3), "lora_A": nn.Linear(4, 2, False), "lora_B": nn.Linear(2, 3, False)}
    modules = nn.ModuleDict(
        {
            "strided": nn.Conv2d(4, 2, 3, stride=2, padding=1, groups=2, padding_mode="reflect"),
            "volume": nn.Conv3d(4, 2, (1, 2, 3), padding=(0, 1, 1)),
            "depthwise": nn.Conv2d(4, 8, 3, padding="same", groups=4),
            "separable": nn.Sequential(nn.Conv1d(4, 8, 3, groups=4), nn.Conv1d(8, 3, 1)),
            "transposed": weight_norm(nn.ConvTranspose2d(4, 6, 3, 2, padding=1, output_padding=1, groups=2)),
            "normed": weight_norm(nn.Linear(4, 3)),
            "folded": weight_norm(nn.Conv1d(4, 2, 3), dim=2),
            "rms": nn.RMSNorm(4, eps=1e-6),
            "group": nn.GroupNorm(2, 4),
            "instance": nn.InstanceNorm2d(4, affine=True),
            "prelu": nn.PReLU(4),
            "bag": nn.EmbeddingBag(7, 3),
            "attention": nn.ModuleDict(attention | {"o_proj": nn.Linear(4, 4)}),
            "adapted": nn.ModuleDict(adapted),
        }
    )
    for weight in modules.parameters():
        nn.init.normal_(weight, 0, 0.6)
    return modules


def outputs(m: nn.ModuleDict) -> dict[str, Tensor]:
    ids, image = torch.randint(7, (2, 5)), torch.randn(2, 4, 6, 4)
    steps = image[:, 0]
    parts = dict(m.named_modules())
    found = {"ids": ids, "image": image, "bag": m["bag"](ids)}
    for x, names in [
        (image, ["strided", "depthwise", "transposed", "group", "instance", "prelu"]),
        (image[None], ["volume"]),
        (steps, ["separable", "folded"]),
    ]:
        found |= {name: m[name](x.movedim(-1, 1)).movedim(1, -1) for name in names}
    found |= {name: m[name](steps) for name in ["normed", "rms"]}
    heads = [parts[f"attention.{role}_proj"](steps).unflatten(-1, (-1, 2)).transpose(1, 2) for role in "qkv"]
    heard = F.scaled_dot_product_attention(heads[0], heads[1], heads[2], enable_gqa=True)
    found["attention"] = parts["attention.o_proj"](heard.transpose(1, 2).flatten(2))
    found["adapted"] = parts["adapted.base_layer"](steps) + parts["adapted.lora_B"](parts["adapted.lora_A"](steps))
    return found


def main() -> None:
    torch.manual_seed(0)
    modules = make()
    state = modules.state_dict()
    places = {name: f"model-0000{i % 2 + 1}-of-00002.safetensors" for i, name in enumerate(state)}
    folder = HERE / "sharded"
    folder.mkdir(exist_ok=True)
    for shard in set(places.values()):
        save_file({name: state[name] for name in state if places[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}, indent=1) + "\n")

    tied = nn.ModuleDict({"tokens": nn.Embedding(7, 4), "lm_head": nn.Linear(4, 7, bias=False)})
    tied["lm_head"].weight = tied["tokens"].weight
    save_model(tied, str(HERE / "tied.safetensors"))

    expected = outputs(modules)
    expected["tied"] = tied["lm_head"](tied["tokens"](expected["ids"]))
    save_file({name: x.contiguous() for name, x in expected.items()}, HERE / "expected_layers.safetensors")


if __name__ == "__main__":
    main()
