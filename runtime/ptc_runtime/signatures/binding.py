"""From the map that a program gives a tool to the keyword arguments of a function."""

from collections.abc import Container, Mapping
from datetime import date, datetime
from decimal import Decimal
from types import NoneType
from typing import Any, Final
from weakref import WeakKeyDictionary

from ptc_runtime.budget.meter import SMALL, paced
from ptc_runtime.signatures.annotations import as_member, shape_of, type_seen
from ptc_runtime.signatures.decimals import as_declared
from ptc_runtime.signatures.problems import Problems
from ptc_runtime.signatures.reflection import WHOLE_MAP_NAMES, PythonParameter, Reflection
from ptc_runtime.signatures.shapes import Defaulted, MapOf, Nullable, as_written, holds_decimals
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import ANY, ListOf, Optional, Record, Scalar, Type, canonical, spellings
from ptc_runtime.signatures.validator import Validator
from ptc_runtime.values import NATIVE

_KINDS: Final[dict[str, frozenset[type]]] = {
    "string": frozenset({str}),
    "keyword": frozenset({str}),
    "int": frozenset({int}),
    "float": frozenset({float}),
    "decimal": frozenset({Decimal}),
    "bool": frozenset({bool}),
    "datetime": frozenset({date, datetime}),
    "map": frozenset({dict}),
    "any": frozenset(NATIVE),
}
_NO_KINDS: Final = frozenset[type]()
_MOST_SIGNATURES: Final = 32


def _exact_kinds(shape: Type) -> frozenset[type]:
    """The Python types whose every value has this shape as it stands."""
    if isinstance(shape, Optional):
        return _exact_kinds(shape.inner) | (_NO_KINDS if isinstance(shape, Defaulted) else {NoneType})
    if isinstance(shape, ListOf):
        return frozenset({list}) if shape.item == ANY else _NO_KINDS
    return _KINDS[shape.name] if type(shape) is Scalar else _NO_KINDS


def _is_exact(shape: Type, value: Any) -> bool:
    """Spares a tool with plain annotations the import of pydantic, while its arguments are right."""
    match shape:
        case Optional(inner):
            return value is None or _is_exact(inner, value)
        case ListOf(item):
            return type(value) is list and _are_exact(item, value)
        case MapOf(values=item):
            return type(value) is dict and _are_exact(item, list(value.values()))
    return type(value) in _exact_kinds(shape) or shape == ANY


def _are_exact(shape: Type, values: list[Any]) -> bool:
    if _exact_kinds(shape).issuperset(map(type, values)):
        return True
    return all(_is_exact(shape, value) for value in paced(values))


def _annotated(parameter: PythonParameter) -> Validator:
    shape, plain = shape_of(parameter.annotation)
    shape = as_member(shape, required=parameter.required)
    validator = Validator(shape, "argument", None if plain else parameter.annotation)
    try:
        validator.prepare()
    except TypeError:  # then the function gets plain data
        return Validator(shape, "argument")
    return validator


class _Slot:
    """One parameter: `name` is what the signature calls it, and `keyword` what the function does."""

    def __init__(self, name: str, declared: Type | None, parameter: PythonParameter | None) -> None:
        self.name, self.keyword = name, parameter.name if parameter else name
        self.validators = [] if declared is None else [Validator(declared, "argument")]
        own = _annotated(parameter) if parameter else self.validators[0]
        if declared is None or own.annotation is not None:
            self.validators.append(own)
        self.shape = self.validators[0].shape
        self.required = not isinstance(self.shape, Optional)
        self.needs_value = parameter.required if parameter else isinstance(self.shape, Nullable)
        self.nil_is_absent = not self.required and isinstance(own.shape, Defaulted)
        self.plain = own.annotation is None
        self.kinds = _exact_kinds(self.shape) if self.plain else _NO_KINDS
        if self.nil_is_absent:
            self.kinds -= {NoneType}

    def validate(self, value: Any, name: str, problems: Problems) -> Any:
        if self.plain:
            if _is_exact(self.shape, value):
                return value
            if type(value) is int and abs(value) <= 2**53 and _is_exact(self.shape, 0.0):
                return float(value)
        if value is None and not self.required:
            return None
        before = len(problems.found)
        for validator in self.validators:
            if len(problems.found) == before:
                value = validator.validate(value, (name,), problems)
        return value


class _Arguments(dict[Any, Any]):
    """A whole map, in which `args["user_id"]` finds the program's `:user-id`."""

    __slots__ = ()

    def _key(self, key: Any) -> Any:
        others = spellings(key) if isinstance(key, str) else ()
        return next((spelt for spelt in others if dict.__contains__(self, spelt)), key)

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self._key(key))

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(self._key(key))

    def get(self, key: Any, default: Any = None, /) -> Any:
        return super().get(self._key(key), default)


class Binding:
    """One function with one declared signature. Raises `ValueError` if they disagree."""

    as_given: Mapping[str, tuple[str, frozenset[type]]] = {}  # an earlier release's pickle has none
    """For each keyword: itself, and the types that it takes unchanged. `full` of these need no binding."""

    def __init__(self, function: Reflection, declared: Signature | None) -> None:
        self.fixed = function.fixed
        whole = _whole_map(function)
        self.whole = None if whole is None else _Slot(whole.name, None, whole)
        if self.whole is None:
            self.slots = _matched(function, declared)
            takes_more = function.rest is not None
        elif declared is not None and declared.declares_inputs:
            self.slots, takes_more = [_Slot(name, shape, None) for name, shape in declared.params], True
        elif isinstance(record := _required(self.whole.shape), Record):
            self.slots = [_Slot(name, shape, None) for name, shape in record.fields]
            takes_more = not record.closed
        else:
            self.slots, takes_more = [], True
        is_open = takes_more and (declared is None or declared.open)
        self.rest = _Slot("", None, function.rest or PythonParameter("")) if is_open else None
        self.rest_kinds = self.rest.kinds if self.rest and not self.fixed else _NO_KINDS

        params = tuple((slot.name, as_written(slot.shape)) for slot in self.slots)
        result = type_seen(function.result) if declared is None else declared.result
        says_nothing = declared is None and is_open and not params and result == ANY
        self.signature = None if says_nothing else Signature(params, result, is_open)
        self.text = "" if says_nothing else str(self.signature)

        self.by_name = {spelt: slot for slot in self.slots for spelt in spellings(slot.name)}
        self.by_name |= {slot.name: slot for slot in self.slots}
        self.kinds = {
            spelt: _NO_KINDS if self.whole and "-" in slot.keyword else slot.kinds
            for spelt, slot in self.by_name.items()
        }
        self.respelt = {spelt: slot.keyword for spelt, slot in self.by_name.items() if spelt != slot.keyword}
        self.as_given = {
            spelt: (slot.keyword, slot.kinds) for spelt, slot in self.by_name.items() if spelt == slot.keyword
        }
        self.needed = {slot.keyword for slot in self.slots if slot.required or slot.needs_value}
        self.takes_plain_map = self.whole is not None and dict in self.whole.kinds
        self.full = len(self.slots) if self.whole is None and self.rest is None else -1
        """The number of arguments that proves that none is missing, if there is one."""

    def received(self, arguments: dict[Any, Any]) -> dict[Any, Any]:
        """Of a declared type and an annotation, the one that asks for decimals counts."""
        if self.whole is not None and holds_decimals(self.whole.shape):
            shape = self.whole.shape
        else:
            shapes = {}
            for name in arguments:
                if type(name) is str and (slot := self.by_name.get(name) or self.rest):
                    stated = (validator.shape for validator in slot.validators)
                    shapes[name] = next(filter(holds_decimals, stated), slot.shape)
            shape = Record(tuple(shapes.items()))
        received: dict[Any, Any] = as_declared(arguments, shape)
        return received

    def keywords(self, arguments: dict[Any, Any], tool: str | None) -> dict[str, Any]:
        """Quick for the usual call, in which every value has exactly the right type."""
        kinds, respelt, keywords = self.kinds, self.respelt, arguments
        for name in arguments:
            if name in kinds:
                if type(arguments[name]) not in kinds[name]:
                    break
                if name in respelt:
                    keywords = arguments.copy() if keywords is arguments else keywords
                    keywords[respelt[name]] = keywords.pop(name)
            elif type(arguments[name]) not in self.rest_kinds or type(name) is not str or "-" in name:
                break
        else:
            if (count := len(keywords)) == len(arguments):
                if count == self.full:
                    return keywords
                if not self.needed or keywords.keys() >= self.needed:
                    if self.whole is None:
                        return keywords
                    if self.takes_plain_map:
                        return {self.whole.keyword: keywords.copy()}
        return self._validated(arguments, tool)

    def _validated(self, arguments: dict[Any, Any], tool: str | None) -> dict[str, Any]:
        subject = f"the arguments do not fit the tool{f' `{tool}`' if tool else ''}"
        problems = Problems(subject, f"its signature is {self.text[:400]}" if self.text else None, tool=tool)
        keywords: dict[Any, Any] = {}
        given: set[str] = set()
        for name, value in paced(arguments.items()) if len(arguments) > SMALL else arguments.items():
            if type(name) is str and (slot := self.by_name.get(name) or self.by_name.get(canonical(name))):
                if slot.name in given:
                    problems.add((slot.name,), "one value", "one under each of two spellings")
                given.add(slot.name)
                if value is not None or not slot.nil_is_absent:
                    keywords[slot.keyword] = slot.validate(value, slot.name, problems)
            elif self.rest and self.whole:
                keywords[name] = value
            elif self.rest and type(name) is str and canonical(name) not in self.fixed:
                keywords[self._further(name, arguments)] = self.rest.validate(value, name, problems)
            else:
                problems.unknown((name,), "argument", value, [slot.name for slot in self.slots])
        for slot in self.slots:
            if slot.name not in given:
                if slot.required:
                    problems.missing((slot.name,), slot.shape)
                elif slot.needs_value:
                    keywords[slot.keyword] = None
        problems.raise_any()
        if self.whole is None:
            return keywords
        if not self.takes_plain_map:
            keywords = self.whole.validators[0].validate(keywords, (), problems)
            problems.raise_any()
        elif any(type(name) is str and "-" in name for name in keywords):
            keywords = _Arguments(keywords)
        return {self.whole.keyword: keywords}

    def _further(self, name: str, given: Container[Any]) -> str:
        """The keyword for `**kwargs`: a name gets Python's spelling, and a key like "2024-01-01" is data."""
        keyword = canonical(name)
        usable = keyword.isidentifier() and keyword not in given
        return keyword if usable and not name.startswith("-") else name


def _required(shape: Type) -> Type:
    return shape.inner if isinstance(shape, Optional) else shape


def _whole_map(function: Reflection) -> PythonParameter | None:
    """The parameter that gets all the arguments as one dict, if there is one."""
    match function:
        case Reflection(parameters=[only], rest=None) if only.name in WHOLE_MAP_NAMES:
            shape = _required(shape_of(only.annotation).shape)
            if isinstance(shape, Record) or (isinstance(shape, Scalar) and shape.name in ("map", "any")):
                return only
    return None


def _matched(function: Reflection, declared: Signature | None) -> list[_Slot]:
    unmatched = {parameter.name: parameter for parameter in function.parameters}
    slots = []
    for name, shape in declared.params if declared else ():
        parameter = unmatched.pop(canonical(name), None)
        if parameter is None and (function.rest is None or name in function.fixed):
            raise ValueError(f"the signature declares `{name}`, but the function has no such parameter")
        slots.append(_Slot(name, shape, parameter))
    for parameter in unmatched.values():
        if declared is None or declared.open:
            slots.append(_Slot(parameter.name, None, parameter))
        elif parameter.required:
            raise ValueError(f"the function needs `{parameter.name}`, but the signature does not declare it")
    return slots


_bindings: Final = WeakKeyDictionary[Reflection, dict[Signature | None, Binding]]()


def binding_for(function: Reflection, declared: Signature | None) -> Binding:
    bindings = _bindings.get(function) or _bindings.setdefault(function, {})
    if (binding := bindings.get(declared)) is None:
        if len(bindings) >= _MOST_SIGNATURES:
            bindings.clear()
        binding = bindings[declared] = Binding(function, declared)
    return binding
