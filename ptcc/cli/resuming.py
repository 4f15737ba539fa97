"""`--store` and `--run-id`, and what is said of a run that waits."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from cyclopts import Group, Parameter

from ptc_runtime import Step
from ptc_runtime.effects.approvals import PendingCall
from ptc_runtime.run.resuming import EffectOptions
from ptc_runtime.values.printing import show
from ptcc.cli.console import WAITING, UsageError, as_usage_error
from ptcc.extras import MissingExtra

if TYPE_CHECKING:
    from ptcc.store import Store

STORE_VARIABLE: Final = "PTCC_STORE"
_QUESTIONS: Final = {"approval": "needs approval", "in_doubt": "began, and may or may not have happened"}


@Parameter(name="*", group=Group("Resuming", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class StoreOptions:
    store: str | None = None
    """A SQLite file or a `postgresql://` URL that keeps the run. By default, `$PTCC_STORE`."""
    run_id: str | None = None
    """The run's name in the store. The same command resumes it."""

    @contextmanager
    def open(self) -> Iterator[EffectOptions]:
        """The options that put a run in the store."""
        if self.run_id is None and self.store is None:
            yield {}
            return
        if not self.run_id:
            raise UsageError("--store needs --run-id, a name to resume the run by")
        if (address := os.environ.get(STORE_VARIABLE) if self.store is None else self.store) is None:
            raise UsageError(f"--run-id needs --store or ${STORE_VARIABLE}")
        with open_store(address) as store:
            yield {"store": store, "run_id": self.run_id}

    def report_waiting(self, step: Step) -> int:
        lines = [f"waiting: {describe(call)}" for call in step.pending]
        if self.run_id is None:
            lines.append("This run was not kept, so it cannot go on. Give --store FILE and --run-id NAME.")
        else:
            lines += [
                "Decide each call with --approve, --reject or --answer JSON, then run this command again:",
                *(f"  {self._command(self.run_id, call)}" for call in step.pending),
            ]
        print(*lines, sep="\n", file=sys.stderr)
        return WAITING

    def _command(self, run_id: str, call: PendingCall) -> str:
        from ptcc.store.store import is_url

        words = ["ptcc", "runs", "decide", run_id, call.id]
        if self.store is not None:
            words += ["--store", "URL" if is_url(self.store) else self.store]  # which may hold a password
        return printable(shlex.join(words))


@contextmanager
def open_store(address: str) -> Iterator["Store"]:
    from ptcc.store import Store, StoreError

    with as_usage_error(StoreError, ValueError, MissingExtra):
        store = Store(address)
    with store:
        yield store


def describe(call: PendingCall) -> str:
    why = f": {call.reason}" if call.reason else ""
    return printable(f"{call.id} (tool/{call.name} {show(call.args)}) {_QUESTIONS[call.kind]}{why}")


def printable(text: str) -> str:
    """A program's text must not move the cursor, or hide a part of what a person approves."""
    return re.sub(
        r"[^ -~]", lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], text
    )
