"""Printing, writing values as text, and reporting progress."""

from typing import Any

from ptc_runtime.budget.meter import ITEM, SMALL, collect, paced, spend
from ptc_runtime.builtins.forms import step_id
from ptc_runtime.errors import LimitExceeded
from ptc_runtime.registry import builtin
from ptc_runtime.run.state import current_run
from ptc_runtime.values import is_nil
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import mismatch
from ptc_runtime.values.printing import concatenate, show, text
from ptc_runtime.values.versions import LONG_TEXT, Rope

_LONGEST_PRINT = 2000


@builtin("str", "&xs -> str")
def str_(*xs: Any) -> Any:
    """The arguments as one string. Nil adds nothing."""
    head: Any = xs[0] if len(xs) > 1 else None
    if type(head) is str and len(head) >= LONG_TEXT:
        # Perhaps an accumulator: copying it at each step would be quadratic.
        head = Rope([head], 1, len(head))
    if type(head) is Rope:
        return head.plus(adopt(str_("", *xs[1:])))
    parts: list[str] = []
    for x in xs if len(xs) <= SMALL else paced(xs, ITEM):
        parts.append(x if type(x) is str else text(x))
    return concatenate(parts)


@builtin("pr-str", "&xs -> str")
def pr_str(*xs: Any) -> str:
    """The arguments as they would be written in source, with spaces between."""
    return concatenate(collect(map(show, paced(xs))), " ")


@builtin("print-str", "&xs -> str")
def print_str(*xs: Any) -> str:
    """Like `pr-str`, with no quotes around strings."""
    return concatenate(collect(show(x, quoted=False) for x in paced(xs)), " ")


@builtin("prn-str", "&xs -> str")
def prn_str(*xs: Any) -> str:
    """`pr-str` and a newline."""
    return pr_str(*xs) + "\n"


@builtin("println-str", "&xs -> str")
def println_str(*xs: Any) -> str:
    """`print-str` and a newline."""
    return print_str(*xs) + "\n"


class _Captured(list[str]):
    """The run's prints inside `with-out-str`. A parallel branch makes its own of the same type."""


@builtin("#with-out-str", "body:fn()->a -> str", hidden=True, pure=False)
def with_out_str(body: Any) -> str:
    """`with-out-str`."""
    run, captured = current_run(), _Captured()
    prints, run.prints = run.prints, captured
    try:
        callee(body, 0)()
    finally:
        run.prints = prints
    return concatenate(captured)


def emit(written: str) -> None:
    """Add a line to the run's prints, whether or not it ends with a newline."""
    run = current_run()
    if type(run.prints) is _Captured:
        spend(len(written) + ITEM)
        run.prints.append(written)
        return
    line = written.removesuffix("\n")
    if len(line) > _LONGEST_PRINT:
        line = f"{line[:_LONGEST_PRINT]}... ({_LONGEST_PRINT}/{len(line)} chars)"
    run.meter.printed += len(line.encode(errors="replace")) + 1
    if run.meter.printed > (most := run.meter.limits.max_output):
        hint = "print less, or raise Limits(max_output=...)"
        raise LimitExceeded(
            "output_limit_exceeded", f"the program printed more than {most:,} bytes", hint=hint
        )
    spend(len(line) + ITEM)
    run.prints.append(line)


@builtin("println", "&xs -> nil", pure=False)
def println(*xs: Any) -> None:
    """Adds one line to the prints, cut at 2,000 characters. A vector of characters prints as text."""
    emit(_spaced(xs) + "\n")


@builtin("print", "&xs -> nil", pure=False)
def print_(*xs: Any) -> None:
    """As `println`, but inside `with-out-str` it adds no newline."""
    emit(_spaced(xs))


@builtin("newline", "-> nil", pure=False)
def newline() -> None:
    """Adds an empty line to the prints."""
    emit("\n")


@builtin("flush", "-> nil", pure=False)
def flush() -> None:
    """Does nothing."""


@builtin("prn pprint clojure.pprint/pprint", "&xs -> nil", pure=False)
def prn(*xs: Any) -> None:
    """Adds one line to the prints, as `pr-str` writes it."""
    emit(prn_str(*xs))


@builtin("pr", "&xs -> nil", pure=False)
def pr(*xs: Any) -> None:
    """As `prn`, but inside `with-out-str` it adds no newline."""
    emit(pr_str(*xs))


def _spaced(xs: tuple[Any, ...]) -> str:
    return concatenate(collect(map(_printed, paced(xs))), " ")


def _printed(value: Any) -> str:
    value = adopt(value)
    if type(value) is list and value and all(type(x) is str and len(x) == 1 for x in paced(value)):
        return "".join(value)
    return "nil" if is_nil(value) else text(value)


@builtin("step-done", "id summary:a -> a", pure=False)
def step_done(identifier: Any, summary: Any) -> Any:
    """Records that a step of the plan is done, in `step.summaries`."""
    key = step_id(identifier)
    if summary is None:
        raise mismatch("a summary", summary)
    run, written = current_run(), text(summary)
    run.journal.make_room(key, written)
    run.summaries[key] = written
    return summary


@builtin("task-reset", "id -> nil", pure=False)
def task_reset(identifier: Any) -> None:
    """Forgets the result of a `task`, so that it runs again."""
    current_run().journal.forget(step_id(identifier))


@builtin("budget/remaining", "-> map", pure=False)
def budget_remaining() -> Any:
    """The turns and tokens that an agent has left. Outside an agent, an empty map."""
    return current_run().budget or {}
