"""Saving and reading a `.repro`. tests/compatibility holds the files of each release."""

import dataclasses
import json
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnrig
from nnrig.checks.verify.case import Case
from nnrig.checks.verify.reproducer import read_reproducer, save_reproducer
from nnrig.inputs.arrays import npz_bytes
from nnrig.ops.custom import CustomOptions, custom_operator
from nnrig.ops.option_kinds import OPTION_KINDS
from nnrig.ops.registry import OPERATORS
from nnrig.samples.made_up import made_up_samples
from support.generated.builder import small_cnn
from support.generated.every_family import FAMILIES
from support.generated.rare_options import one_layer, rare_models


def saved(model, folder):
    return save_reproducer(Case(model, made_up_samples(model.inputs)), folder)


def assert_comes_back_whole(model, folder):
    case = read_reproducer(saved(model, folder))

    assert case.model.compile("cortex-m4").file.blob == model.compile("cortex-m4").file.blob
    np.testing.assert_equal(case.samples.arrays, made_up_samples(model.inputs).arrays)


@pytest.mark.slow
@given(st.one_of([family for family, _ in FAMILIES.values()]))
def test_a_reproducer_holds_any_model_whole(tmp_path_factory, builder):
    assert_comes_back_whole(builder.model(optimize="ram"), tmp_path_factory.getbasetemp() / "reproducers")


@pytest.mark.parametrize("model", rare_models(), ids=lambda model: model.name)
def test_so_it_does_with_rare_options_and_tied_state(tmp_path, model):
    assert_comes_back_whole(model, tmp_path)


def test_a_custom_operators_options_keep_their_types(tmp_path, monkeypatch):
    monkeypatch.setitem(OPERATORS, "CUSTOM:Own", custom_operator("Own", None))
    options = CustomOptions(b"\0\xff", {"hex": b"ab", "text": "ab", "list": [1, 2.5, b"c"], "flag": True})

    [node] = read_reproducer(saved(one_layer("CUSTOM:Own", options), tmp_path)).model.graph.nodes

    assert repr(node.options) == repr(options)


def test_every_class_of_options_has_a_word():
    modules = [module for name, module in sys.modules.items() if name.startswith("nnrig.ops.")]
    kinds = {each for module in modules for name, each in vars(module).items() if name.endswith("Options")}
    without = {kind.__name__ for kind in kinds - set(OPTION_KINDS.values()) if dataclasses.is_dataclass(kind)}

    # These four are no layer's, lie within another's, or have a form of their own.
    assert without == {"TfliteOptions", "LogOptions", "MelOptions", "CustomOptions"}, "Add it to ops/option_kinds.py"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest, layer: manifest.update(version=2, layers=None), "has format version 2.* Upgrade"),
        (lambda manifest, layer: manifest.update(loops=[]), "uses 'loops'.* Upgrade"),
        (lambda manifest, layer: layer.update(operator="CONV_9D"), "uses 'CONV_9D'.* Upgrade"),
        (lambda manifest, layer: layer["options"].update(kind="pathlib.Path"), "uses 'pathlib.Path'.* Upgrade"),
        (lambda manifest, layer: layer["options"]["values"].update(groups=2), "uses 'groups'.* Upgrade"),
        (lambda manifest, layer: layer["options"]["values"].update(stride="wide"), "no whole reproducer.*stride"),
        (lambda manifest, layer: layer.update(inputs=[-1]), "no whole reproducer.*inputs"),
        (lambda manifest, layer: manifest["tensors"].pop(), "no whole reproducer"),
        (lambda manifest, layer: manifest["layers"].reverse(), "no whole reproducer"),
    ],
)
def test_a_later_or_damaged_reproducer_is_refused(tmp_path, edit, message):
    arrays = dict(np.load(path := saved(small_cnn().model(), tmp_path)))
    edit(manifest := json.loads(arrays["manifest"].tobytes()), manifest["layers"][0])
    path.write_bytes(npz_bytes(arrays | {"manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)}))

    with pytest.raises(nnrig.InputError, match=message):
        read_reproducer(path)
