"""Makes plain data into what an annotation names: a model, a dataclass, a date, an enum, a set."""

import sys
import typing
from dataclasses import is_dataclass
from types import UnionType
from typing import Annotated, Any, NotRequired, get_args, get_origin

import typing_extensions
from pydantic import AfterValidator, ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from ptc_runtime.signatures.annotations import is_typed_dict, members_of
from ptc_runtime.signatures.problems import Path, Problems
from ptc_runtime.values.printing import describe


class InstanceBuilder:
    """Raises `TypeError` for an annotation that pydantic cannot work with."""

    def __init__(self, annotation: Any) -> None:
        # Pydantic takes no settings for a class that can have its own, hence the tuple around it.
        wrapped: Any = tuple.__class_getitem__(_portable(annotation, ()))
        try:
            adapter = TypeAdapter(wrapped, config=ConfigDict(arbitrary_types_allowed=True))
            adapter.rebuild(raise_errors=True)
        except (PydanticUserError, NameError) as error:
            cause = str(error).partition("\n")[0]
            raise TypeError(f"values cannot be validated as {annotation!r}: {cause}") from None
        self._validate = adapter.validate_python

    def make(self, value: Any, path: Path, problems: Problems) -> Any:
        try:
            return self._validate((value,), by_alias=True, by_name=True)[0]
        except ValidationError as refused:
            for error in refused.errors(include_url=False):
                found = "nothing" if error["type"] == "missing" else describe(error["input"])
                problems.add((*path, *_place(value, error)), _expected(error), found)
        except (RecursionError, MemoryError):
            raise
        except Exception as error:  # the class's own code refused it
            problems.add(path, f"a valid value ({error})", describe(value))
        return value


def _place(value: Any, error: ErrorDetails) -> Path:
    """The error's path in the data. Pydantic's also names the choices of a union."""
    steps, place = error["loc"][1:], []
    for step in steps:
        if (type(value) is dict and step in value) or (type(value) is list and step in range(len(value))):
            value = value[step]  # type: ignore[index]
            place.append(step)
    return (*place, *steps[-1:]) if error["type"] == "missing" else tuple(place)


def _expected(error: ErrorDetails) -> str:
    if error["type"] == "missing":
        return "a value"
    message = error["msg"].removeprefix("Value error, ").replace("dictionary", "map")
    if (wanted := message.removeprefix("Input should be ")) == message:
        return f"a valid value ({message[:1].lower()}{message[1:]})"
    return f"a value {wanted}" if wanted.startswith(("greater", "less")) else wanted


def _portable(annotation: Any, within: tuple[type, ...]) -> Any:
    """`annotation` with TypedDicts that keep extra fields, and that pydantic takes on Python 3.11 too."""
    if annotation in within:
        return Any if is_typed_dict(annotation) else annotation
    if is_typed_dict(annotation):
        return _typed_dict(annotation, within, "allow")
    if isinstance(annotation, type):
        if is_dataclass(annotation) and _holds_typed_dict(annotation, within):
            make = AfterValidator(lambda fields: annotation(**fields))
            return Annotated[_typed_dict(annotation, within, "ignore"), make]
        return annotation
    origin, arguments = get_origin(annotation), get_args(annotation)
    if (portable := tuple(_portable(argument, within) for argument in arguments)) == arguments:
        return annotation
    generic: Any = typing.Union if origin is UnionType else origin
    return generic[portable]


def _holds_typed_dict(kind: type, within: tuple[type, ...]) -> bool:
    """Whether it is a dataclass that pydantic would refuse for that."""
    if sys.version_info >= (3, 12) or hasattr(kind, "__pydantic_fields__"):
        return False
    return any(
        _portable(member.annotation, (*within, kind)) != member.annotation for member in members_of(kind)
    )


def _typed_dict(kind: type, within: tuple[type, ...], extra: Any) -> Any:
    fields = {}
    for name, annotation, required in members_of(kind):
        annotation = _portable(annotation, (*within, kind))
        fields[name] = annotation if required else NotRequired[annotation]
    make: Any = typing_extensions.TypedDict
    portable = make(kind.__name__, fields)
    settings = ConfigDict(extra=extra, arbitrary_types_allowed=True)
    portable.__pydantic_config__ = {**settings, **getattr(kind, "__pydantic_config__", {})}
    return portable
