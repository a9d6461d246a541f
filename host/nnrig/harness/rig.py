"""The start of the Python API: a target by its name. The command line, pytest and Robot Framework are fronts for it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from nnrig.checks.result import Result
from nnrig.checks.verify.reproducer import SUFFIX, read_reproducer
from nnrig.compiler import CompileOptions
from nnrig.compiler.options import compile_options
from nnrig.device import Progress, no_progress
from nnrig.errors import InputError
from nnrig.harness.loaded_model import AnyPath, LoadedModel
from nnrig.targets import Model, Target
from nnrig.targets.keeper import TargetKeeper

if TYPE_CHECKING:
    from nnrig.harness.board import Board

REPRODUCERS = Path("build/nnrig")


class Rig:
    """The target starts when first needed, and stops on `close` or at the end of a `with` block."""

    def __init__(
        self,
        target: str = "native",
        *,
        elf: AnyPath | None = None,
        gdb: int | None = None,
        wait: float = 0,
        reproducers: AnyPath | None = REPRODUCERS,
        progress: Progress = no_progress,
    ) -> None:
        """`gdb` is a port. `wait` is how many seconds to wait for a real or served board that another nnrig holds."""
        self.name, self.progress = target, progress
        self.keeper = TargetKeeper(target, Path(elf) if elf else None, gdb, wait)
        self.reproducers = Path(reproducers) if reproducers else None
        self.results: list[Result] = []
        """Of every check since the last `release`."""
        self._first_paths: dict[str, Path] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.keeper.close(*error)

    def __repr__(self) -> str:
        return f"Rig({self.name!r})"

    def close(self) -> None:
        self.keeper.close()

    @property
    def target(self) -> Target:
        return self.keeper.target

    @property
    def board(self) -> "Board":
        """Its flash, and faults to inject. After this, `release` starts the target afresh."""
        from nnrig.harness.board import Board  # only boards need the serial link

        board = Board(self.keeper, self.progress)
        self.keeper.distrust()
        return board

    def load(self, model: AnyPath | Model, **options: Any) -> LoadedModel:
        """Reads a model, which goes to the target when first used. `options` are the compiler's."""
        if isinstance(model, Model):
            return LoadedModel(self, model)
        return self.load_with(Path(model), compile_options(**options))

    def load_with(self, path: Path, options: CompileOptions) -> LoadedModel:
        if path.suffix.lower() != SUFFIX:
            read = Model.read(path, options)
            return LoadedModel(self, read, read.app_file.paths[0] if read.app_file else path)
        if options != CompileOptions():
            raise InputError(f"{path} holds the compiler's options that it failed with. Drop yours.")
        case = read_reproducer(path)
        return LoadedModel(self, case.model, path, case.samples)

    def title_of(self, path: Path, name: str) -> str:
        """A model's name, with its folder if the name says nothing or another file had it first."""
        if self._first_paths.setdefault(name, path.resolve()) != path.resolve() or Path(name).stem == "model":
            return Path(path.parent.name, name).as_posix() if path.name == name else name
        return name

    def log(self) -> str:
        """What the device has to say so far: who it is, its last fault, and a simulator's warnings."""
        return self.keeper.log()

    def release(self) -> None:
        """Call this between tests. A sound simulator stays up for the next; any other stops, and a board is freed."""
        self.results = []
        self.keeper.release()
