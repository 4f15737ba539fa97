"""`ptcc repl`."""

import sys
from collections.abc import Iterator
from typing import Final

from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.values.printing import show
from ptcc.cli.console import FAILED, OK, complain, report_failure, report_warnings
from ptcc.cli.files import STDIN, require_one_reader, stdin_lines
from ptcc.cli.options import InputOptions, LimitOptions, Tools, load_tools
from ptcc.cli.preludes import PreludeFiles, load_prelude
from ptcc.cli.upstreams import UpstreamsFile, open_upstreams
from ptcc.compiler.diagnostics import Refusal
from ptcc.compiler.syntax.reader import Unfinished, read
from ptcc.session import Session

_MOST_SHOWN: Final = 4000
"""Characters of a value on a terminal."""


def repl(
    *,
    tools: Tools = None,
    prelude: PreludeFiles = None,
    upstreams: UpstreamsFile = None,
    inputs: InputOptions = InputOptions(),  # noqa: B008 (frozen)
    limits: LimitOptions = LimitOptions(),  # noqa: B008
) -> int:
    """Evaluate forms one after another, and keep their definitions."""
    budgets = limits.limits()
    require_one_reader([STDIN, *inputs.paths])
    context, toolbox, attached = inputs.read(), load_tools(tools), load_prelude(prelude)
    given = [*(f"tool/{name}" for name in Toolbox.of(toolbox).public), *(f"data/{name}" for name in context)]
    given += [export.ref for export in attached.exports] if attached else []
    given += ["tool/call", "tool/servers"] if upstreams else []
    with open_upstreams(upstreams, toolbox) as runtime:
        return _read_eval_print(
            Session(toolbox, budgets, context=context, prelude=attached, runtime=runtime), given
        )


def _read_eval_print(session: Session, given: list[str]) -> int:
    """`given` has the names to complete, besides the language's and the session's own."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        outcomes = [_evaluate(session, entry, None) for entry in _piped_entries()]
        return OK if all(outcomes) else FAILED
    from ptcc.cli.prompt import typed_entries

    for entry in typed_entries(lambda: [*session.memory, *given], is_finished):
        try:
            _evaluate(session, entry, _MOST_SHOWN)
        except KeyboardInterrupt:
            complain("interrupted")
    return OK


def _evaluate(session: Session, entry: str, most_shown: int | None) -> bool:
    """Whether it went well."""
    if _is_blank(entry):
        return True
    step = session.eval(entry)
    for line in step.prints:
        print(line, flush=True)
    report_warnings(step, entry)
    if step.fail is None:
        print(show(step._result, most_shown), flush=True)
    else:
        report_failure(step.fail)
    return step.ok


def _piped_entries() -> Iterator[str]:
    entry = ""
    for line in stdin_lines():
        if is_finished(entry := entry + line):
            yield entry
            entry = ""
    yield entry


def is_finished(entry: str) -> bool:
    """False if more lines could mend it."""
    try:
        read(entry)
    except Refusal as refusal:
        return not isinstance(refusal, Unfinished)
    return True


def _is_blank(entry: str) -> bool:
    try:
        return not read(entry)
    except Refusal:
        return False
