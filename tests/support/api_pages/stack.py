"""The stack that each function of the runtime can take on a Cortex-M4, from the Arm compiler's call graphs."""

import re
import subprocess
from collections import defaultdict
from functools import cache
from pathlib import Path

from nnrig.cpus import DEFAULT_CPU
from nnrig.toolchain.build import ARM_COMPILER
from nnrig.toolchain.paths import firmware_dir, runtime_sources

LEAF_FRAME = 128
"""Allowed for a function of libc, libm or our assembly."""
LARGE_LEAVES = {"sinf": 640, "cosf": 640}
"""Newlib reduces large angles in arrays on the stack."""
_KERNEL_ENTRY = re.compile(r".*/kernels/.*:(run|check)")


def compile_runtime(folder):
    flags = [*DEFAULT_CPU.flags, "-std=c11", "-O2", "-fcallgraph-info=su", f"-I{firmware_dir() / 'include'}"]
    for source in runtime_sources():
        subprocess.run([ARM_COMPILER, *flags, "-c", source, "-o", f"{source.name}.o"], cwd=folder, check=True)


def stack_use(folder):
    """Bytes by function, over its deepest chain of calls. A private function's name starts with its file's."""
    frames, files, callees = {}, {}, defaultdict(set)
    for path in folder.glob("*.ci"):
        graph = path.read_text()
        assert "bytes (dynamic" not in graph, path.name
        for name, size in re.findall(r'title: "([^"]+)" label: "[^"]*\\n(\d+) bytes', graph):
            frames[name], files[name] = int(size), re.match(r'graph: \{ title: "([^"]+)"', graph)[1]
        for caller, callee in re.findall(r'sourcename: "([^"]+)" targetname: "([^"]+)"', graph):
            callees[caller].add(callee)
    texts = {file: Path(file).read_text() for file in set(files.values())}
    homes = {kernel: file for file, text in texts.items() for kernel in re.findall(r"NNKernel (nn_kernel_\w+) =", text)}
    called = set().union(*callees.values())
    by_pointer = {name for name in frames if ":" in name and (name not in called or _KERNEL_ENTRY.match(name))}

    def reached_by_pointer(caller, chain):
        """The core may call any kernel, and an operator those that its files name. A kernel stays in its own files."""
        file = files[caller]
        if "/kernels/" in file:
            return {name for name in by_pointer if files[name] in chain and not _KERNEL_ENTRY.match(name)} - {caller}
        named = {homes.get(kernel) for each in chain for kernel in re.findall(r"nn_kernel_\w+", texts[each])}
        reached = {name for name in by_pointer if files[name] in (named if "/operators/" in file else homes.values())}
        checks = {name for name in reached if ":check" in name}
        return checks if file.endswith("validate.c") else reached

    @cache
    def depth(name, chain=frozenset(), through=frozenset()):
        if name not in frames:
            return LARGE_LEAVES.get(name, LEAF_FRAME)
        if _KERNEL_ENTRY.match(name):
            chain, through = frozenset(), frozenset()
        chain |= {files[name]}
        direct = callees[name] - {"__indirect_call"}
        assert name not in through or name not in called, f"{name} is recursive"
        pointed = reached_by_pointer(name, chain) - through if direct != callees[name] else set()
        return frames[name] + max((depth(callee, chain, through | {name}) for callee in direct | pointed), default=0)

    return {name: depth(name) for name in frames}
