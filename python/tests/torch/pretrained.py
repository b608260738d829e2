"""Compares pretrained models from Hugging Face with their imports, on three shapes with one compile."""

import argparse
import sys

import torch
import transformers
from agreement import errors

TOLERANCE = 1e-3
SENTENCES = [(2, 17), (1, 1), (3, 40)]


def tokens(batch, length):
    return torch.randint(1000, 2000, (batch, length))


def mask(batch, length):
    return (torch.arange(length) < length - 3 * torch.arange(batch)[:, None]).long()


def text(**more):
    shape = ["batch", "length"]
    inputs = {"input_ids": (shape, tokens), "attention_mask": (shape, mask), **more}
    return inputs, SENTENCES


def images(sizes, shape):
    return {"pixel_values": (shape, lambda n, h, w: torch.randn(n, 3, h, w))}, sizes


# The class, and for each input its dims and what makes one from a call's sizes.
MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": ("AutoModel", *text()),
    "distilbert/distilbert-base-uncased": ("AutoModel", *text()),
    "distilbert/distilgpt2": ("AutoModelForCausalLM", *text()),
    "google-t5/t5-small": (
        "AutoModelForSeq2SeqLM",
        *text(labels=(["batch", "target"], lambda n, length: tokens(n, length // 2 + 1))),
    ),
    "openai/whisper-tiny": (
        "AutoModelForSpeechSeq2Seq",
        {
            "input_features": (["batch", 80, 3000], lambda n, _: torch.randn(n, 80, 3000)),
            "decoder_input_ids": (["batch", "length"], tokens),
        },
        [(1, 9), (1, 1), (2, 5)],
    ),
    "facebook/wav2vec2-base-960h": (
        "AutoModelForCTC",
        {"input_values": (["batch", "samples"], torch.randn)},
        [(1, 8000), (2, 3000), (1, 400)],
    ),
    "google/vit-base-patch16-224": (
        "AutoModelForImageClassification",
        *images([(n, 224, 224) for n in (2, 1, 3)], ["batch", 3, 224, 224]),
    ),
    "microsoft/resnet-50": (
        "AutoModelForImageClassification",
        *images([(2, 224, 224), (1, 65, 97), (3, 32, 32)], ["batch", 3, "height", "width"]),
    ),
}


def agrees(title, found):
    what = max(found, key=found.get)
    print(f"{title}: {found[what]:.1e}, in {what}", flush=True)
    return all(error <= TOLERANCE for error in found.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help="parts of their names")
    wanted, failed = parser.parse_args().models, False
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for name, (kind, inputs, sizes) in MODELS.items():
        if not any(part in name for part in wanted):
            continue
        torch.manual_seed(0)
        module = getattr(transformers, kind).from_pretrained(name)
        calls = [[make(*size) for _, make in inputs.values()] for size in sizes]
        shapes = [shape for shape, _ in inputs.values()]
        rounded = list(errors(module, shapes, calls, "inference", list(inputs)))
        for size, call, found in zip(sizes, calls, rounded, strict=True):
            # PyTorch's own rounding can pass the tolerance, as where it flips a ReLU. Its float64 run then decides.
            if not agrees(f"{name} {size}", found):
                (found,) = errors(module, shapes, [call], "inference", list(inputs), exact=True)
                failed |= not agrees("  against float64", found)
    return failed


if __name__ == "__main__":
    sys.exit(main())
