"""Leaving a program, and exceptions."""

from contextvars import ContextVar
from typing import Any, NoReturn

from ptc_runtime.budget.written_size import require_writable
from ptc_runtime.errors import Exit, Fault
from ptc_runtime.registry import builtin
from ptc_runtime.run.report import in_lisp_terms
from ptc_runtime.values import Keyword, Opaque
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import as_map, mismatch
from ptc_runtime.values.export import export
from ptc_runtime.values.printing import text

_CATCH_ALL = {"Exception", "Throwable", "RuntimeException", "Error", "Object", ":default"}
_MISTAKES_IN_SOURCE = {"unbound_var", "unsupported_method"}
"""Clojure would refuse to compile these. A handler that hid one would give a wrong answer without a word."""
_CAUGHT_BY = {
    "arithmetic_error": {"ArithmeticException"},
    "type_error": {"ClassCastException", "NullPointerException", "IllegalArgumentException"},
    "not_callable": {"ClassCastException", "NullPointerException"},
    "arity_error": {"ArityException", "IllegalArgumentException"},
    "tool_error": {"ExceptionInfo"},
    "validation_error": {"ExceptionInfo", "IllegalArgumentException"},
    "runtime_error": {
        "IllegalArgumentException",
        "IndexOutOfBoundsException",
        "StringIndexOutOfBoundsException",
        "NumberFormatException",
        "DateTimeException",
        "DateTimeParseException",
        "PatternSyntaxException",
        "ParseException",
        "URISyntaxException",
    },
}
_CATCH_BAD_NUMBERS = _CATCH_ALL | {"NumberFormatException", "IllegalArgumentException"}

AWAITS_BAD_NUMBER = ContextVar("ptc_awaits_bad_number", default=False)
"""Whether a `try` is under way that would catch the exception of one of Java's number parsers."""


class Thrown(Opaque):
    """An exception as a value."""

    __slots__ = ("cause", "classes", "data", "fault", "message")
    kind = "exception"

    def __init__(self, message: str, data: Any, classes: set[str], cause: Any = None) -> None:
        self.message, self.data, self.classes, self.cause = message, data, classes, cause
        self.fault: tuple[str, dict[str, Any]] | None = None
        """The reason and details of the fault that this was caught as, for throwing it again."""

    def show(self) -> str:
        return f"#error[{self.message[:2000]}]"


class _Throw(Fault):
    def __init__(self, thrown: Thrown) -> None:
        reason, details = thrown.fault or ("runtime_error", {"data": export(thrown.data)})
        if thrown.fault is None and thrown.data is not None:
            require_writable(details, "the data of the exception")
        super().__init__(reason, thrown.message[:2000], **{**details, "blame": False})
        self.thrown = thrown


@builtin("return", "value -> never", pure=False)
def return_(value: Any) -> NoReturn:
    """Ends the program at once, with this result."""
    raise Exit(value, failed=False)


@builtin("fail", "value -> never", pure=False)
def fail(value: Any) -> NoReturn:
    """Ends the program at once, as a failure with the reason `failed`."""
    raise Exit(value, failed=True)


@builtin("ex-info", "message data:map? -> any", "message data:map? cause -> any", pure=False)
def ex_info(message: Any, data: Any, cause: Any = None) -> Any:
    """An exception that carries a map."""
    return Thrown(text(message), as_map(data), {"ExceptionInfo"}, cause)


def _declare_exception(name: str, *parents: str) -> None:
    def construct(message: Any = "", cause: Any = None) -> Any:
        return Thrown(text(message), None, {name, *parents}, cause)

    construct.__doc__ = f"An exception of the class {name}."
    builtin(f"{name}.", "-> any", "message -> any", "message cause -> any", pure=False)(construct)


for _class in (
    "Exception", "RuntimeException", "Error", "AssertionError", "ArithmeticException",
    "IllegalArgumentException", "IllegalStateException", "IndexOutOfBoundsException", "NullPointerException",
    "UnsupportedOperationException", "Throwable", "ClassCastException", "NoSuchElementException",
    "DateTimeException", "IOException", "TimeoutException", "InterruptedException", "SecurityException",
):  # fmt: skip
    _declare_exception(_class)
_declare_exception("NumberFormatException", "IllegalArgumentException")
_declare_exception("ArrayIndexOutOfBoundsException", "IndexOutOfBoundsException")
_declare_exception("StringIndexOutOfBoundsException", "IndexOutOfBoundsException")
_declare_exception("FileNotFoundException", "IOException")


@builtin("throw", "exception -> never", pure=False)
def throw(exception: Any) -> NoReturn:
    """Throws an exception. If nothing catches it, the program fails."""
    if type(exception) is not Thrown:
        raise mismatch("an exception", exception, 'make one with `(ex-info "message" {})`, or use `fail`')
    raise _Throw(exception)


@builtin("ex-message .getMessage .getLocalizedMessage", "exception -> str?")
def ex_message(exception: Any) -> Any:
    """The message of an exception, or nil for any other value."""
    return exception.message if type(exception) is Thrown else None


@builtin("ex-data .getData", "exception -> map?")
def ex_data(exception: Any) -> Any:
    """The map that an exception carries. For a failed tool call, its `:reason` and `:tool`."""
    return exception.data if type(exception) is Thrown else None


@builtin("ex-cause .getCause", "exception -> any")
def ex_cause(exception: Any) -> Any:
    """The exception that was given as this one's cause, or nil."""
    return exception.cause if type(exception) is Thrown else None


@builtin("#catch", "body:fn()->a &clauses -> any", hidden=True)
def catch(body: Any, *clauses: Any) -> Any:
    """`try` with `catch`. The clauses are class names and handlers in turn."""
    try:
        return _attempt(body, clauses[::2])
    except (Fault, OverflowError) as error:
        if isinstance(error, Fault) and error.reason in _MISTAKES_IN_SOURCE:
            raise
        thrown = _as_value(error)
        for name, handler in zip(clauses[::2], clauses[1::2]):
            if name in _CATCH_ALL or name in thrown.classes:
                chosen = handler
                break
        else:
            raise
    return callee(chosen, 1)(thrown)


def _attempt(body: Any, classes: tuple[str, ...]) -> Any:
    if _CATCH_BAD_NUMBERS.isdisjoint(classes):
        return callee(body, 0)()
    token = AWAITS_BAD_NUMBER.set(True)
    try:
        return callee(body, 0)()
    finally:
        AWAITS_BAD_NUMBER.reset(token)


def _as_value(error: Exception) -> Thrown:
    if isinstance(error, _Throw):
        return error.thrown
    fault = in_lisp_terms(error)
    data = None
    if (tool := fault.details.get("tool")) is not None:
        data = {Keyword("reason"): Keyword(fault.reason), Keyword("tool"): tool}
    thrown = Thrown(fault.message, data, _CAUGHT_BY.get(fault.reason, set()))
    thrown.fault = (fault.reason, fault.details)
    return thrown


@builtin("#finally", "body:fn()->a cleanup:fn()->b -> a", hidden=True)
def finally_(body: Any, cleanup: Any) -> Any:
    """`try` with `finally`. A spent limit skips the clean-up, and nothing in it can undo a `return`."""
    try:
        value = callee(body, 0)()
    except (Fault, OverflowError):
        callee(cleanup, 0)()
        raise
    except Exit as leaving:
        try:
            callee(cleanup, 0)()
        except (Fault, OverflowError, Exit):
            raise leaving from None
        raise
    callee(cleanup, 0)()
    return value
