"""From the IR to a Python module, as an AST whose positions are those of the Lisp source."""

from ptcc.lower import inline_collections, inline_logic, inline_numbers, inline_text  # noqa: F401
from ptcc.lower.lowering import lower

__all__ = ["lower"]
