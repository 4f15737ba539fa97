"""From the IR to a Python module, as an AST whose positions are those of the Lisp source."""

from ptcc.compiler.lower import cursors, literals, logic, lookups, numbers, text  # noqa: F401 (declare inline forms)
from ptcc.compiler.lower.nodes import lower

__all__ = ["lower"]
