"""Holds a profile against limits and against an earlier profile."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from nnrig.checks.profile.costs import LayerCost, Profile
from nnrig.device import TimeUnit
from nnrig.errors import InputError
from nnrig.graph.layer_names import LayerName
from nnrig.inputs.validation import read_stored

_NOISE: dict[TimeUnit, float] = {"instructions": 1, "cycles": 2, "nanoseconds": 50}
"""By how many percent time may grow unless the user says. RAM and flash may not grow at all."""
_MEASURES = {"time": "time", "ram": "RAM", "flash": "flash"}


class Baseline(BaseModel):
    """The part of a profile's JSON that a later one is held against."""

    version: Literal[1]
    kind: Literal["profile"]
    target: str
    cpu: str
    time_unit: TimeUnit
    time: int
    ram: int
    flash: int
    layers: list[LayerCost]
    shape_profile: str | None = None


def read_baseline(path: Path) -> Baseline:
    advice = "Save one with `nnrig profile --save-baseline`."
    if not path.exists():
        raise InputError(f"The baseline {path} is missing. {advice}")
    return read_stored(Baseline, path, "baseline", advice)


@dataclass(frozen=True)
class Budget:
    ram: int | None = None
    flash: int | None = None
    time: int | None = None
    """In the target's unit."""
    baseline: Baseline | None = None
    slack: float | None = None
    """By how many percent each figure may exceed the baseline's."""

    def __post_init__(self) -> None:
        if self.slack is not None and not self.slack >= 0:  # With a NaN, any growth would pass.
            raise InputError(f"A slack of {self.slack} percent is not possible. Give 0 or more.")


def held_to(profile: Profile, budget: Budget) -> Profile:
    """The profile, with an objection for each figure that is too large."""
    before = budget.baseline
    if before and (before.time_unit, before.cpu) != (profile.time_unit, profile.cpu):
        raise InputError(
            f"The baseline counts {before.time_unit} on {before.cpu} ({before.target}), and {profile.target} counts "
            f"{profile.time_unit} on {profile.cpu}: they cannot be compared. Keep a baseline for each target."
        )
    if before and (before.target == "reference") != (profile.target == "reference"):
        raise InputError(
            f"The baseline is from {before.target}, and the profile from {profile.target}: numpy's time and the "
            "runtime's cannot be compared. Keep a baseline for each target."
        )
    if before and before.shape_profile and profile.shape_profile not in (None, before.shape_profile):
        raise InputError(
            f"The baseline is of {before.shape_profile}, and this is {profile.shape_profile}. Keep a baseline for each."
        )
    objections, has_grown = [], False
    for measure, word in _MEASURES.items():
        value, limit = getattr(profile, measure), getattr(budget, measure)
        unit = profile.time_unit if measure == "time" else f"bytes of {word}"
        if limit is not None and value > limit:
            objections.append(
                f"{profile.model} takes {value:,} {unit}, {value - limit:,} over its budget of {limit:,}."
                + _largest(profile, measure)
            )
        slack = budget.slack if budget.slack is not None else _NOISE[profile.time_unit] * (measure == "time")
        if before and value > (old := getattr(before, measure)) * (1 + slack / 100):
            objections.append(
                f"{profile.model} grew from {old:,} to {value:,} {unit} ({value / max(old, 1) - 1:+.1%})."
                + _most_grown(profile, before, measure)
            )
            has_grown = True
    if has_grown:
        objections[-1] += "\nIf the growth is meant, save a new baseline with `nnrig profile --save-baseline`."
    return replace(profile, objections=tuple(objections))


def _named(layer: LayerCost) -> str:
    return str(LayerName(layer.index, layer.name, layer.operator))


def _largest(profile: Profile, measure: str) -> str:
    layer = max(profile.layers, key=lambda layer: getattr(layer, measure), default=None)
    return f" The largest is {_named(layer)}, with {getattr(layer, measure):,}." if layer else ""


def _most_grown(profile: Profile, before: Baseline, measure: str) -> str:
    """Layers are matched by name; or by position, if a new export has only renamed them."""
    if [layer.operator for layer in profile.layers] == [layer.operator for layer in before.layers]:
        olds: list[int | None] = [getattr(layer, measure) for layer in before.layers]
    else:
        by_name = {layer.name: getattr(layer, measure) for layer in before.layers}
        olds = [by_name.get(layer.name) for layer in profile.layers]
    grown = [
        (layer, old) for layer, old in zip(profile.layers, olds, strict=True) if getattr(layer, measure) > (old or 0)
    ]
    if not grown:
        return " No layer grew: the difference is in the memory plan or in the model's names."
    # RAM is set by the layer that needs most; time and flash are sums.
    layer, old = max(grown, key=lambda pair: getattr(pair[0], measure) - (pair[1] or 0) * (measure != "ram"))
    change = "which is new, with" if old is None else f"from {old:,} to"
    return f" Most of that is {_named(layer)}, {change} {getattr(layer, measure):,}."
