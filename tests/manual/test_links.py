import re

import pytest

from manual import PAGES, ROOT


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)


def links(path):
    found = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(path))
    return [((path.parent / file).resolve() if file else path, heading) for file, heading in found]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_its_heading(page):
    for path, heading in links(PAGES[page]):
        assert path.exists()
        assert not heading or heading in anchors(path)


def test_the_readme_leads_to_every_page():
    assert {path for path, _ in links(ROOT / "README.md")} >= set(PAGES.values()) - {ROOT / "README.md"}


def test_every_page_that_a_message_or_a_comment_names_exists():
    sources = (path for folder in ("host", "firmware") for path in (ROOT / folder).rglob("*") if path.is_file())
    texts = (path.read_text(encoding="utf-8") for path in sources if path.suffix in (".py", ".h", ".c", ".jinja"))
    named = {name for text in texts for name in re.findall(r"docs/([\w-]+\.md)", text)}

    assert named and named <= set(PAGES)
