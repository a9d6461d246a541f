"""The options that follow a target's name, as in `gdb:127.0.0.1:3333,ram=0x20000000:128K`."""

import re
from dataclasses import dataclass, replace

from nnrig.cpus import cpu_named, microcontrollers
from nnrig.errors import InputError
from nnrig.inputs.amounts import byte_count

_OPTION = re.compile(r",(?=\w+=)")
_NUMBER = re.compile(r"0x[0-9a-f]{1,9}|\d{1,10}", re.IGNORECASE | re.ASCII)
_DURATION = re.compile(r"(\d{1,6}(?:\.\d{1,6})?)(m?)s", re.ASCII)
_FORMS = {
    "ram": "ram=0x20000000:128K",
    "flash": "flash=0x08080000:512K",
    "after": "after=500ms, after=FUNCTION or after=0x08000400",
    "watchdog": "watchdog=0x40003000:0xAAAA, watchdog=stm32, watchdog=stm32h7 or watchdog=nrf52",
    "timeout": "timeout=30s",
    "cpu": "cpu=cortex-m4",
    "probe": "probe=SERIAL-NUMBER",
}
WATCHDOGS = {"stm32h7": (0x58004800, 0xAAAA), "stm32": (0x40003000, 0xAAAA), "nrf52": (0x40010600, 0x6E524635)}
"""The register that feeds it, and the value."""


@dataclass(frozen=True)
class Region:
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size

    def __contains__(self, address: int) -> bool:
        return self.start <= address < self.end

    def __str__(self) -> str:
        return f"0x{self.start:08x}:{f'{self.size >> 10}K' if self.size % 1024 == 0 else self.size}"

    def overlaps(self, other: "Region") -> bool:
        return self.start < other.end and other.start < self.end


REGISTERS = (Region(0x40000000, 0x20000000), Region(0xE0000000, 0x20000000))
"""Where every Cortex-M has its peripherals and its system registers."""


@dataclass(frozen=True)
class Settings:
    rams: tuple[Region, ...] = ()
    """The first holds the runner's code."""
    flash: Region | None = None
    """Where a model may be written."""
    after: float | int | str | None = None
    """Take over once the firmware has run for these seconds, reached this address, or returned from this function."""
    watchdog: tuple[int, int] | None = None
    timeout: float = 6
    """The seconds after which a layer counts as hung."""
    cpu: str | None = None
    probe: str | None = None


def split_options(detail: str) -> tuple[str, list[str]]:
    """A file's name may hold commas too, so only those before a `key=` count."""
    place, *options = _OPTION.split(detail)
    return place, options


def read_settings(kind: str, options: list[str], allowed: tuple[str, ...] = tuple(_FORMS)) -> Settings:
    settings, seen = Settings(), set()
    for option in options:
        key, _, text = option.partition("=")
        if key not in allowed:
            raise InputError(f"A {kind}: target has no option '{key}'. It takes {', '.join(allowed)}.")
        if key in seen and key != "ram":
            raise InputError(f"The target has {key}= twice. Drop one.")
        seen.add(key)
        try:
            settings = _with(settings, key, text)
        except ValueError:
            raise InputError(f"'{option}' cannot be read. Write it like {_FORMS[key]}.") from None
    regions = [*settings.rams, *filter(None, [settings.flash])]
    for index, region in enumerate(regions):
        if other := next(filter(region.overlaps, regions[:index]), None):
            raise InputError(f"The memories {other} and {region} overlap. Give each byte once.")
    return settings


def _with(settings: Settings, key: str, text: str) -> Settings:
    match key:
        case "ram":
            return replace(settings, rams=(*settings.rams, _region(key, text)))
        case "flash":
            return replace(settings, flash=_region(key, text))
        case "after" if re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
            return replace(settings, after=text)
        case "after":
            return replace(settings, after=_number(text) if text.lower().startswith("0x") else _seconds(text))
        case "watchdog":
            address, _, value = text.partition(":")
            watchdog = WATCHDOGS.get(text) or (_number(address), _number(value))
            if not watchdog[0] or watchdog[0] % 4:
                raise ValueError(text)
            return replace(settings, watchdog=watchdog)
        case "timeout":
            return replace(settings, timeout=_seconds(text if text.endswith("s") else f"{text}s"))
        case "cpu":
            if not cpu_named(text).flags:
                raise InputError(f"'{text}' is no microcontroller's CPU. Use {', '.join(microcontrollers())}.")
            return replace(settings, cpu=text)
    if not re.fullmatch(r"\w[\w:.-]*", text, re.ASCII):
        raise ValueError(text)
    return replace(settings, probe=text)


def _number(text: str) -> int:
    if not _NUMBER.fullmatch(text) or (number := int(text, 16 if text[1:2] in ("x", "X") else 10)) >> 32:
        raise ValueError(text)
    return number


def _seconds(text: str) -> float:
    if not (match := _DURATION.fullmatch(text)) or not float(match[1]):
        raise ValueError(text)
    return float(match[1]) / (1000 if match[2] else 1)


def _region(key: str, text: str) -> Region:
    start, _, size = text.partition(":")
    try:
        region = Region(_number(start), _number(size) if _NUMBER.fullmatch(size) else byte_count(size))
    except InputError as error:
        raise ValueError(text) from error
    if not region.size:
        raise ValueError(text)
    if region.start % 8:
        raise InputError(f"{key}={text} does not start at a multiple of 8. Round its start up.")
    if any(map(region.overlaps, REGISTERS)):
        raise InputError(
            f"{key}={text} reaches addresses at which a Cortex-M has registers and no memory. Take the start and the "
            f"size from the chip's data sheet, as in {_FORMS[key]}."
        )
    if key == "flash" and not region.start:
        raise InputError(f"flash={text} would replace the firmware's vector table. Give flash that it does not use.")
    return region
