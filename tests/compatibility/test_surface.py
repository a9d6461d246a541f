import re
from importlib import import_module

import pytest

from compatibility.python_surface import MODULES, PAGE
from compatibility.surfaces import ROOT, SURFACES, promised

FOR_CONTRIBUTORS = {"adding-an-operator.md", "train_shapes.py", "train_digits.py", "train_keywords.py", "Probes.py"}
"""They extend nnrig, make its own models or test its insides."""


@pytest.mark.parametrize("name", SURFACES)
def test_nothing_public_has_gone_or_changed_and_nothing_new_is_public_by_accident(name):
    before, now = promised(name), set(SURFACES[name]())

    if gone := sorted(before - now):
        pytest.fail("Users rely on these, and they are gone or changed. Put them back:\n" + "\n".join(gone))
    if new := sorted(now - before):
        pytest.fail("These would be public for ever. If you mean that, run `make surface`:\n" + "\n".join(new))


def private_names(text):
    """What this text imports of nnrig, or names as a Robot library, that is not public."""
    imports = re.findall(r"^ *from (nnrig[\w.]*) import (\([^)]*\)|.*)", text, re.MULTILINE)
    names = [f"{module}.{name}" for module, listed in imports for name in re.findall(r"(\w+)(?: as \w+)?", listed)]
    names += re.findall(r"^ *(?:import|Library) +(nnrig[\w.]*)", text, re.MULTILINE)
    public = {f"{module}.{name}" for module in MODULES for name in import_module(module).__all__}
    return [name for name in names if name not in {*public, *MODULES, "nnrig.robot.Nnrig"}]


def test_docs_examples_and_suites_import_only_what_is_public():
    paths = [ROOT / "README.md", *(path for x in ("docs", "examples", "robot_tests") for path in (ROOT / x).rglob("*"))]
    texts = [path for path in paths if path.suffix in (".md", ".py", ".robot", ".resource")]

    found = {path.name: private_names(path.read_text()) for path in texts}

    assert {name for name, private in found.items() if private} <= FOR_CONTRIBUTORS, found
    assert private_names("from nnrig.targets import Model, Target\nimport nnrig.graph") == [
        "nnrig.targets.Model",
        "nnrig.graph",
    ]


def test_the_page_names_every_variable_and_entry_point():
    names = [line.split()[-1] for line in promised("environment") if line.startswith(("variable", "entry"))]

    assert names and [name for name in names if f"`{name}`" not in PAGE.read_text()] == []


@pytest.mark.parametrize(
    ("command", "method", "keyword"),
    [
        ("verify", "verify", "Verify Model"),
        ("profile", "profile", "Profile Model"),
        ("eval", "evaluate", "Evaluate Model"),
    ],
)
def test_a_check_has_the_same_options_in_every_front(command, method, keyword):
    def names(surface, pattern):
        return {found[1].replace("-", "_") for line in promised(surface) if (found := re.match(pattern, line))}

    flags = names("commands", rf"nnrig {command} (?:--|argument \d: )([\w-]+)")
    in_python = names("python", rf"nnrig\.LoadedModel\.{method}\(\.\.\. (\w+)") - {"check"}
    in_robot = names("robot", rf"{keyword} +\.\.\. +(\w+)") - {"model"}

    assert in_python and in_python == in_robot and in_python <= {flag.lower() for flag in flags}
