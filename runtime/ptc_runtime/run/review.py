"""A run's warnings: the checker's, those that its data brings out, and those that it drew as it ran."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Final

from ptc_runtime.budget.meter import spend
from ptc_runtime.budget.reading import ReadingBudget
from ptc_runtime.run.columns import HISTORY, INPUTS, ITEMS, MEMORY, TOOLS, Columns, is_field
from ptc_runtime.run.diagnostic import Diagnostic
from ptc_runtime.run.expectations import Expectation, Verdict, judge
from ptc_runtime.signatures.types import canonical
from ptc_runtime.values.adopt import ADOPTED

if TYPE_CHECKING:
    from ptc_runtime.effects.tools import Toolbox

_MOST_ITEMS: Final = 10_000_000
_ITEMS_AT_A_GLANCE: Final = 200
_ROWS_FOR_TEXT: Final = 32
_MOST_FOUND: Final = 20
_FITTING: Final = {"field": dict, "number": int, "flag": bool, "boolean": bool, "text": str}

_Steps = tuple[tuple[Any, Any], ...]
"""Each container on the way to a value, and the key to take from it."""
_RowTest = tuple[_Steps, Any, list[str]]
"""The way to a value, its type, and the keys that it must have."""
_TextTest = tuple[_Steps, Any, str]
"""The way to a table, a key, and the text that one of its first rows must have there."""


class Undecided(Exception):
    """A glance at the data was not enough."""


class Review:
    """What the compiler leaves with a program, for its runs to give warnings from."""

    __slots__ = ("_first_rows", "diagnostics", "expectations")

    def __init__(self, diagnostics: Iterable[Diagnostic], expectations: Iterable[Expectation]) -> None:
        self.diagnostics, self.expectations = tuple(diagnostics), tuple(expectations)
        self._first_rows = None if self.diagnostics else _tests_of_first_rows(self.expectations)

    def is_plainly_met(self, inputs: Mapping[str, Any]) -> bool:
        """Whether the first rows of each table show that there is nothing to warn of. Every run asks this."""
        if self._first_rows is None:
            return False
        names, row_tests, text_tests = self._first_rows
        if type(inputs) is not dict:
            return False
        for name in names:
            if name not in inputs:
                return False
        if not row_tests:
            return True
        try:
            for steps, kind, fields in row_tests:
                value: Any = inputs
                for container, key in steps:
                    if type(value) is not container:
                        return False
                    value = value[key]
                if type(value) is not kind:
                    return False
                for name in fields:
                    if name not in value:
                        return False
            for steps, key, text in text_tests:
                value = inputs
                for _, step in steps:  # a test of the first row has been this way
                    value = value[step]
                for row in value[:_ROWS_FOR_TEXT]:
                    if type(row) is dict and type(found := row.get(key)) is str and found == text:
                        break
                else:
                    return False
        except LookupError:
            return False
        return True

    def against(
        self,
        inputs: Mapping[str, Any] | None,
        memory: Mapping[str, Any],
        history: Sequence[Any] = (),
        calls: Sequence[Sequence[Any]] = (),
        tools: "Toolbox | None" = None,
        adopted: dict[Any, Any] | None = None,
        budget: ReadingBudget | None = None,
        *,
        at_a_glance: bool = False,
    ) -> list[Diagnostic]:
        """`adopted` is what a run made of the caller's objects, or None if there was no run.

        Where the data speaks, it replaces what the checker had inferred from a signature.
        """
        by_tool: defaultdict[str, list[Any]] = defaultdict(list)
        for call in calls:
            by_tool[call[0]].append(call[2])
        public = {} if tools is None else tools.public  # a message would show a private tool's fields
        results = {canonical(name): found for name, found in by_tool.items() if name in public}
        earlier = {str(turns_ago): result for turns_ago, result in enumerate(history, 1)}
        roots = {INPUTS[1:]: inputs, TOOLS[1:]: results, MEMORY[1:]: memory, HISTORY[1:]: earlier}
        columns = Columns(roots, _ITEMS_AT_A_GLANCE if at_a_glance else _MOST_ITEMS)
        verdicts = (budget or ReadingBudget()).run(lambda: self._judge(columns, adopted))
        if at_a_glance and columns.items_left < 0:
            raise Undecided
        settled = {(_code(expected), *expected.at) for expected, verdict in verdicts if verdict}
        found = [verdict for _, verdict in verdicts if type(verdict) is Diagnostic][:_MOST_FOUND]
        settled |= {("undeclared_input", *_span(each)) for each in found if each.code == "missing_input"}
        found += [each for each in self.diagnostics if (each.code, *_span(each)) not in settled]
        return sorted(dict.fromkeys(found), key=_span)

    def _judge(self, columns: Columns, adopted: dict[Any, Any] | None) -> list[tuple[Expectation, Verdict]]:
        ADOPTED.set({} if adopted is None else adopted)
        verdicts = []
        for expected in self.expectations:
            with suppress(Exception):  # `Unreadable`, a spent budget, or whatever the caller's objects raise
                spend()
                verdicts.append((expected, judge(expected, columns, ran=adopted is not None)))
        return verdicts


def _tests_of_first_rows(
    expectations: Iterable[Expectation],
) -> tuple[list[str], list[_RowTest], list[_TextTest]] | None:
    """The inputs that must be there, and their tests. None if plain inputs cannot settle everything."""
    tests: dict[tuple[_Steps, type], list[str]] = {}
    texts: dict[_TextTest, None] = {}
    for expected in expectations:
        root, *path = expected.paths[0]
        is_plain = all(is_field(step) or step == ITEMS for step in path)
        if root != INPUTS or not is_plain or expected.kind not in _FITTING:
            return None
        steps = tuple((list, 0) if step == ITEMS else (dict, _usual_key(step)) for step in path)
        names = tests.setdefault((steps, _FITTING[expected.kind]), [])
        if expected.kind == "field":
            names.append(_usual_key(expected.subject))
        elif expected.kind == "text":
            if path[-2:-1] != [ITEMS] or path[-1] == ITEMS:
                return None
            texts[steps[:-2], steps[-1][1], expected.subject] = None
    inputs = list(dict.fromkeys(tests.pop(((), dict), ())))
    return inputs, [(*test, list(dict.fromkeys(names))) for test, names in tests.items()], list(texts)


def _usual_key(step: str) -> str:
    return step[1:].replace("-", "_") if step[0] == ":" else step[1:]


def _code(expected: Expectation) -> str:
    return "unknown_field" if expected.kind in ("field", "optional") else "constant_comparison"


def _span(found: Diagnostic) -> tuple[int, int, int, int]:
    return found.line, found.column, found.end_line, found.end_column
