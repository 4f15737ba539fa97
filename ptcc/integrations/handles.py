"""Definitions for a framework whose history is all sent to the model: a result has only a handle to them."""

import json
import re
from collections import UserDict
from collections.abc import MutableMapping, Sequence
from secrets import token_hex
from threading import Lock
from typing import Any, Final

from ptcc.integrations.conversation import Conversation
from ptcc.integrations.wrapping import LISP_EVAL

_HANDLE: Final = re.compile(r"\[definitions (\w+)\]\n")
_MOST_CHARS: Final = 64_000_000


class RecentDefinitions(UserDict[str, str]):
    """The oldest give way."""

    def __init__(self) -> None:
        super().__init__()
        self._chars, self._lock = 0, Lock()

    def __setitem__(self, handle: str, text: str) -> None:
        with self._lock:
            self.data[handle] = text
            self._chars += len(text)
            while self._chars > _MOST_CHARS:
                self._chars -= len(self.data.pop(next(iter(self.data))))


def with_handle(feedback: str, conversation: Conversation, kept: MutableMapping[str, str]) -> str:
    """The handle comes first, where no program can write. What it stands for never changes."""
    kept[handle := token_hex(12)] = json.dumps(Conversation(conversation.definitions).to_data())
    return f"[definitions {handle}]\n{feedback}"


def latest_definitions(history: Sequence[Any], kept: MutableMapping[str, str]) -> Any:
    """None if the latest are gone, since earlier ones may be out of date."""
    calls = {item.get("call_id") for item in history if item.get("name") == LISP_EVAL}
    for item in reversed(history):
        if item.get("type") == "function_call_output" and item["call_id"] in calls:
            output = item["output"]
            text = output if isinstance(output, str) else output[0].get("text", "") if output else ""
            if found := _HANDLE.match(text):
                return json.loads(kept.get(found[1], "null"))
    return None
