"""From a program in either language to an executable, and from its Step to a workspace's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec

from ptc_runtime import Failure, Limits, Step
from ptc_runtime.budget.limits import isolated
from ptc_runtime.effects.tools import canonical
from ptc_runtime.isolation.script import Script
from ptc_runtime.run.request import Executable, RunRequest
from ptc_runtime.run.unit import Unit
from ptcc.api import SourceProgram
from ptcc.compiler.diagnostics import CompileError, as_failure, error
from ptcc.compiler.pipeline import check_size
from ptcc.compiler.syntax.forms import Collection, Name
from ptcc.compiler.syntax.reader import read
from ptcc.extras import needs_extra
from ptcc.workspace.results import WorkspaceStep


@dataclass(frozen=True, slots=True)
class LispProgram:
    source: str
    withheld: Mapping[str, str]

    def compile(self, request: RunRequest) -> RunRequest | Failure:
        compiled = SourceProgram(self.source).compile(request)
        return compiled if isinstance(compiled, Failure) else _refusal(self.source, self.withheld) or compiled


def _refusal(source: str, withheld: Mapping[str, str]) -> Failure | None:
    """The compiler lets a missing tool pass where the call may never be made, or its failure is caught."""
    plain = canonical(source)
    names = {name for name in (f"tool/{canonical(name)}" for name in withheld) if name in plain}
    pending = read(source)[::-1] if names else []
    while pending:
        if isinstance(form := pending.pop(), Collection):
            pending += reversed(form.items)
        elif isinstance(form, Name) and canonical(form.name) in names:
            found = error("unknown_tool", f"there is no tool `{form.name.removeprefix('tool/')}`", form.at)
            return as_failure(CompileError(source, [found]))
    return None


@dataclass(frozen=True, slots=True)
class JavaScriptProgram:
    source: str

    def compile(self, request: RunRequest) -> RunRequest | Failure:
        with needs_extra("js", "JavaScript"):
            if find_spec("quickjs_rs") is None:  # only a worker imports it
                raise ImportError("No module named 'quickjs_rs'")
        try:
            check_size(self.source, request.limits)
        except CompileError as refused:
            return as_failure(refused)
        program = Executable(Unit(Script(self.source), self.source, False, None))
        return replace(request, program=program, limits=isolated(request.limits))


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
