"""From a program in either language to a job, and from its Step to a workspace's."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from ptc_runtime import Failure, Limits, Step
from ptc_runtime.effects.tools import Toolbox, canonical
from ptc_runtime.isolation.script import Script
from ptc_runtime.run.execute import Job, as_inputs
from ptc_runtime.run.unit import Unit
from ptcc.api import prepare
from ptcc.compiler.diagnostics import CompileError, as_failure, error
from ptcc.compiler.pipeline import check_size
from ptcc.compiler.syntax.forms import Collection, Name
from ptcc.compiler.syntax.reader import read
from ptcc.extras import needs_extra
from ptcc.workspace.results import WorkspaceStep


def lisp_job(
    source: str, inputs: Any, tools: Toolbox, limits: Limits, withheld: Mapping[str, str]
) -> Job | Step:
    job = prepare(source, inputs, tools, None, None, limits, None, True)
    return job if isinstance(job, Step) else _refusal(source, withheld) or job


def _refusal(source: str, withheld: Mapping[str, str]) -> Step | None:
    """The compiler lets a missing tool pass where the call may never be made, or its failure is caught."""
    plain = canonical(source)
    names = {name for name in (f"tool/{canonical(name)}" for name in withheld) if name in plain}
    pending = read(source)[::-1] if names else []
    while pending:
        if isinstance(form := pending.pop(), Collection):
            pending += reversed(form.items)
        elif isinstance(form, Name) and canonical(form.name) in names:
            found = error("unknown_tool", f"there is no tool `{form.name.removeprefix('tool/')}`", form.at)
            return Step(None, as_failure(CompileError(source, [found])))
    return None


def javascript_job(source: str, inputs: Any, tools: Toolbox, limits: Limits) -> Job | Step:
    with needs_extra("js", "JavaScript"):
        if find_spec("quickjs_rs") is None:  # only a worker imports it
            raise ImportError("No module named 'quickjs_rs'")
    try:
        check_size(source, limits)
    except CompileError as refused:
        return Step(None, as_failure(refused))
    return Job(
        Unit(Script(source), source, False, None),
        as_inputs(inputs, "inputs"),
        tools,
        replace(limits, isolation="process"),
    )


def concluded(withheld: Mapping[str, str], limits: Limits, step: Step) -> WorkspaceStep:
    """Says why a tool that exists could not be found."""
    if (fail := step.fail) is not None and fail.reason == "unknown_tool":
        said, *rest = fail.message.split("\n")
        for name, why in withheld.items():
            if f"`{canonical(name)}`" in canonical(said):
                details = {key: fact for key, fact in fail.details.items() if key != "hint"}
                place = [line for line in rest if not line.startswith("  hint:")]
                message = "\n".join([f"the tool `{name}` cannot be used: {why}", *place])
                step.fail = Failure(fail.reason, message, details | {"tool": name})
    return WorkspaceStep(step, limits.max_output)
