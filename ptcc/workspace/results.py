"""What a workspace gives back."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Final

from ptc_runtime import Step
from ptc_runtime.errors import Fault
from ptcc.json_text import writable

_MARK: Final = "[truncated]"
_ENCODER: Final = json.JSONEncoder(ensure_ascii=False)


class WorkspaceStep(Step):
    """A Step that also has its result as text."""

    def __init__(self, step: Step, most_bytes: int) -> None:
        for name in Step.__slots__:
            setattr(self, name, getattr(step, name))
        self._most_bytes = most_bytes

    @cached_property
    def output(self) -> str:
        """The value as JSON, or else `error[reason]: message`. If it was cut, it ends by saying so."""
        if self.fail is not None:
            return _joined([f"error[{self.fail.reason}]: {self.fail.message}"], self._most_bytes)
        try:
            return _joined(_ENCODER.iterencode(writable(self.value)), self._most_bytes)
        except (Fault, ValueError, RecursionError) as error:
            return _joined([f"error[runtime_error]: the value is not JSON: {error}"], self._most_bytes)

    def __getstate__(self) -> tuple[Any, dict[str, Any]]:
        return self.__dict__, super().__getstate__()[1]


def _joined(pieces: Iterable[str], most_bytes: int) -> str:
    """Reads no more than it needs: a small value can hold one long string many times."""
    written = bytearray()
    for piece in pieces:
        written += piece.encode(errors="backslashreplace")
        if len(written) > most_bytes:
            return written[: max(most_bytes - len(_MARK), 0)].decode(errors="ignore") + _MARK
    return written.decode()
