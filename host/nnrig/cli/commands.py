"""Finds the commands: NAME is the function NAME in `cli/NAME.py`, which is imported only when it is called for."""

from importlib import import_module
from inspect import getdoc
from typing import Any

from typer import Typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command

TOPICS = {
    "Models": {
        "check": "List all that keeps a model from running, and say whether it fits a board.",
        "inspect": "Show a model's inputs, outputs and layers, and the memory that it needs once compiled.",
        "quantize": "Turn a float model into an integer one of the same format, and say what error each layer adds.",
        "compile": "Compile a model to a .nnm file, migrate an old one, or change one's labels and resources.",
        "export": "Write a model and the kernels that it uses as C sources, for your own firmware.",
    },
    "Running and testing": {
        "run": "Run an app on files and print its answers, or a model on the arrays of --input.",
        "verify": "Compare every layer with the reference, or replay a .repro; if a layer differs, say where and why.",
        "profile": "Measure each layer's time, RAM and flash; exit with 1 if a budget is missed.",
        "eval": "Measure a classifier's accuracy on a labelled set; exit with 1 if a goal is missed.",
        "simulate": "Run your own firmware with recorded sensors, and check each inference and its input.",
        "matrix": "Verify many models on many targets in parallel; exit with the worst status of all.",
    },
    "Boards": {
        "setup": "Install what is missing: Renode, the C compilers and OpenOCD.",
        "renode": "Start the Renode that `nnrig setup` installed, with arguments of your own.",
        "boards": "List the boards that nnrig knows, and those that are attached or simulated.",
        "flash": "Build the firmware, program and verify it, and migrate the board's stored models.",
        "push": "Compile a model and make it the one that a board boots with. An interrupted push resumes.",
        "models": "List or erase the models in a board's flash.",
        "qualify": "Check that a board's link, RAM, flash, counter, fault reports and watchdog work.",
    },
    "Sharing": {
        "serve": "Share a target over HTTP.",
        "client": "Upload a model to a server, run it, or list its layers.",
    },
}
"""A command's help starts with its line here, and goes on with its function's docstring."""
_SUMMARIES = {name: summary for commands in TOPICS.values() for name, summary in commands.items()}


class Commands(TyperGroup):
    """Until one is chosen, each command is a stand-in, so that help and completion are quick."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = {name: TyperCommand(name, help=summary) for name, summary in _SUMMARIES.items()}

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if args or ctx.resilient_parsing else ["--help"])

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """In plain text: importing what draws Typer's panels takes longer than all the rest."""
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        for topic, commands in TOPICS.items():
            with formatter.section(topic):
                formatter.write_dl(list(commands.items()))
        _write_parameters(self, ctx, formatter)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in self.commands:
            self.commands[args[0]] = load_command(args[0])
        return super().resolve_command(ctx, args)


class _Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        """In plain text: Typer's panels cut long names short, and show flags as if they took a value."""
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        _write_parameters(self, ctx, formatter)


def load_command(name: str) -> Any:
    app = Typer(add_completion=False, rich_markup_mode=None)
    function = getattr(import_module(f"nnrig.cli.{name}"), name)
    app.command(cls=_Command, help=f"{_SUMMARIES[name]}\n\n{getdoc(function) or ''}".strip())(function)
    return get_command(app)


def _write_parameters(command: Any, ctx: Any, formatter: Any) -> None:
    sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
    for each in command.get_params(ctx):
        row = each.get_help_record(ctx)
        if row and each.param_type_name == "argument":
            sections["Arguments"].append((row[0].split()[0], row[1]))  # Without its Python type.
        elif row:
            sections.setdefault(getattr(each, "rich_help_panel", None) or "Options", []).append(row)
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)
