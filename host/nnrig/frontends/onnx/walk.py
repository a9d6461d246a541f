"""Translates the layers of one ONNX graph, branch or function, in order."""

import contextlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from onnx import GraphProto, NodeProto

from nnrig.frontends.damage import DamageError
from nnrig.frontends.onnx import control_flow, custom, folding, integer_layers, quantization
from nnrig.frontends.onnx.builder import Operand
from nnrig.frontends.onnx.distances import scan_as_distances
from nnrig.frontends.onnx.doubles import narrowed
from nnrig.frontends.onnx.groups import Value, is_constant
from nnrig.frontends.onnx.inputs import declared_tensor
from nnrig.frontends.onnx.integer_recurrence import run_recurrence
from nnrig.frontends.onnx.layer import Layer, ObstacleError, text_of
from nnrig.frontends.onnx.qoperators import spelt_out
from nnrig.frontends.onnx.quantization import Dequantized
from nnrig.frontends.onnx.schedule import names_read, schedule
from nnrig.frontends.onnx.scope import Scope
from nnrig.frontends.onnx.signature import check_signature
from nnrig.frontends.onnx.support import check_operator
from nnrig.frontends.onnx.translators import translate
from nnrig.frontends.onnx.translators.sequences import TensorSequence
from nnrig.frontends.onnx.unobserved import run_unobserved
from nnrig.graph import Tensor
from nnrig.ops.operator import MalformedError, require

MAX_LAYERS = 100_000
MAX_NESTING = 32


class Walk(Scope):
    def run_graph(self, graph: GraphProto) -> list[Value | None]:
        if graph.sparse_initializer:
            raise ObstacleError("with sparse weights", "Export it with dense ones.")
        for proto in graph.initializer:
            data, name = self.reading.builder.storage.read(proto), text_of(proto.name)
            self.values[name] = Tensor(self.tensor_name(name), data.shape, data.dtype, data=data)
        return self.run(graph.node, [text_of(output.name) for output in graph.output])

    def run(self, nodes: Sequence[NodeProto], outputs: Sequence[str]) -> list[Value | None]:
        self.reading.layers += len(nodes)
        if self.reading.layers > MAX_LAYERS or self.depth > MAX_NESTING:
            raise DamageError("its functions, loops and branches do not come to an end")
        layers = [part for node in nodes for part in self._parts(node)]
        for name in (name for layer in layers for name in layer.outputs if name in self.values.maps[0]):
            raise DamageError(f"the tensor '{name}' gets its values twice")
        layers = schedule(
            layers, outputs, self.values, lambda name: name in self.values and not is_constant(self.values[name])
        )
        readers: dict[str, list[Layer | None]] = defaultdict(list, {name: [None] for name in outputs})
        for layer in layers:
            for name in names_read(layer):
                readers[name].append(layer)
        done: set[Layer] = set()
        for layer in layers:
            try:
                if layer not in done:
                    done.update(self._run_layer(_without_unread_outputs(layer, readers), readers))
            except MalformedError as error:
                raise DamageError(f"layer '{layer.name}' is a {layer.source.operator}, but {error}") from error
        return [self.values[name] for name in outputs]

    def _parts(self, node: NodeProto) -> list[Layer]:
        layer = Layer.of(node, self.reading.opset, self.arguments)
        with contextlib.suppress(ObstacleError, MalformedError):  # Raised again in its turn, if it is needed.
            return scan_as_distances(layer) or spelt_out(layer)
        return [layer]

    def _run_layer(self, layer: Layer, readers: Mapping[str, Sequence[Layer | None]]) -> Sequence[Layer]:
        """Returns the later layers that it has done too."""
        operands = [self.values[name] if name else None for name in layer.inputs]
        blocked = any(name and not operand for name, operand in zip(layer.inputs, operands, strict=True))
        results: Sequence[Value | None] = [None] * len(layer.outputs)
        try:
            if layer.operator in self.reading.functions:
                results = control_flow.call(self, layer, operands)
            elif custom.is_registered(layer):
                results = results if blocked else self._custom(layer, operands)
            elif blocked:
                check_operator(layer, operands, blocked)
            else:
                check_operator(layer, operands, blocked)
                check_signature(layer)
                for run_in_integers in (integer_layers.run_group, run_recurrence, run_unobserved):
                    if replaced := run_in_integers(self, layer, operands, readers):
                        return replaced
                results = self._results(layer, operands)
        except ObstacleError as error:
            what = f"{layer.source.operator} {error.what}" if error.what else f"operator {layer.source.operator}"
            names = self.reading.obstacles[what, error.advice]
            names += [] if names[-1:] == [layer.name] else [layer.name]
            results = self._stand_ins(layer, operands, blocked)
        require(len(results) >= len(layer.outputs), "it has too many outputs")
        self.values.update((name, value) for name, value in zip(layer.outputs, results, strict=False) if name)
        return ()

    def _stand_ins(self, layer: Layer, operands: Sequence[Value | None], blocked: bool) -> list[Tensor | None]:
        """Outputs for a layer that cannot run, so that the later layers are checked too."""
        found: Sequence[Tensor | None] = [None] * len(layer.outputs)
        if not blocked and not any(each.HasField("g") for each in layer.attributes.values()):
            with contextlib.suppress(MalformedError, ObstacleError):
                found = folding.inferred_outputs(layer, list(map(self.operand, operands)))
        declared = self.reading.declared
        known = (
            tensor or (declared_tensor(name, declared[name]) if name in declared and not self.prefix else None)
            for name, tensor in zip(layer.outputs, found, strict=True)
        )
        return [tensor and narrowed(tensor) for tensor in known]

    def _results(self, layer: Layer, operands: Sequence[Value | None]) -> Sequence[Value | None]:
        builder, origin = self.reading.builder, self.origin(layer, layer.outputs)
        if layer.operator in control_flow.OPERATORS:
            return control_flow.OPERATORS[layer.operator](self, layer, operands)
        if kept := integer_layers.kept_as_integers(self, layer, operands, origin):
            return kept
        if narrow := integer_layers.with_narrow_weights(self, layer, operands, origin):
            return narrow
        only_shape = {"Shape": 0, "Size": 0, "CastLike": 1}.get(layer.operator)
        tensors = [
            _unknown_zeros(each) if each and at == only_shape else self.operand(each)
            for at, each in enumerate(operands)
        ]
        builder.begin(origin)
        results = self._translate(layer, tensors)
        require(len(results) >= len(layer.outputs), "it has too many outputs")
        return builder.finish([result if name else None for name, result in zip(layer.outputs, results, strict=False)])

    def _translate(self, layer: Layer, tensors: Sequence[Operand]) -> Sequence[Operand]:
        builder, given = self.reading.builder, [tensor for tensor in tensors if tensor]
        if layer.operator == "Constant":
            return [builder.constant(folding.constant_value(layer, builder.storage))]
        if layer.operator == "Shape":
            shape = given[0].shape
            return [builder.constant(shape[layer.integer("start", 0) : layer.integer("end", len(shape))], np.int64)]
        if layer.operator == "Size":
            return [builder.constant(given[0].volume, np.int64)]
        is_folded = layer.operator in folding.FOLDED and all(tensor.data is not None for tensor in given)
        if not is_folded or any(tensor.dtype == np.float32 for tensor in given):
            tensors = [tensor and narrowed(tensor) for tensor in tensors]
        if is_folded and not any(isinstance(tensor, TensorSequence) for tensor in given):
            return [builder.constant(values) for values in folding.fold(layer, tensors, builder.storage)]
        # Outside a group, integers stand for themselves.
        plain = [tensor and builder.relabel(tensor, None) for tensor in tensors]
        if layer.operator == "QuantizeLinear":
            return [quantization.quantize(builder, layer, *filter(None, plain))]
        return translate(builder, layer, plain)

    def _custom(self, layer: Layer, operands: Sequence[Value | None]) -> Sequence[Operand]:
        builder, tensors = self.reading.builder, list(map(self.operand, operands))
        declared = self._stand_ins(layer, operands, blocked=False)
        builder.begin(self.origin(layer, layer.outputs))
        return builder.finish(custom.translate(builder, layer, tensors, declared))


def _without_unread_outputs(layer: Layer, readers: Mapping[str, Sequence[Layer | None]]) -> Layer:
    """Drops a Dropout's mask or a pool's indices, if nothing reads them."""
    if layer.operator not in ("Dropout", "MaxPool", "LayerNormalization") or any(map(readers.get, layer.outputs[1:])):
        return layer
    return replace(layer, outputs=layer.outputs[:1])


def _unknown_zeros(value: Value) -> Tensor:
    """A constant in place of an operand of which only the shape and the type matter."""
    like = replace(value.raw, dtype=np.dtype(np.float32)) if isinstance(value, Dequantized) else value
    return Tensor(like.name, like.shape, like.dtype, data=np.broadcast_to(np.zeros((), like.dtype), like.shape))
