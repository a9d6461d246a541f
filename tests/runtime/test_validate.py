"""No model that validates makes the runtime touch other memory."""

import contextlib
import itertools
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrig.errors import InputError
from nnrig.nnm import reader
from nnrig.nnm.format import CHECKED_FROM, layout
from nnrig.ops.registry import OPERATORS
from nnrig.rt.library import runtime
from support.generated import every_family, families
from support.generated.builder import Builder, small_cnn
from support.generated.layers import FAMILIES


def with_checksum(blob):
    return blob[: CHECKED_FROM - 4] + zlib.crc32(blob[CHECKED_FROM:]).to_bytes(4, "little") + blob[CHECKED_FROM:]


def words_of_steps(blob):
    """The indices of the words that hold parameters and buffers: most of a file is weights, which are harmless."""
    head, words = layout().unpack("NnmHeader", blob), []
    for index in range(head.layers.count):
        layer = layout().unpack("NnmLayer", blob, head.layers.offset + index * layout().size("NnmLayer"))
        for number in range(layer.steps.count):
            step = layout().unpack("NnmStep", blob, layer.steps.offset + number * layout().size("NnmStep"))
            words += range(step.params.offset // 4, (step.params.offset + step.params.count) // 4)
            words += range(step.buffers.offset // 4, step.buffers.offset // 4 + 3 * step.buffers.count)
    return words


def run_changed(sanitized, file, rng, count):
    original = np.frombuffer(file.blob.ljust(-(-len(file.blob) // 4) * 4, b"\0"), "<u4")
    targets = words_of_steps(file.blob)
    for _ in range(count):
        words = original.copy()
        for at in rng.choice(targets if targets and rng.random() < 0.8 else len(words), rng.integers(1, 4)):
            value = int(words[at])
            choices = [
                0,
                1,
                value + 1,
                value - 1,
                value + 4,
                value - 4,
                value * 2,
                value // 2,
                -1,
                1 << rng.integers(32),
            ]
            words[at] = int(rng.choice(choices)) % 2**32
        changed = with_checksum(words.tobytes()[: len(file.blob)])

        with contextlib.suppress(InputError):
            reader.parse(changed)
        if sanitized.try_load(changed) == 0:
            for layer in range(layout().unpack("NnmHeader", changed).layers.count):
                sanitized.step(layer)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=settings().max_examples // 5)
@given(data=st.data())
def test_a_changed_model_is_refused_or_runs_inside_its_buffers(sanitized, family, data):
    builder = data.draw(FAMILIES[family])
    model = builder.model(optimize=data.draw(st.sampled_from(["speed", "speed", "flash"])))
    file = model.compile(data.draw(st.sampled_from(["cortex-m4", "host"]))).file
    run_changed(sanitized, file, builder.rng, 100)


@pytest.mark.parametrize("family", sorted(every_family.FAMILIES.keys() - FAMILIES.keys()))
@settings(max_examples=settings().max_examples // 30)
@given(data=st.data(), seed=st.integers(0, 2**32))
def test_so_is_a_changed_layer_with_weights_of_any_type(sanitized, family, data, seed):
    model = data.draw(every_family.FAMILIES[family][0]).model()
    file = model.compile(data.draw(st.sampled_from(["cortex-m4", "host"]))).file
    run_changed(sanitized, file, np.random.default_rng(seed), 40)


@pytest.mark.parametrize("name", sorted(families.FAMILIES))
@settings(max_examples=settings().max_examples // 60)
@given(seed=st.integers(0, 2**32))
def test_so_is_a_changed_layer_without_weights(sanitized, name, seed):
    for index, dtype in enumerate(OPERATORS[name].types):
        case = families.make_case(name, dtype, [seed, index, *name.encode()])
        run_changed(sanitized, case.model().compile("host").file, case.rng, 20)


@pytest.mark.parametrize("optimize", ["ram", "flash"])
@pytest.mark.parametrize(
    "layer",
    [
        lambda b: b.depthwise(b.input(1, 3, 40, 5), stride=(2, 2)),
        lambda b: b.conv(b.input(1, 4, 8, 6), 7, stride=(2, 2)),
        lambda b: b.conv(b.input(1, 4, 16, 16), 16),
    ],
)
def test_so_is_a_convolution_with_any_one_small_parameter(sanitized, layer, optimize):
    layer(builder := Builder())
    blob = builder.model(optimize=optimize).compile("cortex-m4").file.blob
    for word, half, value in itertools.product(words_of_steps(blob), (0, 2), (0, 1, 2)):
        at = 4 * word + half
        if sanitized.try_load(with_checksum(blob[:at] + value.to_bytes(2, "little") + blob[at + 2 :])) == 0:
            sanitized.run()


@pytest.mark.parametrize(
    ("change", "fault", "message"),
    [
        (lambda blob: blob[:-1], "TRUNCATED", "damaged: it has .* of its .* bytes"),
        (lambda blob: blob[:20], "TRUNCATED", "damaged"),
        (lambda blob: b"RTM2" + blob[4:], "FOREIGN", "not a .nnm file"),
        (lambda blob: blob[:4] + b"\x63" + blob[5:], "UNKNOWN_VERSION", "format version 99"),
        (lambda blob: blob[:900] + bytes([blob[900] ^ 1]) + blob[901:], "BAD_CHECKSUM", "checksum is wrong"),
    ],
)
def test_runtime_and_host_both_name_what_is_wrong_with_a_file(change, fault, message):
    ffi, lib = runtime()
    blob = change(small_cnn().model().compile("host").file.blob)
    memory = ffi.new("uint64_t[]", len(blob) // 8 + 1)
    ffi.memmove(memory, blob, len(blob))

    assert lib.nn_model_validate(memory, len(blob)) == getattr(lib, f"NN_MODEL_{fault}")
    with pytest.raises(InputError, match=message):
        reader.parse(blob)
