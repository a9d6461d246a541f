"""The compiler's options as users give them. Each has its flag's name, in Python, Robot Framework and HTTP alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from inspect import signature
from typing import Any, Literal, cast, get_args

from nnrig.errors import InputError
from nnrig.frontends.input_shapes import parse_dynamic_dims, parse_input_shapes
from nnrig.graph import MAX_RANK, Shape
from nnrig.inputs.amounts import byte_count
from nnrig.nnm.format import fast_size_within

Optimize = Literal["speed", "ram", "flash"]
Texts = str | Iterable[str] | None
"""One, or any number."""


@dataclass(frozen=True)
class CompileOptions:
    optimize: Optimize = "speed"
    keep_inputs: bool = False
    """A run leaves its inputs as they were."""
    keep_tensors: tuple[str, ...] = ()
    """These tensors exist as the source model describes them, and hold their values after a run."""
    tie_states: tuple[tuple[str, str], ...] = ()
    """Names of an output and of the input that it feeds in the next run: the value stays on the device."""
    slide: int | None = None
    """The inputs have length 1 along this axis, and each run takes the next frame."""
    input_shapes: tuple[tuple[str, Shape], ...] = ()
    """Fixes the dynamic dimensions of the named inputs, when the model is read."""
    dynamic_dims: tuple[tuple[int, ...], ...] = ()
    """For each shape profile, a size for every -1 in `input_shapes`."""
    ends: tuple[str, ...] = ()
    """These tensors become the outputs when the model is read, and what they do not need is left out."""
    ram_budget: int | None = None
    """Bytes for the context's memory and the stack. When optimising for speed, what makes it faster is spent."""
    flash_budget: int | None = None
    """Bytes for the model and the runtime's code."""
    fast_ram: int = 0
    """Bytes of a faster RAM, such as DTCM, for scratch and the busiest tensors. `ram_budget` does not count them."""
    cpu: str | None = None
    """That of shipped firmware. The file is packed for it, whichever target runs it."""
    kernels: frozenset[str] | None = None
    """Those that shipped firmware links. Another is used only for a layer that none of these can run."""
    show_bands: bool = False
    """For `verify`: each band of the layers that run by rows is a layer of the file. Calls and addresses stay."""


def compile_options(**given: Any) -> CompileOptions:
    known = signature(_parsed).parameters
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"The compiler has no option '{unknown[0]}'. Use {', '.join(known)}.")
    return _parsed(**given)


def _parsed(
    optimize: str = "speed",
    keep_inputs: bool = False,
    keep_tensor: Texts = None,
    tie_state: Texts = None,
    input_shape: Texts = None,
    dynamic_dims: Texts = None,
    ram_budget: int | str | None = None,
    flash_budget: int | str | None = None,
    slide: int | str | None = None,
    fast_ram: int | str | None = None,
    end_at: Texts = None,
) -> CompileOptions:
    if optimize not in get_args(Optimize):
        raise InputError(f"Cannot optimize for '{optimize}'. Use {', '.join(get_args(Optimize))}.")
    return CompileOptions(
        optimize=cast(Optimize, optimize),
        keep_inputs=keep_inputs,
        keep_tensors=as_texts(keep_tensor),
        tie_states=tuple(map(_tie, as_texts(tie_state))),
        slide=None if slide is None else _axis(slide),
        input_shapes=tuple(each for text in as_texts(input_shape) for each in parse_input_shapes(text)),
        dynamic_dims=tuple(each for text in as_texts(dynamic_dims) for each in parse_dynamic_dims(text)),
        ends=as_texts(end_at),
        ram_budget=None if ram_budget is None else byte_count(ram_budget),
        flash_budget=None if flash_budget is None else byte_count(flash_budget),
        fast_ram=_fast_ram(fast_ram or 0),
    )


def as_texts(given: Texts) -> tuple[str, ...]:
    texts = (given,) if isinstance(given, str) else tuple(given or ())
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{given!r} is not text. Write each value as on the command line.")
    return texts


def _axis(given: object) -> int:
    if str(given) not in map(str, range(MAX_RANK)):
        raise InputError(f"--slide takes an axis of the input, from 0 to {MAX_RANK - 1}, not {given!r}. Correct it.")
    return int(str(given))


def _fast_ram(given: int | str) -> int:
    if (size := byte_count(given)) and not fast_size_within(size):
        raise InputError(f"--fast-ram is used in whole kilobytes, and {size} bytes are too few. Write it like 56K.")
    return size


def _tie(text: str) -> tuple[str, str]:
    output, _, input = text.partition("=")
    if not output or not input:
        raise InputError(f"--tie-state takes OUTPUT=INPUT, not '{text}'. `nnrig inspect` lists their names.")
    return output, input
