"""What a workspace gives back."""

from contextlib import suppress
from typing import Any, Final

from ptc_runtime import Step
from ptc_runtime.errors import Stop
from ptc_runtime.locks import cached_property
from ptc_runtime.text.json_writer import write_json
from ptcc.json_text import RESULT

_MARK: Final = "[truncated]"


class WorkspaceStep(Step):
    """A Step that also has its result as text."""

    def __init__(self, step: Step, most_bytes: int) -> None:
        for name in Step.__slots__:
            setattr(self, name, getattr(step, name))
        self._most_bytes = most_bytes

    @cached_property
    def output(self) -> str:
        """The value as JSON, or else `error[reason]: message`. If it was cut, it ends by saying so."""
        written = bytearray()

        def add(piece: str) -> None:
            written.extend(piece.encode(errors="backslashreplace"))
            if len(written) > self._most_bytes:  # a small value can hold one long string many times
                raise BufferError

        with suppress(BufferError):
            try:
                if self.fail is None:
                    write_json(self.value, add, RESULT)
                else:
                    add(f"error[{self.fail.reason}]: {self.fail.message}")
            except Stop as error:
                written.clear()
                add(f"error[runtime_error]: the value is not JSON: {error}")
            return written.decode()
        return written[: max(self._most_bytes - len(_MARK), 0)].decode(errors="ignore") + _MARK

    def __getstate__(self) -> tuple[Any, dict[str, Any]]:
        return self.__dict__, super().__getstate__()[1]
