"""A model for tests."""

from collections import deque
from collections.abc import Callable
from threading import Lock

from ptcc.llm.errors import LLMError
from ptcc.llm.messages import LLMRequest, LLMResponse, LLMToolCall

Reply = str | LLMResponse | LLMToolCall | Exception


class ScriptedLLM:
    """Gives `replies` in order, and keeps the `requests`.

    An exception among them is raised, and a function is called with the request.
    """

    def __init__(self, *replies: Reply | Callable[[LLMRequest], Reply] | list[Reply]) -> None:
        self._replies = deque(
            each for given in replies for each in (given if isinstance(given, list) else [given])
        )
        self._lock = Lock()
        self.requests: list[LLMRequest] = []
        for reply in self._replies:
            if not (isinstance(reply, Reply) or callable(reply)):
                raise TypeError(
                    "a reply must be a string, an LLMResponse, an LLMToolCall, an exception or a function, "
                    f"not {type(reply).__name__}"
                )

    @property
    def remaining(self) -> int:
        """How many replies have not been asked for."""
        return len(self._replies)

    def __call__(self, request: LLMRequest) -> str | LLMResponse:
        with self._lock:
            self.requests.append(request)
            if not self._replies:
                raise LLMError("exception", f"the script has no reply for request {len(self.requests)}")
            scripted = self._replies.popleft()
        reply = scripted(request) if callable(scripted) else scripted
        if isinstance(reply, Exception):
            raise reply
        return (
            LLMResponse(tool_calls=[reply], stop_reason="tool_calls")
            if isinstance(reply, LLMToolCall)
            else reply
        )
