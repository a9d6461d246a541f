"""Snippets take the cycles on a Cortex-M4 that are worked out from Arm's and ST's manuals."""

from contextlib import closing

import pytest

from nnrig.boards.board import FlashTiming, Timing
from nnrig.cpus import DEFAULT_CPU
from nnrig.emulator.core import NO_WAITS, Core
from nnrig.errors import TargetError, UnsupportedError
from support.snippets import assemble

RAM, WEIGHTS = 0x20020000, 0x08100000
RETURN = 3
"""The cycles of `bx lr`."""

# Each is called with r0 and r1 pointing into RAM, r2 = 0 and r3 = 1. Then come its instructions and its cycles.
SNIPPETS = {
    "arithmetic": ("add r0, r1; smlad r0, r1, r2, r0; smmlar r0, r1, r2, r0; ssat r0, #8, r0", 4, 4),
    "a load": ("ldr r2, [r0]", 1, 2),
    "three loads in a row": ("ldr r3, [r0, r2]; ldr r2, [r1]; ldr r1, [r0, #4]", 3, 4),
    "loads apart": ("ldr r3, [r0]; nop; ldr r2, [r1]", 3, 5),
    "a load through a loaded pointer": ("str r1, [r0]; ldr r2, [r0]; ldr r2, [r2]", 3, 5),
    "a load and a store": ("ldr r3, [r0, r2]; str r3, [r1, #20]", 2, 3),
    "a load and an indexed store": ("ldr r3, [r0, r2]; str r0, [r1, r2]", 2, 3),
    "an indexed store": ("str r0, [r1, r2]", 1, 2),
    "an address just computed": ("adds r0, #4; ldr r2, [r0]", 2, 4),
    "double words": ("ldrd r2, r3, [r0]; strd r2, r3, [r1]", 2, 6),
    "many words": ("push {r4-r7}; pop {r4-r7}; ldmia r0!, {r1-r3}", 3, 14),
    "a word at an even address": ("ldr r2, [r0, #2]", 1, 3),
    "a word at an odd address": ("ldr r2, [r0, r3]", 1, 4),
    "a scaled index": ("ldr r2, [r0, r3, lsl #2]", 1, 2),
    "a word before its pointer moves": ("ldr r2, [r0], #1", 1, 2),
    "a word after its pointer moves": ("ldr r2, [r0, #-1]!", 1, 4),
    "an odd halfword and an odd byte": ("ldrsh r2, [r0, #1]; nop; ldrb r2, [r0, #1]", 3, 6),
    "a loop of three turns": ("movs r2, #3; 1: subs r2, #1; bne 1b", 7, 9),
    "a branch to a straddling instruction": ("b 1f; nop; nop; 1: add.w r0, r0, #1", 2, 4),
    "a table branch": ("tbb [pc, r2]; .byte 2, 2; nop; nop", 2, 7),
    "failed conditions": ("cmp r2, #1; itte eq; ldreq r2, [r0]; ldreq.w r3, [r0]; movne r2, #1", 5, 4),
    "a failed condition that ends its block": ("cmp.w r2, #0; ite eq; ldreq r2, [r0]; ldrne r3, [r0]", 4, 5),
    "the quickest division": ("udiv r0, r2, r1", 1, 2),
    "the slowest division": ("mvn r0, #0x80000000; sdiv r0, r0, r3", 2, 13),
    "independent float sums": ("vadd.f32 s0, s1, s2; vmul.f32 s3, s1, s2", 2, 2),
    "a float result used at once": ("vadd.f32 s0, s1, s2; vmul.f32 s3, s0, s2", 2, 3),
    "float MACs into one sum": ("vfma.f32 s0, s1, s2; vmla.f32 s0, s3, s4", 2, 6),
    "float loads": ("vldr s0, [r0]; nop; vldr d1, [r0]; vldmia r0!, {s4-s7}; vpush {d8}; vpop {d8}", 6, 17),
    "a float division beside integers": ("vdiv.f32 s0, s1, s2; adds r0, #1; adds r0, #1; vneg.f32 s0, s0", 4, 15),
}
OTHERS = {
    "sum_words": "1: ldr r2, [r0], #4; subs r1, #1; bne 1b",
    "long_code": ".rept 400; add.w r0, r0, #1; .endr",
    "deep_stack": "push {r4, lr}; vpush {d8}; sub sp, #100; str r0, [sp, #-4]!; add sp, #104; vpop {d8}; pop {r4, lr}",
    "for_ever": "1: b 1b",
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    bodies = {f"snippet{at}": code for at, (code, _, _) in enumerate(SNIPPETS.values())} | OTHERS
    return assemble(tmp_path_factory.mktemp("snippets"), DEFAULT_CPU, bodies)


def costs(program, flash, *calls):
    with closing(Core(program, "cortex-m4", Timing(megahertz=1, flash=flash))) as core:
        return [core.call(*call, limit=10_000)[1] for call in calls]


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_takes_what_the_manual_says(program, name):
    [cost] = costs(program, NO_WAITS.flash, (f"snippet{list(SNIPPETS).index(name)}", RAM, RAM + 64, 0, 1))

    assert (cost.instructions - 1, cost.cycles - RETURN) == SNIPPETS[name][1:]


@pytest.mark.parametrize(("lines", "words", "misses"), [(8, 32, 0), (8, 36, 9), (0, 32, 32)])
def test_data_waits_for_each_line_that_its_cache_has_dropped(program, lines, words, misses):
    flash = FlashTiming(wait_states=5, line_bytes=16, code_cache_lines=64, data_cache_lines=lines)

    *_, again, in_ram = costs(program, flash, *(("sum_words", at, words) for at in (RAM, WEIGHTS, WEIGHTS, RAM)))

    assert again.cycles - in_ram.cycles == again.flash_waits == 5 * misses


def test_code_runs_at_full_speed_only_from_a_cache_that_holds_it(program):
    def second_run(**figures):
        flash = FlashTiming(wait_states=5, line_bytes=16, **figures)
        return costs(program, flash, ("long_code",), ("long_code",))[1].cycles

    assert second_run(code_cache_lines=128) == 400 + RETURN
    # With prefetch, the flash is never idle: each of the 101 lines takes its six cycles.
    assert second_run(code_cache_lines=64, prefetch=True) == pytest.approx(101 * 6, abs=12)
    assert second_run(code_cache_lines=64) > second_run(code_cache_lines=64, prefetch=True)


def test_the_deepest_stack_counts_room_that_is_never_written(program):
    assert costs(program, NO_WAITS.flash, ("deep_stack",))[0].stack == 8 + 8 + 100 + 4


def test_a_call_ends_at_its_limit(program):
    with pytest.raises(UnsupportedError, match="more than 500,000,000 instructions"):
        costs(program, NO_WAITS.flash, ("for_ever",))


def test_a_stray_access_names_its_function(program):
    with pytest.raises(TargetError, match=r"in sum_words\(\).*Invalid memory read"):
        costs(program, NO_WAITS.flash, ("sum_words", 0x60000000, 1))
