"""The effect log: all that a run did not determine itself, so that running it again reaches the same place.

The log is a table of JSON texts. Its keys say where in the program something happened, never when:

    3            the third call, `pmap` or reading of the program
    3.5/1        the first of item 5 of that `pmap`
    task:ID:1/2  the second in the first evaluation of a `task`, and likewise `cache:`
    shared:ID:4/1  the first for item 4 of a lazy sequence that branches share, and likewise for `memoize`
    t2>3>t1>1    `>` opens a program: the first of the agent that an agent's second program called
    @3  t2>@3    not a call, but a reading of the clock, a seed, or a model's reply
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from threading import RLock
from typing import Any, Final, Literal, Protocol

from ptc_runtime.effects.approvals import Decision, OnEvent, PendingCall
from ptc_runtime.effects.codec import from_stored
from ptc_runtime.errors import Stop
from ptc_runtime.signatures.types import canonical

VERSION: Final = 1
FACT: Final = "@"
SHARED: Final = "shared:"
_HEADER: Final = "@run"
_FINISHED: Final = "@finished"
_DAMAGE: Final = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

Status = Literal["waiting", "started", "done", "failed", "rejected"]
Effect = Literal["read", "idempotent", "write", "nested", "unknown"]
"""`nested` is an agent, whose own calls are in the log."""
Setback = Literal["refused", "in_doubt"]
"""How a write went wrong, if its tool gives failures as values, as an upstream's does."""

_write_json: Final = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def digest(*parts: Any) -> str:
    from hashlib import sha256

    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(slots=True)
class Entry:
    """One call. `args` and `value` are as `codec` stores them."""

    name: str
    args_digest: str
    effect: Effect
    key: str
    """For the service that the tool calls. A write that a later turn asks for again keeps it."""
    private: bool = False
    status: Status = "started"
    args: Any = None
    value: Any = None
    note: str = ""
    """The error, the reason for a pause or a rejection, or why there is no value."""
    approved: bool = False
    decided: int = 0
    """How many decisions it has had. The next question gets another id, which no earlier answer fits."""
    is_unmade: Literal[True] | None = None
    """It failed in `approve`, before its tool was called."""
    setback: Setback | None = None
    identity: str | None = None
    """What the write is, if a program has more than one way to spell it."""

    @property
    def write(self) -> tuple[str, str]:
        """Equal for two calls that ask for the same thing."""
        return ("", self.identity) if self.identity else (canonical(self.name), self.args_digest)

    @property
    def is_repeatable(self) -> bool:
        return self.effect in ("read", "idempotent", "nested")

    @property
    def pending(self) -> PendingCall | None:
        if self.status != "waiting" and (self.status != "started" or self.is_repeatable):
            return None
        kind: Any = "approval" if self.status == "waiting" else "in_doubt"
        return PendingCall(
            self.question(self.decided), self.name, from_stored(self.args) or {}, kind, self.note
        )

    def question(self, number: int) -> str:
        return digest(self.key, number)[:16]

    def text(self) -> str:
        return _write_json({name: item for name in _FIELDS if (item := getattr(self, name)) is not None})

    @classmethod
    def read(cls, text: str) -> "Entry":
        return cls(**json.loads(text))


_FIELDS: Final = [field.name for field in fields(Entry)]


def is_fact(key: str) -> bool:
    return key.rpartition(">")[2].startswith(FACT)


def pending_in(entries: Mapping[str, str], *, only_writes: bool = False) -> list[PendingCall]:
    """What the next runner would ask. Of a write that an agent asked for again, the latest entry counts."""
    latest = {(entry := Entry.read(text)).key: entry for key, text in entries.items() if not is_fact(key)}
    calls = (entry.pending for entry in latest.values() if entry.effect == "write" or not only_writes)
    return [call for call in calls if call is not None]


class Lease(Protocol):
    """One runner's hold on a run in a store."""

    entries: dict[str, str]
    decisions: dict[str, Decision]

    def write(self, changes: Mapping[str, str | None]) -> None:
        """Durably, and all or none. None deletes an entry. Raises if it cannot, or if the hold is lost."""

    def release(self, status: str | None, pending: list[PendingCall]) -> None:
        """`status` is a Step's, "interrupted", or None to leave it. The hold ends even if this raises."""


class LogStore(Protocol):
    """What `store=` takes."""

    def _hold(self, run_id: str) -> Lease | None:
        """None if another runner has the run. It is made if it is new."""


class EffectLog:
    """Of one run, with the agents that it calls. Any thread may use it."""

    def __init__(
        self, program: str = "", *, is_resumable: bool = False, on_event: OnEvent | None = None
    ) -> None:
        """`program` is what a state belongs to: a source, or an agent's mission."""
        self.program, self.run = program, os.urandom(16).hex()
        self.is_resumable = is_resumable
        """Whether it has a store or came from a state."""
        self.on_event = on_event
        self.entries: dict[str, str] = {}
        self.loaded: dict[str, list[str]] = {}
        """The keys that were there at the start, by the program that they belong to."""
        self.decisions: dict[str, Decision] = {}
        self.pending: dict[str, PendingCall] = {}
        self.made: dict[tuple[str, str], dict[str, tuple[str, Entry]]] = {}
        """The writes of failed turns, by name and arguments, and then by key. Each has its agent's prefix."""
        self.unentered: list[Callable[[], None]] = []
        """Each enters the calls of a program that did not do so as it went."""
        self.charged: set[str] = set()
        """The keys of the model's replies that this runner has counted in its usage."""
        self.result_bytes = 0
        """Of the results that may give way."""
        self.least_refused: int | None = None
        """The estimated size of the least one that did. Larger ones are not worth encoding."""
        self.is_closed = False
        self.lock = RLock()
        self._lease: Lease | None = None
        self._unsaved: dict[str, str | None] = {}

    def load_state(self, state: Any) -> None:
        """Raises `Stop` for a state that cannot be resumed."""
        if not isinstance(state, Mapping) or type(state.get("version")) is not int:
            raise _invalid("this is not a state: pass `step.state`, or what `json.loads` makes of its JSON")
        _require_version(state["version"])
        entries = state.get("log")
        if not isinstance(entries, dict) or not all(type(k) is type(v) is str for k, v in entries.items()):
            raise _invalid("the state is damaged: it has no log")
        if state.get("checksum") != digest(entries):
            raise _invalid("the state is damaged: its log is not as it was written")
        self._load(entries)

    def open_in(self, store: LogStore, run_id: str) -> None:
        """Raises `Stop` unless this is now the run's one runner."""
        try:
            self._lease = store._hold(run_id)
        except Exception as error:
            raise _store_error("open the run", error) from error
        if self._lease is None:
            raise Stop("run_in_progress", f"another runner has the run `{run_id}`", hint="try again later")
        self.decisions |= self._lease.decisions
        if self._lease.entries:
            self._load(self._lease.entries)
        else:
            self._unsaved[_HEADER] = self._header()

    def _header(self) -> str:
        return _write_json({"version": VERSION, "program": digest(self.program), "run": self.run})

    def _load(self, entries: Mapping[str, str]) -> None:
        try:
            header = json.loads(entries[_HEADER])
            _require_version(header["version"])
            self.run, program = str(header["run"]), header["program"]
            for key, text in entries.items():
                if is_fact(key):
                    json.loads(text)
                elif (entry := Entry.read(text)).pending is None and entry.effect in ("read", "nested"):
                    self.result_bytes += 0 if entry.value is None else len(text)
        except _DAMAGE:
            raise _invalid("the run's log is damaged") from None
        if program != digest(self.program):
            message = "this state is that of another program, or of another version of this one"
            raise Stop("replay_diverged", message, hint="resume with the source that began the run")
        self.entries |= {key: text for key, text in entries.items() if key != _HEADER}
        self.rewind()

    def rewind(self) -> None:
        """From here on, each program replays all that the log has of it."""
        self.loaded, self.pending, self.made = {}, {}, {}
        for key in self.entries:
            prefix, mark, rest = key.rpartition(">")
            self.loaded.setdefault(prefix + mark, []).append(rest)

    def keep_in(self, lease: Lease) -> None:
        """For a log that was loaded from where the lease writes."""
        self._lease = lease

    def decide(self, decisions: Mapping[str, Decision]) -> None:
        """One that has been acted on already is passed over, so that a request can be sent twice."""
        asked = {
            entry.question(number)
            for _, entry in self.calls()
            for number in range(entry.decided + (entry.pending is not None))
        }
        if unknown := decisions.keys() - asked:
            hint = "take the id from `step.pending`, and pass the state or the run that it came with"
            raise Stop("unknown_decision", f"no call of this run has the id `{min(unknown)}`", hint=hint)
        self.decisions |= decisions

    def calls(self, prefix: str = "") -> Iterator[tuple[str, Entry]]:
        with self.lock:
            found = [(key, text) for key, text in self.entries.items() if key.startswith(prefix)]
        return ((key, Entry.read(text)) for key, text in found if not is_fact(key))

    def fact(self, key: str) -> Any:
        return json.loads(self.entries.get(key, "null"))

    def put_fact(self, key: str, value: Any) -> None:
        self.put(key, _write_json(value))

    def put(self, key: str, text: str | None) -> None:
        with self.lock:
            if text is None:
                self.entries.pop(key, None)
            else:
                self.entries[key] = text
            if self._lease is not None:
                self._unsaved[key] = text

    def save(self, what: str) -> None:
        """Returns once all that was put is on disk, if there is a store."""
        with self.lock:
            if self._lease is not None and self._unsaved:
                try:
                    self._lease.write(self._unsaved)
                except Exception as error:
                    raise _store_error(f"record {what}", error) from error
                self._unsaved = {}

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Closes the log if an exception, such as Ctrl-C, leaves no Step."""
        try:
            yield
        except BaseException:
            with suppress(Stop):
                self.close("interrupted", [])
            raise

    def abandon(self) -> None:
        """For a run that never began. The store's record of it stays as it was."""
        if (lease := self._lease) is not None:
            self._lease = None
            with suppress(Exception):  # the failure that ended the run is the one to report
                lease.release(None, [])

    @property
    def has_finished(self) -> bool:
        """Whether an earlier runner came to the end, perhaps by a `return` that cut other branches short."""
        return _FINISHED in self.entries

    def close(self, status: str, pending: list[PendingCall]) -> None:
        with self.lock:
            self.is_closed = True
            if status == "ok" and self.entries:
                self.put_fact(_FINISHED, 1)
            if (lease := self._lease) is None:
                return
            try:
                self.save("the end of the run")
            except Stop:
                status = "interrupted"
                raise
            finally:
                self._lease = None
                try:
                    lease.release(status, pending)
                except Exception as error:
                    raise _store_error("record the end of the run", error) from error

    def catch_up(self) -> None:
        while self.unentered:
            self.unentered.pop(0)()

    def state(self) -> dict[str, Any]:
        """Entries stay text, which no JSON library or database reorders or rounds."""
        with self.lock:
            self.catch_up()
            entries = {_HEADER: self._header(), **self.entries}
        return {"version": VERSION, "log": entries, "checksum": digest(entries)}


def _require_version(version: int) -> None:
    if version > VERSION:
        raise _invalid(f"the state is in version {version} of its format, which is newer: upgrade ptcc")


def _invalid(message: str) -> Stop:
    return Stop("invalid_state", message)


def _store_error(what: str, error: Exception) -> Stop:
    return Stop("store_error", f"the store could not {what}: {type(error).__name__}: {error}")
