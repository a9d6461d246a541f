"""How much a server takes, and how it says no."""

from dataclasses import dataclass

from nnrig.errors import InputError

MAX_RUNS = 10_000
"""In one request: samples times repeats."""
MAX_MEMORY = 1 << 29
"""That a model may need."""
MAX_LAYERS = 100_000
MAX_PARTS = 256
MAX_CONNECTIONS = 512
BODIES_IN_MEMORY = 4
"""Of the largest size, over all requests."""


@dataclass(frozen=True)
class Limits:
    body: int
    """Bytes of a request's body, of a model that comes in blocks, and of the tensors in a reply."""
    queue: int
    """Requests that wait for the device."""
    wait: float
    """Seconds that each may wait."""
    silence: float
    """Seconds after which a silent client loses its lease, its upload or its connection."""


class RefusalError(InputError):
    """A request that is refused with another status than 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
