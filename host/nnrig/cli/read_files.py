"""Lists the files that a command has read, for a build system that must know when to run it again.

Python reports each file that is opened, so the list has whatever a model or an app file refers to, in any format.
"""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from nnrig.errors import InputError
from nnrig.files.access import write_file
from nnrig.toolchain.paths import cache_dir

_OF_THE_SYSTEM = ("/proc", "/sys", "/dev")


def _list_inputs(context: Context, listing: Path | None) -> None:
    if listing is None:
        return
    if os.path.lexists(listing):
        raise InputError(f"--list-inputs would replace {listing}. Delete that file, or choose another name.")
    read: set[str] = set()

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        opened = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (opened or event in ("os.listdir", "os.scandir")) and isinstance(arguments[0], str | os.PathLike):
            read.add(os.fspath(arguments[0]))

    def write() -> None:
        # An import lists folders and reads bytecode. Of those, only nnrig's own sources can change the result.
        imported = {*sys.path_importer_cache, *(name for name in read if name.endswith(".pyc"))}
        own = {module.__file__ for name, module in sys.modules.items() if name.partition(".")[0] == "nnrig"}
        paths = {Path(name).absolute() for name in (read - imported) | own if name}
        left_out = [*map(Path, _OF_THE_SYSTEM), cache_dir(), Path(context.params.get("output") or listing).resolve()]
        kept = (path for path in paths if path.exists() and not any(map(path.resolve().is_relative_to, left_out)))
        write_file(listing, b"".join(os.fsencode(path.as_posix()) + b"\n" for path in sorted(kept)))

    sys.addaudithook(watch)
    context.call_on_close(write)


ListInputs = Annotated[Path | None, Option("--list-inputs", callback=_list_inputs, hidden=True)]
