"""A bad index ends a run on every target, and a cache is updated where it lies."""

import numpy as np
import onnx
import pytest

from nnrig import quantize
from nnrig.checks.verify import verify
from nnrig.errors import BadIndexError, InputError
from nnrig.nnm.reader import kernel_name
from nnrig.rt import Context, Error
from nnrig.samples.made_up import made_up_samples
from support.generated.families.case import Case
from support.generated.onnx_models import OnnxBuilder, assert_verifies, model_of, onnxruntime_outputs

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)
ROW = np.ones((1, 3), np.float32)
ONNX_LAYERS = {
    "Gather": lambda b, at: b.Gather(TABLE, at),
    "GatherND": lambda b, at: b.GatherND(TABLE, at),
    "GatherElements": lambda b, at: b.GatherElements(TABLE, at),
    "ScatterND": lambda b, at: b.ScatterND(TABLE, at, ROW),
    "ScatterElements": lambda b, at: b.ScatterElements(TABLE, at, ROW[:, :1], reduction="add"),
    "TensorScatter": lambda b, at: b.TensorScatter(TABLE[None], ROW[None], b.Reshape(at, [1])),
}


def onnx_layer(operator):
    b = OnnxBuilder(opset=24)
    b.Neg(ONNX_LAYERS[operator](b, b.input(1, 1, dtype=np.int64)))
    return b.proto()


def assert_checks_indices(target, operator):
    proto = onnx_layer(operator)
    session = target.load(model_of(proto))
    for bad in (4, -5, 2**32, -(2**63)):
        with pytest.raises(BadIndexError, match=rf"layer (\d )?'{operator.lower()}\d' \({operator}\), which got"):
            session.run([np.int64([[bad]])])
    last = [np.int64([[3]])]
    np.testing.assert_equal(session.run(last).outputs, onnxruntime_outputs(proto, last))


@pytest.mark.parametrize("target", ["reference", "native"])
@pytest.mark.parametrize("operator", ONNX_LAYERS)
def test_a_bad_index_names_its_layer_and_the_next_run_works(targets, target, operator):
    assert_checks_indices(targets(target), operator)


@pytest.mark.renode
def test_so_it_does_on_a_board(targets):
    assert_checks_indices(targets("renode:nucleo-f429zi"), "ScatterND")


def test_the_c_library_returns_an_error(tmp_path):
    (path := tmp_path / "model.nnm").write_bytes(model_of(onnx_layer("Gather")).compile("host").file.blob)
    with pytest.raises(Error, match="an index outside its table"):
        Context(path).run(np.int64([[4]]))


def tflite_layer(operator, constant=None):
    c = Case(operator, "float32", 0)
    shape = (2,) if operator == "DYNAMIC_UPDATE_SLICE" else (1, 1) if operator.endswith("_ND") else (1,)
    at = c.given(c.tensor(shape, dtype="int32"), np.full(shape, constant or 0), constant is not None)
    table, row = c.variable((4, 3)), c.variable((1, 3))
    inputs, output = {
        "GATHER": ([table, at], row),
        "GATHER_ND": ([table, at], row),
        "EMBEDDING_LOOKUP": ([at, table], row),
        "SCATTER_ND": ([at, row, c.integers((4, 3))], table),
        "DYNAMIC_UPDATE_SLICE": ([table, row, at], table),
    }[operator]
    c.apply(inputs, c.tensor(output.shape))
    return c


@pytest.mark.parametrize("operator", ["GATHER", "GATHER_ND", "EMBEDDING_LOOKUP", "SCATTER_ND", "DYNAMIC_UPDATE_SLICE"])
def test_in_tflite_a_negative_index_is_bad_too(targets, operator):
    case = tflite_layer(operator)
    at, *others = case.sample()
    for target in ("reference", "native"):
        for bad in (-1, 4):
            with pytest.raises(BadIndexError, match=operator):
                targets(target).load(case.model()).run([np.full_like(at, bad), *others])


def test_a_bad_constant_index_is_found_when_the_model_is_read():
    with pytest.raises(InputError, match="GATHER_ND, but it has the index 4, outside 0 to 3"):
        tflite_layer("GATHER_ND", constant=4).model()


@pytest.mark.parametrize("rows", [1, 2])
def test_made_up_inputs_stay_inside_a_small_table(targets, rows):
    b = OnnxBuilder()
    b.Gather(TABLE[:rows], b.input(40, dtype=np.int64))
    model = model_of(b.proto())
    assert made_up_samples(model.graph).arrays[0].max() == rows - 1
    assert verify(model, targets("native")).passed


def cached(form):
    """Writes a row into a cache of two heads, as PyTorch exports it, and multiplies by the cache."""
    b = OnnxBuilder(opset=24)
    x, position, cache = b.input(1, 2, 1, 8), b.input(1, dtype=np.int64), b.input(1, 2, 64, 8)
    row = b.MatMul(x, b.random(8, 8))
    if form == "TensorScatter":
        after = b.TensorScatter(cache, row, position)
    else:
        cache, row = (b.Transpose(each, perm=[2, 0, 1, 3]) for each in (cache, row))
        after = b.Transpose(b.ScatterND(cache, b.Unsqueeze(position, [-1]), row), perm=[1, 2, 0, 3])
    return b.proto(b.MatMul(after, b.Transpose(x, perm=[0, 1, 3, 2])), after), ((after, "x2"),)


def assert_in_place(model, target, cache_size):
    compiled = model.compile("cortex-m4")
    file = compiled.file
    [state] = (layer for layer in file.layers if layer.operator == "STATE")
    [update] = (compiled.locations[at] for at, x in enumerate(file.layers) if "scatter" in map(kernel_name, x.kernels))
    assert (update.offset, update.tensor.size) == (state.offset, cache_size)
    assert file.arena_size < 2 * cache_size
    assert_verifies(model, target, [np.ones((1, 2, 1, 8), model.inputs[0].dtype), np.int64([63])])


@pytest.mark.parametrize("form", ["ScatterND", "TensorScatter"])
def test_a_tied_cache_is_updated_in_place_and_keeps_its_rows(targets, form):
    proto, ties = cached(form)
    model, rng = model_of(proto, tie_states=ties), np.random.default_rng(0)
    assert_in_place(model, targets("native"), 4096)
    session, cache = targets("native").load(model), np.zeros((1, 2, 64, 8), np.float32)
    for position in (5, 0, 63, 5):
        inputs = [rng.normal(size=(1, 2, 1, 8)).astype(np.float32), np.int64([position])]
        expected, cache = onnxruntime_outputs(proto, [*inputs, cache])
        np.testing.assert_allclose(session.run(inputs).outputs[0], expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["ScatterND", "TensorScatter"])
def test_a_quantised_cache_is_int8_and_updated_in_place(targets, tmp_path, form):
    (proto, ties), rng = cached(form), np.random.default_rng(0)
    onnx.save(proto, tmp_path / "float.onnx")
    samples = [rng.normal(size=(16, 1, 2, 1, 8)).astype(np.float32), np.arange(16)[:, None]]
    quantize(tmp_path / "float.onnx", samples, tmp_path / "int8.onnx", tie_state="=".join(ties[0]))
    assert_in_place(model_of(onnx.load(tmp_path / "int8.onnx"), tie_states=ties), targets("native"), 1024)
