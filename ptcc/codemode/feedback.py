"""What a model is told of its program. Every part has a bound."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Final

from ptc_runtime import Failure, Memory, Step, ToolCall
from ptc_runtime.effects.approvals import REJECTED, WAITING
from ptc_runtime.effects.tools import NO_TOOLS, Toolbox
from ptc_runtime.effects.upstreams import CALL, dispatcher_in, is_upstream
from ptc_runtime.run.memory import NO_MEMORY
from ptc_runtime.signatures.types import ANY, Record
from ptc_runtime.values import MISSING, Stream, Var
from ptcc.codemode.habits import FOREIGN_SYNTAX
from ptcc.codemode.previews import ALL_DIGITS, cut, drawing_on, preview, untrusted
from ptcc.codemode.samples import is_vague, shape_lines
from ptcc.compiler.diagnostics import SLIPS, Diagnostic

_CAUSES: Final = SLIPS | {FOREIGN_SYNTAX, "unbound_var"}
_MOST_DIAGNOSTICS: Final = 5
_MOST_FAULTS: Final = 5
_MOST_WRITES: Final = 30
_MOST_SHAPES: Final = 5
_MOST_NAMES: Final = 50
_LONGEST_NAME: Final = 80
_ADVICE_FOR_HOSTS: Final = re.compile(
    r",? or raise Limits\(\w+=\.\.\.\)|\n  hint: run it again with `decisions=`.*"
)
_SEARCH: Final = re.compile(r"\((?:apropos|dir)\s")
_CUT_PRINT: Final = re.compile(r"\.\.\. \(\d+/\d+ chars\)\Z")
_CUT_VALUE: Final = re.compile(r" \.\.\. [\d,]+ more[\]}]|\.\.\. \(cut[:)]")
_WAITS_FOR: Final = {"approval": "waits for approval", "in_doubt": "began, and nobody knows how it ended"}
_NO_VALUE: Final = (
    "It ends with a definition, so there is nothing to show: end it with the value that you want."
)
_HOW_TO_SEE_MORE: Final = (
    "Not all of it is shown. To see the rest, ask for a part, as in `(take 20 (drop 20 rows))`, "
    "`(map #(select-keys % [:id]) rows)` or `(subs text 2000)`."
)


@dataclass(frozen=True, slots=True)
class FeedbackSizes:
    """The fields mean what an agent's `format_options` of the same names do."""

    feedback_max_chars: int = 4000
    preview_max_chars: int = 250
    feedback_limit: int = 10
    max_print_length: int = 2000
    result_limit: int = 200
    result_max_chars: int = 6000
    digits: int | None = ALL_DIGITS


@dataclass(slots=True)
class Attempt:
    """One program, and what came of it."""

    source: str
    step: Step
    ran: bool
    fail: Failure | None
    before: Memory
    after: Memory
    warnings: list[Diagnostic] = field(default_factory=list)
    tools: Toolbox = NO_TOOLS

    @classmethod
    def of(cls, source: str, step: Step, tools: Toolbox, before: Memory | None = None) -> "Attempt":
        """`before` is None if the host keeps no definitions."""
        ran = step.fail is None or "diagnostics" not in step.fail.details
        before, after = (NO_MEMORY, NO_MEMORY) if before is None else (before, step.memory)
        return cls(source, step, ran, step.fail, before, after, step.warnings, tools)

    def calls_by_effect(self) -> tuple[list[ToolCall], list[ToolCall]]:
        """The calls that are declared to write, and the others."""
        writes: list[ToolCall] = []
        others: list[ToolCall] = []
        for call in self.step.tool_calls:
            tool = self.tools.tools.get(tool_name(call)) or self.tools.tools.get(call.name)
            (writes if tool is not None and tool.effect == "write" else others).append(call)
        return writes, others

    @property
    def visible_calls(self) -> list[ToolCall]:
        """All but those to private tools."""
        public = self.tools.public
        return [call for call in self.step.tool_calls if call.name in public]


class ProgramFeedback:
    def __init__(self, sizes: FeedbackSizes) -> None:
        self._sizes = sizes

    def on_program(self, attempt: Attempt, *, wants_value: bool = False) -> str:
        """With `wants_value`, the value is what the model ran the program for."""
        with drawing_on(attempt.step._budget):
            return self._worded(attempt, wants_value)

    def _worded(self, attempt: Attempt, wants_value: bool) -> str:
        warnings = attempt.warnings
        if attempt.fail is None:
            parts = ["The program ran.", *(list(self._results(attempt, wants_value)) or [_NO_VALUE])]
        elif attempt.fail.reason == WAITING:
            parts = [*self._on_waiting(attempt)]
        elif not attempt.ran:
            errors = attempt.fail.details.get("diagnostics")
            found = self.diagnostics(errors, attempt.source) if errors else self._cut(str(attempt.fail))
            return f"The program was refused ({attempt.fail.reason}), so none of it ran. Mend it.\n{found}"
        else:
            kept = "kept" if attempt.step.memory is attempt.after and attempt.step.ok else "dropped"
            ending = "was stopped, since a call was rejected" if attempt.fail.reason == REJECTED else "failed"
            parts = [f"The program {ending}, and its definitions were {kept}."]
            if causes := [each for each in warnings if each.code in _CAUSES]:
                parts.append(f"The likely cause:\n{self.diagnostics(causes, attempt.source)}")
                warnings = [each for each in warnings if each not in causes]
            parts += [
                self.on_failure(attempt.fail),
                *self._prints(attempt.step.prints),
                *self._calls_made(attempt),
            ]
        if shapes := result_shapes(attempt):
            parts.append(untrusted("shapes", self._cut("\n".join(shapes))))
        if faults := upstream_faults(attempt):
            parts.append(untrusted("upstream", "\n".join(faults)))
        if warnings:
            parts.append(f"Warnings:\n{self.diagnostics(warnings, attempt.source)}")
        return "\n".join(parts)

    def on_failure(self, fail: Failure) -> str:
        return untrusted("error", self._cut(for_models(str(fail))))

    def diagnostics(self, found: Sequence[Diagnostic], source: str) -> str:
        ordered = sorted(found, key=lambda each: each.severity != "error")[:_MOST_DIAGNOSTICS]
        lines = [self._cut(f"{each.severity}: {for_models(each.render(source))}") for each in ordered]
        more = f"\nand {len(found) - len(lines)} more" if len(found) > len(lines) else ""
        return "\n".join(lines) + more

    def _results(self, attempt: Attempt, wants_value: bool) -> Iterator[str]:
        step, sizes = attempt.step, self._sizes
        yield from self._prints(step.prints)
        result = step.value if type(step._result) is Stream else step._result
        if _SEARCH.search(attempt.source) and (lines := _search_results(step.value)):
            if sum(map(len, lines)) > sizes.feedback_max_chars:
                lines = [" ".join(line.partition(" - ")[0] for line in lines)]
            yield untrusted("result", shown := self._cut("\n".join(lines)))
            if shown != "\n".join(lines):
                yield 'To see the rest, narrow it with `(apropos "words")`, or give `dir` an `:offset`.'
        elif type(result) is not Var and (not step.prints or (wants_value and result is not None)):
            room = (sizes.result_max_chars, sizes.result_limit) if wants_value else ()
            yield untrusted("result", shown := self._preview(result, *room))
            if _CUT_VALUE.search(shown):
                yield _HOW_TO_SEE_MORE if wants_value else "That is a preview: `println` shows more."
        yield from self._definitions(attempt.before, attempt.after)

    def _definitions(self, before: Memory, after: Memory) -> Iterator[str]:
        changed = [name for name in after if before._values.get(name, MISSING) is not after._values[name]]
        shown = changed[: self._sizes.feedback_limit]
        if shown:
            lines = (f"{name[:_LONGEST_NAME]} = {self._preview(after._values[name])}" for name in shown)
            yield untrusted("definitions", "\n".join(lines))
        if others := [name for name in after if name not in shown]:
            yield f"{'Also defined' if shown else 'Defined'}: {names_of(others)}"

    def _prints(self, prints: list[str]) -> Iterator[str]:
        if prints:
            most = self._sizes.max_print_length
            # A line that the run has cut ends with its real length, which a second cut would lose.
            lines = [line if len(_CUT_PRINT.sub("", line)) <= most else cut(line, most) for line in prints]
            yield untrusted("println", shown := self._cut("\n".join(lines)))
            if shown != "\n".join(prints) or any(map(_CUT_PRINT.search, prints)):
                yield _HOW_TO_SEE_MORE

    def _on_waiting(self, attempt: Attempt) -> Iterator[str]:
        yield "The program is paused, and goes on once these calls are decided. Do not send it again."
        public, lines = attempt.tools.public, []
        for call in attempt.step.pending[:_MOST_WRITES]:
            subject = self._call(call.name, call.args) if call.name in public else "A call by the library"
            lines.append(f"{subject} {_WAITS_FOR[call.kind]}{call.reason and f': {self._cut(call.reason)}'}")
        if (rest := len(attempt.step.pending) - len(lines)) > 0:
            lines.append(f"and {rest:,} more")
        yield untrusted("pending", "\n".join(lines))
        yield from self._prints(attempt.step.prints)

    def _calls_made(self, attempt: Attempt) -> Iterator[str]:
        """The writes are listed apart, so that no number of reads crowds them out."""
        writes, others = attempt.calls_by_effect()
        public = attempt.tools.public
        if writes:
            yield "It had already made these writes. They are not undone."
            lines = self._call_lines([call for call in writes if call.name in public], _MOST_WRITES)
            if private := sum(call.name not in public for call in writes):
                lines.append(f"{private:,} through the library")
            yield untrusted("writes", "\n".join(lines))
        if others := [call for call in others if call.name in public]:
            yield "It had already made these calls. They are not undone, so repeat none that has an effect."
            yield untrusted("tool_calls", "\n".join(self._call_lines(others, self._sizes.feedback_limit)))

    def _call_lines(self, calls: Sequence[ToolCall], most: int) -> list[str]:
        lines = [
            f"{self._call(call.name, call.args)} "
            + (f"=> {self._preview(call.result)}" if call.error is None else "failed")
            for call in calls[:most]
        ]
        runs = [(line, len(list(same))) for line, same in groupby(lines)]
        lines = [line if count == 1 else f"{line} ({count} times)" for line, count in runs]
        if rest := calls[most:]:
            lines.append(f"and {len(rest):,} more, to {names_of(list(dict.fromkeys(map(tool_name, rest))))}")
        return lines

    def _call(self, name: str, args: dict[str, Any]) -> str:
        return f"(tool/{name} {self._preview(args)})"

    def _preview(self, value: Any, chars: int | None = None, items: int | None = None) -> str:
        sizes = self._sizes
        return preview(value, chars or sizes.preview_max_chars, items or sizes.feedback_limit, sizes.digits)

    def _cut(self, written: str) -> str:
        return cut(written, self._sizes.feedback_max_chars)


FEEDBACK: Final = ProgramFeedback(FeedbackSizes())


def _search_results(value: Any) -> list[str]:
    """The lines of one search or of a vector of searches, which no short preview would leave of use."""
    groups = [each if type(each) is list else [each] for each in value] if type(value) is list else []
    lines = [line for group in groups for line in group if line is not None]
    return lines if all(type(line) is str for line in lines) else []


def for_models(message: str) -> str:
    """Without the advice that only the host can follow."""
    return _ADVICE_FOR_HOSTS.sub("", message)


def tool_name(call: ToolCall) -> str:
    """`SERVER/TOOL` for a call through `tool/call`."""
    is_routed = call.name == CALL and {"server", "tool"} <= call.args.keys()
    return f"{call.args['server']}/{call.args['tool']}" if is_routed else call.name


def result_shapes(attempt: Attempt) -> list[str]:
    """Of what the tools gave that do not declare it. For each, its largest result is the sample."""
    results: dict[str, list[Any]] = {}
    for call in attempt.visible_calls:
        results.setdefault(tool_name(call), []).append(call.result)
    lines = []
    for name, given in results.items():
        tool = attempt.tools.tools.get(name)
        declared = tool.signature.result if tool and tool.signature else ANY
        subject = f"the result of tool/{name}"
        if (
            is_upstream(name)
            and dispatcher_in(attempt.tools)
            and (tool is None or isinstance(declared, Record))
        ):
            subject = f"the :value of {name}"
            declared = dict(declared.fields).get("value", declared) if isinstance(declared, Record) else ANY
            given = [each.get("value") if type(each) is dict else each for each in given]
        if is_vague(declared) and (given := [each for each in given if each is not None]):
            largest = max(given, key=lambda each: len(each) if type(each) in (list, dict) else 0)
            shape, *columns = shape_lines(largest)
            lines.append("\n".join([f"{subject}: {shape}", *columns]))
    return lines[:_MOST_SHAPES]


def upstream_faults(attempt: Attempt) -> list[str]:
    """They are values and not errors, so a program can pass over them."""
    faults = Counter[str]()
    for call in attempt.visible_calls:
        match call.result if call.name == CALL or is_upstream(call.name) else None:
            case {"ok": False, "reason": reason, "message": text}:
                faults[f"{reason}: {text}"[:200]] += 1
    return [f"{count} failed with {fault}" for fault, count in faults.most_common(_MOST_FAULTS)]


def names_of(names: Sequence[str]) -> str:
    shown = ", ".join(name[:_LONGEST_NAME] for name in names[:_MOST_NAMES])
    return f"{shown} and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else shown
