"""What only a rig on a board has: models in flash, a reset, and faults to inject."""

from dataclasses import dataclass

from nnrig.device import Progress
from nnrig.errors import InputError
from nnrig.harness.loaded_model import LoadedModel
from nnrig.link.agent import Agent
from nnrig.link.injector import FaultInjector
from nnrig.link.store import StoredModel
from nnrig.targets.compiled import DeviceTarget
from nnrig.targets.keeper import TargetKeeper


@dataclass(frozen=True)
class Pushed:
    size: int
    """Of the compiled model, in bytes."""
    sent: int
    """Fewer, if the board had some of them."""


class Board:
    """All but `models` and `faults` take the rig's model off the board; its next use brings it back, state reset."""

    def __init__(self, keeper: TargetKeeper, progress: Progress) -> None:
        self._keeper, self._progress = keeper, progress
        self.name, self.build_id = self.agent.greeting.board, self.agent.greeting.build_id

    @property
    def agent(self) -> Agent:
        if isinstance(target := self._keeper.target, DeviceTarget) and isinstance(target.device, Agent):
            return target.device
        raise InputError(
            f"This needs a board, and {self._keeper.name} is not one that runs nnrig's firmware. Use serial:URL, or "
            "renode:BOARD with a board that has a port."
        )

    @property
    def faults(self) -> FaultInjector:
        return FaultInjector(self.agent)

    def push(self, model: LoadedModel, *, replace: bool = False, ram: bool = False) -> Pushed:
        """As `nnrig push`: makes it the model that the board boots with."""
        if ram and replace:
            raise InputError("--ram erases nothing, so it does not go with --replace. Drop one.")
        agent = self._borrowed()
        blob = model.model.compile(agent.info.cpu).file.blob
        if ram:
            agent.load_into_ram(blob, self._progress)
            return Pushed(len(blob), len(blob))
        return Pushed(len(blob), min(agent.push(blob, self._progress, replace=replace), len(blob)))

    def models(self) -> list[StoredModel]:
        """As `nnrig models`: what the two slots of the flash hold."""
        return self.agent.store.models()

    def erase(self, slot: int | None = None) -> list[StoredModel]:
        """One slot, or both. Returns what they held."""
        return self._borrowed().store.erase(slot)

    def reset(self) -> None:
        """Restarts it and connects again."""
        self._borrowed().reset()

    def _borrowed(self) -> Agent:
        self._keeper.borrow()
        return self.agent
