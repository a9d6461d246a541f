"""Integer LSTM and GRU layers, and dense layers that share their weights as unrolled ones do."""

from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import strategies as st

from nnrig import quantize
from nnrig.compiler import CompileOptions
from nnrig.frontends import parse_model, read_model
from nnrig.graph import Graph, Node, Quantization, Tensor
from nnrig.ops.recurrent.quantized import GATES, GRU, QuantizedRecurrenceOptions, lifted_scale
from nnrig.quantizer.tflite import writer
from nnrig.targets import Model
from support.generated.keras_loops import Keras


class _Case:
    def model(self, **options):
        return Model(self.graph, CompileOptions(**options))

    def sample(self):
        def values(tensor):
            if tensor.dtype == np.float32:
                return self.rng.normal(size=tensor.shape).astype(np.float32) * 10.0 ** self.rng.integers(-1, 5)
            limits = np.iinfo(tensor.dtype)
            return self.rng.integers(limits.min, limits.max, tensor.shape, tensor.dtype, endpoint=True)

        return [values(tensor).astype(tensor.dtype) for tensor in self.graph.inputs]


def _scaled(name, shape, dtype, scales, zero=0, data=None):
    scales = np.atleast_1d(scales).astype(np.float32)
    return Tensor(name, shape, np.dtype(dtype), Quantization(scales, np.full(len(scales), zero)), data)


class Recurrence(_Case):
    def __init__(self, seed, operator, dtype, options, sizes=None):
        self.rng = rng = np.random.default_rng(seed)
        steps, batches, depth, units = sizes or rng.integers(1, (8, 3, 45, 45)).tolist()
        lead, rows = (steps, batches) if options.time_major else (batches, steps), GATES[operator] * units

        def activation(name, size, dtype, reach):
            return _scaled(
                name, (*lead, size), dtype, reach / np.iinfo(dtype).max, rng.integers(-99, 99) * (dtype == "i1")
            )

        def state(name, bits):
            return (
                Tensor(name, (batches, units), np.dtype("f4"))
                if floats
                else _scaled(name, (batches, units), "i2", 2.0**-bits)
            )

        x, floats, bits = activation("x", depth, dtype, rng.uniform(1, 20)), rng.random() < 0.5, rng.integers(4, 16, 2)
        old, new = (
            [state(f"{age}{at}", bits[at]) for at in range(1 if operator == GRU else 2)] for age in ("old", "new")
        )
        old, matrices, biases = old[: rng.integers(3)], [], []
        for size, step in ((depth, lifted_scale(x.dtype, x.scale)), (units, 2.0 ** -(12 if floats else bits[0]))):
            scales = np.minimum(10 ** rng.uniform(-4, -2, rows), 2.4e-4 / step)
            values = rng.integers(-128, 128, (rows, size), np.int8)
            matrices.append(_scaled(f"weights{len(biases)}", values.shape, "i1", scales, data=values))
            bias = np.clip(rng.normal(size=rows) / step / scales, -(2**30), 2**30).astype(np.int32)
            biases.append(Tensor(f"bias{len(biases)}", bias.shape, bias.dtype, data=bias))
        outputs = (activation("each", units, rng.choice(["i1", "i2"]), rng.uniform(0.5, 2)), *new)
        self.graph = Graph(
            "recurrence", (x, *old), outputs, (Node(operator, (x, *matrices, *biases, *old), outputs, options),)
        )


class SharedDense(_Case):
    """Each layer has its own scales and biases."""

    def __init__(self, seed, count=12):
        self.rng = rng = np.random.default_rng(seed)
        size = int(rng.integers(30, 80))
        scales = 10 ** rng.uniform(-3.5, -2.5, rng.choice([1, size]))
        weights = writer.constant("weights", rng.integers(-127, 128, (size, size), np.int8), scales)
        values = [
            writer.Tensor(f"value{at}", (1, size), "int8", rng.uniform(0.02, 0.05), int(rng.integers(-50, 50)))
            for at in range(count + 1)
        ]
        operators = []
        for x, y in pairwise(values):
            bias = writer.constant(f"{y.name}/bias", rng.integers(-9999, 9999, size, np.int32), scales * x.scales)
            options = {"FusedActivationFunction": int(rng.integers(2))}
            operators.append(
                writer.Operator("FULLY_CONNECTED", [x, weights, bias], [y], "FullyConnectedOptions", options)
            )
        self.data = writer.write_model(values[:1], operators, values[-1:])
        self.graph = parse_model(self.data, "shared.tflite")


class QuantizedLoop(_Case):
    """A Keras layer, as `nnrig quantize` leaves it."""

    def __init__(self, seed, name):
        b = Keras(steps=3, seed=seed)
        sequence, *_ = b.loop(getattr(b, name), b.input, b.states(1 + (name == "lstm"), 5))
        with TemporaryDirectory() as folder:
            (source := Path(folder, "float.tflite")).write_bytes(b.tflite(sequence))
            report = quantize(source, b.rng.normal(size=(1, *b.input.shape)), Path(folder, "loop.tflite"))
            self.rng, self.graph = b.rng, read_model(report.output)


_seeds = st.integers(0, 2**32)
_options = st.builds(QuantizedRecurrenceOptions, st.booleans(), st.booleans(), st.booleans())
RECURRENCES = {
    f"{operator.lower()}-{dtype}": st.builds(Recurrence, _seeds, st.just(operator), st.just(dtype), _options)
    for operator in GATES
    for dtype in ("i1", "i2")
}
FAMILIES = {
    **RECURRENCES,
    "quantized-loop": st.builds(QuantizedLoop, _seeds, st.sampled_from(["gru", "lstm"])),
    "shared-dense": st.builds(SharedDense, _seeds),
}
