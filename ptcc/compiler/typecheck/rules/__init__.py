"""The types of the builtins for which the notation of the records is not enough."""

from ptcc.compiler.typecheck.rules import forms, functions, logic, maps, sequences  # noqa: F401
