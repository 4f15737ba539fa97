"""Validation of one value, which imports pydantic only when it is first needed."""

from typing import TYPE_CHECKING, Any

from ptc_runtime.budget.meter import untimed
from ptc_runtime.locks import cached_property
from ptc_runtime.signatures.problems import Path, Problems
from ptc_runtime.signatures.shapes import Role
from ptc_runtime.signatures.types import Type
from ptc_runtime.values.foreign.records import exposed_fields

if TYPE_CHECKING:
    from ptc_runtime.signatures.checks import Check
    from ptc_runtime.signatures.instances import InstanceBuilder


class Validator:
    """Holds a value to `shape`. With an `annotation`, it then makes the value an instance of that."""

    def __init__(self, shape: Type, role: Role, annotation: Any = None) -> None:
        self.shape, self.annotation = shape, annotation
        self._role: Role = role

    @cached_property
    def _check(self) -> "Check":
        with untimed():
            from ptc_runtime.signatures.checks import check_for

            return check_for(self.shape, self._role)

    @cached_property
    def _builder(self) -> "InstanceBuilder":
        with untimed():
            from ptc_runtime.signatures.instances import InstanceBuilder

            return InstanceBuilder(self.annotation)

    def __reduce__(self) -> tuple[Any, ...]:
        return Validator, (self.shape, self._role, self.annotation)  # what it has cached does not pickle

    def prepare(self) -> None:
        """Raises `TypeError` now, not in the middle of a run, for an annotation that cannot be used."""
        if self.annotation is not None:
            _ = self._builder

    def validate(self, value: Any, path: Path, problems: Problems) -> Any:
        if self._role == "argument" and type(value) is self.annotation and exposed_fields(type(value)):
            return value  # made again from what is exposed, it would lose the rest
        before = len(problems.found)
        value = self._check.conform(value, path, problems)
        if self.annotation is None or len(problems.found) > before:
            return value
        return self._builder.make(value, path, problems)
