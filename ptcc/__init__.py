"""ptcc compiles PTC-Lisp to guarded Python bytecode. Only the names here are public."""

from ptcc import startup as _startup  # noqa: F401 (it must act before anything slow is imported)

# isort: split
from importlib import import_module
from typing import TYPE_CHECKING

from ptc_runtime import (
    Answer,
    CallEvent,
    Failure,
    Limits,
    Memory,
    Pause,
    PendingCall,
    ProgramError,
    Reject,
    Signature,
    Step,
    Tool,
    ToolCall,
    Usage,
    current_call,
    expose,
)
from ptc_runtime.run.observing import OBSERVERS as _OBSERVERS
from ptcc.api import arun, check, compile, run
from ptcc.compiler.diagnostics import CompileError, Diagnostic
from ptcc.program import Program
from ptcc.session import Session

# What is built on the compiler loads on first use, so that running a program pays for none of it.
_LAYERS: dict[str, tuple[str, ...]] = {
    "ptcc.agent": ("AgentStep", "Budget", "CompiledAgent", "LanguageSpec", "SubAgent"),
    "ptcc.codemode": ("CodeMode",),
    "ptcc.tracing": ("trace",),
    "ptcc.upstream": ("Upstreams",),
    "ptcc.llm": ("LLMError", "LLMRequest", "LLMResponse", "LLMRetry", "LLMToolCall", "Model", "ScriptedLLM"),
    "ptcc.plan": ("Plan", "PlanError", "PlanEvent", "PlanIssue", "PlanResult", "Planner"),
    "ptcc.prelude": ("AttachContext", "Prelude"),
    "ptcc.store": ("Store", "StoreError", "StoredRun"),
    "ptcc.workspace": ("Workspace", "WorkspacePolicy", "WorkspaceStep"),
}

_OBSERVERS.append(lambda request: import_module("ptcc.tracing.spans").program_span(request))

if TYPE_CHECKING:
    from ptcc.agent import AgentStep, Budget, CompiledAgent, LanguageSpec, SubAgent
    from ptcc.codemode import CodeMode
    from ptcc.llm import LLMError, LLMRequest, LLMResponse, LLMRetry, LLMToolCall, Model, ScriptedLLM
    from ptcc.plan import Plan, PlanError, PlanEvent, PlanIssue, Planner, PlanResult
    from ptcc.prelude import AttachContext, Prelude
    from ptcc.store import Store, StoredRun, StoreError
    from ptcc.tracing import trace
    from ptcc.upstream import Upstreams
    from ptcc.workspace import Workspace, WorkspacePolicy, WorkspaceStep
else:

    def __getattr__(name):
        for module, names in _LAYERS.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'ptcc' has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "AgentStep",
    "Answer",
    "AttachContext",
    "Budget",
    "CallEvent",
    "CodeMode",
    "CompileError",
    "CompiledAgent",
    "Diagnostic",
    "Failure",
    "LLMError",
    "LLMRequest",
    "LLMResponse",
    "LLMRetry",
    "LLMToolCall",
    "LanguageSpec",
    "Limits",
    "Memory",
    "Model",
    "Pause",
    "PendingCall",
    "Plan",
    "PlanError",
    "PlanEvent",
    "PlanIssue",
    "PlanResult",
    "Planner",
    "Prelude",
    "Program",
    "ProgramError",
    "Reject",
    "ScriptedLLM",
    "Session",
    "Signature",
    "Step",
    "Store",
    "StoreError",
    "StoredRun",
    "SubAgent",
    "Tool",
    "ToolCall",
    "Upstreams",
    "Usage",
    "Workspace",
    "WorkspacePolicy",
    "WorkspaceStep",
    "arun",
    "check",
    "compile",
    "current_call",
    "expose",
    "run",
    "trace",
]
