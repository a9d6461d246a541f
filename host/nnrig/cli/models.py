"""`nnrig models`"""

from enum import StrEnum
from typing import Annotated

from typer import Option

from nnrig.cli import arguments as args
from nnrig.cli.console import err, out, print_json, printable

_KEYS = ("slot", "name", "size", "digest", "whole", "boots", "outdated")


class Slots(StrEnum):
    FIRST = "0"
    SECOND = "1"
    ALL = "all"


def models(
    target: Annotated[str, Option("--target", "-t", help="serial:URL")],
    erase: Annotated[Slots | None, Option(help="Erase the model in this slot first.")] = None,
    as_json: args.AsJson = False,
) -> None:
    from nnrig.harness.rig import Rig

    with Rig(target) as rig:
        board = rig.board
        for erased in board.erase(None if erase is Slots.ALL else int(erase)) if erase else ():
            err.print(printable(f"Erased {erased.name or 'an unreadable model'} from slot {erased.slot}."))
        stored, has_store = board.models(), board.agent.greeting.store_size > 0
    if as_json:
        print_json({"board": board.name, "models": [{key: getattr(model, key) for key in _KEYS} for model in stored]})
        return
    for model in stored:
        state = "outdated" if model.outdated else "boots" if model.boots else "spare" if model.whole else "damaged"
        out.print(printable(f"slot {model.slot}  {state:<8} {model.size:>9,} bytes  {model.digest[:8]}  {model.name}"))
    if any(model.outdated for model in stored):
        out.print(
            "An outdated model is from an earlier nnrig, and runs again once `nnrig flash` has migrated it. "
            "Give that --elf if the firmware is your own."
        )
    if not has_store:
        out.print(printable(f"{board.name} has no store, so it keeps no model."))
    elif not stored:
        out.print(printable(f"{board.name} holds no model. Store one with `nnrig push`."))
