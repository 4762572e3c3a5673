"""TOML files that people type, checked against a pydantic model."""

import difflib
import json
import re
import tomllib
import typing
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from recon.errors import InputError
from recon.formats.guard import MAX_SETTINGS_BYTES
from recon.formats.text import read_text

SYNTAX_HINT = "Write numbers like 0.5, text in quotes, and Windows paths in 'single quotes'."

Model = TypeVar("Model", bound=BaseModel)


class StrictModel(BaseModel):
    """A table of settings, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def read_toml(path: Path, model: type[Model]) -> Model:
    return parse_toml(read_text(path, MAX_SETTINGS_BYTES), model, str(path))


def parse_toml(text: str, model: type[Model], source: str) -> Model:
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{source}: not valid TOML: {error}. {SYNTAX_HINT}") from error
    return validate(table, model, source)


def validate(table: dict[str, Any], model: type[Model], source: str) -> Model:
    """Keys may be in any letter case. Errors begin with `source`."""
    try:
        return model.model_validate(_lower_keys(table, source))
    except ValidationError as error:
        causes = "; ".join(_explain(problem, model) for problem in error.errors())
        raise InputError(f"{source}: {causes}") from error


def as_toml(value: Any) -> str:
    """TOML writes text, numbers and truth as JSON does. A path is made absolute."""
    if isinstance(value, dict):
        entries = (f"{_as_key(key)} = {as_toml(each)}" for key, each in value.items())
        return "{ " + ", ".join(entries) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    plain = str(value.absolute()) if isinstance(value, Path) else value
    return json.dumps(plain, ensure_ascii=False).replace("\x7f", "\\u007f")


def _as_key(key: object) -> str:
    return str(key) if re.fullmatch(r"[\w-]+", str(key), re.ASCII) else as_toml(str(key))


def _lower_keys(value: Any, source: str) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item, source) for item in value]
    if isinstance(value, str) and "\N{REPLACEMENT CHARACTER}" in value:
        raise InputError(f"{source}: the text {value!r} is not UTF-8. Save the file as UTF-8.")
    if not isinstance(value, dict):
        return value
    lowered = {}
    for key, item in value.items():
        if key.lower() in lowered:
            raise InputError(f"{source}: the key {key} is given twice")
        lowered[key.lower()] = _lower_keys(item, source)
    return lowered


def _explain(problem: ErrorDetails, model: type[BaseModel]) -> str:
    place = problem["loc"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
    if problem["type"] == "missing":
        return f"{key} is missing"
    if problem["type"] == "extra_forbidden":
        allowed = sorted(_keys_at(model, place[:-1]))
        close = difflib.get_close_matches(str(place[-1]), allowed, n=1)
        hint = f" (did you mean {close[0]}?)" if close else ""
        return f"unknown key {key}{hint}. Allowed there: {', '.join(allowed)}"
    cause = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], dict):
        return f"{key}: {cause}" if key else cause
    return f"{key} = {problem['input']!r}: {cause}"


def _keys_at(annotation: Any, place: tuple[int | str, ...]) -> set[str]:
    """The keys of the table that `place` leads to, through fields, lists, dicts and unions."""
    if typing.get_origin(annotation) or not isinstance(annotation, type):
        return set().union(*(_keys_at(inner, place) for inner in typing.get_args(annotation)))
    if not issubclass(annotation, BaseModel):
        return set()
    fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
    for depth, part in enumerate(place):
        if isinstance(part, str) and part in fields:
            return _keys_at(fields[part].annotation, place[depth + 1 :])
    return set(fields)
