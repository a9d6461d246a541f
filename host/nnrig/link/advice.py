"""What to do about a board's firmware. A bare `nnrig flash` would overwrite firmware that is the user's own."""

import shlex
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Advice:
    elf: Path | None = None
    """The user's firmware, if they have named it."""

    @property
    def flash(self) -> str:
        """The command that programs the firmware which the board should have."""
        return f"`nnrig flash --elf {shlex.quote(str(self.elf))}`" if self.elf else "`nnrig flash`"

    @property
    def renew(self) -> str:
        if self.elf:
            return f"Build {self.elf} again, with this nnrig's agent and runtime."
        return "Run `nnrig flash`, which keeps the stored models. If the firmware is your own, rebuild it instead."

    @property
    def add_kernels(self) -> str:
        export = "export with --reserve-for this model, or with --reserve-kernels all"
        if self.elf:
            return (
                f"To link them, {export}, and build {self.elf} again. To keep to the kernels that it has, give "
                f"`nnrig verify` or `nnrig compile` the option --firmware {shlex.quote(str(self.elf))}."
            )
        return f"Run `nnrig flash` to update it. If the firmware is your own, {export}, and rebuild it instead."
