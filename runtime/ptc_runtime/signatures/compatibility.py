"""Whether a tool still has the types that a program was compiled against.

`:any` and `:map` say nothing, so they fit. So does a result that may now be nil, which any field may be.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Final

from ptc_runtime.errors import did_you_mean
from ptc_runtime.signatures.binding import Binding
from ptc_runtime.signatures.types import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    MAP,
    STRING,
    Fields,
    ListOf,
    OneOf,
    Optional,
    Record,
    Scalar,
    Type,
    canonical,
)

_READ_AS: Final = {
    "float": ("int", "decimal"),
    "decimal": ("int",),
    "string": ("keyword",),
    "keyword": ("string",),
    "datetime": ("string",),
}
"""For a result that was of one kind, the others that a program reads in the same way."""
_PASSED_AS: Final = {
    "int": ("float", "decimal"),
    "float": ("decimal",),
    "decimal": ("float",),
    "string": ("keyword", "datetime", "decimal"),
    "keyword": ("string",),
    "datetime": ("string",),
}
"""For a parameter that was of one kind, the others that take the same argument."""
_KIND_OF: Final = {str: STRING, int: INT, float: FLOAT, bool: BOOL}
_MOST_NAMED: Final = 5


@lru_cache(maxsize=512)
def breaking_changes(before: Binding, now: Binding) -> str:
    """Empty if `now` can take the place of `before`."""
    if (old := before.signature) is None or (new := now.signature) is None:
        return ""
    found = list(_in_type(old.result, new.result, "result", taken=False))
    if old.declares_inputs:
        # A model that gets the whole map drops what it does not know, and `**kwargs` does not.
        takes_more = new.open and (now.whole is None or not new.params)
        found[:0] = _in_fields(old.params, new.params, "", taken=True, takes_more=takes_more)
    more = [f"and {len(found) - _MOST_NAMED} more"] if len(found) > _MOST_NAMED else []
    return "; ".join(found[:_MOST_NAMED] + more)


def _in_type(old: Type, new: Type, path: str, *, taken: bool) -> Iterator[str]:
    """`taken` is for an argument, and not a result."""
    if taken and isinstance(old, Optional) and not isinstance(new, Optional):
        yield f"{_subject(path, taken)} is now required"
    old, new = (each.inner if isinstance(each, Optional) else each for each in (old, new))
    match old, new:
        case _ if old == new or ANY in (old, new):
            pass
        case (OneOf(), _) | (_, OneOf()):
            if not _options_fit(old, new, taken=taken):
                yield _changed(old, new, path, taken)
        case (Record(), other) | (other, Record()) if other == MAP:
            pass
        case ListOf(was), ListOf(item):
            yield from _in_type(was, item, f"{path}[]", taken=taken)
        case Record(were), Record(fields):
            yield from _in_fields(were, fields, f"{path}.", taken=taken, takes_more=not fields)
        case Scalar(kind), Scalar(name) if name in (_PASSED_AS if taken else _READ_AS).get(kind, ()):
            pass
        case _:
            yield _changed(old, new, path, taken)


def _options_fit(old: Type, new: Type, *, taken: bool) -> bool:
    """A choice may be added, but not lost: the program may pass it, or compare with it."""
    if isinstance(old, OneOf) and isinstance(new, OneOf) and not new.types:
        return not (taken and old.types) and all(map(new.lists, old.choices))
    were, are = _kinds(old), _kinds(new)
    fits = [[not any(_in_type(was, now, "", taken=taken)) for now in are] for was in were]
    return all(map(any, fits if taken else zip(*fits)))


def _kinds(declared: Type) -> list[Type]:
    if not isinstance(declared, OneOf):
        return [declared]
    return [*declared.types, *{_KIND_OF[type(choice)] for choice in declared.choices}]


def _changed(old: Type, new: Type, path: str, taken: bool) -> str:
    return f"{_subject(path, taken)} was {old!s:.80}, and is now {new!s:.80}"


def _in_fields(old: Fields, new: Fields, path: str, *, taken: bool, takes_more: bool) -> Iterator[str]:
    known = {canonical(name) for name, _ in old}
    present = {canonical(name): declared for name, declared in new}
    added = {name: declared for name, declared in new if canonical(name) not in known}
    for name, was in old:
        if canonical(name) in present:
            yield from _in_type(was, present[canonical(name)], path + name, taken=taken)
        elif not takes_more:
            hint = did_you_mean(name, added)
            yield f"{_subject(path + name, taken)} is gone" + (f" ({hint})" if hint else "")
    for name, declared in added.items():
        if taken and not isinstance(declared, Optional):
            yield f"{_subject(path + name, taken)} is new, and required"


def _subject(path: str, taken: bool) -> str:
    return f"the parameter `{path}`" if taken else "the result" if path == "result" else f"`{path}`"
