"""Makes Markdown of the package's docstrings, which are plain text."""

import re
from typing import Any

import griffe


class PlainDocstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring is None:
            return
        # What is not code must not be read as a tag, a link or emphasis.
        text = re.sub(r"`[^`]+`|(?<=\n\n) {4}.*(?:\n +.*)*|([<\[*]|(?<!\w)_)", _escaped, obj.docstring.value)
        # The generator gives each option a line that starts with its name.
        obj.docstring.value = re.sub(r"^([a-z][a-z0-9_]*): ", r"\n`\1`: ", text, flags=re.MULTILINE)


def _escaped(match: re.Match[str]) -> str:
    return f"&#{ord(match[1])};" if match[1] else match[0]
