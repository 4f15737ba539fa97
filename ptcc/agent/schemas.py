"""Holds an answer to the whole of a JSON Schema, of which a signature keeps only the types."""

import json
from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import islice
from typing import Any, Final

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from ptc_runtime import Failure
from ptc_runtime.budget.meter import ENTRY, paced, spend
from ptc_runtime.budget.reading import ReadingBudget
from ptc_runtime.errors import Fault, Stop
from ptcc.agent.patterns import compile_pattern
from ptcc.agent.templates import as_json

_Keyword = Callable[..., Any]
_MOST_PROBLEMS: Final = 10
_LONGEST_PROBLEM: Final = 200


class Schema:
    def __init__(self, schema: dict[str, Any]) -> None:
        """Raises `ValueError` for one that cannot be used."""
        dialect: Any = validators.validator_for(schema, default=Draft202012Validator)
        try:
            dialect.check_schema(schema, format_checker=_formats(dialect))
        except SchemaError as error:
            why = error.cause.message if isinstance(error.cause, Fault) else error.message
            raise ValueError(f"the schema is not valid at {error.json_path}: {why}") from None
        for part in parts_of(schema):
            if isinstance(target := part.get("$ref"), str) and not target.startswith("#"):
                raise ValueError(f"a schema can refer only to its own parts, not to `{target}`")
        keywords = {name: _metered(_OURS.get(name) or stock) for name, stock in dialect.VALIDATORS.items()}
        bounded = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
        # `$schema` would bring the stock validator back. With a registry of its own, this fetches nothing.
        root = deepcopy(schema)
        for part in parts_of(root):
            if isinstance(part.get("$schema"), str) and part["$schema"].startswith("http"):
                del part["$schema"]
        self._validator, self._given = bounded(root, registry=Registry()), schema

    def misfit(self, value: Any, budget: ReadingBudget) -> Failure | None:
        try:
            problems = budget.run(lambda: self._problems(value))
        except (Stop, Unresolvable, ValueError, ArithmeticError, RecursionError) as error:
            why = error.message if isinstance(error, Stop) else str(error)
            problems = [f"it could not be checked: {why[:_LONGEST_PROBLEM]}"]
        if not problems:
            return None
        return Failure("validation_error", f"the result does not fit the schema: {'; '.join(problems)}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (self._given,)

    def _problems(self, value: Any) -> list[str]:
        found = islice(self._validator.iter_errors(_paced_copy(json.loads(as_json(value)))), _MOST_PROBLEMS)
        return [f"{problem.json_path}: {problem.message[:_LONGEST_PROBLEM]}" for problem in found]


def _formats(dialect: Any) -> FormatChecker:
    """jsonschema's own check of a pattern is Python's `re`."""
    formats = FormatChecker(())
    formats.checkers = dict(dialect.FORMAT_CHECKER.checkers)
    formats.checks("regex", Fault)(lambda text: not isinstance(text, str) or bool(compile_pattern(text)))
    return formats


def parts_of(schema: Any) -> Iterator[dict[str, Any]]:
    """Every object in it, itself first."""
    if isinstance(schema, dict):
        yield schema
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from parts_of(inner)


class _PacedList(list[Any]):
    """Some of jsonschema's loops do work in proportion to the whole for each item."""

    def __iter__(self) -> Iterator[Any]:
        return iter(paced(super().__iter__()))


class _PacedDict(dict[str, Any]):
    def __iter__(self) -> Iterator[Any]:
        return iter(paced(super().__iter__()))


def _paced_copy(value: Any) -> Any:
    if type(value) is list:
        return _PacedList(map(_paced_copy, paced(value)))
    return _PacedDict(zip(value, map(_paced_copy, paced(value.values())))) if type(value) is dict else value


def _metered(keyword: _Keyword) -> _Keyword:
    def check(*arguments: Any) -> Any:
        spend(ENTRY)
        return keyword(*arguments)

    return check


def _identity(value: Any) -> Any:
    """Equal as JSON Schema has it: 1 is 1.0, and is not true. It is text, whose hashes cannot be steered."""
    if isinstance(value, dict):
        return f"{{{','.join(f'{key!r}:{_identity(value[key])}' for key in sorted(value))}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_identity, value))}]"
    return repr(int(value) if type(value) is float and value.is_integer() else value)


def _unique_items(validator: Any, wanted: bool, instance: Any, schema: Any) -> Iterator[Exception]:
    if wanted and isinstance(instance, list) and len(set(map(_identity, instance))) < len(instance):
        yield ValidationError(f"{repr(instance)[: _LONGEST_PROBLEM // 2]} has non-unique elements")


def _pattern_properties(validator: Any, patterns: Any, instance: Any, schema: Any) -> Iterator[Exception]:
    for pattern, inner in patterns.items() if isinstance(instance, dict) else ():
        for name in filter(compile_pattern(pattern).search, instance):
            yield from validator.descend(instance[name], inner, path=name, schema_path=pattern)


def _additional_properties(validator: Any, wanted: Any, instance: Any, schema: Any) -> Iterator[Exception]:
    patterns = [*map(compile_pattern, schema.get("patternProperties", ()))]
    if patterns and isinstance(instance, dict):
        instance = {name: instance[name] for name in instance if not any(p.search(name) for p in patterns)}
    stock = Draft202012Validator.VALIDATORS["additionalProperties"]
    yield from stock(validator, wanted, instance, {"properties": schema.get("properties", {})})


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[Exception]:
    if isinstance(instance, str) and compile_pattern(pattern).search(instance) is None:
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


_OURS: Final[dict[str, _Keyword]] = {
    "additionalProperties": _additional_properties,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "uniqueItems": _unique_items,
}
"""In place of those that are quadratic, or match with `re`, which nothing can interrupt."""
