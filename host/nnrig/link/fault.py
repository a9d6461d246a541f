"""What ended the firmware's previous run, in the terms of its source."""

from dataclasses import dataclass

from nnrig.boards.firmware import known_elf
from nnrig.boards.symbols import Place, locate
from nnrig.errors import TargetError
from nnrig.graph.layer_names import LayerName
from nnrig.link import wire
from nnrig.nnm.reader import ModelFile

_KINDS = {
    "FAULT_EXCEPTION": "hard fault",
    "FAULT_STACK_OVERFLOW": "stack overflow",
    "FAULT_HANG": "hang",
    "FAULT_WATCHDOG": "watchdog reset",
    "FAULT_RESET": "reset",
}
_CAUSES = {
    0: "executing memory that the MPU forbids",
    1: "an access that the MPU forbids",
    8: "a bus error on fetching an instruction",
    9: "a bus error",
    10: "a bus error on an earlier write",
    11: "a bus error on leaving an exception",
    12: "a bus error on entering an exception",
    16: "an undefined instruction",
    17: "a jump to an address without the Thumb bit",
    18: "a bad return from an exception",
    19: "a float instruction with the FPU off",
    20: "a stack pointer below its limit",
    24: "an unaligned access",
    25: "a division by zero",
}
"""By bit of the Configurable Fault Status Register."""
_FIRST_IRQ = 16


@dataclass(frozen=True)
class Fault:
    kind: str
    """`hard fault`, `stack overflow`, `hang`, `watchdog reset`, or `reset` while a layer ran."""
    cause: str
    layer: int | None
    """Its index in the compiled file, as in the C API, where inputs, states and constants count too."""
    in_tables: LayerName | None
    """The same layer as the tables number it, if the model is known."""
    place: Place | None
    """None if the processor could not save it."""
    caller: Place | None

    @property
    def layer_name(self) -> str | None:
        return self.in_tables.name if self.in_tables else None

    def __str__(self) -> str:
        parts = [f"a {self.kind}", self.cause and f"({self.cause})"]
        if self.layer is not None:
            parts.append(f"in {self.in_tables or f'layer {self.layer} (counting inputs, states and constants too)'}")
        where = [f"in {self.place}"] if self.place else []
        # LR is stale in most functions, so it is shown only where the place itself says little.
        if self.caller and not (self.place and self.place.file):
            where.append(f"under a call from {self.caller}")
        return ", ".join([" ".join(filter(None, parts)), *where])


class BoardResetError(TargetError):
    """The board restarted during a session, so the arena and the model's state are gone."""

    def __init__(self, board: str, fault: Fault | None) -> None:
        why = f"after {fault}" if fault else "without a fault: it lost power, or was reset"
        super().__init__(f"{board} restarted {why}. Its inputs and state are lost; it is ready to start again.")
        self.fault = fault


def causes_in(status: int) -> list[str]:
    return [cause for bit, cause in _CAUSES.items() if status >> bit & 1]


def layer_names_of(file: ModelFile) -> list[LayerName]:
    return [file.layer_name(index) for index in range(len(file.layers))]


def read_fault(body: bytes, layer_names: list[LayerName]) -> Fault | None:
    raw = wire.unpack("WireFault", body)
    kind = _KINDS.get(wire.name_of("WireFaultKind", raw.kind))
    if kind is None:
        return None
    elf = known_elf(bytes(raw.build_id).hex())

    def place(address: int) -> Place:
        return locate(elf, address) if elf else Place(address)

    causes = causes_in(raw.status) if kind == "hard fault" else []
    if causes and raw.address != wire.NONE:
        causes[0] += f" at 0x{raw.address:08x}"
    if raw.exception >= _FIRST_IRQ:
        causes.append(f"interrupt {raw.exception - _FIRST_IRQ} has no handler")
    return Fault(
        kind=kind,
        cause=", ".join(causes),
        layer=wire.optional(raw.layer),
        in_tables=layer_names[raw.layer] if raw.layer < len(layer_names) else None,
        place=None if raw.pc == wire.NONE else place(raw.pc),
        # A return address is odd and lies after its call.
        caller=None if raw.caller == wire.NONE else place(max(raw.caller - 3, 0)),
    )
