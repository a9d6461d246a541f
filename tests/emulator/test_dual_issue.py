"""Snippets take the cycles on a Cortex-M7 that LLVM's scheduling model and jnk0le's measurements give."""

from contextlib import closing

import pytest

from nnrig.boards.board import FlashTiming, MemoryTiming, Timing
from nnrig.cpus import cpu_named
from nnrig.emulator.core import NO_WAITS, Core
from support.snippets import assemble

DTCM, SRAM, WEIGHTS = 0x20020000, 0x24000000, 0x08100000
TURNS = 100

# Each is repeated, with r0 and r1 pointing into RAM. Then come the cycles of one turn.
SNIPPETS = {
    "two sums": ("add r2, r3; add r4, r5", 1),
    "a chain of logic": ("eor r2, r3; eor r2, r4", 2),
    "an early sum and its use": ("add r2, r3; eor r6, r2, r7, ror #22", 1),
    "two shifted operands": ("eor r2, r3, r4, lsl #1; eor r5, r3, r4, lsl #2", 2),
    "two shifted constants": ("and r2, r3, #0xff00; orr r4, r3, #0x1f0000", 2),
    "two repeated constants": ("and r2, r3, #0xff00ff00; orr r4, r3, #0x1b1b1b1b", 1),
    "a shifted operand just computed": ("eor r2, r3, r2, lsl #1", 2),
    "products into one sum": ("smlad r2, r3, r4, r2", 1),
    "a product as a factor": ("mul r2, r2, r3", 2),
    "long products into one sum": ("smlal r2, r3, r4, r5", 1),
    "a product beside a load": ("smlad r2, r3, r4, r2; ldr r5, [r0]", 1),
    "a product beside an extension": ("sxtb16 r5, r6, ror #8; smlad r2, r3, r4, r2", 1),
    "a product and a store": ("smlad r2, r3, r4, r2; str r5, [r0]", 2),
    "two extensions": ("sxtb16 r2, r3; sxtb16 r4, r5", 2),
    "an extension that would be second": ("ldrd r6, r7, [r1]; ldr r2, [r0]; uxtb r3, r4", 3),
    "loads from both banks": ("ldr r2, [r0]; ldr r3, [r0, #4]", 1),
    "loads from one bank": ("ldr r2, [r0]; ldr r3, [r0, #8]", 2),
    "loads that move their pointer": ("ldr r2, [r0], #4", 1),
    "a word for the ALU": ("ldrd r6, r7, [r1]; ldr r2, [r0]; eor r3, r2", 3),
    "a byte for the ALU": ("ldrd r6, r7, [r1]; ldrb r2, [r0]; eor r3, r2", 4),
    "a word as a factor": ("ldrd r6, r7, [r1]; ldr r2, [r0]; smlad r3, r2, r4, r3", 4),
    "a word to store": ("ldr r2, [r0]; str r2, [r1]", 1),
    "an unaligned load": ("ldr r2, [r0, #1]", 4),
    "five words": ("ldm r0, {r2-r6}", 3),
    "two words across a boundary": ("strd r2, r3, [r0, #4]", 2),
    "bytes into one bank": ("strb r2, [r0]", 4),
    "bytes into both banks": ("strb r2, [r0]; strb r2, [r0, #4]", 4),
    "a load of what was stored": ("str r2, [r0]; ldr r2, [r0]; ldrd r6, r7, [r1]", 6),
    "a division": ("udiv r2, r0, r1", 7),
    "a failed condition": ("cmp r0, r0; itt ne; ldrne r2, [r0]; ldrne r3, [r0]", 2),
    "a chain of float sums": ("vadd.f32 s0, s0, s1", 3),
    "a float sum beside a load": ("vadd.f32 s0, s1, s2; vldr s3, [r0]", 1),
    "fused MACs into one sum": ("vfma.f32 s0, s1, s2", 3),
    "a fused MAC as a factor": ("vfma.f32 s0, s0, s2", 5),
    "MACs with loads between": (".irp sum, s0, s1, s2; vfma.f32 \\sum, s4, s5; vldr s6, [r0]; .endr", 6),
    "a float sum after a MAC": ("vfma.f32 s0, s1, s2; vadd.f32 s3, s4, s5", 5),
    "a float division": ("vdiv.f32 s0, s1, s2", 16),
}
OTHERS = {
    "loop": "1: smlad r2, r3, r4, r2; ldr r5, [r1]; subs r0, #1; bne 1b",
    "loop_across_fetches": "nop; 1: smlad r2, r3, r4, r2; ldr.w r5, [r1]; subs.w r0, #1; bne.w 1b",
    "tumble": "1: lsrs r1, #1; bcs 2f; nop; 2: subs r0, #1; bne 1b",
    "read_lines": "1: ldr r2, [r0], #32; .rept 30; nop; .endr; subs r1, #1; bne 1b",
    "preload_lines": "1: ldr r2, [r0], #32; pld [r0]; .rept 60; nop; .endr; subs r1, #1; bne 1b",
    "write_lines": "1: str r2, [r0], #32; .rept 60; nop; .endr; subs r1, #1; bne 1b",
    "rush": "1: ldr r2, [r0], #32; subs r1, #1; bne 1b",
    "read_two": "ldr r2, [r0]; ldr r3, [r0, r1]",
    "long_code": ".rept 2048; add.w r0, r0, #1; .endr",
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    bodies = {
        f"snippet{at}_{times}": f".rept {times * TURNS}; {code}; .endr"
        for at, (code, _) in enumerate(SNIPPETS.values())
        for times in (1, 2)
    }
    return assemble(tmp_path_factory.mktemp("snippets"), cpu_named("cortex-m7"), bodies | OTHERS)


def chip(kilobytes=16, line_bytes=32, bus_divider=1):
    caches = {"code_cache_kilobytes": kilobytes, "data_cache_kilobytes": kilobytes}
    memory = MemoryTiming(dtcm_kilobytes=128, bus_divider=bus_divider, **caches)
    return Timing(megahertz=280, flash=FlashTiming(wait_states=6, line_bytes=line_bytes), memory=memory)


def costs(program, timing, *calls):
    with closing(Core(program, "cortex-m7", timing)) as core:
        return [core.call(*call, limit=1_000_000)[1] for call in calls]


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_takes_what_was_published(program, name):
    functions = (f"snippet{list(SNIPPETS).index(name)}_{times}" for times in (1, 2))

    [once], [twice] = (costs(program, NO_WAITS, (function, DTCM, DTCM + 4096)) for function in functions)

    assert (twice.cycles - once.cycles) / TURNS == SNIPPETS[name][1]


@pytest.mark.parametrize(("loop", "cycles"), [("loop", 2), ("loop_across_fetches", 3)])
def test_a_predicted_branch_takes_only_its_slot_if_the_code_comes_fast_enough(program, loop, cycles):
    _, short, long = costs(program, NO_WAITS, *((loop, turns, DTCM) for turns in (100, 100, 200)))

    assert long.cycles - short.cycles == 100 * cycles


def test_a_branch_against_its_habit_costs_eight_cycles(program):
    _, steady, with_three = costs(program, NO_WAITS, *(("tumble", 32, bits) for bits in (0x100, 0, 0x01010100)))

    assert with_three.cycles - steady.cycles == pytest.approx(3 * 8, abs=3)


@pytest.mark.parametrize(
    ("address", "divider", "flash", "ram"), [(DTCM, 1, 0, 0), (SRAM, 1, 0, 5), (SRAM, 2, 0, 10), (WEIGHTS, 1, 11, 0)]
)
def test_a_line_waits_once_for_the_memory_at_its_address(program, address, divider, flash, ram):
    reads = (("read_lines", at, 100) for at in (DTCM, DTCM, address, address))

    _, at_once, first, again = costs(program, chip(bus_divider=divider), *reads)

    assert (first.flash_waits, first.ram_waits) == (100 * flash, 100 * ram)
    assert first.cycles - at_once.cycles == pytest.approx(100 * (flash + ram), abs=100)
    assert again == at_once


@pytest.mark.parametrize(("line_bytes", "offset", "more"), [(32, 24, 0), (16, 12, 0), (16, 16, 6), (8, 24, 20)])
def test_the_rest_of_a_line_follows_as_the_flash_delivers_it(program, line_bytes, offset, more):
    *_, cost = costs(
        program, chip(line_bytes=line_bytes), *(("read_two", at, offset) for at in [DTCM] * 20 + [WEIGHTS])
    )

    assert cost.flash_waits == 11 + more


def test_a_store_waits_for_nothing_but_its_line_takes_the_bus_when_it_leaves(program):
    def after(first):
        return costs(program, chip(4), (first, DTCM, 1), (first, SRAM, 128), ("rush", SRAM + 4096, 1024))[1:]

    (_, among_clean), (stores, among_changed) = after("read_lines"), after("write_lines")

    assert stores.ram_waits == 0
    assert among_changed.ram_waits - among_clean.ram_waits == pytest.approx(128 * 4, abs=8)


def test_a_preload_hides_the_wait(program):
    _, cost = costs(program, chip(), *(("preload_lines", at, 100) for at in (DTCM, WEIGHTS)))

    assert cost.flash_waits == 11


@pytest.mark.parametrize("call", [("read_lines", WEIGHTS, 256), ("long_code",)])
def test_eight_kilobytes_stay_only_in_a_cache_that_holds_them(program, call):
    large, small = (costs(program, chip(kilobytes), call, call)[1] for kilobytes in (16, 4))

    assert large.flash_waits == 0 and 128 * 11 <= small.flash_waits <= 257 * 11


def test_emptied_caches_give_the_first_run_again(program):
    with closing(Core(program, "cortex-m7", chip())) as core:
        first, second = (core.call("read_lines", WEIGHTS, 100)[1] for _ in range(2))
        core.empty_caches()

        assert core.call("read_lines", WEIGHTS, 100)[1] == first != second
