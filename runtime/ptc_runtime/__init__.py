"""All that compiled PTC-Lisp needs at run time. Only the names here are public."""

from ptc_runtime import builtins as _builtins  # noqa: F401 (declares them)
from ptc_runtime.limits import Limits
from ptc_runtime.signatures.types import Signature
from ptc_runtime.step import Failure, Memory, ProgramError, Step, ToolCall, Usage
from ptc_runtime.tools import Tool

__all__ = ["Failure", "Limits", "Memory", "ProgramError", "Signature", "Step", "Tool", "ToolCall", "Usage"]
