"""`nnrig inspect --why`: the kernels that could run each layer, and what the compiler took them to cost."""

from itertools import zip_longest
from typing import Any

from nnrig.cli.console import out
from nnrig.cli.tables import print_table
from nnrig.compiler import Compilation
from nnrig.errors import InputError
from nnrig.graph import Graph
from nnrig.targets import Model
from nnrig.wording import layer_label

_RULES = {
    "speed": "the fastest",
    "ram": "of those within 10% of the fastest, the one that needs least RAM",
    "flash": "the fastest, or one that stores less, whichever takes less flash with its share of the code",
}


def choices_of(model: Model, cpu: str) -> list[dict[str, Any]]:
    if not isinstance(model.source, Graph):
        raise InputError(f"A compiled file does not say why. Give its source model, {model.name}, or drop --why.")
    choice = Compilation(model.graphs or [model.source], cpu, model.options).choose()
    return [
        {
            "layers": [node.name for node in group.nodes],
            "goal": choice.optimize,
            "candidates": [
                {
                    "kernel": each.label,
                    "chosen": each is choice.selection[group],
                    "cycles": round(each.cycles),
                    "ram": each.ram,
                    "flash": each.flash,
                    "code": sum(kernel.code for kernel in each.kernels),
                }
                for each in group.candidates
            ],
            "refused": [{"kernel": kernel.label, "reason": reason} for kernel, reason in group.refusals],
        }
        for group in choice.profiles[model.profile]
        if choice.selection[group].steps
    ]


def print_choices(choices: list[dict[str, Any]]) -> None:
    rows = []
    for choice in choices:
        lines = [
            (each["kernel"], each["cycles"], each["ram"], each["flash"], each["code"], "chosen" * each["chosen"])
            for each in choice["candidates"]
        ]
        lines += [(each["kernel"], "", "", "", "", f"cannot: {each['reason']}") for each in choice["refused"]]
        names = [f"{'+ ' * (at > 0)}{layer_label(name)}" for at, name in enumerate(choice["layers"])]
        rows += [(name or "", *(line or [""] * 6)) for name, line in zip_longest(names, lines)]
    print_table(("layer", "kernel", "cycles", "RAM", "flash", "code", ""), rows)
    if choices:
        out.print(
            f"\nEach layer gets {_RULES[choices[0]['goal']]}. It gets another to lower the peak of RAM, to keep within "
            "a budget, to share weights between shape profiles, or to spare a kernel that gains little, or one that is "
            "large beside 4-bit weights. These cycles are rough: `nnrig profile` measures."
        )
