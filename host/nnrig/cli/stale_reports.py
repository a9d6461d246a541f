"""Keeps an earlier run's --junit and --html files from standing in for this run's, however it ends.

They are replaced by a failing report before the options are even parsed, so this imports little.
"""

from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from typer import TyperException

from nnrig.errors import InputError, NnrigError, TargetError
from nnrig.files.access import is_stream, write_file
from nnrig.files.outputs import JUNIT, PAGE, Kind, holds_only

_MODELS = (".tflite", ".onnx", ".nnm", ".toml", ".repro")
_SUBJECTS = (*_MODELS, ".elf")
_UNFINISHED = "nnrig has not finished this check: it is still running, or it was killed."


@contextmanager
def failing_until_finished(arguments: Sequence[str]) -> Iterator[None]:
    reports = _Reports(arguments)
    try:
        reports.empty()
        reports.fail(_UNFINISHED, TargetError.exit_status)
        yield
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            reports.fail(*_explained(error))
        raise


def _explained(error: BaseException) -> tuple[str, int]:
    if isinstance(error, NnrigError):
        return str(error), error.exit_status
    if isinstance(usage := error.__context__, TyperException):
        return usage.format_message(), InputError.exit_status
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return f"nnrig was stopped before it finished this check, and exited with {error.code}.", error.code
    return f"nnrig was stopped before it finished this check, by {error!r}.", TargetError.exit_status


class _Reports:
    """The files that a command line names for reports. Any that hold something else are the command's to refuse."""

    def __init__(self, arguments: Sequence[str]) -> None:
        parser = ArgumentParser(add_help=False, allow_abbrev=False)
        for names in (["--junit"], ["--html"], ["--target", "-t", "--platform"], ["--help", "-h"], ["--version"]):
            parser.add_argument(*names, nargs="?", const="")
        given, others = parser.parse_known_args(arguments)
        wanted = {"junit": (given.junit, JUNIT), "html": (given.html, PAGE)}
        if given.help is not None or given.version is not None:
            wanted = {}
        self._paths = {key: Path(name) for key, (name, kind) in wanted.items() if name and _is_free(Path(name), kind)}
        self._model = next((Path(word).name for word in others if word.lower().endswith(_SUBJECTS)), "nnrig")
        self._target = given.target or "native"
        self._written: dict[Path, bytes] = {}

    def empty(self) -> None:
        """At once, since a page takes a moment to draw."""
        for path in self._paths.values():
            with suppress(InputError):
                write_file(path, b"")
                self._written[path] = b""

    def fail(self, message: str, exit_status: int) -> None:
        """A report that the command itself has written meanwhile stays."""
        for key, path in self._paths.items():
            from nnrig.checks.result import Unfinished
            from nnrig.reports import write_reports

            with suppress(InputError, OSError):
                if path.read_bytes() == self._written.get(path):
                    write_reports([Unfinished(self._model, self._target, message, exit_status)], **{key: path})
                    self._written[path] = path.read_bytes()


def _is_free(path: Path, kind: Kind) -> bool:
    with suppress(OSError):
        if is_stream(path):
            return False
        return holds_only(path, kind) if path.exists() else path.suffix.lower() not in _MODELS
    return False
