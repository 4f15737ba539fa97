"""A program's signature, as its runs are held to it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NewType, get_origin

from ptc_runtime.signatures.annotations import shape_of
from ptc_runtime.signatures.problems import Problems
from ptc_runtime.signatures.shapes import as_written
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import ANY, Record, Type
from ptc_runtime.signatures.validator import Validator


class Contract:
    """Made by `Contract.of`."""

    __slots__ = ("_inputs", "_result", "_text", "annotation", "returns_only", "signature")

    def __init__(self, signature: Signature, result: Validator, returns_only: bool = False) -> None:
        self.signature = signature
        self.returns_only = returns_only
        """Whether the checker holds only `return` to the result's type, and not the last value too."""
        self.annotation = result.annotation
        """The Python type that the result is made into, or None."""
        self._text = str(signature)
        self._inputs = Validator(Record(signature.params), "input")
        self._result = result

    @staticmethod
    def of(signature: Any) -> "Contract":
        """From text, a `Signature`, or the Python type of the result."""
        if isinstance(signature, Contract):
            return signature
        if isinstance(signature, str | Signature):
            return _of_signature(signature)
        check_is_type(signature)
        try:
            hash(signature)
        except TypeError:  # `Annotated` can hold anything
            return _of_type.__wrapped__(signature)
        return _of_type(signature)

    def for_returns_only(self) -> "Contract":
        return Contract(self.signature, self._result, returns_only=True)

    @property
    def result_shape(self) -> Type:
        return self._result.shape

    def inputs(self, context: Mapping[str, Any]) -> Mapping[str, Any]:
        """`context` itself, unless a name has to be respelt or text has to become an instant."""
        if not self.signature.params:
            return context
        problems = Problems("the inputs do not fit the signature")
        inputs: Mapping[str, Any] = self._inputs.validate(context, (), problems)
        problems.raise_any()
        return inputs

    def result(self, value: Any) -> Any:
        """What the caller gets, given the exported result."""
        if self.annotation is None and self.signature.result == ANY:
            return value
        problems = Problems("the result does not fit the signature")
        value = self._result.validate(value, (), problems)
        problems.raise_any()
        return value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Contract) and self._identity() == other._identity()

    def _identity(self) -> tuple[Any, ...]:
        return self._text, self.annotation, self.returns_only

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[Any, ...]:
        return Contract.of, (self.signature if self.annotation is None else self.annotation,)

    def __repr__(self) -> str:
        return f"<Contract {self._text}>"


def check_is_type(given: Any) -> None:
    if isinstance(given, type | NewType) or get_origin(given) or type(given).__name__ == "TypeAliasType":
        return
    hint = "; for a JSON Schema, use Signature.from_json_schema" if isinstance(given, Mapping) else ""
    raise TypeError(
        "a signature must be a string, a Signature, or a type such as a pydantic model or list[Item], "
        f"not {type(given).__name__}{hint}"
    )


@lru_cache(maxsize=512)
def _of_signature(given: str | Signature) -> Contract:
    signature = Signature.parse(given) if isinstance(given, str) else given
    return Contract(signature, Validator(signature.result, "result"))


@lru_cache(maxsize=128)
def _of_type(annotation: Any) -> Contract:
    shape = shape_of(annotation).shape
    result = Validator(shape, "result", annotation)
    result.prepare()
    return Contract(Signature((), as_written(shape), open=True), result)
