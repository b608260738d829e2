"""The transformer's data. An example has "frames", f32[steps, channels], and "tokens": START, letters and END."""

from collections.abc import Iterable
from string import ascii_lowercase

import program

import lithe

START, END = 1, 2  # 0 is unused.
LETTERS = dict(enumerate(ascii_lowercase, start=3))
TOKENS = max(LETTERS) + 1


def tokens_of(word: str) -> list[int]:
    return [START, *(min(LETTERS) + ascii_lowercase.index(letter) for letter in word), END]


def spell(tokens: Iterable[int]) -> str:
    return "".join(LETTERS.get(token, "") for token in tokens)


def read(path: str, transcribed: bool = True) -> lithe.Dataset:
    splits = {"frames": "frame_splits"} | ({"tokens": "token_splits"} if transcribed else {})
    recordings = lithe.Dataset.from_safetensors(path, splits=splits, fields=list(splits))
    if len(recordings) == 0:
        raise program.Mistake(f"{path}: there are no recordings")
    for index, each in enumerate(recordings):
        frames, tokens = each["frames"], each.get("tokens")
        if frames.dtype != "float32" or frames.rank != 2:
            raise program.Mistake(f"{path}: frames must be f32[steps, channels], not {frames.type_string()}")
        if tokens is not None and not is_word(tokens):
            raise program.Mistake(f"{path}: recording {index} has the tokens {tokens}, but needs integers: {START}, "
                                  f"then letters from {min(LETTERS)} to {max(LETTERS)}, then {END}")
    return recordings


def is_word(tokens: lithe.Tensor) -> bool:
    ids = tokens.to_list()
    return lithe.is_integer(tokens.dtype) and tokens.rank == 1 and ids == tokens_of(spell(ids))
