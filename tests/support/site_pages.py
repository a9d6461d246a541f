"""MkDocs' hooks. The site also has the pages at the project's root, and the source files that the manual links to."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
OUTSIDE = re.compile(r"\]\(\.\./([^)#]+)")


def on_files(files, config):
    linked = {name for page in files.documentation_pages() for name in OUTSIDE.findall(page.content_string)}
    for path in ROOT.glob("*.md"):
        text = path.read_text(encoding="utf-8")
        linked |= set(re.findall(r"\]\((?!docs/|https?:)([^)#]+)", text))
        files.append(File.generated(config, path.name, content=re.sub(r"\]\((docs/|(?=[^)#]))", _moved, text)))
    for name in sorted(name for name in linked if not name.endswith(".md") and (ROOT / name).exists()):
        path = ROOT / name
        content = "\n".join(sorted(each.name for each in path.iterdir())) if path.is_dir() else path.read_bytes()
        files.append(File.generated(config, _as_text(name), content=content))


def _moved(link):
    """As if the page lay in docs."""
    is_local = not link[1] and not link.string.startswith("http", link.end())
    return "](../" if is_local else "]("


def _as_text(name):
    """So that a browser shows it."""
    return name if name.endswith(".md") else f"source/{name}.txt"


def on_page_markdown(markdown, **_):
    return OUTSIDE.sub(lambda link: f"]({_as_text(link[1])}", markdown)
