"""The firmware's protocol, built for the host under ASan and UBSan."""

import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from mlperf.runner import READY, check_results, generated, loading, microseconds, random_sample
from nnrig.boards.mlperf.benchmarks import BENCHMARKS, benchmark_for
from nnrig.compiler import CompileOptions
from nnrig.quantizer.tflite.writer import Tensor
from nnrig.targets import Model
from nnrig.toolchain.build import Build, build, host_compiler
from nnrig.toolchain.paths import firmware_dir, runtime_sources
from support.generated.builder import Builder
from support.sanitized import SANITIZE

KINDS = ("INT8", "PIXELS", "FLOATS")


@cache
def program():
    folder = firmware_dir() / "mlperf"
    core = [path for path in sorted(folder.glob("*.c")) if path.name != "main.c"]
    sources = [*runtime_sources(), *core, Path(__file__).with_name("on_host.c")]
    return build(Build("mlperf", host_compiler(), sources, SANITIZE, ["-lm"], [folder]))


def device(model, path):
    """Gives a function from commands to the lines of each reply, from a fresh start."""
    benchmark = benchmark_for(model.graph)
    path.write_bytes(model.compile("cortex-m4").file.blob)

    def ask(*commands):
        sent = "".join(f"{command}%" for command in commands).encode("latin-1")
        form = KINDS.index(benchmark.sample), benchmark.scale, benchmark.zero_point, int(benchmark.softmax)
        arguments = [program(), path, benchmark.id, *map(str, form)]
        result = subprocess.run(arguments, input=sent, capture_output=True, check=False)
        assert (result.returncode, result.stderr) == (0, b"")
        text = result.stdout.decode("ascii")
        banner, *replies, rest = text.split(READY)
        assert re.fullmatch(r"m-timestamp-mode-performance\r\nm-lap-us-\d+\r\nm-init-done\r\n", banner)
        assert (len(replies), text.count("m-ready"), rest) == (len(commands), len(commands) + 1, "")
        return [reply.split("\r\n")[:-1] for reply in replies]

    return ask


MODEL = generated("kws01").model(keep_inputs=True)
SAMPLE = random_sample("kws01", MODEL, 0)


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    return device(MODEL, tmp_path_factory.mktemp("mlperf") / "model.nnm")


def with_other_ends(dtype, shape, outputs, scores=False):
    """Integer arithmetic between an input and an output of this type."""
    b, scale = Builder(), () if dtype == "float32" else 0.05
    b.inputs.append(Tensor("in", shape, dtype, scale, 0 if dtype != "uint8" else 120))
    x = b.layer("QUANTIZE", b.inputs[:1], shape, 0.05, -8)
    x = b.dense(b.reshape(x, 1, int(np.prod(shape))), outputs)
    x = b.softmax(x) if scores else x
    b.layer("DEQUANTIZE", [x], x.shape, (), 0, dtype="float32")
    return b


@pytest.mark.slow
@pytest.mark.parametrize(
    ("benchmark", "builder"),
    [
        *((each.id, generated(each.id)) for each in BENCHMARKS),
        ("ic01", with_other_ends("uint8", (1, 32, 32, 3), 10, scores=True)),
        ("ad01", with_other_ends("float32", (1, 640), 640)),
        ("ad01", with_other_ends("int16", (1, 640), 640)),
    ],
)
def test_each_benchmark_converts_its_sample_and_answers_as_the_reference(benchmark, builder, tmp_path):
    model = builder.model(keep_inputs=True)
    sample = random_sample(benchmark, model, 1)
    ask = device(model, tmp_path / "model.nnm")
    profile, *_, first, second, results, printed = ask(
        "profile", *loading(sample), "infer 1 0", "infer 2 1", "results", "db print"
    )
    assert profile[1] == f"m-model-[{benchmark}]"
    check_results(first[-1], benchmark, model, sample)
    assert first[-1] == second[-1] == results[0]
    assert printed == [f"m-buffer-{sample[at : at + 8].hex('-')}" for at in range(0, len(sample), 8)]


def results_of_passing_on(scale, zero_point, sent, path):
    """Of a model that gives its first twelve inputs as logits."""
    b = Builder()
    x = b.input(1, 490, scale=scale, zero_point=zero_point)
    weights = Tensor("weights", (12, 490), "int8", 1.0, 0, data=np.eye(12, 490, dtype=np.int8))
    b.layer("FULLY_CONNECTED", [x, weights], (1, 12), scale, zero_point)
    sample = np.resize(np.array(sent, np.int8), 490).tobytes()
    results = device(b.model(keep_inputs=True), path)(*loading(sample), "infer")[-1][-1]
    return np.array(results.removeprefix("m-results-[").removesuffix("]").split(","), float)


@pytest.mark.parametrize(("scale", "zero_point"), [(0.5847029, 83), (0.5847029 / 8, -20), (0.5847029 / 2, 0)])
def test_keyword_features_mean_the_same_to_any_model_and_logits_become_probabilities(scale, zero_point, tmp_path):
    sent = np.arange(74, 86)
    expected = softmax((sent - 83) * 0.5847029)
    assert results_of_passing_on(scale, zero_point, sent, tmp_path / "m.nnm") == pytest.approx(expected, abs=0.00051)


def test_only_the_timed_runs_lie_between_the_timestamps_which_pass_32_bits(ask):
    *_, timed, default, stamp = ask(*loading(SAMPLE), "infer 7 1", "infer", "timestamp")
    assert microseconds(timed, 7, 1) == 7000 and microseconds(default, 1, 10) == 1000
    assert stamp == [f"m-lap-us-{2**32 - 1 - 1500 + 19_000}"]


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("", "empty"),
        (" \r\n", "empty"),
        ("Name", "Unknown command: Name"),
        ("m-ready", "Unknown command: m?ready"),
        ("name please", "too many words"),
        ("infer 1 2 3", "too many words"),
        ("db 00 11", "too many words"),
        ("db", "takes load, print"),
        ("db 123", "pairs of hex digits"),
        ("db 0g", "pairs of hex digits"),
        ("db " + "00" * 39, "80 characters"),
        ("infer 0", "inferences must"),
        ("infer -1", "inferences must"),
        ("infer 4294967297", "inferences must"),
        ("infer 18446744073709551617", "inferences must"),
        ("infer 1 x", "warm-ups must"),
        ("infer", "lacks 459 bytes"),
        ("results", "no results"),
    ],
)
def test_a_malformed_command_gets_one_error_line_and_spoils_nothing(ask, command, error):
    commands = loading(SAMPLE)
    _, _, [line], *_, done, inferred = ask(*commands[:2], command, *commands[2:], "infer 1 0")
    assert re.fullmatch(r"e-\[.*]", line) and error in line
    assert done == ["m-load-done"]
    check_results(inferred[-1], "kws01", MODEL, SAMPLE)


@pytest.mark.parametrize("size", ["", "0", "489", "491", "27649", "4294967786", "490x"])
def test_after_a_load_of_the_wrong_size_neither_data_nor_the_last_sample_counts(ask, size):
    *_, [load], [data], [infer] = ask(*loading(SAMPLE), f"db load {size}", "db 00", "infer")
    assert load == "e-[A sample of this benchmark needs 'db load 490']"
    assert data.startswith("e-[No bytes are expected") and infer.startswith("e-[The sample lacks 490 bytes")


def test_bytes_past_the_sample_are_dropped_in_its_last_command_and_refused_later(ask):
    *commands, last = loading(SAMPLE)
    *_, done, [late], inferred = ask(*commands, last + "ffff", "db ff", "infer 1 0")
    assert done == ["m-load-done"] and late.startswith("e-[No bytes")
    check_results(inferred[-1], "kws01", MODEL, SAMPLE)


def test_the_noise_of_a_port_that_opens_does_not_spoil_the_first_command(ask):
    assert ask("\x00\xff\xf0\x7fname") == [["m-name-dut-[nnrig]"]]


def test_a_damaged_model_makes_every_command_an_error(tmp_path):
    ask = device(MODEL, tmp_path / "model.nnm")
    (tmp_path / "model.nnm").write_bytes((tmp_path / "model.nnm").read_bytes()[:-8])
    assert all(line.startswith("e-[The model did not load") for [line] in ask("name", "db load 490", "infer"))


_WORDS = st.sampled_from(["db", "load", "print", "infer", "results", "help", "490", "0", "2", "ab" * 38, "m-ready"])
_JUNK = st.text(st.characters(max_codepoint=255, exclude_characters="%0123456789"), max_size=100)


@pytest.mark.slow
@given(
    st.lists(st.lists(_WORDS | _JUNK, max_size=4).map(" ".join), max_size=10),
    st.binary(min_size=490, max_size=490),
    st.integers(1, 38),
    st.booleans(),
)
def test_after_any_commands_a_sample_in_any_pieces_gets_its_answer(ask, before, sample, piece, capitals):
    digits = (sample[at : at + piece].hex() for at in range(0, len(sample), piece))
    data = [f"db {each.upper() if capitals else each}" for each in digits]
    replies = ask(*before, "\r\ndb  load 490\r\n", *data, "infer 1 0")[len(before) :]
    assert replies[:-1] == [["m-[Expecting 490 bytes]"], *[[]] * (len(data) - 1), ["m-load-done"]]
    check_results(replies[-1][-1], "kws01", MODEL, sample)


def test_floats_have_the_digits_of_printf():
    any_bits = np.frombuffer(np.random.default_rng(0).bytes(80_000), "<f4")
    ties = np.arange(-9999, 9999) / 2048
    ends = [-0.0, -0.0004, 0.9995, 0.99951, 2.0**-149, 2.0**23, 3.4028234e38, np.inf, -np.inf, np.nan]
    numbers = np.concatenate([any_bits, np.array([*ties, *ends], "<f4")])
    printed = subprocess.run([program()], input=numbers.tobytes(), capture_output=True, check=True).stdout
    assert printed.decode().split() == [f"{number:.3f}" for number in numbers.tolist()]


@pytest.mark.corpus
@pytest.mark.parametrize("name", ["kws", "resnet", "vww", "anomaly"])
def test_the_benchmarks_own_models_give_the_references_results(corpus, name, tmp_path):
    model = Model.read(corpus / name / "model.tflite", CompileOptions(keep_inputs=True))
    benchmark = benchmark_for(model.graph).id
    sample = random_sample(benchmark, model, 1)
    *_, inferred = device(model, tmp_path / "model.nnm")(*loading(sample), "infer 1 1")
    check_results(inferred[-1], benchmark, model, sample)
