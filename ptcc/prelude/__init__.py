"""Preludes: namespaces of functions that are compiled once, and that any program can call.

    source → declarations → definitions → one unit → values

A program is checked together with the definitions that it uses, and finds their values when it runs.
"""

from ptc_runtime.run.library import Export
from ptcc.prelude.context import AttachContext
from ptcc.prelude.prelude import Prelude, Preludes

__all__ = ["AttachContext", "Export", "Prelude", "Preludes"]
