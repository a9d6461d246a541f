"""Writes docs/operators.md from the registry. Run it through `make operators`."""

from pathlib import Path

from nnrig.ops.registry import OPERATORS

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"
_SHORT = {
    "float32": "f32",
    "float16": "f16",
    "int8": "i8",
    "uint8": "u8",
    "int16": "i16",
    "uint16": "u16",
    "int32": "i32",
    "int64": "i64",
}
_INTRODUCTION = """\
# Operators

`make operators` writes this page from the declarations in `host/nnrig/ops`. To learn what a model lacks, run
[`nnrig check`](checking.md); to fill the gap, see [Adding an operator](adding-an-operator.md).

Operators have TFLite's names and conventions, and those that only ONNX has are named in the same style. The types
are those of the main input: `i8`, `u8` and `i16` are quantised with one scale, and where `i32` is listed too they
may also be plain integers. Axes, sizes, paddings and permutations must be known when compiling. An ONNX name
holds from opset 9, or from the opset that follows it; [ONNX](onnx.md) also lists those that become several layers.

| Operator | Types | From ONNX | Limits and notes |
|---|---|---|---|
"""
_ARITHMETIC = """
## Arithmetic

Integer results equal TFLite Micro's bit for bit, or those of LiteRT's reference kernels where TFLite Micro lacks
the operator or the type. Where neither has it, an 8-bit function is a table of correctly rounded values, and a
16-bit one interpolates between 513 of them. nnrig departs from the interpreters only where they are wrong, or
would hide a fault:

| Case | The interpreter | nnrig |
|---|---|---|
| ADD on int32 | TFLite Micro ignores a fused activation | Applies it |
| RELU6 between two scales | TFLite Micro ignores the output's scale | Rescales, as LiteRT does |
| SPACE_TO_BATCH_ND | TFLite Micro pads with whatever its arena held | Pads with 0 or the zero point, as LiteRT does |
| DIV of 8-bit values with a tiny quotient | Both shift by over 31 bits | Rounds the quotient |
| DYNAMIC_UPDATE_SLICE past the end | Both move the update until it fits | [Ends the run](indices.md#a-bad-index) |
| Comparisons on int16 | Some take neighbouring values for equal | Tells them apart |
| NEG on int8 and int16 | LiteRT ignores the scales | Rescales |

LiteRT fills its table for GELU on int16 with the host's float functions, so a rare entry differs by one step.
"""


def page():
    rows = []
    for operator in OPERATORS.values():
        types = " ".join(_SHORT.get(name, name) for name in operator.types)
        rows.append(f"| {operator.name} | {types} | {', '.join(operator.onnx)} | {operator.notes} |\n")
    return _INTRODUCTION + "".join(rows) + _ARITHMETIC


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
