"""What an agent adds to the feedback on a program: held results, native calls, turns and the plan."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any, Final

from ptc_runtime.errors import Stop
from ptcc.agent.options import FormatOptions, PromptOptions, TurnOptions
from ptcc.agent.slips import HELD
from ptcc.agent.templates import as_json
from ptcc.codemode.feedback import Attempt, FeedbackSizes, ProgramFeedback
from ptcc.codemode.previews import cut, untrusted

_MOST_SUMMARIES: Final = 50


class Feedback(ProgramFeedback):
    def __init__(self, layout: FormatOptions, turns: TurnOptions, digits: int | None) -> None:
        sizes = layout.model_dump(include={each.name for each in fields(FeedbackSizes)})
        super().__init__(FeedbackSizes(**sizes, digits=digits))
        self._format, self._turns = layout, turns

    def on_program(self, attempt: Attempt, *, wants_value: bool = False) -> str:
        if attempt.fail is not None and attempt.fail.reason == HELD:
            return "\n".join(self._on_held(attempt))
        return super().on_program(attempt, wants_value=wants_value)

    def on_result(self, result: Any) -> str:
        """Of a native tool call. The model has no other way to read it, so it gets more room."""
        most = self._format.tool_result_max_chars
        try:
            written = result if isinstance(result, str) else as_json(result)
        except (ValueError, RecursionError, Stop):
            written = self._preview(result, most)
        return untrusted("tool", cut(written, most))

    def status(self, number: int, shared_turns_left: float) -> str:
        """For the start of turn `number`."""
        turns = self._turns
        if turns.output == "text" or number > turns.total or (turns.single_shot and number == 1):
            return ""
        if number > turns.max_turns:
            count = f"Correction turn {number - turns.max_turns} of {turns.retry_turns}."
            whole = "Send the whole program again, mended."
            return f"{count} {whole if turns.single_shot else 'Call `return` or `fail` now.'}"
        if number == turns.max_turns or shared_turns_left <= 1:
            return "This is your last turn: the program must call `(return ...)` or `(fail ...)`."
        if number == 1:
            return ""
        count = f"Turn {number} of {turns.max_turns}."
        return count if self._format.minimal_turn_info else f"{count} When you have the answer, `return` it."

    def _on_held(self, attempt: Attempt) -> Iterator[str]:
        yield "The program ran, but its result is held back: it is probably empty or wrong by mistake."
        yield self.diagnostics(attempt.warnings, attempt.source)
        if self._turns.output == "ptc_lisp":  # a model that writes the answer itself would quote the value
            yield from self._results(attempt, wants_value=True)
        yield from self._calls_made(attempt)
        yield "Mend the program. If it is right as it is, send the same program again to confirm it."


def progress(options: PromptOptions, summaries: Mapping[str, str], turn: int) -> str:
    """The plan as a checklist, after `turn`."""
    if options.progress_fn is not None:
        return str(options.progress_fn(dict(options.plan), dict(summaries), turn) or "")
    if not options.plan:
        return ""
    steps = [f"- [{'x' if key in summaries else ' '}] {key}. {label}" for key, label in options.plan.items()]
    how = 'Tick a step off with `(step-done "ID" "summary")`.\n' if options.journaling else ""
    most = options.format_options.preview_max_chars
    notes = [cut(f"{key}: {summary}", most) for key, summary in list(summaries.items())[-_MOST_SUMMARIES:]]
    lines = [f"## Progress\n{how}", *steps]
    return "\n".join([*lines, untrusted("summaries", "\n".join(notes))] if notes else lines)
