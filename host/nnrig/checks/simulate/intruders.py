"""Names the code that spoilt a run, among all that wrote where its data lay."""

from collections.abc import Sequence

from nnrig.boards.program import Program
from nnrig.checks.memory_plan import plan_of
from nnrig.checks.simulate.findings import Problem
from nnrig.checks.simulate.layers import Wrong
from nnrig.checks.simulate.places import where
from nnrig.checks.simulate.steps import StepTable
from nnrig.sim.events import Intrusion, Run

_NOBODY = (
    " No other code wrote into its arena. Check the options that the runtime is compiled with, that a task switch "
    "saves the FPU's registers, and that no stack lies in the arena. `nnrig verify` tests the kernels by themselves."
)


def blamed(program: Program, table: StepTable, run: Run, wrong: Wrong, intrusions: Sequence[Intrusion]) -> Problem:
    compiled = table.compiled
    plan, file = plan_of(compiled), compiled.file

    def victim(write: Intrusion) -> tuple[int, str] | None:
        """How sure it is that the write did the harm, and what it hit."""
        first, last = write.first - run.arena, write.last - run.arena
        if not 0 <= first < file.arena_size:
            return 2, "the model's own bytes"
        layer = table.steps[write.step].layer if write.step >= 0 else 0
        hit = [block for block in plan.alive_at(layer) if block.offset <= last and first < block.end]
        if write.step < 0 or wrong.layer == 0:
            if write.step >= 0 or (states := [block for block in hit if block.kind == "state"]):
                return (2, f"the state '{states[0].name}'") if write.step < 0 else None
            # What else lasts from run to run is weights that were copied to the arena.
            return (0, "the arena") if file.setup_kernels and wrong.layer and not hit else None
        if layer > wrong.layer or not hit:
            return None
        return 1 + any(block.last >= wrong.layer for block in hit), f"'{hit[0].name}' in the arena"

    suspects = [(found, write) for write in intrusions if (found := victim(write))]
    if not suspects:
        return Problem(wrong.problem.cause, wrong.problem.text + _NOBODY * bool(wrong.layer))
    (_, what), write = max(suspects, key=lambda suspect: suspect[0][0])
    who = where(program, write.registers) if write.master == "cpu" else f"The DMA of {write.master}"
    when = "before the run" if write.step < 0 else f"during {file.layer_name(table.steps[write.step].layer)}"
    return Problem("overwritten", f"{wrong.problem.text} {who} wrote into {what}, at 0x{write.first:08x}, {when}.")
