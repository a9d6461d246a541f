"""Renode as a child process, driven through its monitor on pipes.

Renode exits when its input closes, so it cannot outlive this process, however that ends.
"""

import os
import re
import select
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from nnrig.errors import TargetError
from nnrig.toolchain.install import RENODE_VERSION, installed_renode
from nnrig.toolchain.paths import cache_dir
from nnrig.wording import last_words

_PROMPT = re.compile(r"\((?:monitor|machine-0)\) $")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_FAILURE = re.compile(r"There was an error|No such command|Errors? during|Could not |Error E\d+|does not provide")
_CONFIG = "[general]\nuse-synchronous-logging = True\ncompiler-cache-enabled = True\n"
_TIMEOUT_SECONDS = 120


def _shared_models() -> Path:
    return cache_dir() / f"renode-{RENODE_VERSION}-models"


class RenodeExitedError(TargetError):
    def __init__(self, during: str, said: str, status: int | None) -> None:
        super().__init__(f"Renode exited during {during}. {last_words(said[-1500:], status, lines=None)}")
        self.said = said


class Monitor:
    """Renode works in `folder`, so commands name files there and never hold a user's path."""

    def __init__(self, folder: Path, side: tuple[int, Callable[[], None]] | None = None) -> None:
        """`side` is a pipe that Renode writes, and what to call while it can be read."""
        self._side = side
        renode = installed_renode()
        (folder / "config").write_text(_CONFIG)
        self._compiled = folder / "renode/compiler-cache"
        self._compiled.mkdir(parents=True)
        for model in _shared_models().glob("[0-9A-F]*"):
            shutil.copy(model, self._compiled)
        environment = {
            **os.environ,
            **renode.environment,
            # At its start, Renode deletes the folders of other instances from the temporary directory.
            **dict.fromkeys(("TMPDIR", "HOME", "XDG_CONFIG_HOME"), str(folder)),
            "DOTNET_EnableDiagnostics": "0",
            "DOTNET_PROCESSOR_COUNT": "1",
            "DOTNET_TieredPGO": "0",
            "DOTNET_GCgen0size": "400000",  # 4 MB; or its memory grows with the host's cache before it collects any
        }
        self._process = subprocess.Popen(
            [renode.program, "--console", "--disable-gui", "--plain", "--hide-log", "--config", folder / "config"],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,  # Ctrl-C is for nnrig, which then stops Renode
        )
        self._has_prompted = False

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def command(self, line: str) -> str:
        """Runs one monitor command and returns what it printed."""
        assert self._process.stdin
        if not self._has_prompted:
            self._read_to_prompt("its start")
            self._has_prompted = True
        with suppress(BrokenPipeError):  # the read says how it ended
            self._process.stdin.write(f"{line}\n".encode())
        reply = self._read_to_prompt(f"`{line}`").partition("\n")[2].strip()
        if _FAILURE.search(reply):
            raise TargetError(f"Renode failed at `{line}`:\n{reply}")
        return reply

    def include(self, sources: list[str]) -> None:
        """Loads peripheral models in C#. Compiling takes two seconds, so the result is kept for later starts."""
        self.command("include " + " ".join(f"@{source}" for source in sources))
        _shared_models().mkdir(parents=True, exist_ok=True)
        for model in self._compiled.glob("[0-9A-F]*"):
            if not (_shared_models() / model.name).exists():
                Path(shutil.copy(model, _shared_models() / f".{uuid4()}")).replace(_shared_models() / model.name)

    def stop(self) -> None:
        """Renode holds nothing that is worth a slow, orderly exit."""
        self._process.kill()
        self._process.communicate()

    def _read_to_prompt(self, during: str) -> str:
        assert self._process.stdout
        received, deadline = b"", time.monotonic() + _TIMEOUT_SECONDS
        pipes = [self._process.stdout.fileno(), *(self._side or ())[:1]]
        while True:
            text = _COLOUR.sub("", received.decode(errors="replace")).replace("\r", "")
            is_over = _PROMPT.search(text)
            ready = select.select(pipes, [], [], 0 if is_over else max(deadline - time.monotonic(), 0))[0]
            if self._side and self._side[0] in ready:
                self._side[1]()
                deadline = time.monotonic() + _TIMEOUT_SECONDS
            elif is_over:
                return _PROMPT.sub("", text)
            elif not ready:
                raise TargetError(f"Renode did not finish {during} within {_TIMEOUT_SECONDS} s.")
            elif more := self._process.stdout.read(65536):
                received += more
            else:
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(1)
                raise RenodeExitedError(during, text, self._process.returncode)
