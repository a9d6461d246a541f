"""The models that an ELF file holds, and which of them the user's files are."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

from nnrig.boards.program import Program
from nnrig.checks.verify.compare import compare
from nnrig.compiler import Compiled
from nnrig.compiler.migration import read_compiled
from nnrig.compiler.options import Optimize
from nnrig.errors import InputError, UnsupportedError
from nnrig.graph import Tensor
from nnrig.nnm.extras import Extras, with_extras
from nnrig.nnm.format import layout
from nnrig.nnm.names import with_whole_names
from nnrig.nnm.reader import ModelFile, parse
from nnrig.processing.device.chain import PREFIX
from nnrig.samples.made_up import made_up_samples
from nnrig.targets import Model, open_target
from nnrig.targets.compiled import DeviceSession, DeviceTarget
from nnrig.wording import listed


@dataclass(frozen=True)
class Held:
    compiled: Compiled
    model: Model | None = None
    """None if the user gave none for it. It is then timed, and not checked."""
    name: str = ""
    """As the user knows it."""


def files_in(program: Program) -> list[ModelFile]:
    magic, files = layout().constant("NNM_MAGIC").to_bytes(4, "little"), {}
    for section in program.sections:
        for found in re.finditer(re.escape(magic), section.data):
            with suppress(InputError):  # The runtime's own code holds the number too.
                file = parse(section.data[found.start() :])
                files[file.blob] = file
    return list(files.values())


def match_models(program: Program, given: dict[str, Model]) -> tuple[list[Held], dict[str, str]]:
    """All that the program holds, and a complaint for each given model that it lacks."""
    held, missing = [Held(Compiled.of_file(file)) for file in files_in(program)], {}
    for name, model in given.items():
        found = {at: _as_model(each.compiled.file, model) for at, each in enumerate(held) if not each.model}
        for at, compiled in found.items():
            held[at] = Held(compiled, model, name) if isinstance(compiled, Compiled) else held[at]
        if not any(isinstance(each, Compiled) for each in found.values()):
            missing[name] = _lacks(
                program, name, [f"its {held[at].compiled.file.name} {how}" for at, how in found.items()]
            )
    return held, missing


def _lacks(program: Program, name: str, others: Sequence[str]) -> str:
    if not others:
        return f"{program.path.name} does not hold {name}. Export it, call its init function, and rebuild."
    return (
        f"{program.path.name} holds another model than {name}: {'; '.join(others)}. "
        f"Name the file that was exported, or export {name} and rebuild the firmware."
    )


def _as_model(file: ModelFile, model: Model) -> Compiled | str:
    """Or else how the file differs. It may come from any options, and from an earlier nnrig."""
    for role, theirs, ours in (("takes", file.inputs, model.inputs), ("gives", file.outputs, model.outputs)):
        tensors = [layer.tensor for layer in theirs]
        if any(tensor.name.startswith(PREFIX) for tensor in tensors) and not model.device_app:
            return "comes from an app file with a [device] table, which is the file to name"
        if [each.describe() for each in tensors] != [each.describe() for each in ours]:
            return f"{role} {_forms(tensors)}, not {_forms(ours)}"
    if len(file.tables) != len(model.at_each()):
        return "has other shape profiles, which --input-shape and --dynamic-dims must repeat"
    for compiled in _compilations(model, file.cpu):
        if with_extras(compiled.file.blob, Extras()) == with_extras(file.blob, Extras()):
            return compiled.with_extras(file.extras)
    names = {tensor.name for tensor in model.graph.flowing}
    if not all(layer.tensor.name in names for layer in (*file.inputs, *file.outputs) if layer.offset is not None):
        return "has other names for its layers"
    if wrong := _first_wrong_layer(file, model):
        return f"has the same inputs and outputs, but other weights or layers from {wrong} on"
    return _comparable(file, model)


def _forms(tensors: Sequence[Tensor]) -> str:
    return listed([tensor.describe() for tensor in tensors])


def _compilations(model: Model, cpu: str) -> Iterator[Compiled]:
    """These tell what the file does not: the form of the tensors that the compiler has changed."""
    for goal in dict.fromkeys((model.options.optimize, *get_args(Optimize))):
        with suppress(InputError, UnsupportedError):
            yield replace(model, options=replace(model.options, optimize=goal)).compile(cpu)


@dataclass(frozen=True)
class _Running(DeviceTarget):
    """Runs one file, whatever it is asked to load."""

    file: ModelFile

    def load(self, model: Model, progress: object = None) -> DeviceSession:
        self.device.load(self.file.blob)
        return DeviceSession(self.device, _comparable(self.file, model))


def _comparable(file: ModelFile, model: Model) -> Compiled:
    """With the locations of those tensors only that the model has in the same form."""
    names = (tensor.name for profile in model.at_each() for tensor in profile.graph.flowing)
    compiled, kept = Compiled.of_file(with_whole_names(file, names)), []
    for locations, profile in zip(compiled.all_locations, model.at_each(), strict=True):
        forms = {(tensor.name, tensor.describe()) for tensor in profile.graph.flowing}
        kept.append({at: x for at, x in locations.items() if (x.tensor.name, x.tensor.describe()) in forms})
    return replace(compiled, all_locations=kept)


def _first_wrong_layer(file: ModelFile, model: Model) -> str | None:
    with open_target("native") as native:
        assert isinstance(native, DeviceTarget)
        target = _Running(native.name, native.device, read_compiled(file.blob, file.name))
        wrong = compare(model, target, made_up_samples(model.graph), watch=False).first_difference
    return str(wrong.layer) if wrong else None
