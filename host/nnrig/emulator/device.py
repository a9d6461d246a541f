"""The runtime on an emulated core, with the model in flash and the arena in RAM, as on a board."""

from functools import cache
from pathlib import Path

from nnrig.boards.board import Timing
from nnrig.cpus import cpu_named
from nnrig.device import DeviceInfo, Progress, no_progress
from nnrig.emulator.core import INSTRUCTION_LIMIT, NO_WAITS, Core, Cost, link_flags
from nnrig.emulator.instructions import declarations
from nnrig.errors import InputError, TargetError, UnsupportedError
from nnrig.nnm.format import fast_size_of
from nnrig.toolchain.build import ARM_COMPILER, Build, build
from nnrig.toolchain.paths import runtime_sources

RUN_OFFSET = 4
"""Of `run` in an NNKernel."""
_DTCM_FOR_STACK = 4096


@cache
def runtime_program(cpu: str) -> Path:
    """Every kernel and no start-up code, from the same objects as a board's firmware."""
    flags = [*link_flags(), "--specs=nosys.specs", "-lm"]
    return build(Build(f"runtime-{cpu}.elf", ARM_COMPILER, runtime_sources(), cpu_named(cpu).firmware_flags, flags))


class EmulatedDevice:
    """As a Device it counts instructions, which are exact. `cost` also has the modelled cycles."""

    def __init__(self, cpu: str, timing: Timing = NO_WAITS) -> None:
        self.info = DeviceInfo("emulator", cpu, "instructions")
        self.core = Core(runtime_program(cpu), cpu, timing)
        self.cost = Cost()
        """Of the last run or step."""
        self._instructions_left = INSTRUCTION_LIMIT
        constant = declarations().constant
        self._model = constant("EMULATOR_FLASH") + constant("EMULATOR_CODE_SIZE")
        self._dtcm = constant("EMULATOR_RAM") + constant("EMULATOR_STACK_SIZE")
        self._dtcm_size = timing.memory.dtcm_kilobytes * 1024 - _DTCM_FOR_STACK if timing.memory else 0
        self._arena = self._sram = constant("EMULATOR_SRAM")
        self._room = constant("EMULATOR_RAM") + constant("EMULATOR_MEMORY_SIZE") - self._sram
        self._context = self._fast_size = 0
        table, size = self.core.symbols["nn_kernel_table"], self.core.word(self.core.symbols["nn_kernel_table_size"])
        kernels = filter(None, (self.core.word(table + 4 * number) for number in range(size)))
        self.core.timed |= {self.core.word(kernel + RUN_OFFSET) & ~1 for kernel in kernels}

    def close(self) -> None:
        self.core.close()

    def load(self, model: bytes, progress: Progress = no_progress) -> None:
        self._need(len(model), "flash")
        self.core.empty_caches()
        self.core.write(self._model, model)
        size = self.core.call("nn_model_memory_size", self._model)[0] + self.core.call("nn_context_sizeof")[0]
        self._need(size, "RAM")
        self._arena = self._dtcm if size <= self._dtcm_size else self._sram
        fast_size = fast_size_of(model)
        self._fast_size = fast = fast_size if fast_size <= self._dtcm_size < size else 0
        self._context, _ = self.core.call("nn_context_init", 0, size - fast, self._arena + fast, fast, self._dtcm)
        if error := self.core.call("nn_context_model_load", self._context, len(model), self._model)[0]:
            raise InputError(f"The runtime refused the model: {self._explain(error)}. Compile it again.")
        self._instructions_left = INSTRUCTION_LIMIT

    def select_profile(self, index: int) -> None:
        self._call("nn_context_profile_select", index)

    def reset_state(self) -> None:
        self._call("nn_context_reset_state")

    def write(self, offset: int, data: bytes) -> None:
        cut = max(self._fast_size - offset, 0)
        self.core.write(self._dtcm + min(offset, self._fast_size), data[:cut])
        self.core.write(self._arena + offset + cut, data[cut:])
        self._instructions_left = INSTRUCTION_LIMIT  # New inputs begin a new inference.

    def read(self, offset: int, size: int) -> bytes:
        cut = min(max(self._fast_size - offset, 0), size)
        fast = self.core.read(self._dtcm + min(offset, self._fast_size), cut)
        return fast + self.core.read(self._arena + offset + cut, size - cut)

    def run(self) -> int:
        return self._call("nn_context_run")

    def lend(self, layer: int) -> None:
        """Marks an input as written through a pointer. That is the way which leaves a run the most to check."""
        tensor, _ = self.core.call("nn_context_tensor_index", self._context, layer)
        self.core.call("nn_tensor_mapwo", tensor)
        self.core.call("nn_tensor_unmap", tensor)

    def time_steps(self, count: int, progress: Progress = no_progress) -> list[Cost]:
        """Runs a model of `count` kernel calls. Each is charged with what the runtime does before it."""
        self.core.on_lap = lambda: progress("Estimating", len(self.core.laps), count)
        try:
            self.run()
        finally:
            self.core.on_lap = None
        *steps, ending = self.core.laps
        return steps[:-1] + [last + ending for last in steps[-1:]]

    def step(self, layer: int) -> int:
        return self._call("nn_context_step", layer)

    def _call(self, function: str, *arguments: int) -> int:
        error, self.cost = self.core.call(function, self._context, *arguments, limit=self._instructions_left)
        if error:
            raise TargetError(f"The runtime failed: {self._explain(error)}.")
        self._instructions_left = max(0, self._instructions_left - self.cost.instructions)
        return self.cost.instructions

    def _explain(self, error: int) -> str:
        return self.core.read(self.core.call("nn_strerror", error)[0], 200).partition(b"\0")[0].decode()

    def _need(self, size: int, memory: str) -> None:
        if size > self._room:
            raise UnsupportedError(
                f"The model needs {size:,} bytes of {memory}, and the estimate's limit is {self._room:,}. "
                "No Cortex-M board holds it: try a smaller model."
            )
