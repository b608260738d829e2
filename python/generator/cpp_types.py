"""C++ types, parsed from the way in which clang spells them."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Iterator

# The name of a function type, whose parts are its result and its parameters.
SIGNATURE = "()"


@dataclasses.dataclass(frozen=True)
class Type:
    # Such as "std::vector".
    name: str
    parts: tuple[Type, ...]
    # Without `const` and `&`.
    spelling: str
    const: bool = False
    reference: bool = False
    pointer: bool = False

    def __str__(self) -> str:
        return f"{'const ' * self.const}{self.spelling}{'&' * self.reference}"

    def walk(self) -> Iterator[Type]:
        yield self
        for part in self.parts:
            yield from part.walk()


def _split(text: str) -> tuple[Type, ...]:
    """Parses a list at its outermost commas."""
    parts, depth, start = [], 0, 0
    for index, character in enumerate(text + ","):
        depth += (character in "<(") - (character in ">)")
        if character == "," and depth == 0:
            parts.append(text[start:index].strip())
            start = index + 1
    return tuple(parse(part) for part in parts if part)


@functools.cache
def parse(text: str) -> Type:
    if text.endswith(")"):
        depth = 0
        for start in reversed(range(len(text))):
            depth += (text[start] == ")") - (text[start] == "(")
            if depth == 0:
                break
        result = text[:start].strip()
        parts = (parse(result.removesuffix("(*)").strip()), *_split(text[start + 1 : -1]))
        return Type(SIGNATURE, parts, text, pointer=result.endswith("(*)"))
    bare = re.sub(r"^const | ?&+$", "", text)
    name, _, arguments = bare.removesuffix(" *").partition("<")
    parts = _split(arguments[:-1])
    return Type(name, parts, bare, text.startswith("const "), text.endswith("&"), bare.endswith("*"))
