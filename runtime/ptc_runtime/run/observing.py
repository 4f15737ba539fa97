"""Where tracing attaches to runs. A run that nothing records imports none of it."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, Final

from ptc_runtime.run.request import RunRequest
from ptc_runtime.run.step import Step

Observer = Callable[[RunRequest], AbstractContextManager[Callable[[Step], Step]]]
"""Entered around a run, whose Step is then passed to what it gives. It may add hooks to the request."""

OBSERVERS: Final[list[Observer]] = []
"""Empty in a process that has only imported built modules."""
LISTENERS: Final = ContextVar[tuple[Any, ...]]("ptcc_listeners", default=())
"""One for each `ptcc.trace` block that is open."""


def is_recording() -> bool:
    # Without a provider, `get_tracer_provider` searches the environment, which a tiny run would feel.
    telemetry = sys.modules.get("opentelemetry.trace")
    return telemetry is not None and bool(LISTENERS.get() or getattr(telemetry, "_TRACER_PROVIDER", True))
