"""What watching costs a simulation in time, and how its memory grows: `simulate.py [LONG_SECONDS]`."""

import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import soundfile

import nnrig

BOARD, SHORT, ROUNDS = "nrf52840-dk", 10, 3
EXAMPLE = Path(__file__).parents[1] / "examples/keywords"
NNRIG = Path(sys.executable).with_name("nnrig")


def seconds_to_run(elf: Path, sound: Path, is_watched: bool) -> float:
    """Without Renode's start. Unwatched, no kernel is hooked."""
    with patch("nnrig.checks.simulate.held.files_in", return_value=[]) if not is_watched else nullcontext():
        simulation = nnrig.Simulation(elf, BOARD, [EXAMPLE / "keywords.toml"] * is_watched)
    with simulation:
        simulation.feed("microphone", sound)
        began = time.perf_counter()
        simulation.run_for(SHORT)
        return time.perf_counter() - began


def peak_mebibytes(elf: Path, sound: Path, seconds: int) -> str:
    command = [NNRIG, "simulate", elf, "-p", BOARD, "-m", EXAMPLE / "keywords.toml", "--feed", f"microphone={sound}"]
    process, peaks, began = psutil.Popen([*command, "--for", str(seconds)], stdout=subprocess.DEVNULL), {}, time.time()
    while process.poll() is None:
        try:
            for each in (process, *process.children()):
                peaks[each.name()] = max(peaks.get(each.name(), 0), each.memory_info().rss)
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    assert process.returncode == 0
    return (
        f"{', '.join(f'{name} {size / 2**20:.0f} MiB' for name, size in peaks.items())}, in {time.time() - began:.0f} s"
    )


def main(long: str = "600") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make = ["make", "-sf", str(EXAMPLE / "Makefile"), f"BOARD={BOARD}", f"OUTPUT={folder}", f"NNRIG={NNRIG}"]
        subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
        elf, (word, rate) = folder / f"{BOARD}.elf", soundfile.read(EXAMPLE / "yes.wav")
        for seconds in (SHORT, int(long)):  # with noise, so that no two windows are the same
            noise = np.random.default_rng(0).normal(0, 0.002, seconds * rate)
            soundfile.write(folder / f"{seconds}.wav", np.resize(word, len(noise)) + noise, rate)
        times = [min(seconds_to_run(elf, folder / f"{SHORT}.wav", x) for _ in range(ROUNDS)) for x in (False, True)]
        print(f"{SHORT} s take {times[0]:.2f} s unwatched and {times[1]:.2f} s watched: {times[1] / times[0]:.2f}x")
        for seconds in (SHORT, int(long)):
            print(f"{seconds} s of sound: {peak_mebibytes(elf, folder / f'{seconds}.wav', seconds)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
