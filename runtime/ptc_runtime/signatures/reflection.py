"""What a function says about how to call it. Each function is inspected once."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType
from typing import Annotated, Any, Final, get_args, get_origin
from weakref import WeakKeyDictionary

from ptc_runtime.signatures.annotations import resolve
from ptc_runtime.values.foreign import is_subclass

_EMPTY: Final = inspect.Parameter.empty


@dataclass(frozen=True, slots=True)
class PythonParameter:
    name: str
    annotation: Any = Any
    required: bool = True


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class Reflection:
    """Holds neither the function nor its plain defaults, so that it keeps nothing of the caller's alive."""

    parameters: tuple[PythonParameter, ...] = ()
    rest: PythonParameter | None = None
    """Its `**kwargs`."""
    result: Any = Any
    annotated: bool = False
    positional: tuple[str, ...] = ()
    """The parameters that cannot be given by name."""
    fixed: frozenset[str] = frozenset()
    """The keywords that a partial has set, which are not the program's to change."""
    field_defaults: tuple[str, ...] = ()
    """The parameters whose defaults are inside a pydantic `Field`."""


TAKES_ANYTHING: Final = Reflection(rest=PythonParameter("kwargs"))
WHOLE_MAP_NAMES: Final = ("args", "_args", "_")

_known: Final = WeakKeyDictionary[Any, dict[Any, Reflection]]()


def reflect(fn: Callable[..., Any]) -> Reflection:
    owner, variant = _identity(fn)
    try:
        variants = _known.get(owner) or _known.setdefault(owner, {})
    except TypeError:  # it cannot be hashed, or has no weak references
        return _inspect(fn)
    return variants.get(variant) or variants.setdefault(variant, _inspect(fn))


def _identity(fn: Any) -> tuple[Any, Any]:
    """The longest-lived object that decides the signature of `fn`, and what else does."""
    if type(fn) is FunctionType:
        if fn.__dict__ or getattr(fn, "__annotate__", None) or fn.__annotations__:
            return fn, None
        # A lambda is a new function each time that it is evaluated, but its code is the same.
        return fn.__code__, (len(fn.__defaults__ or ()), *(fn.__kwdefaults__ or ()))
    if type(fn) is MethodType:
        owner, variant = _identity(fn.__func__)
        return owner, ("method", variant)
    if type(fn) is partial and not fn.__dict__:
        owner, variant = _identity(fn.func)
        return owner, ("partial", variant, len(fn.args), *fn.keywords)
    if _is_callable_object(fn) and not hasattr(fn, "__signature__") and not hasattr(fn, "__wrapped__"):
        return _identity(fn.__call__)
    return fn, None


def _is_callable_object(fn: Any) -> bool:
    return not isinstance(fn, type) and isinstance(type(fn).__call__, FunctionType)


def python_signature(fn: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(fn, annotation_format=Format.FORWARDREF)
    return inspect.signature(fn)


def _inspect(fn: Callable[..., Any]) -> Reflection:
    inner, fixed = _innermost(fn)
    try:
        signature = python_signature(fn)
    except (TypeError, ValueError):  # some builtins do not say
        return Reflection(rest=TAKES_ANYTHING.rest, fixed=fixed)
    scopes = _scopes(inner)

    def annotation(written: Any) -> Any:
        return Any if written is _EMPTY else resolve(written, *scopes)

    found = [parameter for parameter in signature.parameters.values() if parameter.name not in fixed]
    parameters, positional, field_defaults, rest = [], [], [], None
    for each in found:
        parameter = PythonParameter(each.name, annotation(each.annotation), each.default is _EMPTY)
        if (field := _field_of(parameter.annotation, each.default)) is not None:
            parameter = PythonParameter(
                each.name, _constrained(parameter.annotation, each.default), field.is_required()
            )
            if not parameter.required:
                field_defaults.append(each.name)
        if each.kind is each.VAR_KEYWORD:
            rest = parameter
        elif each.kind is not each.VAR_POSITIONAL or (len(found) == 1 and each.name in WHOLE_MAP_NAMES):
            parameters.append(parameter)
            if each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL):
                positional.append(each.name)
    result = inner if isinstance(inner, type) else annotation(signature.return_annotation)
    annotated = result is not Any or any(each.annotation is not _EMPTY for each in found)
    return Reflection(
        tuple(parameters), rest, result, annotated, tuple(positional), fixed, tuple(field_defaults)
    )


def _field_of(annotation: Any, default: Any) -> Any:
    """The pydantic `Field` that says what a parameter's default is, or None."""
    if default is not _EMPTY:
        return default if _is_field(default) else None
    notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    return next((note for note in reversed(notes) if _is_field(note) and not note.is_required()), None)


def _is_field(value: Any) -> bool:
    return is_subclass(type(value), "pydantic.fields.FieldInfo")


def _constrained(annotation: Any, default: Any) -> Any:
    """With what a `Field` asks of the value, such as `gt=0`."""
    if _is_field(default) and (default.metadata or default.discriminator):
        return Annotated[annotation, default]
    return annotation


def _innermost(fn: Any) -> tuple[Any, frozenset[str]]:
    """The function or class inside partials, decorators and objects, and the keywords set on the way."""
    fixed: set[str] = set()
    while True:
        if isinstance(fn, partial):
            fixed.update(fn.keywords)
            fn = fn.func
        elif isinstance(fn, MethodType):
            fn = fn.__func__
        elif "__wrapped__" in getattr(fn, "__dict__", ()) and not isinstance(fn, type):
            fn = fn.__wrapped__
        elif _is_callable_object(fn):
            fn = type(fn).__call__
        else:
            return fn, frozenset(fixed)


def _scopes(fn: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Where the names in annotations that are strings can be found."""
    if not isinstance(fn, FunctionType):
        return getattr(sys.modules.get(getattr(fn, "__module__", "")), "__dict__", {}), {}
    enclosed = {}
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or ()):
        with suppress(ValueError):  # not assigned yet
            enclosed[name] = cell.cell_contents
    return fn.__globals__, enclosed


def docstring(fn: Any) -> str | None:
    while isinstance(fn, partial) and "__doc__" not in fn.__dict__:
        fn = fn.func
    text = (_is_callable_object(fn) and type(fn).__call__.__doc__) or fn.__doc__
    return inspect.cleandoc(text) if isinstance(text, str) else None


def taking_keywords(fn: Callable[..., Any], function: Reflection) -> Callable[..., Any]:
    """`fn`, with its positional-only parameters taken by name, and the defaults of its `Field`s filled in."""
    if not (function.positional or function.field_defaults):
        return fn
    inner, called = _innermost(fn)[0], fn
    is_async = inspect.iscoroutinefunction(inner)
    if function.positional:  # partials, since a closure would not pickle
        called = partial(_by_name_async if is_async else _by_name, fn, function.positional)
    if function.field_defaults:
        written, scopes = python_signature(fn).parameters, _scopes(inner)
        fields = {
            name: _field_of(resolve(written[name].annotation, *scopes), written[name].default)
            for name in function.field_defaults
        }
        called = partial(_with_defaults_async if is_async else _with_defaults, called, fields)
    return called


def _with_defaults(fn: Callable[..., Any], fields: dict[str, Any], /, **keywords: Any) -> Any:
    for name, field in fields.items():
        if name not in keywords:
            keywords[name] = field.get_default(call_default_factory=True, validated_data=keywords)
    return fn(**keywords)


async def _with_defaults_async(fn: Callable[..., Any], fields: dict[str, Any], /, **keywords: Any) -> Any:
    return await _with_defaults(fn, fields, **keywords)


def _by_name(fn: Callable[..., Any], positional: tuple[str, ...], /, **keywords: Any) -> Any:
    given = [keywords.pop(name, _EMPTY) for name in positional]
    while given and given[-1] is _EMPTY:
        given.pop()
    for index, value in enumerate(given):
        if value is _EMPTY:
            given[index] = python_signature(fn).parameters[positional[index]].default
    return fn(*given, **keywords)


async def _by_name_async(fn: Callable[..., Any], positional: tuple[str, ...], /, **keywords: Any) -> Any:
    return await _by_name(fn, positional, **keywords)
