"""Lays models into the board's flash. The agent guards the one that it boots with; see firmware/agent/store.h.

Slot 0 grows up from the store's start and slot 1 down from its end, so two models fit whenever their blocks do.
A model that is only run, and too large for RAM, lies on trial in the blocks between them.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from nnrig.device import Progress
from nnrig.errors import InputError, TargetError, UnsupportedError
from nnrig.link import wire
from nnrig.link.advice import Advice
from nnrig.link.greeting import Greeting
from nnrig.link.session import RefusedError
from nnrig.nnm.format import round_up

_RECORD_SIZE = wire.constant("RECORD_SIZE")
"""Also a multiple of every flash's unit, and of a model's alignment."""


@dataclass(frozen=True)
class StoredModel:
    slot: int
    name: str
    """Empty if the firmware cannot read the model."""
    offset: int
    size: int
    digest: str
    """The start of the file's SHA-256."""
    whole: bool
    boots: bool
    loaded: bool
    may_boot: bool
    """If the other slot is erased."""
    outdated: bool
    """It is whole, but cannot be loaded until `nnrig flash` has migrated it."""


def names_of(models: Iterable[StoredModel]) -> str:
    return " and ".join(each.name or "a damaged model" for each in models)


def digest_of(model: bytes) -> str:
    return hashlib.sha256(model).hexdigest()[:32]


def _padded(data: bytes) -> bytes:
    return data + b"\xff" * (-len(data) % _RECORD_SIZE)


class Store:
    def __init__(self, request: Callable[[str, bytes], bytes], greeting: Greeting, advice: Advice) -> None:
        self._request, self._board, self._advice = request, greeting, advice
        self._open = range(0)
        """What has been written to the agent's open block, as of the last listing."""
        self._later: list[int] = []
        """The slots that a later release wrote, likewise."""

    def models(self) -> list[StoredModel]:
        """The agent checks each afresh."""
        stored = self._list()
        if self._later:
            raise UnsupportedError(
                f"Slot {self._later[0]} of {self._board.board} holds a model from a later nnrig, which its firmware "
                f"cannot read. To keep the model, upgrade nnrig and run {self._advice.flash}. To give it up, run "
                "`nnrig models --erase all`, or push with --replace."
            )
        return stored

    def slot_of(self, model: bytes) -> int | None:
        return next((each.slot for each in self._list() if each.whole and each.digest == digest_of(model)), None)

    def erase(self, slot: int | None = None) -> list[StoredModel]:
        """Erases the record of one slot, or of both, and returns what they held."""
        chosen = [model for model in self._list() if slot in (None, model.slot)]
        if slot is not None and not chosen:
            raise InputError(f"Slot {slot} of {self._board.board} holds no model.")
        # The booting one last, so that a power cut in between does not bring an older one back.
        for model in sorted(chosen, key=lambda model: model.boots):
            self._erase_block(self._record(model.slot).start, force=True)
        return chosen

    def put(self, name: str, model: bytes, progress: Progress, *, replace: bool) -> tuple[int, int]:
        """Writes a model beside the booting one, and makes it boot. Returns its slot and the bytes sent."""
        if not self._board.store_size:
            raise UnsupportedError(
                f"{self._board.board} has no store to keep {name} in. Push with --ram, or give its port a store: see "
                "docs/porting.md."
            )
        self._check_size(name, len(model))
        stored = self._list()
        if self._later:
            if replace:
                for later in self._later:
                    self._erase_block(self._record(later).start, force=True)
            stored = self.models()  # raises unless they are gone
        for each in stored:
            if each.boots and each.digest == digest_of(model):
                return each.slot, 0
        slot = self._make_room(name, model, stored, replace)
        return slot, self._fill(slot, name, model, "BOOTS", progress)

    def has_room_beside(self, model: StoredModel, size: int) -> bool:
        return size <= len(self._free_beside([model]))

    def has_room_for(self, sizes: Sequence[int]) -> bool:
        """If it held only models of these sizes. Two never share a block."""
        board = self._board
        if len(sizes) == 1:
            return sizes[0] <= board.store_size - 2 * _RECORD_SIZE
        return (
            sum(-(-(_RECORD_SIZE + size) // board.block_size) for size in sizes) * board.block_size <= board.store_size
        )

    def put_spare(self, slot: int, name: str, model: bytes, progress: Progress, *, may_boot: bool) -> None:
        """Writes a model into the slot that does not boot, unless it is there."""
        stored = self.models()
        if any(each.slot == slot and each.whole and each.digest == digest_of(model) for each in stored):
            return
        if len(model) > (room := len(self._free_beside([each for each in stored if each.slot != slot]))):
            raise TargetError(f"{name} takes {len(model):,} bytes of flash, and slot {slot} has room for {room:,}.")
        self._fill(slot, name, model, "BOOTS_IF_OTHER_GOES" if may_boot else "NEVER_BOOTS", progress)

    def _fill(self, slot: int, name: str, model: bytes, booting: str, progress: Progress) -> int:
        extent = self._extent(slot, len(image := _padded(model)))
        sent = self._lay(name, image, extent, progress)
        fields = {"range": (extent.start, len(model)), "digest": bytes.fromhex(digest_of(model))}
        self._request("STORE_COMMIT", wire.pack("WireCommit", slot=slot, boots=wire.constant(booting), **fields))
        return sent

    def put_on_trial(self, name: str, model: bytes, progress: Progress) -> int:
        """Writes a model with no record, into blocks that no slot uses. Returns its offset."""
        if not self._board.store_size:
            raise UnsupportedError(
                f"{name} does not fit the {self._board.memory_size:,} bytes of RAM of {self._board.board} with its "
                f"{len(model):,} bytes of weights, and the board has no store to run it from. Use a smaller model, or "
                "give its port a store: see docs/porting.md."
            )
        self._check_size(name, len(model))
        stored, image = self.models(), _padded(model)
        if len(image) > len(free := self._free_beside(stored)):
            raise UnsupportedError(self._explain_lack(name, len(image), stored))
        # Where a push would lay it, if a slot is empty: that push then has nothing to send.
        at_end = [each.slot for each in stored] == [0]
        extent = free[-len(image) :] if at_end else free[: len(image)]
        self._lay(name, image, extent, progress)
        return extent.start

    def write(self, offset: int, data: bytes) -> None:
        """Whole units, in the block that was erased last."""
        for start in range(0, len(data), self._board.window):
            self._request("STORE_WRITE", wire.number(offset + start) + data[start : start + self._board.window])

    def read(self, extent: range) -> bytes:
        starts = extent[:: self._board.window]
        sizes = (min(self._board.window, extent.stop - start) for start in starts)
        ranges = (wire.pack("WireRange", offset=start, size=size) for start, size in zip(starts, sizes, strict=True))
        return b"".join(self._request("STORE_READ", each) for each in ranges)

    def flip_bit(self, model: StoredModel, offset: int, bit: int) -> None:
        """Damages a stored model, for tests. Flash allows that only by writing its whole block again."""
        record, extent = self._record(model.slot), self._extent(model.slot, model.size + -model.size % _RECORD_SIZE)
        block_start = (at := model.offset + offset) - at % self._board.block_size
        used = range(
            max(block_start, min(record.start, extent.start)),
            min(block_start + self._board.block_size, max(record.stop, extent.stop)),
        )
        contents = bytearray(self.read(used))
        contents[at - used.start] ^= 1 << bit
        self._erase_block(at, force=True)
        self.write(used.start, bytes(contents))

    def _list(self) -> list[StoredModel]:
        raw = wire.unpack("WireStore", self._request("STORE_LIST", b""))
        self._open = range(raw.written.offset, raw.written.offset + raw.written.size)
        self._later = [index for index, slot in enumerate(raw.slots) if slot.state == wire.constant("SLOT_LATER")]
        return [
            StoredModel(
                slot=index,
                name=wire.text(slot.name),
                offset=slot.range.offset,
                size=slot.range.size,
                digest=bytes(slot.digest).hex(),
                whole=slot.state in (wire.constant("SLOT_WHOLE"), wire.constant("SLOT_OUTDATED")),
                boots=index == raw.boot_slot,
                loaded=index == raw.loaded_slot,
                may_boot=slot.generation > 0,
                outdated=slot.state == wire.constant("SLOT_OUTDATED"),
            )
            for index, slot in enumerate(raw.slots)
            if slot.state != wire.constant("SLOT_EMPTY")
        ]

    def _record(self, slot: int) -> range:
        start = self._board.store_size - _RECORD_SIZE if slot else 0
        return range(start, start + _RECORD_SIZE)

    def _extent(self, slot: int, size: int) -> range:
        start = self._record(1).start - size if slot else _RECORD_SIZE
        return range(start, start + size)

    def _free_beside(self, stored: list[StoredModel]) -> range:
        """The blocks that these models and their records leave, without the places of the records."""
        start, stop, size = self._record(0).stop, self._record(1).start, self._board.block_size
        for each in stored:
            if each.slot:
                stop = each.offset - each.offset % size
            else:
                start = round_up(each.offset + each.size, size)
        return range(start, stop)

    def _explain_lack(self, name: str, size: int, stored: list[StoredModel]) -> str:
        """Names the least that would have to go."""
        spares = [each for each in stored if not each.boots]
        going = next(
            (each for each in spares if size <= len(self._free_beside([kept for kept in stored if kept != each]))), None
        )
        held = names_of(stored)
        free, lost = len(self._free_beside(stored)), f"the spare in slot {going.slot}" if going else held
        return (
            f"{name} is too large for the RAM of {self._board.board}, and takes {size:,} bytes of flash. Beside {held} "
            f"there are {free:,} free, {size - free:,} too few. To give up {lost}, run "
            f"`nnrig models --erase {going.slot if going else 'all'}` with this --target, and try again."
        )

    def _lay(self, name: str, image: bytes, extent: range, progress: Progress) -> int:
        """Sends only what is not there yet, and returns how many bytes that was."""
        pieces = self._pieces(extent)

        def part(piece: range) -> bytes:
            return image[piece.start - extent.start : piece.stop - extent.start]

        sent = done = 0
        for piece, following in zip(pieces, [*pieces[1:], None], strict=True):
            start = self._resume_point(piece, following, part)
            if start is None:
                start = piece.start
                if following and self._is_begun(following, part):
                    self._erase_block(following.start)  # an older model's bytes would vouch for this block
                self._erase_block(start)
            done += start - piece.start
            for offset in range(start, piece.stop, self._board.window):
                self.write(offset, chunk := part(range(offset, min(offset + self._board.window, piece.stop))))
                sent, done = sent + len(chunk), done + len(chunk)
                progress(f"Writing {name} to flash", done, len(image))
        return sent

    def _pieces(self, extent: range) -> list[range]:
        """A model's part of each block, in the order of writing: the block of a record beside it comes last."""
        size = self._board.block_size
        blocks = range(extent.start - extent.start % size, extent.stop, size)
        pieces = [range(max(block, extent.start), min(block + size, extent.stop)) for block in blocks]
        return pieces[::-1] if extent.start == self._record(0).stop else pieces

    def _check_size(self, name: str, size: int) -> None:
        board = self._board
        if (excess := size - (room := board.store_size - 2 * _RECORD_SIZE)) > 0:
            raise UnsupportedError(
                f"{name} takes {size:,} bytes of flash; {board.board} has {room:,} for models, {excess:,} too few. "
                "Use a smaller model or a larger board."
            )

    def _make_room(self, name: str, model: bytes, stored: list[StoredModel], replace: bool) -> int:
        board, size = self._board, len(model)
        old = next((each for each in stored if each.boots), None)
        if old is None:
            return next((each.slot for each in stored if each.digest == digest_of(model)), 0)
        if size <= (room := len(self._free_beside([old]))):
            return 1 - old.slot
        if not replace:
            raise UnsupportedError(
                f"{name} takes {size:,} bytes of flash; beside {old.name}, {board.board} has {room:,} free, "
                f"{size - room:,} too few. `nnrig push --replace` erases {old.name} first, after which a power cut "
                "leaves the board with no model."
            )
        self.erase()
        return 0

    def _resume_point(self, piece: range, following: range | None, part: Callable[[range], bytes]) -> int | None:
        """Where writing can go on in this piece, or None if its block must be erased."""
        if self._open and self._open.start == piece.start and self._open.stop <= piece.stop:
            return self._open.stop if self._holds(self._open, part) else None
        # A write that the power cut short can read right today and wrong tomorrow. So a block from before
        # the last boot is trusted only if the writing got past it.
        if following and self._is_begun(following, part) and self._holds(piece, part):
            return piece.stop
        return None

    def _is_begun(self, piece: range, part: Callable[[range], bytes]) -> bool:
        start = piece[:_RECORD_SIZE]
        return bool(part(start).strip(b"\xff")) and self._holds(start, part)

    def _holds(self, extent: range, part: Callable[[range], bytes]) -> bool:
        try:
            crc = self._request("STORE_CRC", wire.pack("WireRange", offset=extent.start, size=len(extent)))
        except RefusedError as refusal:
            if refusal.status != "UNREADABLE":
                raise
            return False
        return crc == wire.number(zlib.crc32(part(extent)))

    def _erase_block(self, offset: int, force: bool = False) -> None:
        self._open = range(0)
        self._request("STORE_ERASE", wire.pack("WireErase", block=offset // self._board.block_size, force=force))
