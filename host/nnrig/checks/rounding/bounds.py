"""How far float32 rounding can move each element of one layer's output, from the terms that the layer sums."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnrig.graph import Array, Graph, Node, Tensor
from nnrig.ops.elementwise.functions import RARE
from nnrig.ops.movement.scatter import scatter_addressing
from nnrig.ops.normalization import batch_norm_line
from nnrig.ops.reference import run_node
from nnrig.ops.stft import windowed_frames
from nnrig.ops.sums import sum_axis
from nnrig.ops.weights import BYTE_TYPES, real_values

Operands = Sequence[Array | None]

UNIT = 2.0**-24
"""The most that one rounding changes a float32, as a share of it."""
FEW = 64
"""Roundings allowed for a function such as exp, or for a short formula."""
UNKNOWN_SHARE = 1e-4
"""For arithmetic whose terms nnrig cannot see."""

WEIGHTED = {
    # Which inputs are the values, the weights and the bias.
    "CONV_2D": (0, 1, 2),
    "DEPTHWISE_CONV_2D": (0, 1, 2),
    "FULLY_CONNECTED": (0, 1, 2),
    "TRANSPOSE_CONV": (2, 1, 3),
    "BATCH_MATMUL": (0, 1, 2),
}
RECURRENT = ("UNIDIRECTIONAL_SEQUENCE_LSTM", "GRU", "SVDF")
_EXACT = """
    ABS ASSIGN_VARIABLE BATCH_TO_SPACE_ND BROADCAST_TO CAST CEIL CLIP CONCATENATION DEPTH_TO_SPACE EXPAND_DIMS FILL
    FLOOR FLOOR_DIV GATHER MAXIMUM MAX_POOL_2D MINIMUM MIRROR_PAD NEG NMS PACK PAD PADV2 READ_VARIABLE REDUCE_MAX
    REDUCE_MIN RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RESHAPE RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND SELECT SELECT_V2
    SIGN SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQUEEZE STRIDED_SLICE TILE TOPK_V2 TRANSPOSE UNPACK
    ZEROS_LIKE DYNAMIC_UPDATE_SLICE GATHER_ND RANGE
"""
_REPEATABLE = """
    ADD BIQUAD DEQUANTIZE DIV EMBEDDING_LOOKUP FIR FLOOR_MOD LEAKY_RELU MUL NORMALIZE PAIRWISE_COUPLING PRELU RECIPROCAL
    SQRT SQUARE SQUARED_DIFFERENCE SUB DYNAMIC_QUANTIZE
"""
EXACT = frozenset(_EXACT.split())
"""They only move, choose or cut off values."""
REPEATABLE = frozenset(_REPEATABLE.split())
"""They round, but IEEE 754 says how: equal inputs give equal outputs on every machine."""
_FUNCTIONS = ("EXP", "POW", "RSQRT")
_CURVES = ("COS", "ELU", "ERF", "LOG", "LOGISTIC", "SIN", "SOFTPLUS", "TANH", *RARE)
"""Other runtimes approximate these to an absolute error, where libm keeps a relative one."""
_FOLDABLE = ("ADD", "SUB", "MUL", "DIV", "BATCH_NORMALIZATION", "RESHAPE", "TRANSPOSE", "SQUEEZE", "EXPAND_DIMS")
_BLOCK = 256
"""The runtime's reductions add this many terms at a time."""


@dataclass(frozen=True)
class Arithmetic:
    """Whose results are judged. The default is nnrig's own runtime."""

    foreign: bool = False
    """Another runtime, which may approximate functions and sum in any order."""
    rounds_hybrid_inputs: bool = False
    """As LiteRT does: to 8 bits, in float layers with 8-bit weights."""


def largest_magnitude(values: Array) -> float:
    return float(_size(values).max(initial=0))


def is_hybrid(node: Node) -> bool:
    has_bytes = any(tensor.data is not None and tensor.dtype in BYTE_TYPES for tensor in node.given_inputs)
    return node.output.dtype.kind == "f" and node.operator in (*WEIGHTED, *RECURRENT) and has_bytes


def term_count(node: Node) -> int:
    """How many products one output of a weighted layer sums."""
    if node.operator == "BATCH_MATMUL":
        return node.input().shape[-2 if node.options.adj_x else -1]
    weights = node.input(1)
    return weights.volume // weights.shape[3 if node.operator == "DEPTHWISE_CONV_2D" else 0]


class Bounds:
    """For the layers of one graph."""

    def __init__(self, graph: Graph, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self._counts: dict[Tensor, int] = {}
        """Of the sums that a tensor holds. A constant that is added to them may have become their first term."""
        for node in graph.nodes:
            varying = [tensor for tensor in node.given_inputs if tensor.data is None]
            if node.operator in WEIGHTED:
                self._counts[node.output] = term_count(node)
            elif node.operator in _FOLDABLE and len(varying) == 1 and varying[0] in self._counts:
                self._counts[node.output] = self._counts[varying[0]]

    def is_repeatable(self, node: Node) -> bool:
        """Another runtime may fuse the parts of one of the model's layers, such as a product and a sum."""
        may_be_fused = self.arithmetic.foreign and node.origin is not None and not node.source_outputs
        return node.operator in REPEATABLE and node.output not in self._counts and not may_be_fused

    @np.errstate(all="ignore")
    def of(self, node: Node, operands: Operands, result: Array) -> Array:
        """For one of the node's float results. Infinite where a float32 sum may overflow."""
        if node.operator in EXACT or (node.operator == "UPDATE_ND" and not node.options.reduction):
            return np.zeros(result.shape, np.float32)
        bound = UNIT * self._roundings(node, operands, _size(result))
        return np.broadcast_to(np.nan_to_num(bound, posinf=np.inf), result.shape).astype(np.float32)

    def _roundings(self, node: Node, operands: Operands, size: Array) -> Any:
        """The sum of the magnitudes that get rounded, each as often as it may be."""
        name, foreign, count = node.operator, self.arithmetic.foreign, self._counts.get(node.output, 0)
        first = operands[0] if operands and operands[0] is not None else size
        if name in WEIGHTED:
            return _of_sum(count, _weighted_terms(node, operands), size)
        if name in ("SUM", "MEAN", "AVERAGE_POOL_2D"):
            [terms] = run_node(_linear(node), [_size(first).astype(np.float32), *operands[1:]])
            return (FEW + self._additions(node)) * _size(terms, overflow=True)
        if name in ("ADD_N", "CUMSUM", "SCATTER_ND", "UPDATE_ND"):
            sizes = [np.abs(x) if x is not None and x.dtype.kind == "f" else x for x in operands]
            return (FEW + self._additions(node)) * _size(run_node(node, sizes)[0], overflow=True)
        if name in ("ADD", "SUB") and count:
            [constant] = (tensor.data for tensor in node.given_inputs if tensor.data is not None)
            return _of_sum(count, _size(constant), _size(constant)) + FEW * size
        if name in ("ADD", "SUB"):  # A term that is lost in the other, as in a mask of -1e9, is lost everywhere.
            return FEW * size * ((size != _size(first)) & (size != _size(np.asarray(operands[1]))) | foreign)
        if name == "BATCH_NORMALIZATION":
            gain, offset = batch_norm_line(node)
            shift = np.abs(offset) + np.abs(node.input(3).values.reshape(gain.shape) * gain)
            return _of_sum(count, shift, shift) + FEW * size
        if name == "LAYER_NORMALIZATION":
            return _of_normalization(node, operands, foreign) + FEW * size
        if name in ("SOFTMAX", "LOG_SOFTMAX"):
            steps = FEW + first.shape[-1]
            if name == "LOG_SOFTMAX":
                return FEW * size + steps
            return size * (steps - 4 * np.log(size, where=size > 0, out=np.zeros_like(size))) + foreign
        if name in ("L2_NORMALIZATION", "L2_POOL_2D", "REDUCE_PROD"):
            return (FEW + self._additions(node)) * size
        if name == "TREE_ENSEMBLE":  # One tree's leaf is exact, and may be a number that leads to other values.
            [terms] = run_node(node, [*operands[:4], np.abs(node.input(4).values)])
            return (node.input(1).volume - 1) * (node.options.aggregate == "sum") * _size(terms, overflow=True)
        if name == "SQUARED_DISTANCES":
            return (FEW + first.shape[1]) * size
        if name == "STFT":  # Each bin sums all of its frame. onnxruntime's angles get coarser with the length.
            window = node.input(1).values
            terms = _size(windowed_frames(node, first, window)).sum(-1)[..., None, None]
            return (FEW + (len(window) if foreign else math.sqrt(len(window)))) * terms
        if name in ("GELU", "HARD_SWISH"):
            return FEW * _size(first)
        if name == "HARD_SIGMOID":
            return FEW * (size + abs(node.options.beta if node.options else 0.5))
        if name == "RESIZE_BILINEAR":  # The place between two pixels is rounded too.
            return (FEW + 4 * max(first.shape[1:3])) * _size(first).max((1, 2), keepdims=True)
        if name in RECURRENT:  # Gates are about 1, and a cell sums a term at each step. See also `Noise`.
            return (FEW + 2 * max(first.shape[:2])) * np.maximum(size, 1)
        if name in (*REPEATABLE, *_FUNCTIONS, *_CURVES):
            return FEW * (np.maximum(size, 1) if foreign and name in _CURVES else size)
        return UNKNOWN_SHARE / UNIT * size.max(initial=0)

    def _additions(self, node: Node) -> float:
        """The most that one term of a pool or a reduction goes through."""
        if node.operator.endswith("POOL_2D"):
            return float(math.prod(node.options.filter))
        if node.operator == "CUMSUM":
            return node.output.shape[sum_axis(node)]
        if node.operator == "ADD_N":
            return len(node.inputs)
        if node.operator in ("SCATTER_ND", "UPDATE_ND"):
            return scatter_addressing(node).indices.count
        source = node.input()
        count = source.shape[-1] if node.operator == "L2_NORMALIZATION" else source.volume // node.output.volume
        in_blocks = node.operator in ("SUM", "MEAN") and not self.arithmetic.foreign
        return min(count, _BLOCK + count / _BLOCK) if in_blocks else count


def _size(values: Array, overflow: bool = False) -> Array:
    """Magnitudes. NaN and infinity have none, since no rounding changes them."""
    sizes = np.abs(values, dtype=np.float64)
    return np.asarray(sizes if overflow else np.where(np.isfinite(sizes), sizes, 0))


def _linear(node: Node) -> Node:
    has_activation = hasattr(node.options, "activation")
    return replace(node, options=replace(node.options, activation="NONE")) if has_activation else node


def _of_sum(count: int, terms: Array, total: Array) -> Array:
    """`terms` is the sum of their magnitudes.

    Each addition rounds a partial sum, which is at most half of `terms` and `total` together. In a long sum, terms of
    both signs keep it far below that, and the errors add up like a random walk.
    """
    return np.asarray((FEW + min(count / 2, 8 * math.sqrt(count))) * terms + count / 2 * total)


def _weighted_terms(node: Node, operands: Operands) -> Array:
    sizes = list(operands)
    for at in WEIGHTED[node.operator]:
        if at < len(operands) and (values := operands[at]) is not None:
            sizes[at] = _size(real_values(node.input(at), values))
    return _size(run_node(_linear(node), sizes)[0], overflow=True)


def _of_normalization(node: Node, operands: Operands, foreign: bool) -> Array:
    values, scale, bias = (*operands, None, None)[:3]
    x = np.asarray(values, np.float64)
    axes = node.options.axes(x.ndim)
    count, mean = math.prod(x.shape[axis] for axis in axes), x.mean(axes, keepdims=True)
    deviations, variance = np.abs(x - mean), x.var(axes, keepdims=True) + node.options.epsilon
    if foreign:  # It may sum the values themselves, and take the square of the mean from the mean of the squares.
        terms = (FEW + count) * (np.abs(mean) + np.sqrt(variance) + deviations * (1 + mean**2 / variance))
    else:  # The kernel sums distances from the group's first value.
        terms = (FEW + min(count, 2 * _BLOCK + count / _BLOCK)) * (deviations.max(axes, keepdims=True) + deviations)
        terms += 2 * np.abs(mean) * node.options.rounded_mean
    gain = (1 if scale is None else _size(scale)) / np.sqrt(variance)
    return np.asarray(terms * gain + (0 if bias is None else FEW * _size(bias)))


@np.errstate(all="ignore")
def hybrid_bound(node: Node, operands: Operands, moved_inputs: bool) -> Array:
    """What a weighted layer's output moves by when each row or batch of its input is rounded to 8 bits."""
    at, weights_at, bias_at = WEIGHTED[node.operator]
    x, weights = (
        np.asarray(operands[at], np.float64),
        real_values(node.input(weights_at), node.input(weights_at).values),
    )
    is_image = node.operator.endswith(("CONV_2D", "CONV"))
    rows = x.reshape(len(x), -1) if is_image else x.reshape(-1, term_count(node))
    low, high = rows.min(1, keepdims=True, initial=0), rows.max(1, keepdims=True, initial=0)

    def sums(terms: Array, factors: Array) -> Array:
        given = {at: terms.reshape(x.shape), weights_at: factors, bias_at: None}
        return _size(run_node(_linear(node), [given.get(index, each) for index, each in enumerate(operands)])[0])

    # The model's options choose between steps around zero and steps over the row's range.
    symmetric, ranged = np.maximum(-low, high) / 127, (high - low) / 255
    zero = np.rint(low / ranged)
    rounded = (np.rint(rows / symmetric) * symmetric, np.clip(np.rint(rows / ranged), zero, zero + 255) * ranged)
    moved = np.maximum(*(sums(np.nan_to_num(each) - rows, weights) for each in rounded))
    if moved_inputs:  # Then the other side rounds other values: add twice the deviation of such errors.
        return np.asarray(moved + 2 * np.sqrt(sums((rows != 0) * symmetric**2 / 12, weights**2)), np.float32)
    # A value halfway between two steps may take either.
    halfway = [np.abs(np.abs(rows / step) % 1 - 0.5) < 1e-3 for step in (symmetric, ranged)]
    return np.asarray(moved + sums((halfway[0] | halfway[1]) * symmetric, np.abs(weights)), np.float32)
