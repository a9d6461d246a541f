"""The API's tests and every family of layers, run again on a host library with ASan, UBSan and line counts."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings

from nnrig.targets import open_target
from nnrig.toolchain.build import host_compiler
from nnrig.toolchain.paths import firmware_dir, runtime_sources
from support.generated.every_family import FAMILIES, compile_options
from support.generated.families import CLAIMS, make_case
from support.symbols import declared_functions

TESTS = Path(__file__).parent.parent
API_TESTS = [
    *(f"runtime/test_{name}.py" for name in ("tensor", "context", "engine", "image", "operators", "resource")),
    "rt",
]


def run_every_family():
    """Other tests check their answers."""

    def run(builder, **options):
        native.load(builder.model(**options)).run(builder.sample())

    with open_target("native") as native:
        for family, _ in FAMILIES.values():

            @settings(max_examples=5, phases=[Phase.generate], derandomize=True, deadline=None, database=None)
            @given(family, compile_options)
            def run_family(builder, options):
                run(builder, **options)

            run_family()
        for index, claim in enumerate(CLAIMS):
            run(make_case(*claim, [0, index]))


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_every_function_is_called_and_nine_lines_in_ten_run_under_sanitizers(tmp_path):
    flags = [
        "--coverage",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        "-DNN_HOSTED",
        "-DNN_IMAGE_SYSTEM",
    ]
    sources = [path for path in runtime_sources() if path.suffix == ".c"]
    link = ["-fPIC", "-shared", "-lm", "-ldl", "-lpng", "-ljpeg", "-o", "libnnrig.so"]
    subprocess.run(
        [host_compiler(), *flags, f"-I{firmware_dir() / 'include'}", *sources, *link], cwd=tmp_path, check=True
    )
    asan = subprocess.run([host_compiler(), "-print-file-name=libasan.so"], capture_output=True, text=True, check=True)
    environment = os.environ | {
        "LD_PRELOAD": asan.stdout.strip(),
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0",
        "NNRIG_LIBRARY": str(tmp_path / "libnnrig.so"),
        "PYTHONPATH": os.pathsep.join([str(TESTS), *sys.path]),
    }

    tests = [
        "-m",
        "pytest",
        "-qx",
        "-p",
        "no:cacheprovider",
        "--capture=sys",
        "-m",
        "not slow and not renode",
        *API_TESTS,
    ]
    for arguments in (tests, [__file__]):
        subprocess.run([sys.executable, *arguments], cwd=TESTS, env=environment, check=True)

    reports = subprocess.run(["gcov", "-jt", *tmp_path.glob("*.gcda")], cwd=tmp_path, capture_output=True, check=True)
    files = [file for report in reports.stdout.splitlines() for file in json.loads(report)["files"]]
    called = {function["name"] for file in files for function in file["functions"] if function["execution_count"]}
    lines = defaultdict(bool)
    for file in files:
        for line in file["lines"]:
            lines[os.path.normpath(file["file"]), line["line_number"]] |= line["count"] > 0
    public = declared_functions()
    print(f"{sum(lines.values()):,} of {len(lines):,} lines, and {len(public & called)} of {len(public)} functions")
    assert not public - called
    assert sum(lines.values()) >= 0.9 * len(lines)


if __name__ == "__main__":
    run_every_family()
