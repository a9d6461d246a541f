"""Takes layers out of an ONNX file."""

from collections.abc import Sequence
from dataclasses import dataclass

from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, ValueInfoProto

from nnrig.frontends.onnx.layer import Layer, text_of
from nnrig.frontends.onnx.schedule import names_read
from nnrig.frontends.wiring import Wired, Wiring


@dataclass(frozen=True)
class OnnxCutter:
    model: ModelProto
    wiring: Wiring

    def cut(self, inputs: Sequence[str], layers: Sequence[int], outputs: Sequence[str]) -> bytes:
        source, kept = self.model.graph, {*self.wiring.read_by(layers), *self.wiring.written_by(layers)}
        declared = {text_of(each.name): each for each in (*source.value_info, *source.output)}
        graph = GraphProto(
            name=text_of(source.name),
            node=[source.node[at] for at in layers],
            input=[each for each in source.input if text_of(each.name) in kept],
            output=[declared.get(name) or ValueInfoProto(name=name) for name in outputs],
            initializer=[each for each in source.initializer if text_of(each.name) in kept],
            sparse_initializer=[each for each in source.sparse_initializer if text_of(each.values.name) in kept],
            value_info=[each for name, each in declared.items() if name in kept and name not in outputs],
        )
        model = ModelProto()
        model.CopyFrom(self.model)
        model.graph.CopyFrom(graph)
        return model.SerializeToString()


def onnx_cutter(data: bytes) -> OnnxCutter | None:
    try:
        model = ModelProto.FromString(data)
    except DecodeError:
        return None
    graph, stored = model.graph, {each.name for each in model.graph.initializer}
    layers = (Layer.of(node, 0, {}) for node in graph.node)
    wired = [Wired(layer.name, names_read(layer), list(filter(None, layer.outputs))) for layer in layers]
    inputs = [text_of(each.name) for each in graph.input if each.name not in stored]
    return OnnxCutter(model, Wiring(inputs, [text_of(each.name) for each in graph.output], wired))
