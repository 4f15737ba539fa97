"""A JavaScript program, as the host sees it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Script:
    """The entry of a unit. Only a worker may call it, since the engine does not keep to its limits alone."""

    source: str

    def __call__(self) -> Any:
        from ptc_runtime.isolation.javascript import run_script

        return run_script(self.source)
