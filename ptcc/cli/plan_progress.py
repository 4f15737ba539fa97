"""What `ptcc plan run` shows while it runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final, TextIO

from ptcc.plan import PlanEvent
from ptcc.plan.drawing import STYLES, brief
from ptcc.tracing import terminal

_ENDINGS: Final = {
    "task_succeeded": "ok",
    "task_failed": "failed",
    "task_skipped": "skipped",
    "task_waiting": "waiting",
}


@contextmanager
def progress(stream: TextIO) -> Iterator[Callable[[PlanEvent], None]]:
    """On a terminal, a row for each task that changes in place. Elsewhere, a line for each change."""
    if not stream.isatty():
        yield lambda event: _log(event, stream)
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    rows: dict[str, tuple[str, str]] = {}

    def redraw(event: PlanEvent) -> None:
        if event.kind == "execution_started":
            rows.clear()
            rows.update({name: (status, "") for name, status in event.details["statuses"].items()})
        elif event.task_id is not None and (change := _change(event)) is not None:
            rows[event.task_id] = change
        table = Table.grid(padding=(0, 2))
        for name, (status, note) in rows.items():
            label = Text(status.replace("_", " "), STYLES.get(status, "dim"))
            shown = Spinner("dots", label) if status.endswith("ing") and status != "waiting" else label
            table.add_row(
                Text(terminal.escape_controls(name), "bold"),
                shown,
                Text(terminal.escape_controls(note), "dim"),
            )
        live.update(table)

    with Live(console=Console(file=stream), redirect_stdout=False) as live:
        yield redraw


def _log(event: PlanEvent, stream: TextIO) -> None:
    if (change := _change(event)) is not None:
        terminal.write(
            [[(f"{event.task_id}: {change[0]}" + (f" ({change[1]})" if change[1] else ""), "")]], stream
        )
        stream.flush()


def _change(event: PlanEvent) -> tuple[str, str] | None:
    """A task's new status, and a note."""
    details = event.details
    match event.kind:
        case "task_started":
            return "running", f"attempt {details['attempt']}" if details["attempt"] > 1 else ""
        case "quality_gate_started":
            return "checking", "quality gate"
        case "verification_failed":
            return "unverified", brief(details["diagnosis"])
        case "replan_started":
            return "replanning", brief(details["diagnosis"])
        case kind if kind in _ENDINGS:
            return _ENDINGS[kind], brief(details["fail"].message) if "fail" in details else ""
    return None
