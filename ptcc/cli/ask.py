"""`ptcc ask`."""

import sys
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, Final, TextIO

from cyclopts import Parameter

from ptc_runtime import Limits, Signature
from ptcc import api
from ptcc.agent import SubAgent, Turn
from ptcc.cli.console import UsageError, as_usage_error, warn
from ptcc.cli.files import require_one_reader, write_file, writing
from ptcc.cli.options import MODEL, InputOptions, LimitOptions, Tools, WorkspaceOptions, load_tools
from ptcc.cli.preludes import PreludeFiles, load_prelude
from ptcc.cli.recording import TraceFile, record_to
from ptcc.cli.resuming import StoreOptions
from ptcc.cli.run import Format, write_outcome
from ptcc.cli.upstreams import UpstreamsFile, open_upstreams
from ptcc.llm import Model
from ptcc.tracing import terminal
from ptcc.tracing.spans import Record, listening
from ptcc.tracing.tree import Forest, SpanNode

_OPENING: Final = ";; Written by a model for `ptcc ask`: "
_NEVER_SENT: Final = ("missing_key", "missing_extra")
_TO_BE_KEPT: Final = (
    "The program that returns the answer will be kept, and run again on other data. "
    "So it must work the answer out from the inputs, and define everything that it uses."
)


def ask(
    question: Annotated[str, Parameter(help="What to find out from the data.")],
    /,
    *,
    llm: Annotated[str, MODEL],
    signature: Annotated[str | None, Parameter(help="The answer's type, such as `{total :float}`.")] = None,
    save: Annotated[Path | None, Parameter(help="Keep the program in this file, for `ptcc run`.")] = None,
    trace_file: TraceFile = None,
    max_turns: Annotated[int, Parameter(help="Programs that the model may try.")] = 5,
    quiet: Annotated[bool, Parameter(show_default=False, help="Show no progress and no program.")] = False,
    format: Format = "json",
    tools: Tools = None,
    prelude: PreludeFiles = None,
    upstreams: UpstreamsFile = None,
    inputs: InputOptions = InputOptions(),  # noqa: B008 (frozen)
    workspace: WorkspaceOptions = WorkspaceOptions(),  # noqa: B008
    resuming: StoreOptions = StoreOptions(),  # noqa: B008
    limits: LimitOptions = LimitOptions(),  # noqa: B008
) -> int:
    """Have a model answer a question by writing a program, and write the answer."""
    if not question.strip():
        raise UsageError("the question is empty")
    if max_turns < 1:
        raise UsageError(f"--max-turns must be at least 1, not {max_turns}")
    if save is not None:
        _require_free(save)
    require_one_reader(inputs.paths)
    budgets, context = limits.limits(), inputs.read(_parsed(signature))
    toolbox = workspace.added_to(load_tools(tools))
    with ExitStack() as stack:
        library, runtime = load_prelude(prelude), stack.enter_context(open_upstreams(upstreams, toolbox))
        granted = {"tools": toolbox, "prelude": library, "runtime": runtime}
        with as_usage_error(ValueError):
            agent = SubAgent(
                question if save is None else f"{question}\n\n{_TO_BE_KEPT}",
                template=False,
                llm=Model(llm),
                signature=signature,
                limits=budgets,
                max_turns=max_turns,
                completion_mode="implicit" if max_turns == 1 else "explicit",
                **granted,
            )
        record_to(trace_file, stack)
        if not quiet:
            stack.enter_context(listening(_Progress(sys.stderr)))
        effects = stack.enter_context(resuming.open())
        with redirect_stdout(sys.stderr):  # what a tool prints is no part of the answer
            step = agent.run(context, **effects)
        if step.status == "waiting":
            return resuming.report_waiting(step)
        status = write_outcome(step, None, format)
        if save is not None and step.ok:
            source = _header(question, signature) + _program(step.turns, granted)
            write_file(save, source.encode(errors="backslashreplace"))
            if not _is_reproducible(source, step.value, context, granted, budgets):
                warn(f"{save} does not give this answer when it runs alone: read it before you use it")
    return status


class _Progress:
    """Says when the model is asked, and shows each of the agent's turns as it ends."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._forest, self._lock = stream, Forest(), Lock()

    def __call__(self, record: Record) -> None:
        with self._lock:
            match self._forest.add(record):
                case SpanNode(kind="model", depth=2, duration=None, name=name, fields=fields):
                    again = " again" if fields["attempt"] > 1 else ""
                    terminal.write([[(f"asking {name}{again}...", "dim")]], self._stream)
                case SpanNode(kind="turn", depth=1, children=[SpanNode(error={"reason": why})]) if (
                    why in _NEVER_SENT
                ):
                    pass  # there is nothing to show but what the run's failure says
                case SpanNode(kind="turn", depth=1, duration=float()) as turn:
                    terminal.write(terminal.outline(turn, full=False), self._stream)


def _parsed(signature: str | None) -> Signature | None:
    with as_usage_error(ValueError):
        return None if signature is None else Signature.parse(signature)


def _require_free(path: Path) -> None:
    with writing(path), suppress(FileNotFoundError), path.open("rb") as file:
        if file.read(len(_OPENING)) not in (b"", _OPENING.encode()):
            raise UsageError(f"--save would replace {path}, which `ptcc ask` did not write")


def _header(question: str, signature: str | None) -> str:
    lines = [_OPENING + question] + ([f";; signature: {signature}"] if signature is not None else [])
    return "".join(" ".join(line.split()) + "\n" for line in lines)


def _program(turns: list[Turn], granted: dict[str, Any]) -> str:
    """The last program, after the earlier ones that define things if it needs them."""
    last = f"{turns[-1].program}\n"
    if _compiles(last, granted):
        return last
    earlier = [turn.program for turn in turns[:-1] if turn.ok and turn.program and "(def" in turn.program]
    return "\n\n".join([*earlier, last])


def _compiles(source: str, granted: dict[str, Any]) -> bool:
    return all(found.severity != "error" for found in api.check(source, **granted))


def _is_reproducible(
    source: str, answer: Any, context: dict[str, Any], granted: dict[str, Any], limits: Limits
) -> bool:
    if granted["tools"] or granted["runtime"]:  # which may have effects, so they are not called twice
        return _compiles(source, granted)
    again = api.run(source, context, prelude=granted["prelude"], limits=limits)
    return again.ok and repr(again.value) == repr(answer)
