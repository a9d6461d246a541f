"""Counts instructions and modelled cycles on the emulator. `make counts` runs this file, to store them."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from nnrig.boards.board import find_board
from nnrig.compiler import CompileOptions
from nnrig.emulator.device import EmulatedDevice
from nnrig.targets import Model
from nnrig.targets.compiled import DeviceTarget
from nnrig.toolchain.build import ARM_COMPILER
from performance.models import GENERATED, MLPERF_TINY, generated

FILE = Path(__file__).with_name("counts.json")
GOALS = ("speed", "ram", "flash")
M4, M7 = "nucleo-f429zi", "nucleo-h743zi"

device = cache(EmulatedDevice)


@cache
def device_of(board):
    settings = find_board(board).settings
    return EmulatedDevice(settings.cpu, settings.timing)


@cache
def compiler():
    return subprocess.run([ARM_COMPILER, "-dumpversion"], capture_output=True, text=True, check=True).stdout.strip()


def _model_and_inputs(name, optimize):
    if name in GENERATED:
        builder = generated(name)
        return builder.model(optimize=optimize), builder.sample()
    folder = Path(os.environ["NNRIG_CORPUS"]) / name
    model = Model.read(folder / "model.tflite", CompileOptions(optimize))
    return model, [np.load(folder / "vectors.npz")["input_0"][0]]


def _cost(name, optimize, board):
    model, inputs = _model_and_inputs(name, optimize)
    DeviceTarget(board, device_of(board)).load(model).run(inputs)
    return device_of(board).cost


@cache
def counts(name):
    """By goal and measure, as in "speed: M4 cycles"."""
    found = {}
    for goal in GOALS:
        on_m4 = _cost(name, goal, M4)
        found |= {f"{goal}: M4 instructions": on_m4.instructions, f"{goal}: M4 cycles": on_m4.cycles}
        if name in GENERATED or goal == "speed":
            found[f"{goal}: M7 cycles"] = _cost(name, goal, M7).cycles
    return found


def stored():
    return json.loads(FILE.read_text())


if __name__ == "__main__":
    names = [*GENERATED, *(MLPERF_TINY if os.environ.get("NNRIG_CORPUS") else ())]
    old = stored()["counts"] if FILE.exists() else {}
    new = {name: counts(name) for name in names}
    for name in names:
        for measure, now in new[name].items():
            if (before := old.get(name, {}).get(measure, now)) != now:
                print(f"{name}, for {measure}: {before:,} to {now:,} ({now / before - 1:+.1%})")
    kept = {name: old[name] for name in MLPERF_TINY if name in old} | new
    FILE.write_text(json.dumps({"version": 2, "compiler": compiler(), "counts": kept}, indent=2, sort_keys=True) + "\n")
