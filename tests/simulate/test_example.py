"""The example product as it stands, and the page that leads through it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
from bs4 import BeautifulSoup

from manual import blocks, commands
from simulate import APP, EXAMPLES, KEYWORDS, YES, build_example
from support.campaign import CAMPAIGN

pytestmark = pytest.mark.renode
BOARDS = ("nrf52840-dk", "nucleo-f429zi", "nucleo-h743zi")
"""Outside a campaign, each of the three tests that hear "yes" takes one."""


def without_times(text):
    return re.sub(r"\d+\.\d+", "", " ".join(text.split()))


@pytest.mark.long
def test_the_commands_of_its_page_succeed_and_give_reports(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    lines = [line for line in commands("simulating.md") if "FREERTOS" not in line]

    said = []
    for line in lines:
        result = subprocess.run(
            line, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, f"{line}\n{result.stdout}\n{result.stderr}"
        said += result.stdout.splitlines()

    for page in ("simulating.md", "README.md"):
        shown = blocks(page, "console")[0].replace("app.elf", "nrf52840-dk.elf").splitlines()
        assert all(without_times(line) in without_times("\n".join(said)) for line in shown if not line.startswith("$"))
    assert {line.split()[0] for line in lines} == {"make", "nnrig", "pytest", "robot"}
    assert ElementTree.parse(tmp_path / "build/keywords.xml").getroot().attrib.items() >= {
        ("tests", "1"),
        ("failures", "0"),
    }
    page = BeautifulSoup((tmp_path / "build/keywords.html").read_text(), "html.parser")
    lanes = {lane["aria-label"]: lane for lane in page.select(".lanes svg")}
    assert list(lanes) == ["microphone", "keywords.toml", "led1", "console"]
    assert [word.text for word in lanes["keywords.toml"].select("text")] == ["yes", "other", "quiet"]
    assert len(lanes["keywords.toml"].select("rect")) == 8 and "heard yes" in page.pre.text


def heard_yes(nnrig, elf, board):
    result = nnrig(
        "simulate", elf, "-p", board, "-m", APP, "--feed", f"microphone={YES}", "--for", 1.6, "--max-lost", 0, "--json"
    )
    report = json.loads(result.stdout)
    assert result.returncode == 0, report["summary"]
    assert report["console"] == "listening\nheard yes\n"
    assert [(x["window"], x["label"], x["compared"]) for x in report["inferences"]] == [
        (at / 4, "yes", True) for at in range(3)
    ]
    return report


@pytest.mark.parametrize("board", BOARDS if CAMPAIGN else BOARDS[1:2])
def test_it_hears_yes_on_bare_metal(nnrig, board, tmp_path):
    elf = build_example(board, tmp_path)

    report = heard_yes(nnrig, elf, board)

    estimate = json.loads(nnrig("profile", APP, "--board", board, "--json").stdout)["estimate"]["milliseconds"]
    assert report["models"][0]["latency"] == pytest.approx(estimate / 1000, rel=0.02)
    if board == "nucleo-f429zi":
        assert heard_yes(nnrig, elf, board) == report


@pytest.mark.corpus
@pytest.mark.parametrize("board", BOARDS if CAMPAIGN else BOARDS[2:])
def test_it_hears_yes_under_freertos(nnrig, board, corpus, tmp_path):
    report = heard_yes(nnrig, build_example(board, tmp_path, freertos=corpus.parent / "outside/freertos"), board)

    stacks = {each["name"]: each for each in report["stacks"]}
    assert set(stacks) == {"listen", "feed_watchdog", "prvIdleTask", "main"}
    assert stacks["listen"]["size"] == pytest.approx(2048, abs=8) and 300 < stacks["listen"]["used"] < 1000


def test_a_failing_check_fails_the_test_that_asked_for_none_and_no_port_is_open(tmp_path, idle):
    (tmp_path / "test_it.py").write_text(
        "import psutil\n"
        "def test_it(simulate):\n"
        f"    simulate({str(idle())!r}, 'nrf52840-dk', max_stack=0, max_load=0).run_for(0.01)\n"
        "    [renode] = psutil.Process().children()\n"
        "    assert not renode.net_connections('all') and not psutil.Process().net_connections()\n"
    )

    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True, check=False
    )

    assert re.search(r"CheckError: idle0.elf on nrf52840-dk failed.*over the budget", result.stdout), result.stdout
    assert "1 failed in" in result.stdout and list(tmp_path.glob("build/nnrig/*.html"))
    assert not [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(str(tmp_path))]


@pytest.mark.parametrize("source", ["main.c", "listener.c", *(f"boards/{board}.c" for board in BOARDS)])
def test_its_sources_have_no_warnings(source, tmp_path):
    (tmp_path / "model.h").write_text('#include "nnrig.h"\nNNContext *model_init(void);\n')
    folders = [tmp_path, *(EXAMPLES.parent / "firmware" / name for name in ("include", "agent", "startup"))]
    flags = ["-mcpu=cortex-m4", "-std=c11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]

    subprocess.run(["arm-none-eabi-gcc", *flags, *(f"-I{each}" for each in folders), KEYWORDS / source], check=True)
