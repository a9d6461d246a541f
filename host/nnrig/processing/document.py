"""A TOML file that can say on which line a key stands, and checks its tables with pydantic."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from nnrig.errors import InputError
from nnrig.wording import listed, short_name

Place = tuple[str | int, ...]
"""The keys and indices that lead to a value."""
_Model = TypeVar("_Model", bound=BaseModel)
_MARK = "nnrig-looks-for-this"
_MOST_TRIES = 200


@dataclass(frozen=True)
class Document:
    name: str
    text: str

    def parse(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            problem = error if isinstance(error, ValueError) else "it is nested too deeply"
            raise InputError(f"{self.name} is not TOML: {problem}. {self._advice(str(error))}") from error

    def _advice(self, problem: str) -> str:
        number = re.search(r"at line (\d+)", problem)
        line = self.text.split("\n")[int(number[1]) - 1] if number else ""
        if re.search("[\u2018\u2019\u201c\u201d\u00a0\u200b]", line):
            return "That line has curly quotes or a special space: type plain ones."
        if "\\" in line:
            return "Write paths with / in place of \\."
        if "twice" in problem or "overwrite" in problem:
            return "Give each key once, and start each step with [[preprocess]] or [[postprocess]]."
        return 'Write key = "text", key = 1.5 or key = [1, 2], and start remarks with #.'

    def error(self, place: Place, message: str) -> InputError:
        line = self._line_of(place)
        return InputError(f"{self.name}{f', line {line}' if line else ''}: {message}")

    def _line_of(self, place: Place) -> int | None:
        """tomllib keeps no positions. So each word that looks like the key is renamed in turn, until the key is."""
        keys = [at for at, key in enumerate(place) if isinstance(key, str)]
        if not keys:
            return None
        parents, key = place[: keys[-1]], str(place[keys[-1]])
        for match in islice(re.finditer(rf"(?<![\w-]){re.escape(key)}(?![\w-])", self.text), _MOST_TRIES):
            try:
                table = tomllib.loads(self.text[: match.start()] + _MARK + self.text[match.end() :])
                if _MARK in _at(table, parents):
                    return self.text.count("\n", 0, match.start()) + 1
            except (ValueError, LookupError, TypeError):
                continue
        return self._line_of(parents)

    def checked(self, model: type[_Model], table: Mapping[str, Any], anchor: Place, context: object) -> _Model:
        """`anchor` is the key that tells what the table is, or nothing for the file's own keys."""
        try:
            return model.model_validate(table, context=context)
        except ValidationError as error:
            errors = error.errors()
        # A misspelt key is also a missing one. And of a union's complaints, the last is about what the user meant.
        first = min(errors, key=lambda each: each["type"] != "extra_forbidden")
        kind, inner = first["type"], _existing(table, first["loc"])
        place = (*anchor[:-1], *inner) if inner else anchor
        if kind == "extra_forbidden":
            keys = _keys_at(model, inner[:-1])
            raise self.error(
                place, f"there is no key '{short_name(str(inner[-1]))}' here. {nearest(inner[-1], keys, 'key')}"
            )
        if kind == "missing" and isinstance(first["loc"][-1], str):
            raise self.error(place, f"the key '{first['loc'][-1]}' is missing. Add it.")
        if not inner:
            raise self.error(place, first["msg"].removeprefix("Value error, "))
        about = [each for each in errors if each["loc"][0] == inner[0]]
        told = [each for each in about if not each["type"].endswith(("_type", "_parsing"))] or about
        wishes = " or ".join(dict.fromkeys(_wish(each["type"], each["msg"]) for each in told[:3]))
        key = next(key for key in reversed(inner) if isinstance(key, str))
        raise self.error(place, f"'{key}' is {short_name(repr(_at(table, inner)))}: {wishes.rstrip('.')}.")


def nearest(wrong: object, valid: Iterable[str], noun: str) -> str:
    names = list(valid)
    if not names:
        return "Remove it."
    best = difflib.get_close_matches(str(wrong)[:100].lower(), names, n=1, cutoff=0)[0]
    return f"The nearest valid {noun} is '{best}'" + f"; all are {listed(names, 40)}" * (len(names) > 1) + "."


def _wish(kind: str, message: str) -> str:
    if kind == "missing":
        return "it needs more entries"
    message = message.removeprefix("Value error, ").replace(" after validation", "").replace("valid tuple", "list")
    return re.sub(r"^(Input |Tuple |String |List )?should", "it should", message)


def _at(value: Any, place: Place) -> Any:
    for key in place:
        value = value[key]
    return value


def _existing(value: Any, location: Place) -> Place:
    """Pydantic's location, without missing keys and the names of a union's members."""
    place: list[str | int] = []
    for key in location:
        if key in (value if isinstance(value, Mapping) else range(len(value)) if isinstance(value, list) else ()):
            place.append(key)
            value = value[key]
    return tuple(place)


def _keys_at(model: type[BaseModel], place: Place) -> list[str]:
    for key in place:
        if isinstance(key, str) and key in model.model_fields:
            model = _model_in(model.model_fields[key].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
