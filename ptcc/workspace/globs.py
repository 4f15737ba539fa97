"""Glob patterns, which are matched against paths and never touch the disk."""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile
from math import inf
from typing import Final

from wcmatch import glob

_FLAGS: Final = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
_LONGEST: Final = 1000
_MOST_ALTERNATIVES: Final = 64
_MAGIC: Final = re.compile(r"[*?\[{\\]")
_LEADS_OUT: Final = re.compile(r"(?:^|[/{,])\.\.(?:$|[/,}])|^\{(?:[^}]*,)?/")


@lru_cache(maxsize=128)
def matcher(pattern: str) -> Callable[[str], bool]:
    """`*` and `?` stop at a slash, `**` crosses it, and `{a,b}` is either."""
    match = re.compile(as_regex(pattern, braces=True)).match
    return lambda path: match(path) is not None


def as_regex(pattern: str, *, braces: bool) -> str:
    """It has no groups that capture."""
    if len(pattern) > _LONGEST:
        raise ValueError(f"a glob pattern can have at most {_LONGEST:,} characters")
    # The library writes atomic groups, so no number of stars makes a match slow.
    flags = _FLAGS | glob.BRACE * braces
    try:
        return "|".join(glob.translate(pattern, flags=flags, limit=_MOST_ALTERNATIVES)[0]) or "(?!)"
    except Exception as error:  # the library's class for too many alternatives is private
        raise ValueError(f"the glob pattern cannot be used: {error}") from None


def split(pattern: str, base: str) -> tuple[str, str]:
    """The folder that the pattern names outright, starting from `base`, and the pattern for what is in it."""
    parts = pattern.split("/")
    literal = len(list(takewhile(lambda part: not _MAGIC.search(part), parts[:-1])))
    if _LEADS_OUT.search(rest := "/".join(parts[literal:])):
        raise ValueError(f"`{pattern}` may lead outside the workspace: write it from the root, with no `..`")
    return posixpath.join(base, "/".join([*parts[:literal], ""])).removeprefix("./"), rest


def at_any_depth(pattern: str | None) -> str:
    """What `grep` means by its `glob`."""
    return "**" if not pattern else pattern if "/" in pattern else f"**/{pattern}"


def depth(pattern: str) -> float:
    """The most folders that a match can lie below."""
    return inf if "**" in pattern else pattern.count("/")
