"""What a conversation in another framework keeps, as JSON data, and how its programs go on from it.

A tool that calls `hand_over` leaves its call to the framework, which makes it as it would a model's, approval
included. The outcome is entered in the program's log, and the program is replayed.
"""

import asyncio
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Final, Literal, NamedTuple

from pydantic_core import to_jsonable_python

from ptc_runtime import Memory, Step
from ptc_runtime.budget.limits import DEFAULT_LIMITS
from ptc_runtime.effects.arguments import stored_value
from ptc_runtime.effects.log import EffectLog, Entry
from ptc_runtime.effects.replay import Replay
from ptc_runtime.run.execute import execute, execute_async
from ptc_runtime.run.request import RunRequest
from ptcc.codemode import CodeMode
from ptcc.codemode.extraction import ModelSource
from ptcc.codemode.feedback import names_of
from ptcc.codemode.previews import cut, untrusted
from ptcc.integrations.definitions import (
    MOST_CHARS,
    Change,
    change_made,
    compacted,
    names_in,
    restored,
    size,
)

VERSION: Final = 1
KEY: Final = "ptcc"
"""Under which a framework's state holds the data."""
CALL_PREFIX: Final = "ptcc_"
"""Of the id of a call that no model made."""
UNFINISHED: Final = "The program has not finished."
BUSY: Final = "The program was not run, since one before it waits for a decision. Send it again."

_MOST_ATTACHMENTS: Final = 20
_LONGEST_NOTE: Final = 2000
_OFFERED: Final = (
    "If you mend the program, keep the arguments of those calls as they were: "
    "each then gives its earlier result, and is not made again."
)
_IN_DOUBT: Final = "an earlier program began the same call, which may or may not have been made"


class HandedCall(NamedTuple):
    id: str
    name: str
    args: dict[str, Any]


class ProgramReply(NamedTuple):
    text: str
    status: Literal["ok", "failed", "rejected"]
    attachments: list[Any]
    change: Change | None


@dataclass
class OpenProgram:
    """One that has begun and not ended."""

    id: str
    """Of the model's call."""
    source: str
    state: dict[str, Any] | None = None
    calls: list[Any] = field(default_factory=list)
    """The fields of each `HandedCall` that it waits for."""
    outcomes: dict[str, Any] = field(default_factory=dict)
    attachments: list[Any] = field(default_factory=list)
    """Images and files for the model, each in its framework's JSON."""
    notes: list[str] = field(default_factory=list)

    @property
    def handed(self) -> list[HandedCall]:
        return [HandedCall(*call) for call in self.calls]

    def record(self, call_id: str, status: Literal["done", "failed", "rejected"], outcome: Any) -> None:
        """`outcome` is a result as JSON data, or else a message."""
        self.outcomes[call_id] = [status, outcome]

    def attach(self, attachment: Any) -> str:
        """Gives what the program gets in its place."""
        if len(self.attachments) == _MOST_ATTACHMENTS:
            return f"[attachment left out: a result has room for {_MOST_ATTACHMENTS}]"
        self.attachments.append(attachment)
        return f"[attachment {len(self.attachments)}]"

    def note_edit(self, name: str, edit: str) -> None:
        self.notes.append(
            f"A person edited a call of `{name}`:\n{untrusted('edit', cut(edit, _LONGEST_NOTE))}"
        )


@dataclass
class Conversation:
    definitions: list[Change] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    """Log entries of failed programs, until the user next speaks. A repeated call gets its outcome."""
    program: OpenProgram | None = None

    @classmethod
    def from_data(cls, data: Any) -> "Conversation":
        if data is None:
            return cls()
        try:
            if data["version"] > VERSION:
                raise ValueError(
                    f"this conversation is in version {data['version']} of its format: upgrade ptcc"
                )
            program = data["program"] and OpenProgram(**to_jsonable_python(data["program"]))
            return cls(list(data["definitions"]), list(data["writes"]), program)
        except (TypeError, LookupError) as error:
            raise ValueError(f"ptcc's part of this conversation's state is damaged: {error!r}") from None

    def to_data(self) -> dict[str, Any]:
        program = self.program and asdict(self.program)
        return {
            "version": VERSION,
            "definitions": self.definitions,
            "writes": self.writes,
            "program": program,
        }

    def advance(self, mode: CodeMode) -> ProgramReply | None:
        """Runs `program` as far as it goes. None if it now waits for its `handed` calls."""
        source, request = self._request(mode)
        return self._reply(mode, source, request, execute(request))

    async def aadvance(self, mode: CodeMode) -> ProgramReply | None:
        source, request = await asyncio.to_thread(self._request, mode)
        return await asyncio.to_thread(self._reply, mode, source, request, await execute_async(request))

    def _request(self, mode: CodeMode) -> tuple[ModelSource, RunRequest]:
        assert self.program is not None
        memory = restored(self.definitions, partial(_replayed, mode))
        source, request = _logged(mode, self.program.source, self.program.state, memory)
        assert request.replay is not None
        log = request.replay.log
        for entry in map(Entry.read, self.writes):
            log.made.setdefault(entry.write, {})[entry.key] = "", entry
        _enter_outcomes(log, self.program.outcomes)
        return source, request

    def _reply(
        self, mode: CodeMode, source: ModelSource, request: RunRequest, step: Step
    ) -> ProgramReply | None:
        program, replay = self.program, request.replay
        assert program is not None and replay is not None
        if step.status == "waiting":
            program.state, program.calls, program.outcomes = replay.log.state(), [], {}
            for key, call in sorted(replay.log.pending.items(), key=lambda each: (len(each[0]), each[0])):
                call_id = CALL_PREFIX + Entry.read(replay.log.entries[key]).key
                if call.kind == "in_doubt":
                    program.record(call_id, "rejected", _IN_DOUBT)
                else:
                    program.calls.append([call_id, call.name, json.loads(call.reason)])
            return self.advance(mode) if program.outcomes else None
        concluded = mode._conclude(source, request, step, True)
        self.program, change = None, None
        notes = [*program.notes, *self._keep_writes(replay, step.ok)]
        if step.ok and (change := change_made(request.session.memory, concluded)):
            notes += self._keep_definitions(change, step.memory)
        status: Any = (
            "ok" if step.fail is None else "rejected" if step.fail.reason == "rejected" else "failed"
        )
        return ProgramReply("\n".join([concluded.feedback, *notes]), status, program.attachments, change)

    def _keep_definitions(self, change: Change, memory: Memory) -> Iterator[str]:
        self.definitions = compacted([*self.definitions, change])
        is_kept = {name: "values" in c or "source" in c for c in self.definitions for name in names_in(c)}
        if lost := [name for name in memory if not is_kept.get(name)]:
            yield f"There is no room to keep these, so they are no longer defined: {names_of(lost)}"

    def _keep_writes(self, replay: Replay, succeeded: bool) -> Iterator[str]:
        offered, calls = {Entry.read(text).key for text in self.writes}, [e for _, e in replay.log.calls()]
        # An undeclared read is kept too, and its result may be out of date by now.
        if reused := sorted(
            {entry.name for entry in calls if entry.key in offered and entry.status == "done"}
        ):
            yield f"These gave the result that a failed program got, not a new one: {names_of(reused)}"
        if not succeeded:
            replay.offer_writes("")
        entries = [entry for same in replay.log.made.values() for _, entry in same.values()]
        texts = [entry.text() for entry in entries]
        # The large ones give way: they are mostly reads that were not declared as such.
        room, dropped = MOST_CHARS, set()
        for text in sorted(texts, key=len):
            if (room := room - size(text)) < 0:
                dropped.add(text)
        self.writes = [text for text in texts if text not in dropped]
        if not succeeded and calls and self.writes:
            yield _OFFERED
        if names := sorted({entry.name for entry, text in zip(entries, texts) if text in dropped}):
            yield f"These gave too much to keep, so a call of one is made again: {names_of(names)}"


def _logged(
    mode: CodeMode, program: str, state: Any, memory: Memory, *, is_final: bool = False
) -> tuple[ModelSource, RunRequest]:
    source, request = mode._prepare(program, None, memory, None, {})
    log = EffectLog(source.text, is_resumable=True)
    if state is not None:
        log.load_state(state)
    request.replay = Replay(log, is_final=is_final)
    return source, request


def _replayed(mode: CodeMode, program: str, state: Any, memory: Memory) -> Step:
    """Its calls come from its log. It can make no other."""
    return execute(_logged(mode, program, state, memory, is_final=True)[1])


def _enter_outcomes(log: EffectLog, outcomes: Mapping[str, Any]) -> None:
    """All at once, so that a call is on record even if a sibling's failure keeps the replay from it."""
    for key, entry in log.calls() if outcomes else ():
        if entry.pending is not None and (outcome := outcomes.get(CALL_PREFIX + entry.key)) is not None:
            entry.status, given = outcome
            if entry.status == "done":
                entry.value = stored_value(given, DEFAULT_LIMITS)
            else:
                entry.note = cut(given, _LONGEST_NOTE)
            log.put(key, entry.text())
