"""`ptcc runs`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any, Final

from cyclopts import App, Parameter

from ptc_runtime.effects.approvals import Answer, Decision, Reject
from ptc_runtime.effects.codec import from_stored
from ptc_runtime.values import printing
from ptcc.cli.console import UsageError, as_usage_error
from ptcc.cli.resuming import STORE_VARIABLE, describe, open_store, printable
from ptcc.json_text import without_repeats
from ptcc.store import Store, StoredRun, StoreError
from ptcc.store.records import call_to_json
from ptcc.store.store import is_url, path_of

runs: Final = App(name="runs", help="List, show, decide and delete the runs in a store.")

_MOST_SHOWN: Final = 200

_Address = Annotated[str, Parameter(env_var=STORE_VARIABLE, help="A SQLite file or a `postgresql://` URL.")]
_RUN: Final = Parameter(name="RUN", allow_leading_hyphen=True, help="The run's id.")
_RunId = Annotated[str, _RUN]
_AsJson = Annotated[bool, Parameter(name="--json", show_default=False, help="Write JSON.")]


@runs.command(name="list")
def list_runs(
    *,
    store: _Address,
    all: Annotated[bool, Parameter(show_default=False, help="Those that do not wait, too.")] = False,
    as_json: _AsJson = False,
) -> None:
    """List the runs that wait for a decision, with their calls."""
    with _existing(store) as opened:
        found = opened.runs(None if all else "waiting")
    if as_json:
        print(json.dumps(list(map(_as_json, found))))
        return
    for run in found:
        _print_run(run)


@runs.command
def show(run_id: _RunId, /, *, store: _Address, as_json: _AsJson = False) -> None:
    """Show a run's status, the calls that wait, and its log."""
    with _existing(store) as opened:
        run, calls = opened.get(run_id), opened._calls(run_id)
    if as_json:
        fields = ("name", "effect", "status", "args", "value", "note")
        log = [{name: getattr(call, name) for name in fields} for call in calls]
        print(json.dumps(_as_json(run) | {"calls": log}))
        return
    _print_run(run)
    print("log:" if calls else "log: no calls")
    for call in calls:
        args = "..." if call.args is None else _shortened(call.args)
        outcome = f" => {_shortened(call.value)}" if call.status == "done" else call.note and f": {call.note}"
        print(printable(f"  {call.status:9}(tool/{call.name} {args}){outcome}"))


@runs.command
def decide(
    run_id: _RunId,
    call_id: Annotated[str, Parameter(name="CALL", help="The id of a call that waits.")],
    /,
    *,
    store: _Address,
    approve: Annotated[
        bool, Parameter(show_default=False, help="Make the call. One that is in doubt is made again.")
    ] = False,
    reject: Annotated[bool, Parameter(show_default=False, help="Do not make it.")] = False,
    reason: Annotated[str | None, Parameter(help="Why it is rejected.")] = None,
    answer: Annotated[
        str | None,
        Parameter(allow_leading_hyphen=True, help="Do not make it, and use this JSON as its result."),
    ] = None,
) -> None:
    """Decide a call. The run acts on it when it is next run."""
    if [approve, reject, answer is not None].count(True) != 1:
        raise UsageError("give one of --approve, --reject and --answer JSON")
    if reason is not None and not reject:
        raise UsageError("--reason goes with --reject")
    decision: Decision = Reject(reason or "") if reject else True if answer is None else _answer(answer)
    with _existing(store) as opened:
        opened.decide(run_id, call_id, decision)
        _print_run(opened.get(run_id))


@runs.command
def delete(
    run_id: Annotated[str | None, _RUN] = None,
    /,
    *,
    store: _Address,
    before: Annotated[
        str | None, Parameter(help="In place of RUN, all that finished before this ISO 8601 date or time.")
    ] = None,
) -> None:
    """Delete finished runs. To run one of their ids again makes its calls again."""
    if (run_id is None) == (before is None):
        raise UsageError("give either a run's id or --before TIME")
    with as_usage_error(ValueError, option="--before"):
        moment = None if before is None else datetime.fromisoformat(before)
    with _existing(store) as opened:
        deleted = opened.delete(run_id, before=moment)
    print(f"deleted {deleted} run{'' if deleted == 1 else 's'}")


@contextmanager
def _existing(address: str) -> Iterator[Store]:
    """A mistyped name must not make an empty store, in which nothing waits."""
    with as_usage_error(StoreError, LookupError, ValueError):
        if not is_url(address) and not os.path.exists(path := path_of(address)):
            raise UsageError(f"there is no store at {path}")
        with open_store(address) as store:
            yield store


def _answer(text: str) -> Answer:
    try:
        return Answer(json.loads(text, object_pairs_hook=without_repeats))
    except ValueError as error:
        raise UsageError(f"""--answer takes JSON, as in '{{"id": 7}}' or '"sent"': {error}""") from None


def _print_run(run: StoredRun) -> None:
    print(f"{printable(run.id)}  {run.status}  {run.updated.isoformat(timespec='seconds')}")
    for call in run.pending:
        print(f"  {describe(call)}")


def _as_json(run: StoredRun) -> dict[str, Any]:
    pending = list(map(call_to_json, run.pending))
    return {"id": run.id, "status": run.status, "updated": run.updated.isoformat(), "pending": pending}


def _shortened(stored: Any) -> str:
    text = printing.show(from_stored(stored))
    return text if len(text) <= _MOST_SHOWN else f"{text[:_MOST_SHOWN]}..."
