"""A platform for somebody's own firmware: a board, a `.repl` file, or one that Renode ships.

Its files are copied under fixed names, with what they refer to, so that Renode finds them all and downloads nothing.
"""

import difflib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nnrig.boards.board import Board, builtin_boards, find_board
from nnrig.cpus import cpu_of_model
from nnrig.errors import InputError, TargetError
from nnrig.files.access import Content, read_bytes
from nnrig.inputs.text import read_text
from nnrig.toolchain.install import find_renode
from nnrig.toolchain.paths import source_root
from nnrig.wording import listed

MAX_SIZE, MAX_FILES = 1 << 22, 200
FILES = "files"
"""The folder, as Renode sees it, of all that it is given."""
_SCRIPTS = (".repl", ".resc")
_COMMENT = re.compile(
    r"""('''.*?'''|"(?:\\.|[^"\\\n])*"|@[^\s;]*)|/\*.*?\*/|(?://|^[ \t]*#)[^\n]*""", re.DOTALL | re.MULTILINE
)
_CPU_TYPE = re.compile(rb'cpuType:\s*"([^"]+)"')
_ENTRY = re.compile(r"^(\w+)\s*:(.*(?:\n(?!\w).*)*)", re.MULTILINE)
_SIZE = re.compile(r"\bsize:\s*(0x[0-9A-Fa-f]+|[1-9]\d*)")
_NOT_RAM = re.compile(
    r"flash|rom|mram|spi|qpi|nvm|option|otp|fib|boot|system|utest|uicr|ficr|info|data$", re.IGNORECASE
)
_LEAST_RAM = 16 << 10
"""With less, the runner of `nnrig.debugger` leaves no room for a model."""
_USING = re.compile(r'^(using\s+)"([^"\n]+)"', re.MULTILINE)
_SVD_FROM_WEB = re.compile(r'ApplySVD\s+[@"]\w+://[^\s;]+')
_URL = re.compile(r'[@"](\w+://[^\s";]+)')
_FILE = re.compile(r'(filename:\s*)"([^"\n]+)"|@([\w$./-]+\.\w+)')


@dataclass(frozen=True)
class Platform:
    name: str
    files: dict[str, bytes]
    """By their fixed names, the platform itself first."""
    originals: dict[str, Path]
    board: Board | None
    """The one that it is or builds on, which has the clock and the flash for an estimate."""

    @property
    def sets_tick(self) -> bool:
        """If not, Renode's SysTick counts at 419 MHz."""
        return any(b"systickFrequency" in content for content in self.files.values())

    @property
    def cores(self) -> list[str]:
        """Renode's names for their types."""
        return [name.decode(errors="replace") for text in self.files.values() for name in _CPU_TYPE.findall(text)]

    @property
    def models(self) -> dict[str, bytes]:
        """Our peripherals in C#, which a platform may use, by fixed names."""
        sources = [*(source_root() / "sim/renode").glob("*.cs"), *(source_root() / "sim/renode").glob("[wp]*/**/*.cs")]
        return {f"model{index:02}.cs": path.read_bytes() for index, path in enumerate(sorted(sources))}

    def refusal(self, error: TargetError) -> InputError:
        """For an error in loading it, with the user's names for its files."""
        said = str(error).partition("\n")[2]
        for name, path in self.originals.items():
            said = re.sub(rf"[\w./-]*{re.escape(name)}", str(path).replace("\\", r"\\"), said)
        return InputError(f"Renode cannot load {self.name}. Correct what it names:\n{said}")


@dataclass(frozen=True)
class StockPlatform:
    name: str
    """As `renode:` takes it."""
    cpu: str


def read_platform(name: str, noun: str = "platform") -> Platform:
    """`noun` is what the user knows the name as."""
    copier = _Copier()
    copier.add(_platform_file(name, noun))
    boards = [find_board(str(path.parent)) for path in copier.names if _is_of_board(path)]
    for source in sorted(boards[0].folder.glob("*.cs")) if boards else ():
        copier.add(source)
    files = {fixed: copier.contents[fixed] for fixed in copier.names.values()}
    originals = {fixed: path for path, fixed in copier.names.items()}
    return Platform(Path(name).name or name, files, originals, boards[0] if boards else None)


def stock_platforms() -> list[StockPlatform]:
    """Those with RAM for a model, and with a core that nnrig compiles for. Empty if Renode is not installed."""
    found, paths = [], sorted((renode_folder() / "platforms").rglob("*.repl"))
    for path in paths if renode_folder().is_absolute() else ():
        with suppress(InputError):
            platform = read_platform(str(path))
            cpus = list(filter(None, map(cpu_of_model, platform.cores)))
            if cpus and _largest_ram(platform) >= _LEAST_RAM:
                is_first = next(each for each in paths if each.stem == path.stem) == path
                found.append(StockPlatform(path.stem if is_first else f"{path.parent.name}/{path.stem}", cpus[0].name))
    return sorted(found, key=lambda each: each.name)


def is_named_like_ram(memory: str) -> bool:
    """A platform tells RAM from flash only by its names."""
    return not _NOT_RAM.search(memory)


def _largest_ram(platform: Platform) -> int:
    """Without starting Renode. Where one file overrules another's size, the larger counts."""
    entries = [entry for text in platform.files.values() for entry in _ENTRY.findall(text.decode(errors="replace"))]
    rams = {name for name, body in entries if "MappedMemory" in body and is_named_like_ram(name)}
    return max((int(size, 0) for name, body in entries if name in rams for size in _SIZE.findall(body)), default=0)


def is_board(name: str) -> bool:
    """Whether it names a board or a board's folder, and not just a platform."""
    return name in (board.name for board in builtin_boards()) or bool(name and Path(name).is_dir())


def renode_folder() -> Path:
    """Holds Renode's `platforms` and `scripts`."""
    renode = find_renode()
    return renode.program.parents[1] / "share/renode-cli" if renode else Path()


def _is_of_board(path: Path) -> bool:
    return path.name in ("product.repl", "platform.repl") and (path.parent / "board.toml").is_file()


def _platform_file(name: str, noun: str) -> Path:
    path, boards = Path(name), [board.name for board in builtin_boards()]
    if is_board(name):
        folder = find_board(name).folder
        if found := [file for file in (folder / "product.repl", folder / "platform.repl") if file.is_file()]:
            return found[0]
        raise InputError(f"{folder} has no platform.repl, so it cannot be simulated. See docs/porting.md.")
    if path.is_file():
        if path.suffix.lower() != ".repl":
            raise InputError(f"{name} is no platform. Give a .repl file, or one of the boards {listed(boards)}.")
        return path
    stock = sorted((renode_folder() / "platforms").rglob("*.repl"))
    tail = "/" + name.removeprefix("@").removesuffix(".repl") + ".repl"
    if found := [file for file in stock if file.as_posix().endswith(tail)]:
        return found[0]
    near = difflib.get_close_matches(path.stem, [*boards, *(file.stem for file in stock)], n=1)
    raise InputError(
        f"There is no {noun} '{name}'. {f'Did you mean {near[0]}? ' if near else ''}Name one of {', '.join(boards)}, "
        "a board's folder, a .repl file, or one of Renode's, such as cpus/nrf52840. `nnrig boards` lists them."
    )


class _Copier:
    def __init__(self) -> None:
        self.names: dict[Path, str] = {}
        self.contents: dict[str, bytes] = {}

    def add(self, path: Path) -> str:
        if (path := path.resolve()) in self.names:
            return self.names[path]
        if len(self.names) == MAX_FILES:
            raise InputError(f"The platform has over {MAX_FILES} files, with {path}. Join some of them.")
        suffix = re.sub(r"[^.\w]", "", path.suffix.lower(), flags=re.ASCII)
        fixed = self.names[path] = f"platform{len(self.names):03}{suffix}"
        content = read_bytes(path, "platform's", MAX_SIZE if suffix in _SCRIPTS else MAX_SIZE << 6)
        self.contents[fixed] = self._rewritten(Content(str(path), content)) if suffix in _SCRIPTS else content
        return fixed

    def _rewritten(self, file: Content) -> bytes:
        folder = Path(file.name).parent

        def find(name: str) -> Path | None:
            relative = name.replace("\\", "/").removeprefix("$ORIGIN/")
            places = (root / relative for root in (folder, Path(), renode_folder(), source_root()))
            return next((place for place in places if place.is_file()), None)

        def using(match: re.Match[str]) -> str:
            if not (found := find(match[2])):
                raise InputError(f"{file} uses {match[2]}, which is neither beside it nor Renode's. Correct the path.")
            return f'{match[1]}"./{self.add(found)}"'

        def other(match: re.Match[str]) -> str:
            if not (found := find(match[2] or match[3])):
                return match[0]
            return f'{match[1]}"{FILES}/{self.add(found)}"' if match[1] else f"@{FILES}/{self.add(found)}"

        text = "\n".join(read_text(file).splitlines()) + "\n"
        text = _COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
        # An SVD file only names the registers that have no model. Its line may be all that an `init` has.
        text = _SVD_FROM_WEB.sub("LogAllPeripheralsAccess false", text)
        if url := _URL.search(text):
            raise InputError(f"{file} would download {url[1]}. Save that beside it, and name the file instead.")
        return _USING.sub(using, _FILE.sub(other, text)).encode()
