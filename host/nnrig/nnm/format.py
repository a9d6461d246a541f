"""The names and numbers of the `.nnm` format, as the C headers declare them."""

import re
from functools import cache
from typing import Any

import numpy as np

from nnrig.toolchain.headers import Header, header
from nnrig.toolchain.paths import firmware_dir

CHECKED_FROM = 12
"""The checksum covers the file from here on."""
MAX_STRING = 1 << 16
WORD = 4
"""Every buffer starts at a multiple of this, so a kernel may read a tensor's last word whole."""
_STRING = re.compile(rb"([^\0]*)\0")

Bytes = bytes | memoryview


def layout() -> Header:
    return header("runtime/nnm_format.h")


def round_up(size: int, multiple: int = WORD) -> int:
    return -(-size // multiple) * multiple


def fast_size_of(blob: Bytes) -> int:
    return int(layout().unpack("NnmHeader", blob).fast_units) * layout().constant("NNM_FAST_UNIT")


def fast_size_within(size: int) -> int:
    """The largest fast part of an arena that a header can describe."""
    unit = layout().constant("NNM_FAST_UNIT")
    return min(size // unit, 0xFF) * unit


def kernel_numbers() -> dict[str, int]:
    return _listed("kernel_list.h")


def retired_kernel_numbers() -> dict[str, int]:
    return _listed("retired_kernels.h")


@cache
def _listed(header_name: str) -> dict[str, int]:
    text = (firmware_dir() / "runtime" / header_name).read_text(encoding="utf-8")
    return {name: int(number) for number, name in re.findall(r"^NN_\w+\((\d+), (\w+)\)", text, re.MULTILINE)}


def datatype_number(dtype: np.dtype[Any]) -> int:
    name = "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"
    return header("include/nn_tensor.h").constant(f"NNTensorType_{name}")


def datatype_of(number: int) -> np.dtype[Any]:
    names = {value: name for name, value in header("include/nn_tensor.h").enum("NNTensorType").items()}
    if names[number] == "NNTensorType_BOOL":
        return np.dtype(bool)
    match = re.fullmatch(r"NNTensorType_([IUF])(\d+)", names[number])
    if not match:
        raise ValueError(f"a tensor of type {names[number]}")
    return np.dtype(f"<{match[1].lower()}{int(match[2]) // 8}")


def read_structs(blob: Bytes, struct: str, array: Any) -> list[Any]:
    size = layout().size(struct)
    return [layout().unpack(struct, blob, array.offset + index * size) for index in range(array.count)]


def read_words(blob: Bytes, array: Any) -> list[int]:
    return [int(word) for word in np.frombuffer(blob, "<u4", array.count, array.offset)]


def read_string(blob: Bytes, offset: int) -> str:
    if not (found := _STRING.match(blob, offset, offset + MAX_STRING)):
        raise ValueError(f"the text at {offset} has no end")
    return bytes(found[1]).decode(errors="replace")
