"""The data that the examples train on when they are given no file."""

import math
import random
from collections.abc import Iterator

import numpy as np
import recordings

import lithe

_NOUNS_AND_VERBS = "watch book light train park paint order plant ship cook guide film clean open"


def sentences(count: int) -> lithe.ConllFile:
    """From a toy grammar. "watch" or "light" may be a noun or a verb, so only the words before it tell its tag."""
    draw = random.Random(0)

    def one_in(odds: int) -> bool:
        return draw.randrange(odds) == 0

    # Each of these yields a tag with the words that may stand there.
    def noun_phrase() -> Iterator[tuple[str, str]]:
        yield "DET", "the a every this our"
        if one_in(3):
            yield "ADV", "very rather"
            yield "ADJ", "light clean open old small"
        yield "NOUN", _NOUNS_AND_VERBS

    def clause() -> Iterator[tuple[str, str]]:
        yield from [("PRON", "we they you I")] if one_in(2) else noun_phrase()
        if one_in(3):
            yield "AUX", "can will must"
        if one_in(4):
            yield "ADV", "often rather never"
        yield "VERB", _NOUNS_AND_VERBS
        if not one_in(4):
            yield from noun_phrase()
        while one_in(3):
            yield "ADP", "in near with for"
            yield from noun_phrase()

    def sentence() -> Iterator[tuple[str, str]]:
        yield from clause()
        while one_in(3):
            yield "CCONJ", "and but so"
            yield from clause()
        yield "PUNCT", ". !"

    plans = [list(sentence()) for _ in range(count)]
    return lithe.ConllFile(words=[[draw.choice(words.split()) for _, words in plan] for plan in plans],
                           tags=[[tag for tag, _ in plan] for plan in plans])


def strokes() -> str:
    """CSV of noisy pen strokes around a circle, from a random start. Only the order of the points tells the label."""
    draw, lines = random.Random(0), ["series,label,x,y"]
    for series, label in enumerate(["anticlockwise", "clockwise", "to-and-fro"] * 100):
        angle, turn = draw.uniform(0, math.tau), draw.uniform(0.6, 1) * (-1 if label == "clockwise" else 1)
        for _ in range(draw.randint(6, 12)):
            lines.append(f"{series},{label},{draw.gauss(math.cos(angle), 0.05)},{draw.gauss(math.sin(angle), 0.05)}")
            angle += turn
            if label == "to-and-fro":
                turn = -turn
    return "\n".join(lines)


def clouds() -> str:
    """CSV of clouds that spread along one, two or three axes, and are turned at random about the vertical."""
    spreads = {"rod": (1, 0.05, 0.05), "disc": (1, 1, 0.05), "ball": (1, 1, 1)}
    draw, lines = random.Random(0), ["series,label,x,y,z"]
    for series, label in enumerate(list(spreads) * 1000):
        angle = draw.uniform(0, math.tau)
        cos, sin = math.cos(angle), math.sin(angle)
        for _ in range(draw.randint(6, 20)):
            along, across, up = (draw.gauss(0, spread) for spread in spreads[label])
            lines.append(f"{series},{label},{along * cos - across * sin},{along * sin + across * cos},{up}")
    return "\n".join(lines)


def speech(count: int) -> lithe.Dataset:
    """Letter number i is a noisy peak on channel i of 32, held for a few frames. Some words differ only in order."""
    draw, frames = np.random.default_rng(0), []
    words = draw.choice("on no cat act dog god left right lithe ragged".split(), count)
    for word in words:
        channels = np.repeat([ord(letter) - ord("a") for letter in word], draw.integers(2, 5, len(word)))
        frames.append(draw.normal(np.eye(32)[channels], 0.1).astype(np.float32))
    tokens = [recordings.tokens_of(word) for word in words]
    return lithe.Dataset.from_tensors({"frames": lithe.RaggedTensor(frames), "tokens": lithe.RaggedTensor(tokens)})
