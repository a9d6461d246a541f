"""The failures that nnrig explains. Each message gives the cause, its values and the next step."""


class NnrigError(Exception):
    """Base of the errors below; `exit_status` is what the `nnrig` command exits with."""

    exit_status = 3


class UnsupportedError(NnrigError):
    """The request is sound and the answer is no: an unsupported model, or one that does not fit."""

    exit_status = 1


class CheckError(NnrigError, AssertionError):
    """A model differs from the reference, or misses a budget. Test runners count this as a failure."""

    exit_status = 1


class InputError(NnrigError):
    """A file, an array or an argument is not what it should be."""

    exit_status = 2


class BadIndexError(InputError):
    """A layer got an index outside its table, which ended the run."""

    @staticmethod
    def at(layer: object, index: str = "an index outside its table") -> "BadIndexError":
        return BadIndexError(
            f"The run ended at {layer}, which got {index}. "
            "Give inputs whose indices are in range, and reset the state if the model has one."
        )


class TargetError(NnrigError):
    """A board, a simulator or a tool failed."""

    exit_status = 3


class ClippingWarning(UserWarning):
    """Much of an input lies outside the range of its quantised tensor, or of its app's levels."""


def refuse_later_version(file: object, version: object, known: int) -> None:
    """Comes before any other check of a stored file, whose other contents may have changed with its version."""
    if isinstance(version, int) and version > known:
        raise InputError(f"{file} has format version {version}, and this nnrig reads version {known}. Upgrade nnrig.")
