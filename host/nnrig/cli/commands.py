"""Finds the commands: NAME is the function NAME in `cli/NAME.py`, which is imported only when it is called for."""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

from typer import Typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command

TOPICS = {
    "Models": ("check", "inspect", "quantize", "compile", "export"),
    "Running and testing": ("run", "verify", "profile", "eval", "matrix"),
    "Boards": ("setup", "boards", "flash", "push", "models", "qualify"),
    "Sharing": ("serve", "client"),
}


class Commands(TyperGroup):
    """Until one is chosen, each command is a stand-in, so that help and completion are quick."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = {name: TyperCommand(name) for names in TOPICS.values() for name in names}

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if args or ctx.resilient_parsing else ["--help"])

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """In plain text: importing what draws Typer's panels takes longer than all the rest."""
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        for topic, names in TOPICS.items():
            with formatter.section(topic):
                formatter.write_dl([(name, _summary(name)) for name in names])
        _write_parameters(self, ctx, formatter)

    def shell_complete(self, ctx: Any, incomplete: str) -> Any:
        for name, command in self.commands.items():
            command.help = _summary(name)
        return super().shell_complete(ctx, incomplete)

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
    app.command(cls=_Command)(getattr(import_module(f"nnrig.cli.{name}"), name))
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


def _summary(name: str) -> str:
    """The first line of the docstring of the command's function."""
    module = ast.parse(Path(__file__).with_name(f"{name}.py").read_bytes())
    functions = (each for each in module.body if isinstance(each, ast.FunctionDef) and each.name == name)
    return (ast.get_docstring(next(functions)) or "").partition("\n")[0]
