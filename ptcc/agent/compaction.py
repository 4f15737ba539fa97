"""Leaves old turns out of a request. The run's own record keeps them."""

import json
from collections.abc import Sequence

from ptcc.agent.options import Compaction
from ptcc.codemode.feedback import names_of
from ptcc.llm import Message


def compacted(
    messages: list[Message], mission_at: int, turn: int, defined: Sequence[str], how: Compaction | None
) -> list[Message]:
    """It cuts before a reply of the model's, so that no tool call is parted from its result."""
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    if how is None or len(replies) <= how.keep_recent_turns or not _is_due(messages, turn, how):
        return messages
    start = replies[-how.keep_recent_turns]
    kept = [index for index in dict.fromkeys([0, mission_at]) if index < start and how.keep_initial_user]
    note = "Some earlier turns are left out." + (f" Still defined: {names_of(defined)}" if defined else "")
    opening = "\n\n".join([*(messages[index]["content"] for index in kept), note])
    return [{"role": "user", "content": opening}, *messages[start:]]


def _is_due(messages: list[Message], turn: int, how: Compaction) -> bool:
    if how.trigger.turns is not None and turn > how.trigger.turns:
        return True
    count = how.token_counter or (lambda written: len(written) / 4)
    return how.trigger.tokens is not None and sum(map(count, map(_text, messages))) >= how.trigger.tokens


def _text(message: Message) -> str:
    calls = message.get("tool_calls")
    return str(message["content"]) + (json.dumps(calls, default=str) if calls else "")
