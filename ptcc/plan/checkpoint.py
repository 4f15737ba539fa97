"""A run's state as a file."""

import json
from os import PathLike
from pathlib import Path
from threading import Lock

from ptc_runtime import Failure
from ptcc.plan.definition import PlanDefinition
from ptcc.plan.state import State
from ptcc.storage import replace


class Checkpoint:
    """The run offers states on its event loop, and any thread writes the latest, so that no task waits."""

    def __init__(self, path: str | PathLike[str], plan_type: type[PlanDefinition]) -> None:
        self._path, self._plan_type, self._writing = Path(path), plan_type, Lock()
        self._offered: State | None = None
        self._written: State | None = None

    def __str__(self) -> str:
        return f"the checkpoint {self._path}"

    def load(self) -> State | None:
        """None if nothing has been saved there yet."""
        try:
            content = self._path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise ValueError(f"cannot read {self}: {error.strerror}") from None
        return State.read(content, self._plan_type, str(self)) if content else None

    def offer(self, state: State) -> None:
        self._offered = state.copy()

    def write(self) -> Failure | None:
        with self._writing:
            if (state := self._offered) is None or state == self._written:
                return None
            try:
                replace(self._path, json.dumps(state.as_document()).encode() + b"\n", durable=True)
            except OSError as error:
                return Failure("checkpoint_error", f"cannot write {self}: {error.strerror}")
            self._written = state
            return None
