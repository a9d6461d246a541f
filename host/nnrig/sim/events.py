"""What the watcher in Renode reports, as `sim/renode/watch` writes it. Every event starts with its virtual time."""

import base64
from collections import deque
from functools import cache
from typing import Any, NamedTuple, NewType, get_args, get_origin, get_type_hints

Words = NewType("Words", str)
"""All the rest of the line."""


class Registers(NamedTuple):
    pc: int
    lr: int
    sp: int
    exception: int
    """The one that was being handled, or 0."""
    stack: bytes
    """From `sp` up."""


class FeedState(NamedTuple):
    part: str
    position: int
    """How many rows of its tape have passed."""
    samples: int
    began: float
    rate: float
    """The sensor's, in hertz."""
    unit: float
    """What one count of its 16-bit word stands for."""
    resolution: float
    clipped: int


class Part(NamedTuple):
    seconds: float
    name: str
    model: str
    role: str
    """`cpu`, `uart`, `led`, `button`, `port`, `other`, or what it senses."""


class Memory(NamedTuple):
    seconds: float
    name: str
    start: int
    size: int


class Console(NamedTuple):
    seconds: float
    uart: str
    byte: int


class Pin(NamedTuple):
    seconds: float
    name: str
    is_on: bool


class Call(NamedTuple):
    seconds: float
    address: int


class Fed(NamedTuple):
    seconds: float
    part: str
    first_row: int


class Feeds(NamedTuple):
    seconds: float
    states: tuple[FeedState, ...]


class Lost(NamedTuple):
    seconds: float
    part: str
    since: float
    samples: int
    position: int


class Complaint(NamedTuple):
    seconds: float
    part: str
    text: Words


class Run(NamedTuple):
    seconds: float
    table: int
    arena: int
    file: int
    began: float
    ended: float
    own_seconds: float
    """Without interrupts and other threads."""
    instructions: int
    seen: bytes
    """What its steps were to read of the arena, in their order."""
    feeds: tuple[FeedState, ...]
    """As it began."""


class Disorder(NamedTuple):
    seconds: float
    table: int
    arena: int
    began: float
    due: int
    called: int


class Intrusion(NamedTuple):
    seconds: float
    master: str
    """`cpu`, or the part whose DMA wrote."""
    step: int
    """The one that was running or due, or -1 before the run."""
    first: int
    last: int
    registers: Registers


class Fault(NamedTuple):
    seconds: float
    exception: int
    """0 if Renode itself gave up."""
    status: int
    address: int
    registers: Registers


class Reset(NamedTuple):
    seconds: float
    pc: int


class State(NamedTuple):
    seconds: float
    busy_seconds: float
    last_activity: float
    loop_began: float
    """Since when the PC has stayed within a few instructions."""
    unchanged_since: float
    """Since when the registers have too."""
    is_asleep: bool
    """Whether it sleeps in that loop."""
    registers: Registers


class Stack(NamedTuple):
    seconds: float
    top: int
    lowest: int
    lowest_pc: int
    entry: int
    """Where its thread began; 0 for the main stack."""
    is_guessed: bool
    """The two may lie in different stacks."""


class Bytes(NamedTuple):
    seconds: float
    content: bytes


class Time(NamedTuple):
    seconds: float


Event = (
    Part | Memory | Console | Pin | Call | Fed | Feeds | Lost | Complaint | Run | Disorder | Intrusion | Fault | Reset
    | State | Stack | Bytes | Time
)  # fmt: skip
_KINDS = {kind.__name__.lower(): kind for kind in get_args(Event)}
_hints = cache(get_type_hints)


def parse_event(line: str) -> Event:
    kind, *fields = line.split(" ")
    event: Event = _read(_KINDS[kind], deque(fields))
    return event


def _read(kind: Any, fields: deque[str]) -> Any:
    if kind is Words:
        return " ".join(fields)
    if get_origin(kind) is tuple:
        items = []
        while fields:
            items.append(_read(get_args(kind)[0], fields))
        return tuple(items)
    if issubclass(kind, tuple):
        return kind(*(_read(each, fields) for each in _hints(kind).values()))
    field = fields.popleft()
    return base64.b64decode(field) if kind is bytes else field == "1" if kind is bool else kind(field)
