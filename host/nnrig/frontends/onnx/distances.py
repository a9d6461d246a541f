"""Reads a Scan that measures each row's distance to each point, as skl2onnx writes for nearest neighbours."""

from onnx import AttributeProto, GraphProto, TensorProto, helper

from nnrig.frontends.onnx.layer import Layer, text_of


def scan_as_distances(layer: Layer) -> list[Layer]:
    """Nothing if the layer is anything else."""
    is_plain_scan = layer.operator == "Scan" and set(layer.attributes) == {"body", "num_scan_inputs"}
    if not is_plain_scan or (len(layer.inputs), len(layer.outputs), layer.integer("num_scan_inputs")) != (2, 2, 1):
        return []
    if not all(layer.outputs) or not _sums_squared_differences(layer.attribute("body", AttributeProto.GRAPH)):
        return []
    by_row, metric = f"{layer.outputs[1]}/by_row", {"metric": helper.make_attribute("metric", "sqeuclidean")}
    return [
        Layer("Identity", layer.name, layer.inputs[:1], layer.outputs[:1], {}, layer.opset, layer),
        Layer("com.microsoft.CDist", layer.name, layer.inputs, (by_row,), metric, layer.opset, layer),
        Layer("Transpose", layer.name, (by_row,), layer.outputs[1:], {}, layer.opset, layer),
    ]


def _sums_squared_differences(body: GraphProto) -> bool:
    """Whether it hands its first input on, and gives the sum of (first - second) ** 2 along axis 1."""
    same, work = dict[str, str](), []
    for layer in (Layer.of(node, 0, {}) for node in body.node):
        inputs = [same.get(name, name) for name in layer.inputs]
        if layer.operator == "Identity":
            same.update(zip(layer.outputs, inputs, strict=False))
        else:
            work.append((layer, inputs))
    if [layer.operator for layer, _ in work] != ["Sub", "ReduceSumSquare"] or len(body.input) != 2:
        return False
    (difference, operands), (total, summed) = work
    given, results = ([same.get(name := text_of(x.name), name) for x in ends] for ends in (body.input, body.output))
    is_wired = operands == given and summed[:1] == [*difference.outputs] and results == [given[0], *total.outputs]
    axes = [_integers(each) for each in body.initializer if text_of(each.name) in summed[1:]]
    return is_wired and not total.integer("keepdims", 1) and (axes or [total.integers("axes", ())]) == [(1,)]


def _integers(stored: TensorProto) -> tuple[int, ...]:
    return tuple(stored.int64_data) or (int.from_bytes(stored.raw_data[:16], "little"),)
