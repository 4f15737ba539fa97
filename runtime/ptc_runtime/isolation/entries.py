"""Entries of units that only a worker may call, besides a `Script`."""

import pickle
from contextvars import Context
from dataclasses import dataclass
from typing import Any, NoReturn

from ptc_runtime.errors import Stop


@dataclass(frozen=True, slots=True)
class RemoteCall:
    """A function that the host pickled. The run's `timeout` covers loading it, and `seconds` calling it."""

    pickled: bytes
    seconds: float

    def __call__(self) -> Any:
        from ptc_runtime.isolation.worker import shorten_deadline

        context = Context()  # it is no part of the run that carries it
        function = context.run(pickle.loads, self.pickled)
        shorten_deadline(self.seconds)
        return context.run(function)


@dataclass(frozen=True, slots=True)
class SealedCode:
    """A unit that a worker compiled and packed. The host keeps the bytes, and never loads them."""

    packed: bytes

    def __call__(self) -> NoReturn:
        raise Stop("runtime_error", "this was compiled in a worker process, so it can run only in one")
