"""Converters give layers names of hundreds of bytes. A file may store a short form, which ends in the name's CRC-32."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from nnrig.nnm.reader import Layer, ModelFile
from nnrig.nnm.writer import Contents
from nnrig.wording import layer_label


def short_form(name: str) -> str:
    """As `nn_model_layer_lookup` knows it."""
    return f"{layer_label(name)}~{zlib.crc32(name.encode(errors='replace')):08x}"


def names_in(profiles: Iterable[Contents]) -> set[str]:
    return {layer.tensor.name for contents in profiles for layer in contents.layers}


def with_short_names(profiles: Collection[Contents], kept: Collection[str], least_saving: int) -> list[Contents]:
    """Unless that saves too few bytes. Inputs, outputs and the other layers that a program may read keep theirs."""
    whole = {each.layers[at].tensor.name for each in profiles for at in (*each.inputs, *each.outputs, *each.pinned)}
    forms = {name: short_form(name) for name in names_in(profiles)}
    uses = Counter(form.rpartition("~")[2] for form in forms.values())
    short = {
        name: form
        for name, form in forms.items()
        if len(form) < len(name) and name not in whole and name not in kept and uses[form.rpartition("~")[2]] == 1
    }
    if sum(len(name) - len(form) for name, form in short.items()) < least_saving:
        return list(profiles)

    def shortened(contents: Contents) -> Contents:
        tensors = (replace(x.tensor, name=short.get(x.tensor.name, x.tensor.name)) for x in contents.layers)
        return replace(contents, layers=[replace(x, tensor=t) for x, t in zip(contents.layers, tensors, strict=True)])

    return list(map(shortened, profiles))


def with_whole_names(file: ModelFile, names: Iterable[str]) -> ModelFile:
    """Its tables with these `names` in place of their short forms. Its bytes stay as they are."""
    if not any("~" in layer.tensor.name for tables in file.tables for layer in tables.layers):
        return file
    whole = {short_form(name).rpartition("~")[2]: name for name in names}

    def restored(layer: Layer) -> Layer:
        _, mark, checksum = layer.tensor.name.rpartition("~")
        return (
            replace(layer, tensor=replace(layer.tensor, name=whole[checksum])) if mark and checksum in whole else layer
        )

    return replace(file, tables=tuple(replace(each, layers=tuple(map(restored, each.layers))) for each in file.tables))
