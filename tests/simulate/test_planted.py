"""Faults planted in the example product. `make planted-faults` tries them all, and `make test` a few."""

import json
import re

import numpy as np
import pytest
import soundfile

from simulate import APP, YES, build_example
from support.campaign import CAMPAIGN

NRF, F4, H7 = "nrf52840-dk", "nucleo-f429zi", "nucleo-h743zi"
SAMPLE = "= samples[i * stride];"
LISTEN = "        listener_listen();\n"
ON_SOUND = "{ listener_add(samples, stride); }"
LATE = (
    ("main.c", "void on_sound(", "static const int16_t *volatile block;\nvoid on_sound("),
    ("main.c", ON_SOUND, "{ block = samples, (void)stride; }"),
    ("main.c", LISTEN, "if (block) listener_add(block, 1), block = 0;\n" + LISTEN),
    (
        "listener.c",
        "    int32_t word = best",
        "for (volatile int i = 0; i < 300000; i++) continue;\nint32_t word = best",
    ),
)
SPOILER = (
    "int16_t *volatile spare;\n__attribute__((noinline)) void log_level(void) {"
    " for (int i = 0; spare && i < 16000; i += 9) spare[i] = 9999; }\n"
    "bool listener_start("
)
KEEP_POINTER = ("listener.c", "    nn_tensor_unmap(input);", "nn_tensor_unmap(input), spare = pcm;")
FORGET_POINTER = ("listener.c", "    int32_t word = best", "spare = 0;\nint32_t word = best")

# By name: the board, the edits, the cause, and what the message says.
FAULTS = {
    "bytes swapped": (
        F4,
        [("listener.c", SAMPLE, "= __builtin_bswap16(samples[i * stride]);")],
        "byte order",
        "swapped",
    ),
    "halved": (H7, [("listener.c", SAMPLE, "= samples[i * stride] / 2;")], "scale", r"0\.5 times"),
    "offset": (NRF, [("listener.c", SAMPLE, "= samples[i * stride] + 1024;")], "offset", r"\+0\.031"),
    "unsigned": (NRF, [("listener.c", SAMPLE, "= samples[i * stride] ^ 0x8000;")], "offset", "unsigned"),
    "other slot": (F4, [(f"boards/{F4}.c", "FULL][0], 2", "FULL][0] + 1, 2")], "channels", "channel 2"),
    "both slots as one": (F4, [(f"boards/{F4}.c", "FULL][0], 2", "FULL][0], 1")], "rate", "repeated"),
    "clock too fast": (NRF, [(f"boards/{NRF}.c", "PDM_RATIO = 1;", "PDM_RATIO = 0;")], "rate", "20,000 Hz"),
    "divider too large": (H7, [(f"boards/{H7}.c", "= 20 << 20", "= 22 << 20")], "rate", "14,545 Hz"),
    "blocks lost during a run": (NRF, LATE, "lost", r"\d+ samples lost"),
    "same half twice": (H7, [(f"boards/{H7}.c", "[flags == FULL]", "[0]")], "repeated", r"\d+ samples repeated"),
    "ring not unrolled": (
        NRF,
        [("listener.c", "RING = WINDOW + HOP", "RING = WINDOW"), ("listener.c", "(end - WINDOW) % RING", "end * 0")],
        "repeated",
        "ring buffer",
    ),
    "interrupt writes the arena": (
        NRF,
        [
            ("listener.c", "bool listener_start(", SPOILER),
            KEEP_POINTER,
            FORGET_POINTER,
            ("listener.c", "    written = written +", "log_level();\nwritten = written +"),
        ],
        "overwritten",
        r"first at layer 0 .* log_level\(\).* in the handler of interrupt 29",
    ),
    "task writes the arena": (
        F4,
        [
            ("listener.c", "bool listener_start(", SPOILER),
            KEEP_POINTER,
            FORGET_POINTER,
            (
                "freertos/main.c",
                "vTaskDelay(pdMS_TO_TICKS(10));",
                "void log_level(void);\nlog_level();\nvTaskDelay(3);",
            ),
        ],
        "overwritten",
        r"first at layer 0 .* log_level\(\)",
    ),
    "task's stack too small": (
        NRF,
        [("freertos/main.c", "LISTENER_WORDS = 512", "LISTENER_WORDS = 80")],
        "stack overflow",
        "stack of listen",
    ),
    "another model": (
        NRF,
        [("keywords.toml", "log_offset = 0.1", "log_offset = 0.001")],
        "other model",
        "from layer 0",
    ),
    "model never runs": (NRF, [("listener.c", "end < WINDOW ||", "end < 3 * WINDOW ||")], "never ran", "never ran"),
    "undefined instruction": (
        F4,
        [("listener.c", "times_heard++;", "__builtin_trap();")],
        "fault",
        r"undefined instruction\) in listener_listen\(\) at listener.c",
    ),
    "waits for ever": (
        H7,
        [(f"boards/{H7}.c", "core_wait(&RCC_CR, BIT(27), BIT(27), 1000000);", "while (!(RCC_CR & BIT(29))) continue;")],
        "hang",
        r"start_audio_clock\(\)",
    ),
    "asserts while the microphone runs": (
        NRF,
        [("listener.c", "times_heard++;", "for (;;) continue;")],
        "hang",
        r"listener_listen\(\)",
    ),
    "microphone dead": (
        H7,
        [("listener.c", SAMPLE, "= samples[i * stride] & 0;")],
        "input",
        "the same in every sample",
    ),
    "watchdog not fed": (NRF, [("main.c", "        core_feed_watchdog();\n", "")], "reset", "reset 1 time"),
    "buffer beyond the DMA": (
        H7,
        [(f"boards/{H7}.c", '__attribute__((section(".dma"))) ', "")],
        "dma",
        "cannot reach 0x200",
    ),
}
IN_CI = ("blocks lost during a run", "interrupt writes the arena")
"""test_runs.py has a fault and a hang."""


def _case(name):
    needs_kernel = any("freertos" in file for file, _, _ in FAULTS[name][1])
    return pytest.param(name, marks=[pytest.mark.corpus] * needs_kernel)


@pytest.mark.renode
@pytest.mark.parametrize("name", [_case(name) for name in (FAULTS if CAMPAIGN else IN_CI)])
def test_a_planted_fault_fails_with_its_cause(name, nnrig, tmp_path, request):
    board, edits, cause, words = FAULTS[name]
    has_kernel = request.node.get_closest_marker("corpus")
    elf = build_example(
        board, tmp_path, edits, has_kernel and request.getfixturevalue("corpus").parent / "outside/freertos"
    )
    sound, rate = soundfile.read(YES)
    left = np.tile(sound[rate // 3 :][: rate * 3 // 4], 4)
    is_stereo = name == "other slot"
    soundfile.write(tmp_path / "yes.wav", np.column_stack([left, left[::-1]]) if is_stereo else left, rate)
    app = tmp_path / "app.toml"
    app.write_text(
        APP.read_text()
        .replace("rate = 16000", "rate = 16000\nchannel = 1")
        .replace('"keywords.', '"keywords/keywords.')
    )

    seconds = {"reset": 7, "hang": 2.5}.get(cause, 1.7)
    result = nnrig("simulate", elf, "-p", board, "-m", app, "--feed", "microphone=yes.wav", "--for", seconds, "--json")

    report = json.loads(result.stdout)
    problems = [each for each in report["problems"] if each["cause"] == cause]
    print(report["summary"])
    assert result.returncode == 1 and problems and re.search(words, problems[0]["text"])
    assert problems[0] == report["problems"][0]
    if cause == "lost":
        assert report["feeds"][0]["lost"] >= 250
