"""Shape profiles: the sets of input shapes that one model is compiled for."""

import math
from collections.abc import Sequence
from typing import Protocol

from nnrig.errors import InputError
from nnrig.graph.tensor import Shape, describe_shape


class Shaped(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def shape(self) -> Shape: ...


Profiles = Sequence[Sequence[Shaped]]
"""The inputs of each profile."""


def describe_inputs(inputs: Sequence[Shaped]) -> str:
    return ", ".join(f"'{each.name}' {describe_shape(each.shape)}" for each in inputs)


def profile_for(model: str, profiles: Profiles, shapes: Sequence[Shape]) -> int:
    """The index of the profile with just these shapes."""
    for index, inputs in enumerate(profiles):
        if [each.shape for each in inputs] == list(shapes):
            return index
    raise no_profile_error(model, profiles, shapes)


def largest_profile(profiles: Profiles) -> int:
    """The one with the most input values."""
    return max(range(len(profiles)), key=lambda index: sum(math.prod(each.shape) for each in profiles[index]))


def check_profile_index(model: str, profiles: Profiles, index: int) -> None:
    if not profiles:
        raise InputError(f"{model} has no shape profiles. Compile it with --input-shape and --dynamic-dims.")
    if not 0 <= index < len(profiles):
        raise InputError(f"{model} has no shape profile {index}. Choose one of these:{_listed(profiles)}")


def no_profile_error(model: str, profiles: Profiles, shapes: Sequence[Shape]) -> InputError:
    given = ", ".join(map(describe_shape, shapes))
    return InputError(
        f"{model} has no shape profile for {given}. Give one of these, or add yours to --dynamic-dims:"
        f"{_listed(profiles)}"
    )


def _listed(profiles: Profiles) -> str:
    return "".join(f"\n  {index}: {describe_inputs(inputs)}" for index, inputs in enumerate(profiles))
