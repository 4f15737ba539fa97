"""One rule of a policy, and the calls that it covers."""

import posixpath
import re
import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Final, Literal

from ptc_runtime.effects.tools import canonical
from ptcc.workspace import globs
from ptcc.workspace.commands import git_words

Decision = Literal["deny", "allow", "ask"]

PATH_TOOLS: Final = ("read", "glob", "grep", "ls")
COMMAND_TOOLS: Final = ("bash", "git")

_RULE: Final = re.compile(r"(?P<tool>[^\s()]+)(?:\(\s*(?P<pattern>\S.*?)\s*\))?", re.DOTALL)
_ANY_MORE: Final = (":*", " *")
_ONE_COMMAND: Final = re.compile(r"""(?:'[^']*+'|"(?:[^"$`\\]|\\.)*+"|\\.|[^;&|<>()$`\\'"])*+""")
"""Words alone: no second command, substitution or redirection."""
_CONTROL: Final = re.compile(r"[\0-\x08\n-\x1f]")


@dataclass(frozen=True)
class Rule:
    """With no pattern, it covers every call of its tools."""

    decision: Decision
    tool: str

    def is_about(self, tool: str) -> bool:
        return fnmatchcase(_normalized(tool), self.tool)

    def covers(self, subject: str) -> bool:
        """`subject` is a path from the root, or a command."""
        return True


@dataclass(frozen=True)
class _PathRule(Rule):
    pattern: str

    def covers(self, subject: str) -> bool:
        """A folder's rule covers all that is in it."""
        pattern = self.pattern
        if self.decision != "allow":  # on some file systems `.ENV` opens `.env`
            pattern, subject = pattern.casefold(), subject.casefold()
        if pattern in ("**", ".") or f"{subject}/".startswith(f"{pattern}/"):  # `[id]` may be a real name
            return True
        return globs.matcher(pattern)(subject) or globs.matcher(f"{pattern}/**")(subject)


@dataclass(frozen=True)
class _CommandRule(Rule):
    command: str
    is_prefix: bool

    def covers(self, subject: str) -> bool:
        if self.decision != "allow":
            return _mentions(subject, self.command)
        if not self.is_prefix:
            return subject.strip() == self.command
        if self.tool == "bash" and (_CONTROL.search(subject) or not _ONE_COMMAND.fullmatch(subject)):
            return False
        return shlex.split(subject)[: len(words := shlex.split(self.command))] == words


def parse_rule(decision: Decision, text: str) -> Rule:
    if not isinstance(text, str) or (found := _RULE.fullmatch(text.strip())) is None:
        raise ValueError(f"a rule is `tool` or `tool(pattern)`, not {text!r}")
    tool, pattern = _normalized(found["tool"]), found["pattern"]
    if pattern in (None, "*"):
        return Rule(decision, tool)
    try:
        if tool in COMMAND_TOOLS:
            return _command_rule(decision, tool, pattern)
        if tool in PATH_TOOLS:
            return _path_rule(decision, tool, pattern)
        raise ValueError(f"only {', '.join(PATH_TOOLS + COMMAND_TOOLS)} take a pattern")
    except ValueError as error:
        raise ValueError(f"in the rule `{text}`: {error}") from None


def _command_rule(decision: Decision, tool: str, pattern: str) -> Rule:
    is_prefix = pattern.endswith(_ANY_MORE)
    command = pattern[:-2].rstrip() if is_prefix else pattern
    words = git_words(command, None) if tool == "git" else shlex.split(command)
    if not words or any("*" in word for word in words):
        raise ValueError("give a whole command, or its first words and `:*`")
    return _CommandRule(decision, tool, shlex.join(words) if tool == "git" else command, is_prefix)


def _path_rule(decision: Decision, tool: str, written: str) -> Rule:
    if written.startswith(("/", "~/")) or ".." in written.split("/") or written.endswith(":*"):
        raise ValueError(f"write a glob from the root, as in `{tool}(src/**)`")
    # Whoever forbids `.env` means each of them, as in `.gitignore`. A grant is never widened.
    is_anywhere = decision != "allow" and "/" not in written.rstrip("/") and written.rstrip("/") != "."
    pattern = posixpath.normpath(("**/" if is_anywhere else "") + written).removesuffix("/**")
    globs.matcher(f"{pattern}/**")  # a bad one fails now, and not at each call
    return _PathRule(decision, tool, pattern)


def _normalized(tool: str) -> str:
    return canonical(tool).casefold()


def _mentions(command: str, start: str) -> bool:
    """Whether the words of `start` follow each other anywhere, however they are quoted or joined."""

    def spaced(text: str) -> str:
        return " " + re.sub(r"[\s;&|<>(){}`]+", " ", re.sub(r"""\\\n|['"\\]""", "", text)).strip() + " "

    return re.search(f"[ /]{re.escape(spaced(start)[1:])}", spaced(command)) is not None
