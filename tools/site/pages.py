"""MkDocs hooks: the pages of the Python reference, and a page for each source file that the manual links to."""

import collections
import pathlib
import re
from typing import Any

import griffe
from mkdocs.structure.files import File, Files

PACKAGES = ("lithe", "lithe.nn", "lithe.torch", "lithe.init", "lithe.schedule", "lithe.errors")
SOURCE = r"(?:\.(?:c|cc|h|py|proto|txt)|LICENSE)"
# Modules that share another's page.
JOINED = {
    "all_lithe": "ops", "c_ops": "custom_op", "decorator": "functions", "expr": "exprs", "function": "functions",
    "jobs": "distributed", "map_scope": "control_flow", "privacy_ops": "privacy", "vocabulary": "preprocessing",
}


def _topic(member: Any) -> str:
    """The module that defines it, which for a generated one is named after its header."""
    module = str(member.final_target.module.name).strip("_").removeprefix("nn_")
    return JOINED.get(module, module).replace("_", " ").capitalize()


def _entry(member: Any, public: set[str], generated: dict[str, Any]) -> str:
    """What makes mkdocstrings describe the member."""
    # A function that Python wraps by assignment has its signature in the generated one.
    path = generated[member.name].path if member.is_attribute and member.name in generated else member.path
    # What a class inherits is listed only if its bases have no entries of their own.
    inherited = member.is_class and not any(base.path in public for base in member.resolved_bases)
    return f"::: {path}\n    options: {{heading: {member.path}, inherited_members: {inherited}}}\n\n"


def _python_pages(config: Any) -> dict[str, dict[str, str]]:
    """For each package, the text of each topic's page."""
    folder = pathlib.Path(config.docs_dir).with_name("python")
    root: Any = griffe.load("lithe", search_paths=[folder], allow_inspection=False, resolve_aliases=True)
    members = [
        (package, member)
        for package in PACKAGES
        for name, member in root.modules_collection[package].members.items()
        if not name.startswith("_") and (not member.is_alias or member.target_path.startswith("lithe."))
        if not member.is_module
    ]
    public = {member.canonical_path for _, member in members}
    modules = root["_generated"].modules.values()
    generated = {name: each for module in modules for name, each in module.members.items() if not each.is_alias}
    pages: dict[str, dict[str, str]] = {package: collections.defaultdict(str) for package in PACKAGES}
    for package, member in members:
        topic = _topic(member) if package in ("lithe", "lithe.nn") else package
        pages[package][topic] += _entry(member, public, generated)
    return pages


def on_files(files: Files, config: Any) -> None:
    for file in list(files):
        if re.search(f"{SOURCE}$", file.src_uri):
            language = pathlib.Path(file.src_uri).suffix[1:]
            text = f"# `{file.src_uri}`\n\n`````{language}\n{file.content_string}\n`````\n"
            files.remove(file)
            files.append(File.generated(config, f"{file.src_uri}.md", content=text))

    # Room for code of 120 columns.
    files.append(File.generated(config, "wide.css", content=".md-grid { max-width: 80rem }"))

    [section] = [entry["Python API"] for entry in config.nav if "Python API" in entry]
    for package, topics in _python_pages(config).items():
        entries = []
        for topic, text in sorted(topics.items()):
            path = f"docs/reference/python/{package}/{topic.lower().replace(' ', '-')}.md"
            files.append(File.generated(config, path, content=f"# {topic}\n\n{text}"))
            entries.append(path)
        section.append({package: entries if len(entries) > 1 else entries[0]})


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if re.search(rf"{SOURCE}\.md$", page.file.src_uri):
        return markdown
    markdown = re.sub(rf"(\]\([\w./-]*{SOURCE})\)", r"\1.md)", markdown)
    # GitHub needs the bar escaped in a table's code, and MkDocs would show the backslash.
    return re.sub(r"`[^`\n]+`", lambda code: code[0].replace(r"\|", "|"), markdown)
