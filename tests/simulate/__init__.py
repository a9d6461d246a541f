"""Firmware and files for the tests of `nnrig simulate`."""

import shutil
import subprocess
from pathlib import Path

import numpy as np

from nnrig.boards.board import find_board
from nnrig.boards.firmware import build_firmware
from nnrig.compiler.export import export
from nnrig.quantizer.tflite.writer import Operator, Tensor, constant, write_model
from nnrig.targets import Model

EXAMPLES = Path(__file__).parents[2] / "examples"
KEYWORDS = EXAMPLES / "keywords"
APP, YES = KEYWORDS / "keywords.toml", KEYWORDS / "yes.wav"
FIRMWARE = Path(__file__).with_name("firmware")


def build_example(board, folder, edits=(), freertos=None):
    """As its Makefile does. Each edit is a file of the example, a text in it, and what to put there."""
    source = shutil.copytree(KEYWORDS, folder / "keywords")
    for name, old, new in edits:
        text = (source / name).read_text()
        assert text.count(old) == 1, f"{name} no longer has {old}"
        (source / name).write_text(text.replace(old, new))
    cpu = find_board(board).settings.cpu
    export(Model.read(source / APP.name).compile(cpu).file, folder / "model")
    sources, folders = [source / "listener.c", source / f"boards/{board}.c", source / "main.c"], []
    if freertos:
        port = freertos / "portable/GCC" / ("ARM_CM7/r0p1" if cpu == "cortex-m7" else "ARM_CM4F")
        sources[2:] = source / "freertos/main.c", freertos / "tasks.c", freertos / "list.c", port / "port.c"
        folders = [source, source / "freertos", freertos / "include", port]
    return Path(shutil.copy(build_firmware(find_board(board), sources, folders, export=folder / "model").elf, folder))


def link(output, sources, *flags, flash=0):
    """With none of nnrig's startup code or build, as a user's own would be."""
    cpu = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-g", "-Wall", "-Wextra", "-Werror"]
    script = ["-nostartfiles", f"-T{FIRMWARE / 'link.ld'}", f"-Wl,--gc-sections,--defsym=FLASH={flash}"]
    sources = [FIRMWARE / "start.c", *sources]
    subprocess.run(["arm-none-eabi-gcc", *cpu, *flags, *script, *sources, "-lm", "-o", output], check=True)
    return output


def dense_model(path, shape, scale=None, seed=0):
    """Of floats; or with a scale, of int8."""
    weights = np.random.default_rng(seed).integers(-100, 100, (3, np.prod(shape)))
    if scale:
        given, result = Tensor("x", (1, *shape), "int8", scale, 0), Tensor("y", (1, 3), "int8", 50 * scale, 0)
        operands = [constant("w", weights.astype(np.int8), 0.01), constant("b", np.zeros(3, np.int32), 0.01 * scale)]
    else:
        given, result = Tensor("x", (1, *shape), "float32"), Tensor("y", (1, 3), "float32")
        operands = [constant("w", weights.astype(np.float32) / 100), constant("b", np.zeros(3, np.float32))]
    layer = Operator("FULLY_CONNECTED", [given, *operands], [result], "FullyConnectedOptions")
    path.write_bytes(write_model([given], [layer], [result]))
    return path


def motion(rows, channels=3, seed=0):
    """A smooth random walk, with gravity on the last axis."""
    steps = np.random.default_rng(seed).normal(0, 0.02, (rows + 4, channels))
    smooth = sum(steps[at : at + rows] for at in range(5))
    return np.round(np.sin(np.cumsum(smooth, axis=0)) * 0.8 + (np.arange(channels) == channels - 1), 4)


def save_csv(path, values, header="x,y,z"):
    np.savetxt(path, values, "%.6g", ",", header=header, comments="")
    return path
