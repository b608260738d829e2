"""Fine-tunes a pretrained Transformer from Hugging Face to tag the parts of speech of CoNLL-U files."""

import argparse
import copy
import pathlib
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers

import lithe
import lithe.torch

IGNORED = -100
BATCH_SIZE = 16
RATE = 2e-4
Sentence = list[tuple[str, str]]
# Token ids, their mask and their labels, padded as PyTorch needs them. Lithe gets the real tokens alone.
Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def read_sentences(path: pathlib.Path) -> list[Sentence]:
    """Each word with its tag. Comments, ranges such as 3-4 and empty nodes such as 8.1 are no words."""
    sentences: list[Sentence] = [[]]
    for line in path.read_text(encoding="utf-8-sig").splitlines():
        columns = line.split("\t")
        if columns[0].isdigit():
            sentences[-1].append((columns[1], columns[3]))
        elif not line.strip():
            sentences.append([])
    return [sentence for sentence in sentences if sentence]


def batches(sentences: Sequence[Sentence], tokenizer: Any, tags: dict[str, int]) -> list[Batch]:
    """A word's first token has its label."""
    made = []
    for start in range(0, len(sentences), BATCH_SIZE):
        rows = sentences[start : start + BATCH_SIZE]
        tokens = tokenizer(
            [[word for word, _ in row] for row in rows],
            is_split_into_words=True,
            padding=True,
            truncation=True,
            return_tensors="pt",
        )
        labels = torch.full_like(tokens.input_ids, IGNORED)
        for index, row in enumerate(rows):
            for word, (_, tag) in enumerate(row):
                if span := tokens.word_to_tokens(index, word):
                    labels[index, span.start] = tags[tag]
        made.append((tokens.input_ids, tokens.attention_mask, labels))
    return made


def lithe_functions(
    model: lithe.torch.ConvertedModule, padded: bool, precision: str
) -> tuple[lithe.Function, lithe.Function]:
    """A step and a prediction. Only padded batches come with their mask."""
    adam = lithe.AdamW(learning_rate=RATE, weight_decay=0.01, epsilon=1e-8, epsilon_after_correction=True)
    ragged = lithe.RaggedTensorSpec(["batch", lithe.Ragged("length")], "int64")
    inputs = [lithe.TensorSpec(["batch", "length"], "int64")] * 2 if padded else [ragged]

    def logits(ids: lithe.Expr, *mask: lithe.Expr) -> Any:
        return (model(input_ids=ids, attention_mask=mask[0]) if padded else model.ragged(input_ids=ids)).logits

    @lithe.function(input_signature=[inputs[0], *inputs], mode="training", precision=precision)
    def step(ids: lithe.Expr, labels: lithe.Expr, *mask: lithe.Expr) -> Any:
        loss = lithe.sparse_cross_entropy(labels, logits(ids, *mask), ignore_index=IGNORED)
        adam.minimize(loss, model)
        return loss

    @lithe.function(input_signature=inputs, mode="inference", precision=precision)
    def predict(ids: lithe.Expr, *mask: lithe.Expr) -> Any:
        tags = logits(ids, *mask).argmax(-1)
        return tags if padded else lithe.to_padded(tags)

    return step, predict


def arguments(padded: bool, mask: torch.Tensor, *tokens: torch.Tensor) -> list[Any]:
    if padded:
        return [*tokens, mask]
    return [lithe.RaggedTensor.from_lengths(x[mask.bool()], mask.sum(1)) for x in tokens]


def pytorch_step(module: torch.nn.Module) -> Callable[..., Any]:
    adam = torch.optim.AdamW(module.parameters(), RATE, weight_decay=0.01, fused=True)

    def step(ids: torch.Tensor, mask: torch.Tensor, labels: torch.Tensor) -> Any:
        adam.zero_grad()
        loss = module.train()(input_ids=ids, attention_mask=mask, labels=labels).loss
        loss.backward()
        adam.step()
        return loss.detach()

    return step


def pytorch_predict(module: torch.nn.Module) -> Callable[..., Any]:
    return torch.no_grad()(lambda ids, mask: module.eval()(input_ids=ids, attention_mask=mask).logits.argmax(-1))


def train(name: str, step: Callable[..., Any], epochs: Sequence[Sequence[Batch]]) -> None:
    for number, epoch in enumerate(epochs, 1):
        start = time.perf_counter()
        loss = np.mean([float(step(*batch)) for batch in epoch])
        print(f"{name}, epoch {number}: loss {loss:.3f} in {time.perf_counter() - start:.0f} s", flush=True)


def predictions(predict: Callable[..., Any], test: Sequence[Batch]) -> np.ndarray[Any, Any]:
    return np.concatenate([np.asarray(predict(ids, mask))[labels != IGNORED] for ids, mask, labels in test])


def write_batches(path: pathlib.Path, epoch: Sequence[Batch]) -> None:
    """For train.c: each batch is int64s, its number of rows, their splits, and then its ids and its labels."""
    with path.open("wb") as file:
        for ids, mask, labels in epoch:
            parts = [[len(ids), 0], mask.sum(1).cumsum(0), ids[mask.bool()], labels[mask.bool()]]
            file.write(np.concatenate([np.asarray(part, np.int64) for part in parts]).tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=pathlib.Path)
    parser.add_argument("test", type=pathlib.Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2", help="a name, or a folder")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0, help="seeds the new layer, the shuffle and dropout")
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32", help="of Lithe's products")
    parser.add_argument("--pytorch", action="store_true", help="train by the same recipe in PyTorch too")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--padded", action="store_true", help="give Lithe the padded batches, to compare")
    form.add_argument("--export", type=pathlib.Path, help="a folder for the step and some batches, for train.c")
    options = parser.parse_args()

    torch.manual_seed(options.seed)
    sentences, held_out = read_sentences(options.train), read_sentences(options.test)
    tags = {tag: index for index, tag in enumerate(sorted({tag for row in sentences + held_out for _, tag in row}))}
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    module = transformers.AutoModelForTokenClassification.from_pretrained(options.model, num_labels=len(tags))
    epochs = [
        batches([sentences[i] for i in torch.randperm(len(sentences))], tokenizer, tags) for _ in range(options.epochs)
    ]
    test = batches(sorted(held_out, key=len), tokenizer, tags)
    truth = np.concatenate([labels[labels != IGNORED] for _, _, labels in test])
    if options.pytorch:
        twin = copy.deepcopy(module)
        train("PyTorch", pytorch_step(twin), epochs)
        print(f"PyTorch: accuracy {np.mean(predictions(pytorch_predict(twin), test) == truth):.4f}")

    model = lithe.torch.convert(module)
    model.set_seed(options.seed)
    step, predict = lithe_functions(model, options.padded, options.precision)
    train("Lithe", lambda ids, mask, labels: step(*arguments(options.padded, mask, ids, labels)), epochs)
    ours = predictions(lambda ids, mask: predict(*arguments(options.padded, mask, ids)), test)
    print(f"Lithe: accuracy {np.mean(ours == truth):.4f}, with {step.compile_count} compile of the step")
    model.copy_to(module)
    print(
        f"After copy_to, PyTorch agrees on {np.sum(predictions(pytorch_predict(module), test) == ours)} of {len(ours)}"
    )
    if options.export:
        options.export.mkdir(parents=True, exist_ok=True)
        lithe.export({"step": step}, options.export / "tagger.lithe")
        write_batches(options.export / "batches.bin", epochs[0])


if __name__ == "__main__":
    main()
