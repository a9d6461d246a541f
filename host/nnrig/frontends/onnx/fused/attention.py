"""Attention, as two products of matrices around a softmax."""

import math
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np
from onnx import TensorProto

from nnrig.frontends.onnx.fused.body import Body, Given
from nnrig.frontends.onnx.layer import Layer
from nnrig.ops.operator import require

_SWAP_HEADS = (0, 2, 1, 3)


def attention(
    b: Body,
    layer: Layer,
    query: Given,
    key: Given,
    value: Given,
    mask: Given | None = None,
    past_key: Given | None = None,
    past_value: Given | None = None,
    filled: Given | None = None,
) -> list[str]:
    """`filled` says how many of each sample's keys are no padding."""
    ranks = {len(each.tensor.shape) for each in (query, key, value)}
    require(ranks in ({3}, {4}), "its queries, keys and values do not all have 3 axes, or all 4")
    require(bool(past_key) == bool(past_value) and not (past_key and filled), "its past inputs do not go together")
    require(not past_key or len(past_key.tensor.shape) == 4, "its past keys do not have 4 axes")
    q, heads, size = _by_head(b, layer, query, "q_num_heads")
    k, shared, _ = _by_head(b, layer, key, "kv_num_heads")
    v, _, value_size = _by_head(b, layer, value, "kv_num_heads")
    require(heads % shared == 0, f"its {heads} heads cannot share {shared} heads of keys")
    if past_key and past_value:
        k, v = b.add("Concat", past_key.name, k, axis=2), b.add("Concat", past_value.name, v, axis=2)

    def product(rows: str, columns: str) -> str:
        """Heads that share their keys are more rows of one product, so keys and values are never repeated."""
        if heads == shared:
            return b.add("MatMul", rows, columns)
        together = b.add("MatMul", b.add("Reshape", rows, [0, shared, -1, 0]), columns)
        return b.add("Reshape", together, [0, heads, -1, 0])

    scaled = b.add("Mul", q, layer.real("scale", 1 / math.sqrt(size)))
    capped = scores = product(scaled, b.add("Transpose", k, perm=(0, 1, 3, 2)))
    if (cap := layer.real("softcap", 0)) > 0:
        capped = b.add("Mul", b.add("Tanh", b.add("Mul", scores, 1 / cap)), cap)
    biases = list(_biases(b, layer, query, key, mask, past_key, filled))
    masked = b.add("Add", capped, reduce(partial(b.add, "Add"), biases)) if biases else capped
    weights = b.add("Softmax", masked, axis=-1)
    if filled or _may_hide_a_row(layer, query, key, mask):
        weights = b.add("Where", b.add("IsNaN", weights), 0.0, weights)
    y = product(weights, v)
    if ranks == {3}:
        y = b.add("Reshape", b.add("Transpose", y, perm=_SWAP_HEADS), [0, 0, heads * value_size])
    stage = layer.integer("qk_matmul_output_mode", 0)
    require(0 <= stage <= 3, f"its qk_matmul_output_mode is {stage}")
    return [y, k, v, (scores, capped, masked, weights)[stage]]


def _by_head(b: Body, layer: Layer, x: Given, attribute: str) -> tuple[str, int, int]:
    """As [batch, head, position, feature], with the counts of heads and of features."""
    shape = x.tensor.shape
    require(x.tensor.volume, "an input is empty")
    if len(shape) == 4:
        return x.name, shape[1], shape[3]
    heads = layer.integer(attribute)
    require(heads > 0 and shape[2] % heads == 0, f"{shape[2]} features do not make {heads} heads")
    size = shape[2] // heads
    return b.add("Transpose", b.add("Reshape", x.name, [0, 0, heads, size]), perm=_SWAP_HEADS), heads, size


def _biases(
    b: Body, layer: Layer, query: Given, key: Given, mask: Given | None, past: Given | None, filled: Given | None
) -> Iterator[str]:
    """What is added to the scores: a mask of numbers, and one for all the conditions."""
    conditions = list(_position_rules(b, layer, query, key, past, filled))
    if mask:
        shape, is_condition = mask.tensor.shape, mask.tensor.dtype == np.bool
        keys = sum(each.tensor.shape[-2] for each in (key, past) if each)
        name = mask.name if is_condition or mask.tensor.dtype == np.float32 else _as_float(b, mask.name)
        # Opset 23 broadcasts a mask of one column. Later ones pad it, as they do any that is too short.
        if shape and shape[-1] < keys and (shape[-1] > 1 or layer.opset > 23):
            name = b.add("Pad", name, [0, keys - shape[-1]], False if is_condition else -math.inf, [-1])
        if is_condition:
            conditions.append(name)
        else:
            yield name
    if conditions:
        yield b.add("Where", reduce(partial(b.add, "And"), conditions), 0.0, -math.inf)


def _as_float(b: Body, name: str) -> str:
    return b.add("Cast", name, to=TensorProto.FLOAT)


def _reaches(layer: Layer) -> tuple[int, int]:
    """How far back and how far ahead a query sees; -1 for no limit."""
    back, ahead = (layer.integer(f"{side}_window_size", -1) for side in ("left", "right"))
    require(min(back, ahead) >= -1, "a window's size is below -1")
    return back, 0 if layer.integer("is_causal", 0) else ahead


def _position_rules(
    b: Body, layer: Layer, query: Given, key: Given, past: Given | None, filled: Given | None
) -> Iterator[str]:
    """Each is true where a query may see a key."""
    back, ahead = _reaches(layer)
    if back < 0 and ahead < 0 and not filled:
        return
    earlier = b.length(past) if past else 0
    keys = b.add("Range", 0, b.add("Add", b.length(key), earlier), 1)
    if filled:
        count = b.add("Reshape", filled.name, [-1, 1, 1, 1])
        earlier = b.add("Sub", count, b.length(query))
        if ahead:
            yield b.add("Less", keys, count)
    own = b.add("Add", b.add("Unsqueeze", b.add("Range", 0, b.length(query), 1), [1]), earlier)
    if ahead >= 0:
        yield b.add("LessOrEqual", b.add("Sub", keys, ahead), own)
    if back >= 0:
        yield b.add("GreaterOrEqual", keys, b.add("Sub", own, back))


def _may_hide_a_row(layer: Layer, query: Given, key: Given, mask: Given | None) -> bool:
    """A query that sees no key gives zeros, where a softmax gives NaN."""
    back, ahead = _reaches(layer)
    if not mask:
        return back >= 0 and query.tensor.shape[-2] > key.tensor.shape[-2]
    if (values := mask.tensor.data) is None or back >= 0:
        return True
    seen = np.atleast_1d(values if values.dtype == np.bool else values > -np.inf)
    return not seen[..., : 1 if ahead >= 0 else None].any(-1).all()
