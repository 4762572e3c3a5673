"""TOML files that people type, checked against a pydantic model."""

import difflib
import tomllib
import typing
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from recon.errors import InputError

MAX_BYTES = 1_000_000

Model = TypeVar("Model", bound=BaseModel)


class StrictModel(BaseModel):
    """A table of settings, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def read_toml(path: Path, model: type[Model]) -> Model:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES:,} bytes, the limit for a TOML file")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
    return parse_toml(text, model, str(path))


def parse_toml(text: str, model: type[Model], source: str) -> Model:
    """Keys may be in any letter case. Errors begin with `source`."""
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source}: not valid TOML: {error}") from error
    try:
        return model.model_validate(_lower_keys(table, source))
    except ValidationError as error:
        causes = "; ".join(_explain(problem, model) for problem in error.errors())
        raise InputError(f"{source}: {causes}") from error


def _lower_keys(value: Any, source: str) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item, source) for item in value]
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
