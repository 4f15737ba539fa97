"""Which calls a workspace allows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Final

from ptc_runtime.errors import did_you_mean
from ptcc.workspace.rules import COMMAND_TOOLS, Decision, Rule, parse_rule

_DECISIONS: Final[tuple[Decision, ...]] = ("deny", "allow", "ask")
"""In the order in which their rules are tried."""


@dataclass(frozen=True, kw_only=True)
class WorkspacePolicy:
    """Rules such as `git`, `bash(npm test:*)` and `read(secrets/**)`, tried in the order deny, allow, ask."""

    allow: Sequence[str] = ()
    deny: Sequence[str] = ()
    ask: Sequence[str] = ()
    default: Decision | None = None
    """For a call that no rule covers. None allows every tool but `bash` and `git`."""
    on_ask: Callable[[str, dict[str, Any]], Any] | None = None
    """Given a tool's name and arguments, it gives True to allow the call, or raises `Pause`."""

    def __post_init__(self) -> None:
        if self.default is not None and self.default not in _DECISIONS:
            raise ValueError(f'default must be "allow", "deny" or "ask", not {self.default!r}')
        if self.on_ask is not None and not callable(self.on_ask):
            raise TypeError(f"on_ask must be a function, not {type(self.on_ask).__name__}")
        for decision in _DECISIONS:
            if not isinstance(texts := getattr(self, decision), list | tuple | set | frozenset):
                raise TypeError(f"{decision} must be a list of rules, not {type(texts).__name__}")
            object.__setattr__(self, decision, tuple(texts))
        Authorizer(self)  # a bad rule raises here, where it was written


class Authorizer:
    """Applies a policy."""

    def __init__(self, policy: WorkspacePolicy) -> None:
        self.on_ask, self._default = policy.on_ask, policy.default
        self._rules = [parse_rule(kind, text) for kind in _DECISIONS for text in getattr(policy, kind)]

    def decide(self, tool: str, subject: str) -> Decision:
        rule = self._first_rule(tool, subject)
        return self._default_for(tool) if rule is None else rule.decision

    def path_restriction(self, tool: str, path: str) -> Decision | None:
        """What a rule about this path in particular says, unless that is to allow it."""
        rule = self._first_rule(tool, path)
        return None if rule is None or type(rule) is Rule or rule.decision == "allow" else rule.decision

    def outcomes(self, tool: str) -> set[Decision]:
        """All that it might decide about a call of `tool`."""
        outcomes: set[Decision] = set()
        for rule in self._rules:
            if rule.is_about(tool):
                outcomes.add(rule.decision)
                if type(rule) is Rule:
                    return outcomes
        return outcomes | {self._default_for(tool)}

    def check_names(self, tools: Sequence[str]) -> None:
        """A misspelt rule would forbid nothing, without a word."""
        for rule in self._rules:
            if "*" not in rule.tool and not any(map(rule.is_about, tools)):
                hint = did_you_mean(rule.tool, tools) or f"there are {', '.join(tools)}"
                raise ValueError(f"the policy names `{rule.tool}`, which is not a tool here: {hint}")

    def _first_rule(self, tool: str, subject: str) -> Rule | None:
        return next((rule for rule in self._rules if rule.is_about(tool) and rule.covers(subject)), None)

    def _default_for(self, tool: str) -> Decision:
        return self._default or ("deny" if tool in COMMAND_TOOLS else "allow")


def as_policy(given: WorkspacePolicy | Mapping[str, Any] | None) -> WorkspacePolicy:
    if given is None or isinstance(given, WorkspacePolicy):
        return given or WorkspacePolicy()
    if not isinstance(given, Mapping):
        raise TypeError(f"policy must be a ptcc.WorkspacePolicy or a dict, not {type(given).__name__}")
    options = {"default" if name == "defaultDecision" else name: value for name, value in given.items()}
    names = [each.name for each in fields(WorkspacePolicy)]
    if unknown := [name for name in options if name not in names]:
        raise ValueError(f"a policy has no option `{unknown[0]}`: it takes {', '.join(names)}")
    return WorkspacePolicy(**options)
