"""How long a model would take on a board, with no hardware. docs/estimate.md gives method and error."""

import shutil
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field

import numpy as np

from nnrig.boards.board import Board, builtin_boards, find_board
from nnrig.checks.result import Cell, Table
from nnrig.compiler import Compiled
from nnrig.cpus import cpu_named, microcontrollers
from nnrig.device import Progress, no_progress
from nnrig.emulator.core import Cost
from nnrig.emulator.device import EmulatedDevice
from nnrig.errors import InputError, UnsupportedError
from nnrig.graph import Array
from nnrig.kernels.custom import USER_KERNEL
from nnrig.nnm.reader import ModelFile, kernel_name
from nnrig.samples.made_up import made_up_samples
from nnrig.targets import Model, Target
from nnrig.targets.compiled import DeviceSession, DeviceTarget
from nnrig.targets.names import is_bare_platform
from nnrig.toolchain.build import ARM_COMPILER


@dataclass(frozen=True)
class LayerEstimate:
    operator: str
    cost: Cost


@dataclass(frozen=True)
class Estimate:
    board: str
    megahertz: float
    layers: Mapping[str, LayerEstimate]
    """By the name of the tensor that each computes, in however many layouts."""
    by_index: Mapping[int, Cost] = field(default_factory=dict)
    """Of the file's layers."""

    @property
    def total(self) -> Cost:
        return sum((layer.cost for layer in self.layers.values()), Cost())

    def cycles_of(self, layer: str) -> int:
        return self.layers[layer].cost.cycles if layer in self.layers else 0

    def milliseconds(self, cycles: int) -> float:
        return cycles / self.megahertz / 1000

    def summary(self) -> str:
        total = self.total
        for_sram = f", {total.ram_waits / total.cycles:.0%} for SRAM" if total.ram_waits else ""
        return (
            f"Estimate for {self.board} at {self.megahertz:g} MHz: {self.milliseconds(total.cycles):,.3f} ms, "
            f"{total.cycles:,} cycles ({total.flash_waits / (total.cycles or 1):.0%} waiting for flash{for_sram}), "
            f"{total.stack:,} bytes of stack. Its cycles are modelled, not measured."
        )

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [name, layer.operator, layer.cost.instructions, layer.cost.cycles, self.milliseconds(layer.cost.cycles)]
            for name, layer in self.layers.items()
        ]
        return Table(["layer", "operator", "instructions", "est. cycles", "est. ms"], rows)

    def details(self) -> dict[str, object]:
        def figures(cost: Cost) -> dict[str, object]:
            return {**asdict(cost), "milliseconds": self.milliseconds(cost.cycles)}

        layers = [{"name": name, "operator": each.operator, **figures(each.cost)} for name, each in self.layers.items()]
        return {"board": self.board, "megahertz": self.megahertz, **figures(self.total), "layers": layers}


_MODELLED = microcontrollers("cycle_model")


def _obstacle(board: Board) -> str | None:
    cpu, timing, path = board.settings.cpu, board.settings.timing, board.folder / "board.toml"
    has_caches = "dual_issue" in cpu_named(cpu).features
    if cpu not in _MODELLED:
        return (
            f"Only the cycles of a {' or a '.join(_MODELLED)} are modelled, and {board.name} has a {cpu}. "
            "Profile on the board itself."
        )
    if not timing:
        return f"{path} has no [timing] table. docs/estimate.md describes it."
    if has_caches and not timing.memory:
        return f"The [timing] of {path} lacks `memory`, with the DTCM and caches of its {cpu}. See docs/estimate.md."
    if timing.memory and not has_caches:
        return f"The [timing] of {path} has `memory`, but a {cpu} has no DTCM and no caches of its own. Remove it."
    return None


def can_estimate(board: Board) -> bool:
    return not _obstacle(board)


def board_behind(target: Target) -> Board | None:
    """The board that a target is or simulates, if its time can be estimated."""
    kind, _, detail = target.name.partition(":")
    name = target.device.info.name if isinstance(target, DeviceTarget) else None
    is_port = kind == "renode" and not is_bare_platform(target.name)
    boards = [find_board(detail)] if is_port else [each for each in builtin_boards() if each.name == name]
    board = next(filter(can_estimate, boards), None)
    if board and not shutil.which(ARM_COMPILER):
        warnings.warn(f"There is no estimate, since {ARM_COMPILER} is not installed. Run `nnrig setup`.", stacklevel=1)
        return None
    return board


def board_to_estimate(name_or_path: str) -> Board:
    board = find_board(name_or_path)
    if obstacle := _obstacle(board):
        raise InputError(obstacle)
    return board


def _made_up_inputs(file: ModelFile) -> Sequence[Array]:
    """A file does not say how many rows its tables have, so what may be an index is 0."""
    inputs = made_up_samples([layer.tensor for layer in file.inputs], 1)[0]
    if "find_rows" not in map(kernel_name, file.kernels):
        return inputs
    return [np.zeros_like(x) if x.dtype.kind in "iu" else x for x in inputs]


def estimate(
    compiled: Compiled, board: Board, inputs: Sequence[Array] | None = None, progress: Progress = no_progress
) -> Estimate:
    """Of the first inference after loading. Without inputs, seeded random ones are used."""
    file, timing = compiled.file, board.settings.timing
    assert timing and can_estimate(board)
    if custom := [layer.tensor.name for layer in file.layers if USER_KERNEL in map(kernel_name, layer.kernels)]:
        raise UnsupportedError(
            f"The layer '{custom[0]}' is a custom operator, whose callback the estimate does not run. "
            "Profile the model on a board."
        )
    inputs = inputs or _made_up_inputs(file)
    callers = [index for index, layer in enumerate(file.layers) for _ in layer.kernels]
    with closing(EmulatedDevice(board.settings.cpu, timing)) as device:
        device.load(file.blob)
        DeviceSession(device, compiled).write_inputs(inputs)
        for index, layer in enumerate(file.layers):
            if any(layer is each for each in file.inputs):
                device.lend(index)
        steps = device.time_steps(len(callers), progress)
    costs: dict[str, LayerEstimate] = {}
    by_index: dict[int, Cost] = {}
    for index, cost in zip(callers, steps, strict=True):
        layer = file.layers[index]
        by_index[index] = by_index.get(index, Cost()) + cost
        earlier = costs.get(layer.tensor.name, LayerEstimate(layer.operator, Cost()))
        costs[layer.tensor.name] = LayerEstimate(earlier.operator, earlier.cost + cost)
    return Estimate(board.name, timing.megahertz, costs, by_index)


def estimate_within_limits(
    model: Model, board: Board, inputs: Sequence[Array] | None = None, progress: Progress = no_progress
) -> Estimate | None:
    """For a command that has more to say: a model that cannot be estimated gives a warning."""
    compiled = model.compile(board.settings.cpu)
    try:
        return estimate(compiled, board, inputs, progress)
    except UnsupportedError as error:
        warnings.warn(f"There is no estimate for {board.name}. {error}", stacklevel=1)
        return None
