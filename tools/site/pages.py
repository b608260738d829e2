"""MkDocs hooks: the pages of the Python reference, and a page for each source file that the manual links to."""

import collections
import pathlib
import re
from typing import Any

import griffe
from mkdocs.structure.files import File, Files

PACKAGES = ("lithe", "lithe.nn", "lithe.torch", "lithe.init", "lithe.schedule", "lithe.errors")
SOURCE = r"(?:\.(?:c|cc|h|py|proto|txt)|LICENSE)"


def _topic(member: Any) -> str:
    """The module that defines it, which for a generated one is named after its header."""
    return str(member.final_target.module.name).strip("_").removeprefix("nn_").replace("_", " ").capitalize()


def _python_pages(config: Any) -> dict[str, dict[str, list[str]]]:
    """For each package and each topic in it, the full names of its public members."""
    folder = pathlib.Path(config.docs_dir).with_name("python")
    root = griffe.load("lithe", search_paths=[folder], allow_inspection=False, resolve_aliases=True)
    pages = {}
    for package in PACKAGES:
        topics = collections.defaultdict(list)
        for name, member in root.modules_collection[package].members.items():
            ours = not member.is_alias or member.target_path.startswith("lithe.")
            if ours and not name.startswith("_") and not member.is_module:
                topics[_topic(member) if package in ("lithe", "lithe.nn") else package].append(f"{package}.{name}")
        pages[package] = dict(sorted(topics.items()))
    return pages


def on_files(files: Files, config: Any) -> None:
    for file in list(files):
        if re.search(f"{SOURCE}$", file.src_uri):
            language = pathlib.Path(file.src_uri).suffix[1:]
            text = f"# `{file.src_uri}`\n\n`````{language}\n{file.content_string}\n`````\n"
            files.remove(file)
            files.append(File.generated(config, f"{file.src_uri}.md", content=text))

    [section] = [entry["Python API"] for entry in config.nav if "Python API" in entry]
    for package, topics in _python_pages(config).items():
        entries = []
        for topic, names in topics.items():
            path = f"docs/reference/python/{package}/{topic.lower().replace(' ', '-')}.md"
            text = f"# {topic}\n\n" + "".join(f"::: {name}\n\n" for name in names)
            files.append(File.generated(config, path, content=text))
            entries.append(path)
        section.append({package: entries if len(entries) > 1 else entries[0]})


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if re.search(rf"{SOURCE}\.md$", page.file.src_uri):
        return markdown
    markdown = re.sub(rf"(\]\([\w./-]*{SOURCE})\)", r"\1.md)", markdown)
    # GitHub needs the bar escaped in a table's code, and MkDocs would show the backslash.
    return re.sub(r"`[^`\n]+`", lambda code: code[0].replace(r"\|", "|"), markdown)
