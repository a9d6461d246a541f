"""Migrates the models in a board's flash after new firmware has retired a kernel that they call.

A store has two records and no third, so one model is off the board for a while. Both are therefore saved on this
computer first, and the same command finishes after a power cut. The model that boots goes beside its old self, in the
spare's place, so that the board is never without it, unless two copies do not fit.
"""

import hashlib
import json
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path

from nnrig.compiler.migration import read_compiled
from nnrig.device import no_progress
from nnrig.errors import InputError, NnrigError, UnsupportedError
from nnrig.files.access import write_durably
from nnrig.link.agent import Agent
from nnrig.link.greeting import check_suits
from nnrig.link.store import StoredModel, digest_of, names_of
from nnrig.toolchain.paths import cache_dir

_PLAN = "plan.json"


@dataclass(frozen=True)
class _Saved:
    """One model of the store, as it was found."""

    slot: int
    name: str
    boots: bool
    may_boot: bool
    digests: list[str]
    """Before and after the migration."""
    fits_twice: bool

    def path(self, folder: Path) -> Path:
        return folder / f"slot-{self.slot}.nnm"


def migrate_store(agent: Agent, identity: str) -> list[str]:
    """Returns the names of the models that it migrated. `identity` tells this board from others of its kind."""
    try:
        held = [each for each in agent.store.models() if each.whole]
    except UnsupportedError:
        return []  # Beside a later release's model, the flash is left alone.
    key = hashlib.sha256(f"{agent.greeting.board} {identity}".encode(errors="replace")).hexdigest()[:16]
    if not (plan := _unfinished(key, held) or _save(agent, key, held)):
        return []
    folder, saved = plan
    try:
        _write(agent, saved, folder)
    except NnrigError as error:
        error.args = (
            f"{error}\nThe board's models are safe in {folder}. Run `nnrig flash` on this board again, before any "
            "other, to put them back; or push them from there.",
        )
        raise
    # The models stay: boards of one kind behind one probe cannot be told apart, and they may have been another's.
    (folder / _PLAN).unlink()
    return [each.name for each in saved if len(set(each.digests)) > 1]


def _unfinished(key: str, held: list[StoredModel]) -> tuple[Path, list[_Saved]] | None:
    for path in sorted((cache_dir() / "migrations").glob(f"{key}-*/{_PLAN}")):
        if (saved := _read_plan(path)) and _could_be_under_way(saved, held):
            return path.parent, saved
        warnings.warn(
            f"A migration of a board's models was cut off, and cannot go on: this board holds others by now, or the "
            f"saved files are damaged. They are in {path.parent}: push any that you need, and delete that folder.",
            stacklevel=1,
        )
    return None


def _read_plan(path: Path) -> list[_Saved] | None:
    """None unless it and its models are whole."""
    try:
        saved = [_Saved(**each) for each in json.loads(path.read_bytes())]
        return (
            saved if all(digest_of(each.path(path.parent).read_bytes()) == each.digests[1] for each in saved) else None
        )
    except (OSError, ValueError, TypeError):
        return None


def _could_be_under_way(saved: list[_Saved], held: list[StoredModel]) -> bool:
    """Otherwise the user has changed the store since, or this is another board."""
    if not {each.digest for each in held} <= {digest for each in saved for digest in each.digests}:
        return False
    wanted = next((each for each in saved if each.boots), None)
    found = next((each for each in held if each.boots), None)
    if wanted and found:
        return found.digest in wanted.digests
    return not found and not (wanted and wanted.fits_twice)


def _save(agent: Agent, key: str, held: list[StoredModel]) -> tuple[Path, list[_Saved]] | None:
    if not any(each.outdated for each in held):
        return None
    folder, saved = cache_dir() / "migrations" / "-".join([key, *(each.digest[:8] for each in held)]), []
    migrated = [_migrated(agent, each) for each in held]
    if not agent.store.has_room_for(sizes := list(map(len, migrated))):
        raise _refusal(
            min(held, key=lambda each: each.boots),
            f"After the migration, {names_of(held)} would take {sum(sizes):,} bytes of flash, which is more than "
            f"the store of {agent.greeting.board} can hold.",
        )
    for each, new in zip(held, migrated, strict=True):
        fits_twice = agent.store.has_room_beside(each, len(new))
        saved.append(_Saved(each.slot, each.name, each.boots, each.may_boot, [each.digest, digest_of(new)], fits_twice))
        write_durably(saved[-1].path(folder), new)
    write_durably(folder / _PLAN, json.dumps(list(map(asdict, saved))).encode())
    return folder, saved


def _migrated(agent: Agent, model: StoredModel) -> bytes:
    try:
        old = agent.store.read(range(model.offset, model.offset + model.size))
        check_suits(agent.greeting, new := read_compiled(old, model.name).blob, agent.advice)
    except (InputError, UnsupportedError) as error:
        raise _refusal(model, str(error)) from error
    return new


def _refusal(model: StoredModel, cause: str) -> UnsupportedError:
    return UnsupportedError(
        f"The firmware is on the board, but the model in slot {model.slot} cannot be migrated. {cause}\nThe store "
        f"is as it was. To give that model up, run `nnrig models --erase {model.slot}`, and flash again."
    )


def _write(agent: Agent, saved: list[_Saved], folder: Path) -> None:
    """Skips whatever is there already."""
    if booting := next((each for each in saved if each.boots), None):
        slot, _ = agent.store.put(booting.name, booting.path(folder).read_bytes(), no_progress, replace=True)
    for spare in (each for each in saved if not each.boots):
        agent.store.put_spare(
            1 - slot if booting else spare.slot,
            spare.name,
            spare.path(folder).read_bytes(),
            no_progress,
            may_boot=spare.may_boot,
        )
    for old in (each for each in agent.store.models() if each.outdated):
        agent.store.erase(old.slot)
    agent.reset()
