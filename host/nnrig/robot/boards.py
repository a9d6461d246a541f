"""Keywords for what only a board has: a model store, a line, and things that go wrong."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from robot.api.deco import keyword

from nnrig.checks.qualify.suite import qualify
from nnrig.harness.board import Board
from nnrig.harness.loaded_model import LoadedModel
from nnrig.harness.rig import Rig


class BoardKeywords(ABC):
    @property
    @abstractmethod
    def _rig(self) -> Rig: ...

    @abstractmethod
    def _assert(self, kind: str, subject: str, passed: bool, message: str) -> None: ...

    @abstractmethod
    def _read(self, path: Path, options: dict[str, Any]) -> LoadedModel: ...

    @property
    def _board(self) -> Board:
        """Not `Rig.board`: in a suite, a simulator's flash lasts from test to test as a real board's does."""
        return Board(self._rig.keeper, self._rig.progress)

    @keyword
    def push_model(self, model: Path, *, replace: bool = False, ram: bool = False, **options: Any) -> int:
        """As ``nnrig push``: makes it the model that the board boots with. Returns how many bytes were sent.

        ``options`` are the compiler's, as for `Load Model`.
        """
        return self._board.push(self._read(model, options), replace=replace, ram=ram).sent

    @keyword
    def get_stored_models(self) -> list[str]:
        """The names of the whole models in flash, sorted."""
        return sorted(model.name for model in self._board.models() if model.whole)

    @keyword
    def erase_stored_models(self) -> None:
        """Leaves the board with no model."""
        self._board.erase()

    @keyword
    def reset_board(self) -> None:
        """Restarts it and connects again."""
        self._board.reset()

    @keyword
    def cut_power_at_flash_operation(self, operation: int, seed: int = 0) -> None:
        """At this erase or programmed unit, counted from 0 from now.

        On ``renode:`` the operation is torn and RAM is lost. On ``serial:`` the board resets just before it.
        """
        self._board.faults.cut_power_at(operation, seed)

    @keyword
    def add_line_noise(self, rate: float, seed: int = 0) -> None:
        """Flips, drops, repeats or inserts each byte with the chance ``rate``, in both directions."""
        self._board.faults.add_noise(rate, seed)

    @keyword
    def reset_board_unannounced(self) -> None:
        """The next command meets a board that has restarted."""
        self._board.faults.reset()

    @keyword
    def crash_in_layer(self, layer: int, kind: str = "hard fault") -> None:
        """When it next runs: ``hard fault``, ``stack overflow``, ``hang``, ``deaf hang`` or ``reset``."""
        self._board.faults.crash(kind, layer)

    @keyword
    def flip_stored_bit(self, offset: int, bit: int = 0) -> None:
        """In the file of the model that the board boots with."""
        self._board.faults.flip_stored_bit(offset, bit)

    @keyword("Flip RAM Bit")
    def flip_ram_bit(self, offset: int, bit: int = 0, before_layer: int | None = None) -> None:
        """In the arena: now, or when a layer next runs."""
        self._board.faults.flip_ram_bit(offset, bit, before_layer)

    @keyword
    def clear_injected_faults(self) -> None:
        """Ends the noise, and calls off the faults that have not happened yet."""
        self._board.faults.clear()

    @keyword
    def board_should_pass_checks(self, *names: str, erase: bool = False) -> None:
        """Runs these checks of ``nnrig qualify``, or all.

        ``flash`` and ``store`` erase the stored models, so a ``serial:`` board that holds any needs ``erase=True``.
        """
        self._rig.keeper.borrow()
        for result in qualify(self._board.agent, list(names), erase or self._rig.name.startswith("renode:")):
            self._assert("qualify", result.title, result.passed, f"{result.title}: {result.detail}")
