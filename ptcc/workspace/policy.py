"""Which calls a workspace allows."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from typing import Any, Final, Literal

from ptc_runtime.errors import did_you_mean
from ptc_runtime.tools import canonical
from ptcc.workspace import globs

Decision = Literal["deny", "allow", "ask"]

PATH_TOOLS: Final = ("read", "glob", "grep", "ls")
COMMAND_TOOLS: Final = ("bash", "git")

_DECISIONS: Final[tuple[Decision, ...]] = ("deny", "allow", "ask")
"""In the order in which their rules are tried."""
_RULE: Final = re.compile(r"(?P<tool>[^\s()]+)(?:\((?P<pattern>.+)\))?", re.DOTALL)
_ONE_COMMAND: Final = re.compile(r"""(?:'[^']*+'|"(?:[^"$`\\]|\\.)*+"|\\.|[^;&|<>()$`\\'"])*+""")
"""Words alone: no second command, substitution or redirection."""
_CONTROL: Final = re.compile(r"[\0-\x08\n-\x1f]")


@dataclass(frozen=True)
class _Rule:
    decision: Decision
    tool: str
    pattern: str | None

    @classmethod
    def parse(cls, decision: Decision, text: str) -> "_Rule":
        if not isinstance(text, str) or (found := _RULE.fullmatch(text.strip())) is None:
            raise ValueError(f"a rule is `tool` or `tool(pattern)`, not {text!r}")
        tool, pattern = _spelt(found["tool"]), None if found["pattern"] == "*" else found["pattern"]
        if pattern is None:
            return cls(decision, tool, None)
        if tool in COMMAND_TOOLS:
            words = _words(pattern.removesuffix(":*").removesuffix(" *"), text)
            if not words or any("*" in word for word in words):
                raise ValueError(f"in the rule `{text}`, give a whole command, or its first words and `:*`")
        elif tool not in PATH_TOOLS:
            raise ValueError(
                f"in the rule `{text}`: only {', '.join(PATH_TOOLS + COMMAND_TOOLS)} take a pattern"
            )
        elif (pattern := pattern.removeprefix("./")).startswith("/") or ".." in pattern.split("/"):
            raise ValueError(f"in the rule `{text}`, write the path from the root, as in `{tool}(src/**)`")
        return cls(decision, tool, pattern)

    def is_about(self, tool: str) -> bool:
        return fnmatchcase(_spelt(tool), self.tool)

    def covers(self, subject: str) -> bool:
        """`subject` is a resolved path, or a command."""
        if self.pattern is None:
            return True
        if self.tool in PATH_TOOLS:
            return self._covers_path(self.pattern, subject)
        start = self.pattern.removesuffix(":*").removesuffix(" *")
        if self.decision != "allow":
            return _mentions(subject, start)
        if start == self.pattern:
            return subject.strip() == start
        if _CONTROL.search(subject) or not _ONE_COMMAND.fullmatch(subject):
            return False
        return shlex.split(subject)[: len(words := shlex.split(start))] == words

    def _covers_path(self, pattern: str, path: str) -> bool:
        """A folder's rule covers all that is in it."""
        if self.decision != "allow":  # on some file systems `.ENV` opens `.env`
            pattern, path = pattern.casefold(), path.casefold()
        pattern = pattern.removesuffix("/**").removesuffix("/")
        return pattern == "**" or globs.matcher(pattern)(path) or globs.matcher(f"{pattern}/**")(path)


@dataclass(frozen=True, kw_only=True)
class WorkspacePolicy:
    """Rules such as `git`, `bash(npm test:*)` and `read(secrets/**)`, tried in the order deny, allow, ask."""

    allow: Sequence[str] = ()
    deny: Sequence[str] = ()
    ask: Sequence[str] = ()
    default: Decision | None = None
    """For a call that no rule covers. None allows every tool but `bash` and `git`."""
    on_ask: Callable[[str, dict[str, Any]], Any] | None = None
    """Given a tool's name and arguments, it returns True to allow the call. It may be async."""
    _rules: tuple[_Rule, ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.default is not None and self.default not in _DECISIONS:
            raise ValueError(f'default must be "allow", "deny" or "ask", not {self.default!r}')
        if self.on_ask is not None and not callable(self.on_ask):
            raise TypeError(f"on_ask must be a function, not {type(self.on_ask).__name__}")
        rules: list[_Rule] = []
        for decision in _DECISIONS:
            if not isinstance(texts := getattr(self, decision), list | tuple | set | frozenset):
                raise TypeError(f"{decision} must be a list of rules, not {type(texts).__name__}")
            rules += (_Rule.parse(decision, text) for text in texts)
        object.__setattr__(self, "_rules", tuple(rules))

    def _decide(self, tool: str, subject: str) -> Decision:
        covering = (rule.decision for rule in self._rules if rule.is_about(tool) and rule.covers(subject))
        return next(covering, self._otherwise(tool))

    def _outcomes(self, tool: str) -> set[Decision]:
        """All that it might decide about a call of `tool`."""
        outcomes: set[Decision] = set()
        for rule in self._rules:
            if rule.is_about(tool):
                outcomes.add(rule.decision)
                if rule.pattern is None:
                    return outcomes
        return outcomes | {self._otherwise(tool)}

    def _hides(self, path: str, tool: str) -> bool:
        """Whether a rule about this path keeps it out of a search or a listing."""
        for rule in self._rules:
            if rule.is_about(tool) and rule.covers(path):
                return rule.decision != "allow" and rule.pattern is not None
        return False

    def _check_names(self, tools: Sequence[str]) -> None:
        """A misspelt rule would forbid nothing, without a word."""
        for rule in self._rules:
            if "*" not in rule.tool and not any(map(rule.is_about, tools)):
                hint = did_you_mean(rule.tool, tools) or f"there are {', '.join(tools)}"
                raise ValueError(f"the policy names `{rule.tool}`, which is not a tool here: {hint}")

    def _otherwise(self, tool: str) -> Decision:
        return self.default or ("deny" if tool in COMMAND_TOOLS else "allow")


def as_policy(given: WorkspacePolicy | Mapping[str, Any] | None) -> WorkspacePolicy:
    if given is None or isinstance(given, WorkspacePolicy):
        return given or WorkspacePolicy()
    if not isinstance(given, Mapping):
        raise TypeError(f"policy must be a ptcc.WorkspacePolicy or a dict, not {type(given).__name__}")
    options = {"default" if name == "defaultDecision" else name: value for name, value in given.items()}
    names = [each.name for each in fields(WorkspacePolicy) if each.init]
    if unknown := [name for name in options if name not in names]:
        raise ValueError(f"a policy has no option `{unknown[0]}`: it takes {', '.join(names)}")
    return WorkspacePolicy(**options)


def _spelt(tool: str) -> str:
    return canonical(tool).casefold()


def _words(command: str, rule: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise ValueError(f"in the rule `{rule}`: {error}") from None


def _mentions(command: str, start: str) -> bool:
    """Whether the words of `start` follow each other anywhere, however they are quoted or joined."""

    def spaced(text: str) -> str:
        return " " + re.sub(r"[\s;&|<>(){}`]+", " ", re.sub(r"""\\\n|['"\\]""", "", text)).strip() + " "

    return re.search(f"[ /]{re.escape(spaced(start)[1:])}", spaced(command)) is not None
