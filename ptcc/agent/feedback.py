"""What the model is told after a turn. Every part has a bound."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final

from ptc_runtime import Failure, Memory, ToolCall
from ptc_runtime.errors import Stop
from ptc_runtime.values import MISSING, Stream, Var
from ptcc.agent.options import FormatOptions, PromptOptions, TurnOptions
from ptcc.agent.previews import cut, preview, untrusted
from ptcc.agent.runner import Attempt
from ptcc.agent.slips import HELD
from ptcc.agent.templates import as_json
from ptcc.compiler.diagnostics import Diagnostic

_MOST_DIAGNOSTICS: Final = 5
_MOST_NAMES: Final = 50
_LONGEST_NAME: Final = 80


class Feedback:
    def __init__(self, layout: FormatOptions, turns: TurnOptions, digits: int | None) -> None:
        self._format, self._turns, self._digits = layout, turns, digits

    def on_program(self, attempt: Attempt, *, wants_value: bool = False) -> str:
        """With `wants_value`, the value is what the model ran the program for."""
        if attempt.fail is None:
            parts = ["The program ran.", *self._results(attempt, wants_value)]
        elif attempt.fail.reason == HELD:
            return "\n".join(self._on_held(attempt))
        elif not attempt.ran:
            errors = attempt.fail.details.get("diagnostics")
            found = self._diagnostics(errors, attempt.source) if errors else self._cut(str(attempt.fail))
            return f"The program was refused ({attempt.fail.reason}), so none of it ran. Mend it.\n{found}"
        else:
            kept = "kept" if attempt.step.memory is attempt.after and attempt.step.ok else "dropped"
            parts = [f"The program failed, and its definitions were {kept}.", self.on_failure(attempt.fail)]
            parts += [*self._prints(attempt.step.prints), *self._calls_made(attempt.visible_calls)]
        if attempt.warnings:
            parts.append(f"Warnings:\n{self._diagnostics(attempt.warnings, attempt.source)}")
        return "\n".join(parts)

    def on_result(self, result: Any) -> str:
        """Of a native tool call. The model has no other way to read it, so it gets more room."""
        most = self._format.tool_result_max_chars
        try:
            written = result if isinstance(result, str) else as_json(result)
        except (ValueError, RecursionError, Stop):
            written = self._preview(result, most)
        return untrusted("tool", cut(written, most))

    def on_failure(self, fail: Failure) -> str:
        return untrusted("error", self._cut(str(fail)))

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
        yield self._diagnostics(attempt.warnings, attempt.source)
        if self._turns.output == "ptc_lisp":  # a model that writes the answer itself would quote the value
            yield from self._results(attempt, wants_value=True)
        yield from self._calls_made(attempt.visible_calls)
        yield "Mend the program. If it is right as it is, send the same program again to confirm it."

    def _results(self, attempt: Attempt, wants_value: bool) -> Iterator[str]:
        step, layout = attempt.step, self._format
        yield from self._prints(step.prints)
        result = step.value if type(step._result) is Stream else step._result
        if type(result) is not Var and (not step.prints or (wants_value and result is not None)):
            room = (layout.result_max_chars, layout.result_limit) if wants_value else ()
            yield untrusted("result", self._preview(result, *room))
        yield from self._definitions(attempt.before, attempt.after)

    def _definitions(self, before: Memory, after: Memory) -> Iterator[str]:
        changed = [name for name in after if before._values.get(name, MISSING) is not after._values[name]]
        shown = changed[: self._format.feedback_limit]
        if shown:
            lines = (f"{name[:_LONGEST_NAME]} = {self._preview(after._values[name])}" for name in shown)
            yield untrusted("definitions", "\n".join(lines))
        if others := [name for name in after if name not in shown]:
            yield f"{'Also defined' if shown else 'Defined'}: {names_of(others)}"

    def _prints(self, prints: list[str]) -> Iterator[str]:
        if prints:
            printed = "\n".join(cut(line, self._format.max_print_length) for line in prints)
            yield untrusted("println", self._cut(printed))
            if len(printed) > self._format.feedback_max_chars:
                yield "Print less: a count, a few fields or a few items."

    def _calls_made(self, calls: Sequence[ToolCall]) -> Iterator[str]:
        if not calls:
            return
        most = self._format.feedback_limit
        lines = [
            f"(tool/{call.name} {self._preview(call.args)}) "
            + (f"=> {self._preview(call.result)}" if call.error is None else "failed")
            for call in calls[:most]
        ]
        if rest := calls[most:]:
            lines.append(f"and {len(rest):,} more, to {names_of(list(dict.fromkeys(c.name for c in rest)))}")
        yield "It had already made these tool calls. They are not undone, so repeat none that has an effect."
        yield untrusted("tool_calls", "\n".join(lines))

    def _diagnostics(self, found: Sequence[Diagnostic], source: str) -> str:
        ordered = sorted(found, key=lambda each: each.severity != "error")
        lines = [self._cut(f"{each.severity}: {each.render(source)}") for each in ordered[:_MOST_DIAGNOSTICS]]
        more = f"\nand {len(found) - len(lines)} more" if len(found) > len(lines) else ""
        return "\n".join(lines) + more

    def _preview(self, value: Any, chars: int | None = None, items: int | None = None) -> str:
        layout, digits = self._format, self._digits
        return preview(value, chars or layout.preview_max_chars, items or layout.feedback_limit, digits)

    def _cut(self, written: str) -> str:
        return cut(written, self._format.feedback_max_chars)


def names_of(names: Sequence[str]) -> str:
    shown = ", ".join(name[:_LONGEST_NAME] for name in names[:_MOST_NAMES])
    return f"{shown} and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else shown


def progress(options: PromptOptions, summaries: Mapping[str, str], turn: int) -> str:
    """The plan as a checklist, after `turn`."""
    if options.progress_fn is not None:
        return str(options.progress_fn(dict(options.plan), dict(summaries), turn) or "")
    if not options.plan:
        return ""
    steps = [f"- [{'x' if key in summaries else ' '}] {key}. {label}" for key, label in options.plan.items()]
    how = 'Tick a step off with `(step-done "ID" "summary")`.\n' if options.journaling else ""
    most = options.format_options.preview_max_chars
    notes = [cut(f"{key}: {summary}", most) for key, summary in list(summaries.items())[-_MOST_NAMES:]]
    lines = [f"## Progress\n{how}", *steps]
    return "\n".join([*lines, untrusted("summaries", "\n".join(notes))] if notes else lines)
