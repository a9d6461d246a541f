import inspect
import re
from enum import Enum

import nnrig.rt as rt
from nnrig.toolchain.paths import firmware_dir, source_root

C_PAGE, PYTHON_PAGE = (source_root() / "docs" / f"{language}-reference.md" for language in ("c", "python"))
HEADERS = ("base", "tensor", "tensor_data", "image", "ops", "model", "resource", "context", "store", "engine", "plugin")

_C_START = """# C reference

`#include <nnrig.h>` declares all of this but the plug-in's side. [The C library](c-library.md) says how to build it.
`make api-pages` writes this page from the headers.

A function's stack use is the deepest chain of calls on a Cortex-M4, by GCC's `-fcallgraph-info=su` at `-O2`. It allows
128 bytes for a function of libc, libm or the assembly kernels, and 640 for a sine. Running a model takes that of its
deepest kernel: the figure here is for all kernels. It leaves out your own callback, the inside of `fprintf`, and a
picture decoder.
"""
_PYTHON_START = """# Python reference

```python
import numpy as np
import nnrig.rt as rt

hidden = rt.ops.dense(np.ones((1, 3)), np.eye(3), activation=rt.ops.Activation.ReLU)
print(np.asarray(hidden))  # the same memory

context = rt.Context("examples/shapes.tflite")
[scores] = context.run(np.zeros((1, 24, 24, 1), np.int8))
```

`nnrig.rt` builds the C runtime on first use and calls it through cffi, which releases the GIL. `NNRIG_LIBRARY` names a
library to use instead. An `Operand` is a `Tensor`, or anything that numpy makes an array of. Without `out`, an operator
on quantised tensors gives floats; pools, `concat` and `resize` keep the quantisation. The [C reference](c-reference.md)
has each operator's rules. `make api-pages` writes this page from the docstrings.
"""


def _prose(comment):
    text = re.sub(r"^ \* ?", "", comment.strip()[2:-2].strip(), flags=re.MULTILINE)
    return "".join(part if part.startswith("`") else part.replace("*", r"\*") for part in re.split(r"(`[^`]*`)", text))


def _declarations(code, stack):
    def noted(match):
        declaration = re.sub(r"NN_SINCE_\w+ |NN_ARRAY_PARAM\((\w+)\)", r"\1", " ".join(match[0].split()))
        if match[1] not in stack:
            return declaration
        return re.sub(r"NN_DEPRECATED_\w+", "/* deprecated */", declaration) + f" /* stack: {stack[match[1]]} */"

    return re.sub(r"^(?!typedef)\w[^;{}#]*?\b(nn_\w+)\([^;]*\);", noted, code, flags=re.MULTILINE)


def c_page(stack):
    parts = [_C_START]
    for name in HEADERS:
        text = (firmware_dir() / "include" / f"nn_{name}.h").read_text()
        comment, body = re.match(r'(.*?\*/).*?extern "C" \{\n#endif\n(.*)#ifdef __cplusplus', text, re.DOTALL).groups()
        parts += [f"## nn_{name}.h\n", _prose(comment) + "\n"]
        for block in re.split(r"\n\n(?! )", body.strip()):
            comment, code = re.match(r"(/\*.*?\*/)?\n?(.*)", block, re.DOTALL).groups()
            parts += [f"```c\n{_declarations(code, stack)}\n```\n"] * bool(code)
            parts += [_prose(comment) + "\n"] if comment else []
    return "\n".join(parts)


def _signature(function):
    shown = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        text = f"{type(default).__name__}.{default.name}" if isinstance(default, Enum) else repr(default)
        text = text.replace("<class 'numpy.float32'>", "float32")
        star = "*" * (parameter.kind is parameter.VAR_POSITIONAL)
        shown += [star + parameter.name + f"={text}" * (default is not parameter.empty)] * (parameter.name != "self")
    return f"({', '.join(shown)})"


def _row(name, member):
    call = _signature(member) if inspect.isfunction(member) else ""
    return f"| `{name}{call}` | {' '.join(inspect.getdoc(member).split()).replace('|', '&#124;')} |"


def _class(name, kind):
    lines = [f"## {name}", "", inspect.getdoc(kind), ""]
    if issubclass(kind, Enum):
        return [*lines, ", ".join(f"`{member.name}`" for member in kind) + ".", ""]
    if "__init__" in vars(kind):
        lines[2:2] = [f"`{name}{_signature(kind.__init__)}`", ""]
    rows = [_row(key, member) for key, member in vars(kind).items() if key[0] != "_" and member is not None]
    return [*lines, "| Member | Meaning |", "|---|---|", *rows, ""] if rows else lines


def python_page():
    lines = [_PYTHON_START]
    for name in ("Tensor", "ImageProc", "Context", "Model", "Layer", "Resource", "Engine"):
        lines += _class(name, getattr(rt, name))
    lines += ["## ops", "", rt.ops.__doc__, "", "| Function | Meaning |", "|---|---|"]
    lines += [_row(name, getattr(rt.ops, name)) for name in rt.ops.__all__ if name.islower()]
    lines += ["", *_class("ops.Activation", rt.ops.Activation)]
    for name in ("Error", "TensorNoDataError", "TensorTypeUnsupportedError"):
        lines += _class(name, getattr(rt, name))
    lines += ["## register_operator", "", f"`register_operator{_signature(rt.register_operator)}`", ""]
    return "\n".join([*lines, inspect.getdoc(rt.register_operator), ""])
