"""REPL sessions, with caps on their number, idle time and memory."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic
from typing import Any

from ptc_runtime import Failure, Step
from ptc_runtime.budget.census import Census
from ptc_runtime.run import portable
from ptc_runtime.run.request import SessionState
from ptcc.server.caps import Caps, RequestRefused
from ptcc.session import Session


class BoundedSession(Session):
    def __init__(self, most: int, **options: Any) -> None:
        super().__init__(**options)
        self._most = most
        self.size = 0
        self.evals = 0

    @property
    def definitions(self) -> dict[str, Any]:
        return dict(self.memory._values)

    @property
    def history(self) -> list[Any]:
        return list(self._session.history)

    def _commit(self, step: Step) -> Step:
        """Earlier results give way first. If that is not enough, the run fails."""
        self.evals += 1
        before = self._session
        super()._commit(step)
        after = self._session
        fitting = [
            replace(after, history=after.history[:count]) for count in range(len(after.history), -1, -1)
        ]
        # Finished tasks have had their effects, so they are forgotten only if they do not fit either.
        for kept in (*fitting, before.with_tasks_of(step), before):
            if (size := self._size_of(kept)) <= self._most:
                break
        self.size, self._session = size, kept
        if any(kept is each for each in fitting):
            return step
        if step.ok:
            message = (
                f"the session would keep more than {self._most:,} bytes, so this program's definitions "
                "were dropped\n  hint: keep less, or free a name with `(def name nil)`"
            )
            step.value, step.fail = None, Failure("session_memory_exceeded", message)
        return step

    def _size_of(self, session: SessionState) -> int:
        kept = [dict(session.memory._values), list(session.history), session.journal]
        size = Census({}, lambda: None).count(kept, {}, self._most)
        if size > self._most:
            return size
        # What a function has closed over is in a worker's pickle, which a census does not look into.
        bundles: set[portable.Bundle] = set()
        portable.dumps(kept, {}, bundles)
        return size + sum(len(bundle.pickled) for bundle in bundles)


class Repl:
    def __init__(self, session: BoundedSession, title: str, owner: str | None) -> None:
        self.id = secrets.token_urlsafe(18)
        """Whoever knows it can use the session, so it cannot be guessed."""
        self.session, self.title, self.owner = session, title, owner
        self.turn = asyncio.Lock()
        self.users = 0
        self.last_used = monotonic()
        self.expiry: asyncio.TimerHandle | None = None

    def overview(self) -> dict[str, Any]:
        return {
            "session_id": self.id,
            "title": self.title,
            "evals": self.session.evals,
            "definitions": len(self.session.memory),
            "memory_bytes": self.session.size,
            "idle_seconds": round(monotonic() - self.last_used),
        }


class Repls:
    """Only the event loop's thread uses it."""

    def __init__(self, caps: Caps) -> None:
        self._caps = caps
        self._open: dict[str, Repl] = {}

    def add(self, repl: Repl) -> None:
        if len(self._open) >= self._caps.max_sessions:
            message = f"{len(self._open)} sessions are open, which is the most: close one, or use lisp_eval"
            raise RequestRefused("too_many_sessions", message)
        self._open[repl.id] = repl
        self._start_idling(repl)

    def find(self, identifier: str) -> Repl:
        if (repl := self._open.get(identifier)) is None:
            idle = f"{self._caps.session_idle:g} s"
            raise RequestRefused(
                "unknown_session", f"there is no such session: it was closed, or idle for {idle}"
            )
        return repl

    @contextmanager
    def using(self, identifier: str) -> Iterator[Repl]:
        repl = self.find(identifier)
        repl.users += 1
        _stop_idling(repl)
        try:
            yield repl
        finally:
            repl.users -= 1
            if not repl.users and repl.id in self._open:
                self._start_idling(repl)

    def visible(self, owner: str | None, named: list[str]) -> list[Repl]:
        """A client that cannot be told from others owns nothing."""
        wanted = set(named)
        return [repl for repl in self._open.values() if repl.id in wanted or (owner and repl.owner == owner)]

    def close(self, identifier: str) -> None:
        _stop_idling(self.find(identifier))
        del self._open[identifier]

    def _start_idling(self, repl: Repl) -> None:
        repl.last_used = monotonic()
        repl.expiry = asyncio.get_running_loop().call_later(self._caps.session_idle, self.close, repl.id)


def _stop_idling(repl: Repl) -> None:
    if repl.expiry is not None:
        repl.expiry.cancel()
