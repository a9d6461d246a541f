"""Finds sources and steps: in each module of `steps`, and in the entry points of installed packages."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoints, entry_points
from typing import TypeVar

from nnrig.errors import InputError
from nnrig.processing import steps
from nnrig.processing.step import Part, Postprocess, Preprocess, Source

ENTRY_POINTS = "nnrig.steps"
_Part = TypeVar("_Part", bound=Part)


@cache
def _built_in() -> tuple[type[Part], ...]:
    modules = (import_module(each.name) for each in pkgutil.iter_modules(steps.__path__, f"{steps.__name__}."))
    members = dict.fromkeys(each for module in modules for each in vars(module).values() if isinstance(each, type))
    return tuple(each for each in members if issubclass(each, Part) and "name" in vars(each))


@cache
def _installed() -> EntryPoints:
    return entry_points(group=ENTRY_POINTS)


def part_names(role: type[Part]) -> list[str]:
    own = [each.name for each in _built_in() if issubclass(each, role)]
    return sorted({*own, *(() if role is Source else _installed().names)})


def find_part(role: type[_Part], name: str) -> type[_Part] | None:
    """An installed step comes first, so that an app keeps its meaning if nnrig later gains a step of that name."""
    for entry in () if role is Source else _installed().select(name=name):
        try:
            found = entry.load()
        except Exception as error:
            raise InputError(
                f"The step '{name}' ({entry.value}) does not load: {error!r}. Mend its package, or install it again."
            ) from error
        if not (isinstance(found, type) and issubclass(found, Preprocess | Postprocess)):
            raise InputError(f"{entry.value} is no step. Derive it from nnrig.processing.Preprocess or Postprocess.")
        if issubclass(found, role):
            return found
    return next((each for each in _built_in() if each.name == name and issubclass(each, role)), None)
