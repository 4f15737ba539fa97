"""From forms to the core IR: resolves names, and expands macros and patterns."""

from ptcc.compiler.expand import bindings, conditions, control, definitions, interop, iteration, threading  # noqa: F401
from ptcc.compiler.expand.expander import expand

__all__ = ["expand"]
