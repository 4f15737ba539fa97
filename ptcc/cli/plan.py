"""`ptcc plan`."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Final, TextIO, cast

from cyclopts import App, Group, Parameter

from ptc_runtime.effects.approvals import Answer, Decision
from ptc_runtime.errors import Fault
from ptc_runtime.run.report import failure
from ptcc.agent.options import OptionError
from ptcc.cli.console import FAILED, OK, WAITING, UsageError, as_usage_error, flag_for
from ptcc.cli.files import origin_of, read_text, require_one_reader, write_file
from ptcc.cli.options import (
    MODEL,
    PATH,
    InputOptions,
    LimitOptions,
    Strict,
    Tools,
    WorkspaceOptions,
    load_tools,
)
from ptcc.cli.plan_progress import progress
from ptcc.cli.recording import TraceFile, record_to
from ptcc.cli.resuming import StoreOptions, describe
from ptcc.json_text import result_json
from ptcc.llm import Model
from ptcc.plan import Plan, PlanError, PlanIssue, Planner, PlanResult
from ptcc.plan.definition import PlanDefinition
from ptcc.plan.drawing import mermaid as as_mermaid
from ptcc.plan.drawing import outline
from ptcc.plan.scheduler import outcomes_in
from ptcc.plan.state import VERSION_KEY, State
from ptcc.tracing import terminal

plan: Final = App(name="plan", help="Check, draw, run and write plans for several agents.")

_CALL_ID: Final = re.compile("[0-9a-f]{16}")
_STYLES: Final = {"error": "red", "critical": "red", "warning": "yellow"}

_File = Annotated[str, PATH, Parameter(help="A plan or a saved run, as JSON, or `-` for standard input.")]
_Repeated = Annotated[list[str], Parameter(show_default=False)]


@Parameter(name="*", group=Group("Reviews", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class _Decisions:
    approve: _Repeated = field(default_factory=list)
    """The id of a review, or of a call that waits, to approve. Can be repeated."""
    reject: _Repeated = field(default_factory=list)
    """The id of a review, or of a call that waits, to reject. Can be repeated."""
    review: _Repeated = field(default_factory=list)
    """`ID=JSON` answers a review, or a call, with a value. Can be repeated."""

    def as_options(self, plan: PlanDefinition) -> dict[str, Any]:
        reviews, calls = self._by_id(), dict[str, Decision]()
        for name in [name for name in reviews if _CALL_ID.fullmatch(name) and name not in plan._graph.tasks]:
            value = reviews.pop(name)
            calls[name] = name in self.approve if name in self.approve + self.reject else Answer(value)
        return {"reviews": reviews, "decisions": calls}

    def _by_id(self) -> dict[str, Any]:
        pairs: list[tuple[str, Any]] = [(name, {"approved": True}) for name in self.approve]
        pairs += [(name, {"approved": False}) for name in self.reject]
        for pair in self.review:
            name, _, decision = pair.partition("=")
            try:
                pairs.append((name, json.loads(decision)))
            except ValueError:
                raise UsageError(
                    f"""--review takes ID=JSON, as in 'budget={{"most": 5}}', not `{pair}`"""
                ) from None
        if len(decisions := dict(pairs)) < len(pairs):
            raise UsageError("a review is decided twice")
        return decisions


@Parameter(name="*", group=Group("Budgets", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class _Budgets:
    max_concurrency: int = 10
    """Tasks under way at once."""
    max_turns: int = 5
    """Turns of one attempt at a task."""
    max_total_replans: int = 5
    """Repairs of a plan that has a mission."""
    token_limit: int | None = None
    """Tokens for the whole plan."""
    cost_limit: float | None = None
    """US dollars for the whole plan."""
    mission_timeout: float | None = None
    """Seconds for the whole plan."""


@plan.command
def check(
    file: _File,
    /,
    *,
    tools: Tools = None,
    strict: Strict = False,
    workspace: WorkspaceOptions = WorkspaceOptions(),  # noqa: B008 (frozen)
) -> int:
    """Report a plan's faults and the critic's advice, and run nothing."""
    try:
        parsed = _read(file, workspace.added_to(load_tools(tools))).plan
    except PlanError as refused:
        return _refuse(refused, file, sys.stdout)
    _report(parsed.warnings, file, sys.stdout)
    critique = parsed.critique()
    _report(critique.issues, file, sys.stdout, "critic: ")
    print(f"{origin_of(file)}: valid, {critique.summary}")
    return FAILED if strict and parsed.warnings else OK


@plan.command
def show(
    file: _File,
    /,
    *,
    mermaid: Annotated[bool, Parameter(show_default=False, help="Write a Mermaid flowchart.")] = False,
) -> int:
    """Draw a plan's graph and, for a saved run, how far it got."""
    try:
        state = _read(file)
    except PlanError as refused:
        return _refuse(refused, file, sys.stderr)
    outcomes = {name: each for name, each in outcomes_in(state).items() if each.status != "not_run"}
    if mermaid:
        print(as_mermaid(state.plan._graph, outcomes))
    else:
        terminal.write(outline(state.plan._graph, outcomes), sys.stdout)
    return OK


@plan.command
def run(
    file: _File,
    /,
    *,
    llm: Annotated[str | None, MODEL] = None,
    tools: Tools = None,
    mission: Annotated[
        str | None, Parameter(help="What the plan is for, so that it can be repaired.")
    ] = None,
    checkpoint: Annotated[Path | None, Parameter(help="Save the run here, and resume it from here.")] = None,
    quality_gate: Annotated[
        bool, Parameter(show_default=False, help="Judge data before it is used.")
    ] = False,
    trace_file: TraceFile = None,
    quiet: Annotated[bool, Parameter(show_default=False, help="Show no progress.")] = False,
    inputs: InputOptions = InputOptions(),  # noqa: B008
    decisions: _Decisions = _Decisions(),
    budgets: _Budgets = _Budgets(),
    resuming: StoreOptions = StoreOptions(),  # noqa: B008
    workspace: WorkspaceOptions = WorkspaceOptions(),  # noqa: B008
    limits: LimitOptions = LimitOptions(),  # noqa: B008
) -> int:
    """Run a plan, or resume a saved run, and write the results as JSON."""
    require_one_reader([file, *inputs.paths])
    toolbox = workspace.added_to(load_tools(tools))
    try:
        state = _read(file, toolbox or {})
    except PlanError as refused:
        return _refuse(refused, file, sys.stderr)
    is_saved_run = bool(state.results or state.given_up or state.log.entries)
    if resuming.run_id is not None and (is_saved_run or checkpoint is not None):
        raise UsageError("--run-id keeps the whole run in the store: give it a plan, and no --checkpoint")
    context = inputs.read()
    with _running(trace_file) as stack:
        if not quiet:
            _report(state.plan.warnings, file, sys.stderr)
        effects = stack.enter_context(resuming.open())
        result = cast(Plan, state.plan).run(
            mission,
            llm=None if llm is None else Model(llm),
            tools=toolbox,
            context=context,
            state=None if effects else state.as_document(),
            checkpoint=checkpoint,
            quality_gate=quality_gate,
            on_event=None if quiet else stack.enter_context(progress(sys.stderr)),
            limits=limits.limits(),
            **asdict(budgets),
            **decisions.as_options(state.plan),
            **effects,
        )
    return _write_outcome(result, file, is_saved=bool(checkpoint or effects))


@plan.command
def new(
    mission: Annotated[str, Parameter(help="What is to be done.")],
    /,
    *,
    llm: Annotated[str, MODEL],
    tools: Tools = None,
    constraints: Annotated[str | None, Parameter(help="Rules that the plan must keep to.")] = None,
    save: Annotated[Path | None, Parameter(help="A new file for the plan, in place of stdout.")] = None,
    trace_file: TraceFile = None,
    inputs: InputOptions = InputOptions(),  # noqa: B008
    workspace: WorkspaceOptions = WorkspaceOptions(),  # noqa: B008
) -> int:
    """Have a model write a valid plan for a mission. No tool is called."""
    if save is not None and os.path.lexists(save):
        raise UsageError(f"--save would replace {save}")
    require_one_reader(inputs.paths)
    toolbox, context = workspace.added_to(load_tools(tools)), inputs.read()
    with _running(trace_file):
        try:
            written = Planner(Model(llm), toolbox, context=context, constraints=constraints).plan(mission)
        except PlanError as refused:
            return _refuse(refused, "<plan>", sys.stderr)
    _report(written.warnings, "<plan>", sys.stderr)
    if save is None:
        print(written.to_json())
        return OK
    try:
        write_file(save, written.to_json().encode(errors="backslashreplace") + b"\n")
    except UsageError:
        print(written.to_json())  # it has been paid for
        raise
    return OK


def _read(path: str, tools: Any = None) -> State:
    """A plan, a checkpoint, or the output of a run that did not finish."""
    from ptcc.cli.data.json_files import parse_json

    if (text := read_text(path)).startswith(f'{{"{VERSION_KEY}"'):  # a checkpoint may have lines after it
        with as_usage_error(ValueError):
            return State.read(text, Plan, origin_of(path))
    document = parse_json(text, origin_of(path))
    saved = document.get("state", document) if isinstance(document, dict) else None
    if not (isinstance(saved, dict) and VERSION_KEY in saved):
        return State(Plan.parse(document if isinstance(document, dict) else json.dumps(document), tools))
    with as_usage_error(ValueError):
        return State.read(saved, Plan, origin_of(path))


@contextmanager
def _running(trace_file: Path | None) -> Iterator[ExitStack]:
    with ExitStack() as stack:
        record_to(trace_file, stack)
        try:
            stack.enter_context(redirect_stdout(sys.stderr))  # what a tool prints is no part of the result
            yield stack
        except OptionError as error:
            option, _, complaint = str(error).partition(" ")
            raise UsageError(f"{flag_for(option)} {complaint}" if "_" in option else str(error)) from None
        except ValueError as error:
            raise UsageError(str(error)) from None


def _write_outcome(result: PlanResult, path: str, *, is_saved: bool) -> int:
    fail = result.fail
    extras = {
        "fail": fail and {"reason": fail.reason, "message": fail.message},
        "skipped": {name: str(why) for name, why in result.skipped.items()},
        "pending": list(map(asdict, result.pending)),
        "state": None if result.ok or is_saved else result.state,
    }
    report = {"status": result.status, "results": result.results} | {k: v for k, v in extras.items() if v}
    try:
        print(result_json(report, pretty=sys.stdout.isatty()))
    except Fault as unwritable:
        fail = failure(unwritable)
    if fail is not None:
        message = fail.message.replace("pass llm=", "pass --llm")
        _report(fail.details.get("issues") or [PlanIssue("error", fail.reason, message)], path, sys.stderr)
        return FAILED
    for each in result.pending:
        is_review = each.name == "human_review"
        advice = ("" if is_review else f"{describe(each.call)}; ") + "resume with --approve or --reject"
        _report([PlanIssue("info", "waiting", advice, each.task_id)], path, sys.stderr)
    return WAITING if result.pending else OK


def _refuse(refused: PlanError, path: str, stream: TextIO) -> int:
    _report(refused.issues, path, stream)
    return FAILED


def _report(issues: Iterable[PlanIssue], path: str, stream: TextIO, label: str = "") -> None:
    for issue in issues:
        first, *rest = str(issue).split("\n")
        opening = [(f"{origin_of(path)}: {label}", "bold"), (first, _STYLES.get(issue.severity, ""))]
        terminal.write([opening, *([(line, "")] for line in rest)], stream)
