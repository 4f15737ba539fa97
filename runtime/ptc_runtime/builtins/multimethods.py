"""What `defmulti` and `defmethod` expand to. A program cannot name these.

A multimethod is a value like any other: `defmethod` defines its name again, with one more method.
"""

from typing import Any

from ptc_runtime.builtins.functions import apply
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin
from ptc_runtime.values import Function, Opaque, access, change
from ptc_runtime.values.coerce import mismatch
from ptc_runtime.values.printing import describe


class Dispatcher(Opaque):
    __slots__ = ("default", "dispatch", "methods", "name")
    kind = "dispatcher"

    def __init__(self, name: str, dispatch: Any, default: Any, methods: Any) -> None:
        self.name, self.dispatch, self.default, self.methods = name, dispatch, default, methods

    def __call__(self, *args: Any) -> Any:
        value = apply(self.dispatch, arguments := list(args))
        if (method := access.get(self.methods, value) or access.get(self.methods, self.default)) is None:
            hint = f"add one, or `(defmethod {self.name} :default ...)`"
            raise Fault("runtime_error", f"`{self.name}` has no method for {describe(value)}", hint=hint)
        return apply(method, arguments)


@builtin("#multimethod", "name:str dispatch default -> fn", hidden=True)
def multimethod(name: str, dispatch: Any, default: Any) -> Function:
    """`defmulti`."""
    return Function(Dispatcher(name, dispatch, default, {}), name=name)


@builtin("#with-method", "multimethod value method -> fn", hidden=True)
def with_method(multi: Any, value: Any, method: Any) -> Function:
    """`defmethod`."""
    if type(multi) is not Function or type(old := multi.call) is not Dispatcher:
        raise mismatch("a multimethod", multi, "define it with `defmulti` first")
    methods = change.assoc(old.methods, value, method)
    return Function(Dispatcher(old.name, old.dispatch, old.default, methods), name=old.name)
