"""RotaryEmbedding, as `x * cos + swapped(x) * sin`, where the sines' first half is negated."""

from nnrig.frontends.onnx.fused.body import Body, Given
from nnrig.frontends.onnx.layer import Layer
from nnrig.ops.operator import require


def rotary_embedding(
    b: Body, layer: Layer, x: Given, cosines: Given, sines: Given, positions: Given | None = None
) -> list[str]:
    shape, is_interleaved = x.tensor.shape, layer.integer("interleaved", 0)
    require(len(shape) in (3, 4), f"its input has {len(shape)} axes instead of 3 or 4")
    heads = layer.integer("num_heads") if len(shape) == 3 else 1
    require(heads > 0 and shape[-1] % heads == 0, f"{shape[-1]} features do not make {heads} heads")
    size = shape[-1] // heads
    turned = layer.integer("rotary_embedding_dim", 0) or size
    half = turned // 2
    suited = all(each.tensor.shape[1 if positions else 2 :] == (half,) for each in (cosines, sines))
    require(0 < turned <= size and turned % 2 == 0 and suited, f"its tables do not turn {turned} of {size} features")

    def part(values: str, start: int, stop: int, step: int = 1) -> str:
        return b.add("Slice", values, [start], [stop], [-1], [step])

    def paired(first: str, second: str) -> str:
        if not is_interleaved:
            return b.add("Concat", first, second, axis=-1)
        pairs = b.add("Concat", *(b.add("Unsqueeze", each, [-1]) for each in (first, second)), axis=-1)
        return b.add("Reshape", pairs, [0, 0, 0, turned])

    def for_all_heads(table: Given) -> str:
        rows = b.add("Gather", table.name, positions.name) if positions else table.name
        return b.add("Unsqueeze", rows, [2 if len(shape) == 3 else 1])

    whole = b.add("Reshape", x.name, [0, 0, heads, size]) if len(shape) == 3 else x.name
    cos, sin = for_all_heads(cosines), for_all_heads(sines)
    halves = ((1, turned, 2), (0, turned, 2)) if is_interleaved else ((half, turned), (0, half))
    swapped = paired(*(part(whole, *each) for each in halves))
    straight = b.add("Mul", whole if turned == size else part(whole, 0, turned), paired(cos, cos))
    y = b.add("Add", straight, b.add("Mul", swapped, paired(b.add("Neg", sin), sin)))
    if turned < size:
        y = b.add("Concat", y, part(whole, turned, size), axis=-1)
    return [b.add("Reshape", y, [0, 0, shape[-1]]) if len(shape) == 3 else y]
