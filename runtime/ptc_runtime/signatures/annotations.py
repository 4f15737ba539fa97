"""Reads Python's annotations as types. What cannot be expressed is `:any`."""

import sys
import typing
from collections import abc, deque
from dataclasses import MISSING, InitVar, is_dataclass
from datetime import date, time, timedelta
from enum import Enum
from os import PathLike
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, ClassVar, Final, Literal, NamedTuple, get_args, get_origin

from ptc_runtime.signatures.shapes import (
    ANY_EXACT,
    MOST_PARTS,
    Choices,
    Defaulted,
    MapOf,
    Nullable,
    Textual,
    Unexpanded,
    as_written,
    holds_decimals,
)
from ptc_runtime.signatures.types import (
    ANY,
    BOOL,
    DATETIME,
    DECIMAL,
    FLOAT,
    INT,
    MAP,
    MAX_NESTING,
    STRING,
    ListOf,
    OneOf,
    Optional,
    Record,
    Type,
    is_choice,
    one_of,
    widened,
)
from ptc_runtime.values.foreign import is_subclass
from ptc_runtime.values.foreign.records import exposed_fields, is_excluded

_SCALARS: Final[dict[type, Type]] = {str: STRING, int: INT, float: FLOAT, bool: BOOL}
_TEXTUAL: Final = Textual("string")
_LISTS: Final = (list, abc.Sequence, abc.MutableSequence)
_WALKABLE: Final = (abc.Iterable, abc.Collection)
_SETS: Final = (set, frozenset, abc.Set, abc.MutableSet)
_MAPS: Final = (dict, abc.Mapping, abc.MutableMapping)
_REWRITERS: Final = frozenset({"BeforeValidator", "PlainValidator", "WrapValidator", "Json"})
"""Pydantic's markers that see a value before its type does, and so may take anything."""
_SERIALIZERS: Final = frozenset({"PlainSerializer", "WrapSerializer"})


class Shaped(NamedTuple):
    shape: Type
    plain: bool
    """Whether a value of this shape is already all that the annotation asks for."""


class Member(NamedTuple):
    """A field of a class."""

    name: str
    annotation: Any
    required: bool


def shape_of(annotation: Any) -> Shaped:
    """What a program must give where Python wants an `annotation`."""
    reader = _AnnotationReader(from_program=True)
    return Shaped(reader.shape(annotation), reader.plain)


def type_seen(annotation: Any) -> Type:
    """What a program sees when Python gives it an `annotation`."""
    if get_origin(annotation) in (abc.Awaitable, abc.Coroutine) and get_args(annotation):
        annotation = get_args(annotation)[-1]
    return as_written(_AnnotationReader(from_program=False).shape(annotation))


def as_member(shape: Type, *, required: bool) -> Type:
    """The shape of a field or a parameter, given that of its value."""
    if isinstance(shape, Optional):
        return Nullable(shape) if required else shape
    return shape if required else Optional(ANY) if shape == ANY else Defaulted(shape)


def resolve(annotation: Any, outer: dict[str, Any], inner: dict[str, Any]) -> Any:
    """`annotation` with its strings evaluated, or `Any` if one names what is in neither scope."""
    if isinstance(annotation, type):
        return annotation
    holder = SimpleNamespace(__annotations__={"it": getattr(annotation, "__forward_arg__", annotation)})
    try:
        return typing.get_type_hints(holder, outer, inner, include_extras=True)["it"]
    except Exception:  # evaluating the caller's text can raise anything
        return Any


def is_typed_dict(kind: Any) -> bool:
    """True for those of `typing_extensions` too, which `typing.is_typeddict` does not know."""
    return isinstance(kind, type) and issubclass(kind, dict) and hasattr(kind, "__required_keys__")


def members_of(kind: Any) -> list[Member]:
    """The fields that a TypedDict or a dataclass is made from."""
    members = []
    if is_typed_dict(kind):
        for name, annotation in _hints(kind).items():
            required = name in kind.__required_keys__
            if (marker := get_origin(annotation)) in (typing.Required, typing.NotRequired):
                annotation, required = get_args(annotation)[0], marker is typing.Required
            members.append(Member(name, annotation, required))
        return members
    hints = _hints(kind)
    for name, field in kind.__dataclass_fields__.items():
        annotation = hints.get(name, Any)
        if field.init and ClassVar not in (annotation, get_origin(annotation)):
            required = field.default is MISSING and field.default_factory is MISSING
            members.append(
                Member(name, annotation.type if type(annotation) is InitVar else annotation, required)
            )
    return members


def _hints(kind: type) -> dict[str, Any]:
    """Resolved one by one, so that a name that cannot be found costs only its own field."""
    try:
        return typing.get_type_hints(kind, include_extras=True)
    except Exception:
        return {
            name: resolve(annotation, vars(sys.modules.get(base.__module__, typing)), {base.__name__: base})
            for base in reversed(kind.__mro__)
            for name, annotation in annotations_of(base).items()
        }


def annotations_of(owner: Any) -> dict[str, Any]:
    """As they were written, even those that name something undefined."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return annotationlib.get_annotations(owner, format=annotationlib.Format.FORWARDREF)
    return dict(getattr(owner, "__annotations__", ()))


def _covering(shapes: list[Type]) -> Type:
    if shapes and all(shape == shapes[0] for shape in shapes):
        return shapes[0]
    if any(isinstance(shape, OneOf) for shape in shapes):
        return _covering([widened(shape) if isinstance(shape, OneOf) else shape for shape in shapes])
    if shapes and all(shape in (INT, FLOAT) for shape in shapes):
        return FLOAT
    if shapes and all(shape in (STRING, _TEXTUAL) for shape in shapes):
        return _TEXTUAL
    return _any_for(*shapes)


def _any_for(*shapes: Type) -> Type:
    return ANY_EXACT if any(map(holds_decimals, shapes)) else ANY


class _AnnotationReader:
    def __init__(self, *, from_program: bool) -> None:
        self.from_program = from_program
        self.plain = True
        self.parts = 0
        self.within: list[Any] = []

    def shape(self, annotation: Any) -> Type:
        self.parts += 1
        too_much = len(self.within) >= MAX_NESTING or self.parts > MOST_PARTS
        if too_much or any(annotation is outer for outer in self.within):
            self.plain = False
            return Unexpanded("map", annotation) if _has_fields(annotation) else ANY
        self.within.append(annotation)
        shape = self.expand(annotation)
        self.within.pop()
        return shape

    def expand(self, annotation: Any) -> Type:
        kind, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if kind is Annotated:
            return self.annotated(arguments[0], arguments[1:])
        if kind is typing.Union or kind is UnionType:
            return self.union(arguments)
        if kind is Literal:
            self.plain = False
            return self.listed([each.value if isinstance(each, Enum) else each for each in arguments])
        if isinstance(kind, typing.NewType):
            return self.shape(kind.__supertype__)
        if type(kind).__name__ == "TypeAliasType":
            self.plain &= not arguments
            return self.shape(kind.__value__)
        if not isinstance(kind, type):
            return ANY
        if kind in _SCALARS:
            return _SCALARS[kind]
        if not self.from_program and (exposed := exposed_fields(kind)) is not None:
            hints = _hints(kind) if _has_fields(kind) else {}
            return Record(tuple((name, self.shape(hints.get(name, Any))) for name in exposed))
        if _has_fields(kind):
            self.plain &= is_typed_dict(kind) and not arguments
            return self.model(kind) if hasattr(kind, "__pydantic_fields__") else self.record(kind)
        return self.collection(kind, arguments) or self.scalar(kind)

    def annotated(self, annotation: Any, notes: abc.Sequence[Any]) -> Type:
        self.plain &= all(isinstance(note, str) for note in notes)
        rewriters = _REWRITERS if self.from_program else _SERIALIZERS
        if any(type(note).__name__ in rewriters for note in notes):
            return _any_for(self.shape(annotation)) if self.from_program else ANY
        return self.shape(annotation)

    def listed(self, values: list[Any], *, is_closed: bool = True) -> Type:
        if is_closed and values and all(value is None or is_choice(value) for value in values):
            return one_of(values)
        return self.union(tuple(dict.fromkeys(map(type, values))))

    def union(self, choices: tuple[Any, ...]) -> Type:
        shapes = [self.shape(choice) for choice in choices if choice is not NoneType]
        self.plain &= len(shapes) == 1
        are_listed = shapes and all(isinstance(choice, OneOf) for choice in shapes)
        shape = one_of(shapes) if are_listed else _covering(shapes)
        has_parts = any(isinstance(choice, Record | ListOf | MapOf | Unexpanded) for choice in shapes)
        is_known = len(shapes) > 1 and ANY not in shapes
        if shape in (ANY, ANY_EXACT) and (is_known or (self.from_program and has_parts)):
            shape = Choices("any", tuple(shapes))
        elif self.from_program and shape == FLOAT and INT in shapes:
            shape = Choices("float", tuple(shapes))  # an integer stays one
        return shape if len(shapes) == len(choices) else Optional(shape)

    def collection(self, kind: type, arguments: tuple[Any, ...]) -> Type | None:
        if issubclass(kind, dict) or kind in _MAPS:
            key, value = arguments if len(arguments) == 2 else (Any, Any)
            self.plain &= kind in _MAPS and key in (str, Any)
            return MAP if (values := self.shape(value)) == ANY else MapOf("map", values)
        if kind in (abc.Iterator, abc.Generator) and not self.from_program:
            return ListOf(self.shape(arguments[0]) if arguments else ANY)
        if kind in _WALKABLE or kind in _SETS:
            self.plain &= kind in _WALKABLE
            if not self.from_program:
                return ANY
        elif kind is tuple or kind is deque:
            self.plain = False
        elif kind not in _LISTS:
            return None
        return ListOf(_covering([self.shape(item) for item in arguments if item is not ...]))

    def scalar(self, kind: type) -> Type:
        shape: Type = ANY
        if issubclass(kind, Enum):
            # With a `_missing_` of its own, as a `Flag` has, it takes other values than its members'.
            is_closed = not any("_missing_" in vars(base) for base in kind.__mro__ if base is not Enum)
            shape = self.listed([member.value for member in kind], is_closed=is_closed)
        elif issubclass(kind, date):
            shape = DATETIME
        elif issubclass(kind, time) or is_subclass(kind, "uuid.UUID"):
            shape = STRING
        elif issubclass(kind, bytes | PathLike):
            shape = _TEXTUAL if self.from_program else ANY
        elif is_subclass(kind, "decimal.Decimal"):
            shape = DECIMAL
        elif not issubclass(kind, timedelta | tuple) and not hasattr(kind, "__get_pydantic_core_schema__"):
            return ANY  # an object that a program can only pass along
        self.plain = False
        return shape

    def record(self, kind: Any) -> Type:
        fields = []
        for name, annotation, required in members_of(kind):
            always_there = not self.from_program and not is_typed_dict(kind)
            if always_there and is_excluded(kind, kind.__dataclass_fields__[name]):
                continue
            fields.append((name, as_member(self.shape(annotation), required=required or always_there)))
        return Record(tuple(fields))

    def dumped(self, kind: Any) -> Type:
        """What `model_dump` shows. A serializer may give anything."""
        decorators = kind.__pydantic_decorators__
        if decorators.model_serializers:
            return ANY
        rewritten = {name for found in decorators.field_serializers.values() for name in found.info.fields}
        fields = {}
        for name, field in kind.__pydantic_fields__.items():
            if not field.exclude:
                shape = ANY if rewritten & {name, "*"} else self.annotated(field.annotation, field.metadata)
                may_be_left_out = getattr(field, "exclude_if", None) is not None
                fields[name] = as_member(shape, required=False) if may_be_left_out else shape
        for name, computed in decorators.computed_fields.items():
            written = computed.info.wrapped_property
            function = getattr(written, "fget", None) or getattr(written, "func", None)
            hinted = resolve(
                annotations_of(function).get("return", Any), getattr(function, "__globals__", {}), {}
            )
            fields[name] = ANY if rewritten & {name, "*"} else self.shape(hinted)
        is_root = getattr(kind, "__pydantic_root_model__", False)
        return fields["root"] if is_root else Record(tuple(fields.items()))

    def model(self, kind: Any) -> Type:
        if not self.from_program:
            return self.dumped(kind)
        declared = kind.__pydantic_fields__
        if getattr(kind, "__pydantic_root_model__", False):
            return self.shape(declared["root"].annotation)
        validators = kind.__pydantic_decorators__
        if any(validator.info.mode != "after" for validator in validators.model_validators.values()):
            shapes = ((name, self.shape(field.annotation)) for name, field in declared.items())
            return Record(tuple((name, Optional(_any_for(shape))) for name, shape in shapes))
        early = [found.info for found in validators.field_validators.values() if found.info.mode != "after"]
        rewritten = {name for validator in early for name in validator.fields}
        fields = []
        for name, field in declared.items():
            shape = self.annotated(field.annotation, field.metadata)
            shape = _any_for(shape) if rewritten & {name, "*"} else shape
            if field.validation_alias is None:
                fields.append((name, as_member(shape, required=field.is_required())))
            else:  # it may come under its alias instead
                fields.append((name, as_member(shape, required=False)))
        aliased = any(field.validation_alias is not None for field in declared.values())
        return Record(
            tuple(fields), not aliased and getattr(kind, "model_config", {}).get("extra") == "forbid"
        )


def _has_fields(kind: Any) -> bool:
    return isinstance(kind, type) and (
        is_typed_dict(kind) or is_dataclass(kind) or is_subclass(kind, "pydantic.main.BaseModel")
    )
