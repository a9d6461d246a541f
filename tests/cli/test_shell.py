"""The command as a citizen of the shell: help, completion, colour and pipes."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from nnrig.cli.commands import TOPICS, load_command

NNRIG = Path(sys.executable).with_name("nnrig")
SHAPES = Path(__file__).parents[2] / "examples/shapes.tflite"
COMMANDS = [name for names in TOPICS.values() for name in names]


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    subprocess.run([NNRIG, *arguments], stderr=theirs, env=plain | {"TERM": "xterm"} | environment, check=False)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as screen:
        return screen.read(4096).decode()


def test_help_lists_every_command_and_imports_none_of_them(nnrig):
    result = nnrig("--help", PYTHONPROFILEIMPORTTIME=1)

    for name in COMMANDS:
        assert load_command(name).help.splitlines()[0] in " ".join(result.stdout.split())
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "pydantic", "cffi", "rich"}
    assert nnrig().stdout == result.stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_of_a_command_spells_out_every_option_and_gives_flags_no_value(name, capsys):
    command = load_command(name)
    command.main(["--help"], standalone_mode=False, terminal_width=80)

    printed = capsys.readouterr().out
    for option in (each for each in command.params if each.param_type_name == "option" and not each.hidden):
        assert all(spelling in printed for spelling in option.opts)
    assert "bool" not in printed and "\\[" not in printed


@pytest.mark.parametrize(("typed", "offered"), [("nnrig ver", "verify"), ("nnrig verify --tar", "--target")])
def test_the_shell_completes_commands_and_options(nnrig, typed, offered):
    result = nnrig(_NNRIG_COMPLETE="complete_bash", COMP_WORDS=typed, COMP_CWORD=typed.count(" "))

    assert result.stdout.split() == [offered]


def test_a_shell_that_describes_its_offers_gets_the_summary(nnrig):
    result = nnrig(_NNRIG_COMPLETE="complete_zsh", _TYPER_COMPLETE_ARGS="nnrig ver")

    assert f'"verify":"{load_command("verify").help[:20]}' in result.stdout


@pytest.mark.slow
def test_errors_are_red_on_a_terminal_unless_no_color_is_set():
    assert "\x1b[31merror" in on_a_terminal("inspect", "absent.tflite")
    assert on_a_terminal("inspect", "absent.tflite", NO_COLOR="1").startswith("error")


def test_output_to_a_pipe_has_no_escape_codes(nnrig):
    for arguments in (["--help"], ["inspect", SHAPES]):
        printed = nnrig(*arguments).stdout
        assert printed and "\x1b" not in printed


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["--json"]])
def test_a_reader_that_leaves_early_causes_no_complaint(more):
    with subprocess.Popen([NNRIG, "inspect", SHAPES, *more], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()

        assert process.stderr.read() == b""
