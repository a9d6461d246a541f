"""The docs' examples are the files that CI runs, and their workflow is sound."""

import re
import subprocess
from pathlib import Path

import pytest

from support.document_tools import actionlint

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("path", "most", "page"),
    [
        ("examples/testing/test_shapes.py", 5, "testing"),
        ("robot_tests/quick_start.robot", 6, "testing"),
        ("examples/keywords/test_keywords.py", 5, "simulating"),
    ],
)
def test_an_example_is_short_and_stands_in_the_docs_as_it_runs(path, most, page):
    example = (ROOT / path).read_text()

    assert len(example.splitlines()) <= most
    assert example in (ROOT / f"docs/{page}.md").read_text()


def test_the_workflow_passes_actionlint():
    [workflow] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)

    def lint(text):
        return subprocess.run([actionlint(), "-"], input=text, capture_output=True, text=True, check=False)

    assert lint(workflow).returncode == 0, lint(workflow).stdout
    assert lint(workflow.replace("runs-on", "run-on")).returncode == 1
