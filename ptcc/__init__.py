"""ptcc compiles PTC-Lisp to guarded Python bytecode. Only the names here are public."""

from ptc_runtime import Failure, Limits, Memory, ProgramError, Signature, Step, Tool, ToolCall, Usage
from ptcc.api import arun, check, compile, run
from ptcc.diagnostics import CompileError, Diagnostic
from ptcc.program import Program
from ptcc.session import Session

__all__ = [
    "CompileError",
    "Diagnostic",
    "Failure",
    "Limits",
    "Memory",
    "Program",
    "ProgramError",
    "Session",
    "Signature",
    "Step",
    "Tool",
    "ToolCall",
    "Usage",
    "arun",
    "check",
    "compile",
    "run",
]
