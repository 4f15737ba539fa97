"""What was found at each place, and which of it is proven.

A function's body or a loop's is checked once for each set of types that it meets. A problem is
reported only if no such visit went well, and is an error only if every run comes there.
"""

from collections.abc import Collection
from typing import Final

from ptc_runtime.errors import did_you_mean
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Diagnostic, Span, error, warning

Site = ir.Node | tuple[ir.Node, object]
"""A call, or with a second item, one aspect of it."""

# How sure it is that a fault in the code at hand would end the run. A higher one prevails over a lower.
REACHED: Final = 0
CAUGHT: Final = 1
GUARDED: Final = 2  # a run may go past this code
UNSEEN: Final = 3  # nothing is known to run this code

_UNDEFINED_NAMES: Final = ("unbound_var", "unsupported_method")
"""Faults of the text, as in Clojure: no guard and no `try` makes them right."""
_MOST_SUGGESTIONS: Final = 20  # each takes milliseconds


class Problem(Exception):
    """Raised for a call that is certain to fail, or given to `Findings.suspect`."""

    def __init__(
        self,
        code: str,
        message: str,
        hint: str | None = None,
        *,
        reason: str | None = None,
        misspelt: tuple[str, Collection[str]] | None = None,
        needs_suggestion: bool = False,
    ) -> None:
        self.code, self.message, self.hint, self.reason = code, message, hint, reason
        self.misspelt = misspelt
        """A name and those that it might be. A close one takes the place of the hint."""
        self.needs_suggestion = needs_suggestion
        """Whether this is worth reporting only if there is a close one."""
        self.value: object = None
        """Of a wrong choice."""
        self.is_in_text = code in _UNDEFINED_NAMES
        self.others: list[Problem] = []
        """Further faults of the same call."""
        self.cause: tuple[Site, Problem, Span] | None = None
        """For a call of a function that fails inside: the site there, and the first problem of the chain."""


class Findings:
    def __init__(self) -> None:
        self.cleared: set[Site] = set()
        """Where some visit went well."""
        self._faults: dict[Site, tuple[Problem, Span, int]] = {}
        self._suspicions: dict[Site, tuple[Problem, Span]] = {}
        self._suggestions = 0

    def fault(self, site: Site, problem: Problem, at: Span, mode: int) -> None:
        if mode < UNSEEN and problem.is_in_text:
            mode = REACHED
        if site not in self._faults or mode < self._faults[site][2]:
            self._faults[site] = problem, at, mode

    def suspect(self, site: Site, problem: Problem, at: Span) -> None:
        self._suspicions.setdefault(site, (problem, at))

    def report(self) -> list[Diagnostic]:
        found = []
        for site, (first, at, mode) in self._faults.items():
            if site in self.cleared or (first.cause and first.cause[0] not in self.cleared):
                continue
            for problem in (first, *first.others):
                hint = self._suggestion(problem) or problem.hint
                if mode == REACHED:
                    found.append(error(problem.code, problem.message, at, hint, reason=problem.reason))
                else:
                    found.append(warning(problem.code, problem.message, at, hint))
        for site, (problem, at) in self._suspicions.items():
            if site not in self.cleared:
                suggestion = self._suggestion(problem)
                if suggestion or not problem.needs_suggestion:
                    found.append(warning(problem.code, problem.message, at, suggestion or problem.hint))
        return list(dict.fromkeys(found))

    def _suggestion(self, problem: Problem) -> str | None:
        if problem.misspelt is None or self._suggestions >= _MOST_SUGGESTIONS:
            return None
        self._suggestions += 1
        return did_you_mean(*problem.misspelt)
