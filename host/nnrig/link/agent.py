"""The agent on a board, as a `Device` and more."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from nnrig.device import SPENT_INPUT, DeviceInfo, MemoryReport, Progress, no_progress
from nnrig.errors import BadIndexError, InputError, TargetError, UnsupportedError
from nnrig.link import wire
from nnrig.link.advice import Advice
from nnrig.link.counter import Counter
from nnrig.link.fault import BoardResetError, Fault, layer_names_of, read_fault
from nnrig.link.greeting import check_suits, read_greeting
from nnrig.link.port import Port
from nnrig.link.session import NARROW_BYTES, RefusedError, Session, SessionLostError
from nnrig.link.store import Store
from nnrig.nnm.reader import parse
from nnrig.toolchain.headers import header

TIMEOUT_SECONDS = 5.0
_IN_RAM = wire.constant("IN_RAM")
_Result = TypeVar("_Result")


class OutdatedError(TargetError):
    """The firmware lacks a command."""


class Agent:
    """Until a model is loaded, `run` and its kin use the one that the board already has."""

    def __init__(
        self,
        port: Port,
        timeout: float = TIMEOUT_SECONDS,
        greeting_timeout: float | None = None,
        elf: Path | None = None,
    ) -> None:
        """`elf` is the user's own firmware, which no advice may tell them to overwrite."""
        self.port, self.advice = port, Advice(elf)
        self.session = Session(port, timeout, self.advice)
        self.last_fault: Fault | None = None
        """What ended the firmware's previous run, also if that was before this connection."""
        self._model: bytes | None = None
        self._profile = 0
        self._is_in_ram = False
        """The board's RAM holds a copy of `_model`."""
        self._is_stale = False
        """The board may hold another model than the caller believes."""
        self.trusts_counter = False
        """Until it does, a run first checks the counter, and fails rather than return a wrong time."""
        self._connect(greeting_timeout)
        if self.last_fault:
            warnings.warn(f"{self.greeting.board} last restarted after {self.last_fault}.", stacklevel=2)

    def close(self) -> None:
        self.session.slow_down()
        self.port.close()
        if trouble := self.session.trouble():
            warnings.warn(trouble, stacklevel=2)

    @property
    def info(self) -> DeviceInfo:
        return DeviceInfo(self.greeting.board, self.greeting.cpu, self.greeting.time_unit)

    def load(self, model: bytes, progress: Progress = no_progress) -> None:
        """Make this the current model, and leave the one that the board boots with.

        It runs from where it is already, else from RAM if it fits, else from flash that no stored model uses.
        """
        if not (self._is_in_ram and model == self._model and self._reload(model)):
            self._become(model, lambda: self._load(model, progress))

    def load_into_ram(self, model: bytes, progress: Progress = no_progress) -> None:
        """As `load`, but never writes flash."""

        def attempt() -> None:
            if not self._try_ram(model, progress):
                raise UnsupportedError(
                    f"{parse(model).name} does not fit in the RAM of {self.greeting.board} with its weights: "
                    f"{len(model):,} bytes, and {parse(model).memory_size:,} to run. "
                    + ("Push it to flash." if self.greeting.store_size else "Use a smaller model.")
                )

        self._become(model, attempt)

    def push(self, model: bytes, progress: Progress = no_progress, *, replace: bool = False, resets: int = 3) -> int:
        """Make this the current model and the one that the board boots with; return how many bytes were sent.

        `replace` allows erasing the old model first, if both do not fit or it is a later release's. The push
        resumes after up to `resets` restarts of the board; after more, or a lost port, the next push does.
        """

        def attempt() -> int:
            slot, sent = self.store.put(parse(model).name, model, progress, replace=replace)
            self.request("LOAD", wire.number(slot))
            return sent

        return self._become(model, attempt, resets)

    def write(self, offset: int, data: bytes) -> None:
        self._check_range(offset, len(data))
        for start in range(0, len(data), self.greeting.window):
            self._model_request("WRITE", wire.number(offset + start) + data[start : start + self.greeting.window])

    def read(self, offset: int, size: int) -> bytes:
        self._check_range(offset, size)
        end, window = offset + size, self.greeting.window
        chunks = (wire.pack("WireRange", offset=at, size=min(window, end - at)) for at in range(offset, end, window))
        return b"".join(self._model_request("READ", chunk) for chunk in chunks)

    def run(self) -> int:
        return self._timed(wire.NONE)

    def step(self, layer: int) -> int:
        if not 0 <= layer < wire.NONE:
            raise InputError(f"There is no layer {layer}.")
        return self._timed(layer)

    def select_profile(self, index: int) -> None:
        if not 0 <= index < wire.NONE:
            raise InputError(f"There is no shape profile {index}.")
        self._model_request("SELECT", wire.number(index))
        self._profile = index

    def reset_state(self) -> None:
        self._model_request("RESET_STATE")

    def memory_report(self) -> MemoryReport:
        raw = wire.unpack("WireMemory", self._model_request("MEMORY"))
        layers = wire.optional(raw.underrun_layer), wire.optional(raw.overrun_layer)
        return MemoryReport(raw.arena_address, raw.arena_size, raw.arena_used, *layers, raw.stack_size, raw.stack_used)

    def log(self) -> str:
        who = f"{self.greeting.board}: {self.greeting.cpu}, firmware build {self.greeting.build_id[:8]}"
        fault = f"Last fault: {self.last_fault}" if self.last_fault else None
        return "\n".join(filter(None, [who, fault, self.session.trouble()]))

    def reset(self) -> None:
        """Restart the board, after which the model that it boots with is the current one."""
        self._model, self._is_stale, self._is_in_ram, self._profile = None, False, False, 0
        with suppress(SessionLostError):  # only the reply was lost
            self.session.request("RESET")
        self.port.set_baud(wire.FIRST_BAUD)
        self._connect()

    def request(self, command: str, body: bytes = b"") -> bytes:
        """Any command of wire.h, by its name without WIRE_."""
        try:
            return self.session.request(command, body)
        except SessionLostError:
            self._is_stale = self._is_stale or self._model is not None
            self._connect()
            raise BoardResetError(self.greeting.board, self.last_fault) from None
        except RefusedError as refusal:
            raise self._explain(refusal) from None

    def _connect(self, timeout: float | None = None) -> None:
        for _ in range(3):
            try:
                self.greeting = read_greeting(self.session.open(timeout), self.advice)
                self.session.simulated = self.greeting.time_unit == "instructions"
                self.session.measure_width()
                if self.session.is_narrow:
                    self.greeting = self.greeting.within(NARROW_BYTES)
                self.store = Store(self.request, self.greeting, self.advice)
                self.counter = Counter(self.request, self.greeting)
                names = layer_names_of(parse(self._model).at(self._profile)) if self._model else []
                self.last_fault = read_fault(self.session.request("TAKE_FAULT"), names)
                self.session.speed_up(self.greeting.fast_baud)
                return
            except SessionLostError:
                continue
        raise TargetError(f"The board on {self.port.url} keeps restarting. Check its power supply and cable.")

    def _become(self, model: bytes, attempt: Callable[[], _Result], resets: int = 3) -> _Result:
        # Whatever goes wrong from here on, a later run must not quietly use the previous model.
        self._model, self._is_stale, self._is_in_ram, self._profile = None, True, False, 0
        while True:
            check_suits(self.greeting, model, self.advice)
            try:
                result = attempt()
            except BoardResetError as reset:
                if reset.fault or (resets := resets - 1) < 0:
                    raise
            else:
                self._model, self._is_stale = model, False
                return result

    def _reload(self, model: bytes) -> bool:
        """Loads the copy in RAM afresh, unless a restart or a stray write has spoilt it."""
        if self._is_stale:
            return False
        check_suits(self.greeting, model, self.advice)
        try:
            self.request("LOAD", wire.number(_IN_RAM))
        except BoardResetError as reset:
            if reset.fault:
                raise
            return False
        except (InputError, TargetError):
            return False
        self._profile = 0
        return True

    def _load(self, model: bytes, progress: Progress) -> None:
        slot = self.store.slot_of(model)
        if slot is not None:
            self.request("LOAD", wire.number(slot))
        elif not self._try_ram(model, progress):
            offset = self.store.put_on_trial(parse(model).name, model, progress)
            self.request("TRY", wire.pack("WireRange", offset=offset, size=len(model)))

    def _try_ram(self, model: bytes, progress: Progress) -> bool:
        parsed, window = parse(model), self.greeting.window
        try:
            self.request("RAM_BEGIN", wire.pack("WireRamModel", size=len(model), memory_size=parsed.memory_size))
            for offset in range(0, len(model), window):
                self.request("RAM_WRITE", wire.number(offset) + model[offset : offset + window])
                progress(f"Sending {parsed.name}", min(offset + window, len(model)), len(model))
            # This may refuse too: the firmware's tensor handles can be larger than `memory_size` takes them to be.
            self.request("LOAD", wire.number(_IN_RAM))
        except RefusedError as refusal:
            if refusal.status != "TOO_LARGE":
                raise
            return False
        self._is_in_ram = True
        return True

    def _model_request(self, command: str, body: bytes = b"") -> bytes:
        if self._is_stale and self._model:
            profile = self._profile
            self.load(self._model)
            if profile:
                self.select_profile(profile)
        if self._is_stale:
            raise TargetError(f"{self.greeting.board} has no current model: the last one did not load. Load one.")
        return self.request(command, body)

    def _timed(self, layer: int) -> int:
        if not self.trusts_counter:
            with suppress(OutdatedError):  # a board in the field goes on working until it is flashed
                self.counter.check()
            self.trusts_counter = True
        time = wire.unpack("WireTime", self._model_request("RUN", wire.number(layer)))
        return int(time.high << 32 | time.low)

    def _check_range(self, offset: int, size: int) -> None:
        if offset < 0 or size < 0 or offset + size > self.greeting.memory_size:
            raise InputError(f"{size:,} bytes at offset {offset:,} lie outside any arena of {self.greeting.board}.")

    def _explain(self, refusal: RefusedError) -> Exception:
        board = self.greeting.board
        match refusal.status, refusal.command:
            case "NO_MODEL", _:
                stored = self.store.models()  # raises if there is one, but of a later release
                if any(each.boots and each.outdated for each in stored):
                    return TargetError(
                        f"The model on {board} is from an earlier nnrig. {self.advice.flash} migrates it."
                    )
                return TargetError(f"{board} has no model. Load or push one.")
            case "UNKNOWN_COMMAND", _:
                return OutdatedError(
                    f"The firmware on {board} is from an earlier nnrig, and lacks {refusal.command}. "
                    f"{self.advice.renew}"
                )
            case "TOO_LARGE", "TRY" | "STORE_COMMIT":
                return UnsupportedError(
                    f"The model needs more RAM than {board} has. Use a smaller model or a larger board."
                )
            case "BAD_REQUEST", "READ" | "WRITE":
                return InputError(f"Those bytes lie outside the arena of the model on {board}.")
            case "BAD_REQUEST", "SELECT":
                return InputError(f"The model on {board} has no such shape profile. `nnrig inspect` lists them.")
            case "BAD_MODEL", _:
                reason = runtime_name("NNModelFault", refusal.detail)
                return InputError(f"{board} finds the model invalid ({reason}). Compile it again.")
            case "RUN_FAILED", _ if runtime_name("NNError", refusal.detail) == "NN_ERROR_INPUT_OVERWRITTEN":
                return InputError(SPENT_INPUT)
            case "RUN_FAILED", _:
                return TargetError(f"The runtime on {board} answered {runtime_name('NNError', refusal.detail)}.")
            case "BAD_INDEX", _:
                file = parse(self._model).at(self._profile) if self._model else None
                is_known = file and refusal.detail < len(file.layers)
                return BadIndexError.at(file.layer_name(refusal.detail) if file and is_known else f"a layer on {board}")
            case "FLASH_FAILED", _:
                return TargetError(
                    f"The flash of {board} failed at offset {refusal.detail:,} of the store. Check the power supply, "
                    "and that the sector is neither write-protected nor worn out; then try again."
                )
        return refusal


def runtime_name(enum: str, value: int) -> str:
    return next((name for name, each in header("include/nn_model.h").enum(enum).items() if each == value), str(value))
