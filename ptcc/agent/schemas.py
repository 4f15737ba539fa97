"""Holds an answer to the whole of a JSON Schema, of which a signature keeps only the types."""

import json
from collections.abc import Iterator
from contextvars import Context
from itertools import islice
from typing import Any, Final

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from ptc_runtime import Failure, Limits
from ptc_runtime.budget.meter import METER, Meter
from ptc_runtime.errors import Stop
from ptc_runtime.text.regexes import compile_regex
from ptcc.agent.templates import as_json

_MOST_PROBLEMS: Final = 10
_LONGEST_PROBLEM: Final = 200


class Schema:
    def __init__(self, schema: dict[str, Any], limits: Limits) -> None:
        """Raises `ValueError` for one that cannot be used. Its patterns are matched under `limits`."""
        dialect = validators.validator_for(schema, default=Draft202012Validator)
        try:
            dialect.check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"the schema is not valid at {error.json_path}: {error.message}") from None
        for part in parts_of(schema):
            if isinstance(target := part.get("$ref"), str) and not target.startswith("#"):
                raise ValueError(f"a schema can refer only to its own parts, not to `{target}`")
        bounded = validators.extend(dialect, {"pattern": _pattern})  # type: ignore[no-untyped-call]
        # `$schema` would bring the stock validator back. With a registry of its own, this fetches nothing.
        root = {name: part for name, part in schema.items() if name != "$schema"}
        self._validator, self._limits = bounded(root, registry=Registry()), limits
        self._given = schema

    def misfit(self, value: Any) -> Failure | None:
        try:
            problems = Context().run(self._problems, value)
        except (Stop, Unresolvable, ValueError, ArithmeticError, RecursionError) as error:
            why = error.message if isinstance(error, Stop) else str(error)
            problems = [f"it could not be checked: {why[:_LONGEST_PROBLEM]}"]
        if not problems:
            return None
        return Failure("validation_error", f"the result does not fit the schema: {'; '.join(problems)}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (self._given, self._limits)

    def _problems(self, value: Any) -> list[str]:
        METER.set(Meter(self._limits, {}))
        found = islice(self._validator.iter_errors(json.loads(as_json(value))), _MOST_PROBLEMS)
        return [f"{problem.json_path}: {problem.message[:_LONGEST_PROBLEM]}" for problem in found]


def parts_of(schema: Any) -> Iterator[dict[str, Any]]:
    """Every object in it, itself first."""
    if isinstance(schema, dict):
        yield schema
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from parts_of(inner)


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[Exception]:
    if isinstance(instance, str) and compile_regex(pattern).search(instance) is None:
        yield ValidationError(f"{instance!r} does not match {pattern!r}")
