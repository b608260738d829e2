"""Writes a tiny random Llama of `transformers`, and what it gives for some prompts. Run with no arguments."""

import pathlib

import safetensors.torch
import torch
import transformers

HERE = pathlib.Path(__file__).parent
PROMPTS = [[3, 7, 1, 12, 5, 9, 2], [4], [8, 8, 15], [11, 6, 10, 14], [13, 2]]
NEW_TOKENS = 9
END = 5


def rows(name: str, parts: list[torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: torch.cat(parts), f"{name}_splits": torch.tensor([0, *map(len, parts)]).cumsum(0)}


def main() -> None:
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=16,
        hidden_size=32,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.3,
    )
    model = transformers.LlamaForCausalLM(config).eval().requires_grad_(False)
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.uniform_(0.5, 1.5)
    prompts = [torch.tensor(prompt) for prompt in PROMPTS]

    def continued(**options: float) -> list[torch.Tensor]:
        settings = transformers.GenerationConfig(
            max_new_tokens=NEW_TOKENS, eos_token_id=END, pad_token_id=0, do_sample=False, **options
        )
        return [model.generate(prompt[None], generation_config=settings)[0, len(prompt) :] for prompt in prompts]

    expected = {
        **rows("prompts", prompts),
        **rows("logits", [model(prompt[None]).logits[0] for prompt in prompts]),
        **rows("greedy", continued()),
        **rows("beams", continued(num_beams=3)),
        **rows("beams_without_penalty", continued(num_beams=3, length_penalty=0.0)),
    }
    safetensors.torch.save_file(model.state_dict(), HERE / "model.safetensors")
    safetensors.torch.save_file(expected, HERE / "expected.safetensors")


if __name__ == "__main__":
    main()
