import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnrig import InputError
from nnrig.debugger.layout import GUARD_SIZE, lay_out
from nnrig.debugger.settings import Region, Settings, read_settings, split_options
from nnrig.targets import open_target

RAM = "ram=0x20000000:128K"


def test_every_option_is_read():
    place, options = split_options(
        f"a,b.repl,{RAM},ram=268435456:0x8000,flash=0x08080000:1M,after=250ms,watchdog=nrf52,timeout=30,cpu=cortex-m3"
    )
    rams, flash = (Region(0x20000000, 131072), Region(0x10000000, 32768)), Region(0x08080000, 1 << 20)

    assert place == "a,b.repl"
    assert read_settings("gdb", options) == Settings(rams, flash, 0.25, (0x40010600, 0x6E524635), 30, "cortex-m3")
    assert [read_settings("gdb", [f"after={text}"]).after for text in ("main", "0x100")] == ["main", 256]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("gdb:3333", "is no HOST:PORT"),
        (f"gdb:127.0.0.1:65536,{RAM}", "is no HOST:PORT"),
        ("gdb:127.0.0.1:1", "does not say which RAM"),
        ("gdb:127.0.0.1:1,ram=0x20000000", "Write it like ram=0x20000000:128K"),
        ("gdb:127.0.0.1:1,ram=0x20000000:0", "cannot be read"),
        ("gdb:127.0.0.1:1,ram=0x20000001:64K", "multiple of 8"),
        ("gdb:127.0.0.1:1,ram=0x40000000:64K", "has registers and no memory"),
        ("gdb:127.0.0.1:1,ram=0x20000000:4G", "has registers and no memory"),
        (f"gdb:127.0.0.1:1,{RAM},ram=0x20010000:1K", "overlap"),
        (f"gdb:127.0.0.1:1,{RAM},flash=0:64K", "vector table"),
        (f"gdb:127.0.0.1:1,{RAM},timeout=1,timeout=2", "twice"),
        (f"gdb:127.0.0.1:1,{RAM},cpu=host", "no microcontroller's CPU"),
        (f"gdb:127.0.0.1:1,{RAM},speed=4", "has no option 'speed'"),
        ("renode:stm32f4,after=1s", "A renode: target has no option 'after'"),
    ],
)
def test_a_wrong_target_is_refused_before_anything_starts(target, message):
    with pytest.raises(InputError, match=message), open_target(target):
        pass


@given(st.sampled_from(["ram", "flash", "after", "watchdog", "timeout", "cpu"]), st.text("0x19fK:.ms-é٣ ", max_size=14))
def test_any_text_is_read_or_refused(key, text):
    try:
        assert read_settings("gdb", [f"{key}={text}"]) != Settings() or key == "timeout"
    except InputError as error:
        assert text in str(error)


SIZES = st.integers(1, 3000)


@given(st.lists(st.tuples(st.integers(0, 9), SIZES), min_size=1, max_size=3), st.none() | SIZES, st.data())
def test_a_layout_keeps_its_parts_apart_and_inside_the_memories(places, flash_size, data):
    rams = [Region((index << 24) + 8 * start, 2 * size) for index, (start, size) in enumerate(places)]
    flash = flash_size and Region(1 << 27, flash_size)
    runner, model, memory = (data.draw(SIZES) for _ in range(3))
    fast = data.draw(st.integers(0, memory))

    if not (layout := lay_out(rams, flash, runner, model, memory, fast)):
        assert runner + model + memory + 2 * GUARD_SIZE + 96 > rams[0].size
        return
    parts = [Region(rams[0].start, runner), layout.model, layout.arena, *filter(None, [layout.fast])]
    assert layout.model.start and not any(a.overlaps(b) for a, b in itertools.combinations(parts, 2))
    for part in parts:
        homes = [flash] if part is layout.model and layout.is_in_flash else rams
        assert part.start % 8 == 0 and any(home.start <= part.start and part.end <= home.end for home in homes)
    offset = data.draw(st.integers(0, memory))
    found = [
        address for _, piece in layout.pieces(offset, memory - offset) for address in range(piece.start, piece.end)
    ]
    homes = [layout.fast if layout.fast and at < fast else layout.arena for at in range(offset, memory)]
    assert found == [home.start + GUARD_SIZE + at for at, home in enumerate(homes, offset)]
