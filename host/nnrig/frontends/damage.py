"""How a reader says that a file contradicts its format."""

from nnrig.errors import InputError


class DamageError(Exception):
    """The message says how, and continues "the model is damaged:"."""

    def in_model(self, name: str) -> InputError:
        return InputError(f"{name} is damaged: {self}. Export the model again.")
