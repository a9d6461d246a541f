"""Changes a TFLite model through LiteRT's own schema, which knows more than nnrig's writer does."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


def made(kind, **fields):
    table = getattr(schema, f"{kind}T")()
    vars(table).update(fields)
    return table


class Edited:
    def __init__(self, data):
        self.model = schema.ModelT.InitFromPackedBuf(data)
        self.graph = self.model.subgraphs[0]

    def tflite(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def index(self, name):
        return [each.name for each in self.graph.tensors].index(name.encode())

    def tensor(self, name):
        return self.graph.tensors[self.index(name)]

    def buffer(self, values):
        self.model.buffers.append(made("Buffer", data=np.frombuffer(bytes(values), np.uint8)))
        return len(self.model.buffers) - 1

    def constant(self, name, values):
        kind = getattr(schema.TensorType, values.dtype.name.upper())
        self.graph.tensors.append(
            made("Tensor", name=name.encode(), shape=values.shape, type=kind, buffer=self.buffer(values))
        )
        return len(self.graph.tensors) - 1
