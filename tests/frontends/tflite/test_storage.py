"""Weights that are sparse, packed, compressed or kept in another file are run, or refused by their names."""

from contextlib import suppress

import flatbuffers
import ml_dtypes
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given, settings
from hypothesis import strategies as st
from tflite_micro.tensorflow.lite.micro.compression import compress, lut, spec

from nnrig import quantize
from nnrig.errors import InputError, UnsupportedError
from nnrig.frontends import external_files, parse_model, read_model
from nnrig.ops import reference
from nnrig.quantizer.tflite.writer import Operator, Tensor, constant, write_model
from support.generated.builder import Builder
from support.generated.editing import Edited, made
from support.generated.litert_answer import litert_runs
from support.generated.tflite_micro_answer import tflite_micro_runs

STEPS = np.random.default_rng(0).integers(-2, 2, (4, 32)).astype(np.int8)
WEIGHTS = STEPS.astype(np.float32)
X = np.linspace(-1, 2, 32, dtype=np.float32)[None]


def dense(weights=WEIGHTS, *unpacking, more=()):
    """The constant 'w' reaches the layer through these operators."""
    x, y = Tensor("x", (1, weights.shape[1]), "float32"), Tensor("y", (1, len(weights)), "float32")
    operators, last = [], constant("w", weights)
    for name in unpacking:
        dtype = last.dtype if name == "DENSIFY" else "float32"
        operators.append(Operator(name, [last, *more], [last := Tensor(name.lower(), weights.shape, dtype)]))
    return Edited(
        write_model([x], [*operators, Operator("FULLY_CONNECTED", [x, last, None], [y], "FullyConnectedOptions")], [y])
    )


def weights_of(edited):
    return parse_model(edited.tflite(), "m.tflite").nodes[-1].input(1).values


def make_sparse(edited, weights, block, order, is_sparse):
    """As TFLite's specification describes it: the axes of the blocks, and then those inside one."""
    rows, columns = weights.shape
    tiles = weights.reshape(rows // block[0], block[0], columns // block[1], block[1]).transpose(0, 2, 1, 3)
    blocked = [axis for axis in range(2) if block[axis] > 1]
    order = [*order, *range(2, 2 + len(blocked))]
    parts, levels = [tiles.reshape(*tiles.shape[:2], *(block[axis] for axis in blocked)).transpose(order)], []
    for at, size in enumerate(parts[0].shape):
        kept = [[i for i in range(size) if part[i].any() or not is_sparse[at]] for part in parts]
        level = made("DimensionMetadata", denseSize=size)
        if is_sparse[at]:
            level = made("DimensionMetadata", format=1, arraySegmentsType=1, arrayIndicesType=3)
            level.arraySegments = made("Int32Vector", values=np.cumsum([0, *map(len, kept)]).tolist())
            level.arrayIndices = made("Uint8Vector", values=[i for each in kept for i in each])
        parts = [part[i] for part, each in zip(parts, kept, strict=True) for i in each]
        levels.append(level)
    tensor = edited.tensor("w")
    tensor.buffer = edited.buffer(np.array(parts))
    tensor.sparsity = made("SparsityParameters", traversalOrder=order, blockMap=blocked, dimMetadata=levels)
    return edited


@settings(max_examples=20)
@given(
    block=st.sampled_from([(1, 1), (1, 4), (2, 1), (2, 8)]),
    order=st.permutations([0, 1]),
    outer=st.booleans(),
    dtype=st.sampled_from(["float32", "float16"]),
)
def test_pruned_weights_are_put_where_litert_puts_them(block, order, outer, dtype):
    weights = (WEIGHTS * np.kron(STEPS[: 4 // block[0], : 32 // block[1]] == 1, np.ones(block))).astype(dtype)
    edited = dense(weights, "DENSIFY", *["DEQUANTIZE"] * (dtype == "float16"))
    data = make_sparse(edited, weights, block, order, [outer, True, False, False]).tflite()

    np.testing.assert_array_equal(weights_of(edited), weights)
    np.testing.assert_allclose(
        reference.run(parse_model(data, "m.tflite"), [X]), litert_runs(data, [[X]])[0], atol=1e-5
    )


def test_a_sparse_index_outside_the_shape_is_damage():
    edited = make_sparse(dense(WEIGHTS, "DENSIFY"), WEIGHTS, (1, 1), [0, 1], [False, True])
    edited.tensor("w").sparsity.dimMetadata[1].arrayIndices.values[0] = 32
    with pytest.raises(InputError, match="indices of the sparse tensor 'w'"):
        weights_of(edited)


def test_a_pruned_model_can_be_quantised(tmp_path):
    edited = make_sparse(dense(WEIGHTS, "DENSIFY"), WEIGHTS, (1, 4), [0, 1], [False, True, False])
    (tmp_path / "float.tflite").write_bytes(edited.tflite())
    data = quantize(
        tmp_path / "float.tflite", [np.stack([X, -X])], tmp_path / "int8.tflite", io="float"
    ).output.read_bytes()
    np.testing.assert_allclose(litert_runs(data, [[X]])[0][0], X @ WEIGHTS.T, atol=0.3)


def packed(steps, bits):
    fields = (steps.astype(np.uint8) % 2**bits).reshape(-1, 8 // bits)
    return (fields << np.arange(0, 8, bits, np.uint8)).sum(1, np.uint8)


def retyped(edited, kind, values, **quantization):
    tensor = edited.tensor("w")
    tensor.type, tensor.buffer = getattr(schema.TensorType, kind), edited.buffer(values)
    tensor.quantization = made("QuantizationParameters", **quantization)
    return edited


def test_int2_weights_are_read_as_litert_reads_them():
    data = retyped(dense(WEIGHTS, "DEQUANTIZE"), "INT2", packed(STEPS, 2), scale=[0.5], zeroPoint=[0]).tflite()
    [ours] = reference.run(parse_model(data, "m.tflite"), [X])
    np.testing.assert_allclose([ours, litert_runs(data, [[X]])[0][0]], [X @ WEIGHTS.T / 2] * 2, atol=1e-5)


@pytest.mark.parametrize("unpacking", [(), ("DEQUANTIZE",), ("CAST",)])
def test_bfloat16_weights_are_widened(unpacking):
    halves = (WEIGHTS / 3).astype(ml_dtypes.bfloat16)
    data = retyped(dense(WEIGHTS, *unpacking), "BFLOAT16", halves.tobytes()).tflite()
    [ours] = reference.run(parse_model(data, "m.tflite"), [X])
    np.testing.assert_allclose(ours, X @ halves.astype(np.float32).T, atol=1e-5)


def blockwise(edited, scales, size, steps=STEPS):
    blocks = made("BlockwiseQuantization", scales=edited.constant("scales", scales), zeroPoints=-1, blockSize=size)
    return retyped(edited, "INT4", packed(steps, 4), detailsType=2, details=blocks)


def test_blockwise_scales_give_what_litert_gives():
    scales = (np.arange(1, 9).reshape(4, 2) / 8).astype(np.float16)
    steps, x = np.hstack([STEPS, STEPS[::-1]]), np.hstack([X, -X])
    edited = blockwise(dense(steps.astype(np.float32)), scales, 32, steps)
    np.testing.assert_array_equal(weights_of(edited), steps * np.repeat(scales, 32, 1))
    [ours] = reference.run(parse_model(edited.tflite(), "m.tflite"), [x])
    theirs = Interpreter(model_content=edited.tflite())  # Only its optimised kernels have this, and round x to 8 bits.
    theirs.allocate_tensors()
    theirs.set_tensor(edited.index("x"), x)
    theirs.invoke()
    np.testing.assert_allclose(ours, theirs.get_tensor(edited.index("y")), atol=0.1)


def with_few_weights(per_channel):
    b = Builder()
    b.conv(
        b.input(1, 4, 4, 3), 5, per_channel=per_channel, edit=lambda weights, _: np.bitwise_and(weights, -32, weights)
    )
    return b, Edited(b.tflite())


@pytest.mark.parametrize("per_channel", [False, True])
def test_weights_that_tflite_micro_compressed_give_its_answers(per_channel):
    b, edited = with_few_weights(per_channel)
    mode = spec.PerChannel(axis=0) if per_channel else spec.PerTensor()
    method = spec.LookUpTableCompression(index_bitwidth=3, mode=mode)
    data = bytes(compress(b.tflite(), [spec.Tensor(0, edited.index("weights0"), [method])]))
    assert b"TFLM_DECODE" in data
    sample = b.sample()
    np.testing.assert_equal(reference.run(parse_model(data, "m.tflite"), sample), tflite_micro_runs(data, [sample])[0])


def compression_metadata(tensor, buffer, bits):
    b = flatbuffers.Builder()
    b.StartObject(3)
    b.PrependInt32Slot(0, tensor, 0), b.PrependUint32Slot(1, buffer, 0), b.PrependUint8Slot(2, bits, 0)
    inner = b.EndObject()
    for field in (0, 1):  # A subgraph's list of tensors, and then the model's list of subgraphs.
        b.StartVector(4, 1, 4)
        b.PrependUOffsetTRelative(inner)
        listed = b.EndVector()
        b.StartObject(2)
        b.PrependUOffsetTRelativeSlot(field, listed, 0)
        inner = b.EndObject()
    b.Finish(inner)
    return b.Output()


@pytest.mark.parametrize("axis", [None, 0])
def test_the_earlier_form_of_compression_is_read_too(axis):
    b, edited = with_few_weights(axis == 0)
    weights = b.operators[0].inputs[1].data
    compressed = lut.compress_array(weights, axis)
    edited.tensor("weights0").buffer = edited.buffer(lut.pack_indices(compressed.indices, 3))
    metadata = compression_metadata(
        edited.index("weights0"), edited.buffer(lut.pack_lookup_tables(compressed.lookup_tables, 8)), 3
    )
    edited.model.metadata = [made("Metadata", name="COMPRESSION_METADATA", buffer=edited.buffer(metadata))]
    np.testing.assert_array_equal(weights_of(edited), weights)


def decoding(method):
    header = np.uint8([method, 1, 0, 0, 1, *[0] * 11])
    ancillary = constant("ancillary", np.concatenate([header, WEIGHTS[STEPS != 0].view(np.uint8)]))
    edited = dense(WEIGHTS, "TFLM_DECODE", more=[ancillary])
    edited.tensor("w").shape = [STEPS.size // 8]
    return retyped(edited, "UINT8", np.packbits(STEPS != 0))


def test_weights_that_are_pruned_behind_decode_give_tflite_micros_answers():
    data = decoding(2).tflite()
    np.testing.assert_allclose(reference.run(parse_model(data, "m"), [X]), tflite_micro_runs(data, [[X]])[0], atol=1e-5)


def external(location="weights.bin", packing="unpacked"):
    edited = dense()
    edited.tensor("w").buffer, edited.tensor("w").externalBuffer = 0, 2**31
    edited.model.externalBufferGroups = [made("ExternalBufferGroup", name=location)]
    edited.model.externalBuffers = [made("ExternalBuffer", id=2**31, offset=8, length=WEIGHTS.nbytes, packing=packing)]
    return edited


def test_external_buffers_are_read_only_from_beside_the_model(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (path := folder / "m.tflite").write_bytes(external().tflite())
    with pytest.raises(InputError, match=r"keeps 'w' in the file 'weights\.bin', which is missing"):
        read_model(path)
    for each in (folder, tmp_path):
        (each / "weights.bin").write_bytes(bytes(8) + WEIGHTS.tobytes())
    np.testing.assert_array_equal(read_model(path).nodes[0].input(1).values, WEIGHTS)
    assert external_files(path) == [folder / "weights.bin"]
    path.write_bytes(external("../weights.bin").tflite())
    with pytest.raises(InputError, match="outside the model's folder"):
        read_model(path)


def test_a_file_may_list_only_so_many_external_files(tmp_path):
    edited = external()
    edited.model.externalBufferGroups *= 4097
    (path := tmp_path / "m.tflite").write_bytes(edited.tflite())
    assert external_files(path) == []
    with pytest.raises(InputError, match="it lists 4,097 external files"):
        read_model(path)


def with_type(edited, name, kind, **fields):
    vars(edited.tensor(name)).update(type=getattr(schema.TensorType, kind), **fields)
    return edited


REFUSED = {
    "BFLOAT16 activations": lambda: with_type(dense(), "y", "BFLOAT16"),
    "INT2 activations": lambda: with_type(dense(), "x", "INT2"),
    "the type FLOAT8_E5M2": lambda: retyped(dense(), "FLOAT8_E5M2", STEPS),
    "scales along several axes": lambda: retyped(
        dense(), "INT8", STEPS, detailsType=3, details=made("MultiAxisQuantization")
    ),
    "blockwise scales for every 5": lambda: blockwise(dense(), np.ones((4, 7), np.float16), 5),
    "blockwise scales in the integer layer": lambda: with_type(
        blockwise(dense(), np.ones((4, 1), np.float16), 32),
        "y",
        "INT8",
        quantization=made("QuantizationParameters", scale=[1]),
    ),
    "Huffman coding": lambda: decoding(1),
    "external buffer with the packing 'tiles'": lambda: external(packing="tiles"),
}


@pytest.mark.parametrize("said", REFUSED)
def test_what_cannot_run_is_refused_by_its_name(said):
    with pytest.raises(UnsupportedError, match=said):
        weights_of(REFUSED[said]())


@pytest.mark.slow
def test_damage_to_such_a_model_never_gives_a_traceback():
    sparse = make_sparse(dense(WEIGHTS, "DENSIFY"), WEIGHTS, (2, 4), [0, 1], [True, True, False, False])
    rng = np.random.default_rng(0)
    for edited in (sparse, decoding(2), external(), blockwise(dense(), np.ones((4, 2), np.float16), 16)):
        whole = np.frombuffer(edited.tflite(), np.uint8)
        for _ in range(150):
            damaged = whole.copy()
            damaged[rng.choice(np.flatnonzero(whole < 64), 2)] = rng.choice([0, 1, 2, 3, 4, 7, 9, 128, 255], 2)
            with suppress(InputError, UnsupportedError):
                parse_model(damaged.tobytes(), "m.tflite")
