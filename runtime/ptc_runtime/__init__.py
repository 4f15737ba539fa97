"""All that compiled PTC-Lisp needs at run time. Only the names here are public."""

from ptc_runtime import abi as _abi  # noqa: F401 (grants its names to compiled code)
from ptc_runtime import builtins as _builtins  # noqa: F401 (declares them)
from ptc_runtime import moved as _moved  # noqa: F401 (lets old pickles find their classes)
from ptc_runtime.budget.limits import Limits
from ptc_runtime.effects.approvals import Answer, CallEvent, Pause, PendingCall, Reject
from ptc_runtime.effects.current import current_call
from ptc_runtime.effects.tools import Tool
from ptc_runtime.run.step import Failure, Memory, ProgramError, Step, ToolCall, Usage
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.values.foreign.readers import expose

__all__ = [
    "Answer", "CallEvent", "Failure", "Limits", "Memory", "Pause", "PendingCall", "ProgramError", "Reject",
    "Signature", "Step", "Tool", "ToolCall", "Usage", "current_call", "expose",
]  # fmt: skip
