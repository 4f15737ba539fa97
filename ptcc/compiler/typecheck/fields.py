"""Reading and writing the keys of a type, as the runtime does those of a value."""

from collections.abc import Iterable, Sequence
from typing import Final

from ptc_runtime.run.columns import VALUES
from ptc_runtime.signatures.types import canonical
from ptcc.compiler.typecheck.types import (
    ABSENT,
    ALL,
    ANY,
    KW,
    MAP,
    NEVER,
    NIL,
    NILS,
    NO_PATHS,
    NUM,
    SET,
    STR,
    STRING,
    TEXT,
    UNSET,
    VEC,
    Entries,
    Type,
    inside,
    join,
    join_all,
    mapping,
    paths_of_both,
)

EMPTY: Final = Entries({}, NEVER, NEVER)
UNKNOWN: Final = Entries({}, ANY, ANY)
_ANYTHING_OR_UNSET: Final = Type(ALL | UNSET)


def name_of(key: Type) -> str | None:
    return key.constant if key.kinds & TEXT else None


def field_for(entries: Entries, key: Type) -> str | None:
    """The name under which `entries` has or would have `key`. None if there is more than one candidate."""
    name = name_of(key)
    if name is None or "-" not in name:
        return name
    if key.kinds != KW:
        return name if key.kinds == STR and not entries.rest.kinds else None
    underscored = canonical(name)
    if underscored not in entries.fields:
        return name
    return underscored if entries.listed and name not in entries.fields else None


def read(target: Type, key: Type) -> Type:
    """What `get` finds, with UNSET for finding nothing."""
    kinds, entries = target.kinds, target.entries
    if entries is not None and entries.paths and (name := field_for(entries, key)) is not None:
        return join(entries.field(name), ABSENT if kinds & ~MAP else NEVER)
    if target.paths:
        return join(inside(target.paths, VALUES), ABSENT)
    found = ABSENT if kinds & ~MAP else NEVER
    if kinds & MAP:
        if entries is None:
            return _ANYTHING_OR_UNSET
        if (name := field_for(entries, key)) is not None:
            found = join(found, entries.field(name))
        else:
            found = join(entries.value if key.kinds & TEXT else entries.rest, ABSENT)
    if kinds & SET:
        found = join(found, key)
    if key.kinds & NUM:
        if (parts := target.parts) is not None and type(key.constant) is int:
            return parts[key.constant] if 0 <= key.constant < len(parts) else ABSENT
        if kinds & VEC:
            found = join(found, target.item)
        if kinds & STR:
            found = join(found, STRING)
    return found


def or_default(found: Type, default: Type) -> Type:
    if found is _ANYTHING_OR_UNSET:
        return ANY
    return join(found.only(~UNSET), default) if found.kinds & UNSET else found


def entries_of(maps: Type) -> Entries:
    """With nil as an empty map."""
    if maps.kinds & NILS:
        maps = join(maps.only(MAP), Type(MAP, entries=EMPTY))
    return maps.entries or UNKNOWN


def literal(keys: Sequence[Type], values: Sequence[Type]) -> Type:
    fields, kinds = {}, 0
    for key, value in zip(keys, values):
        if (name := name_of(key)) is None:
            return mapping({}, join_all(keys), join_all(values))
        fields[name] = value
        kinds |= key.kinds
    return mapping(fields, Type(kinds), NEVER)


def write(entries: Entries, changes: Iterable[tuple[Type, Type]]) -> Type:
    """The map after each key is set. A value with UNSET may leave its key as it was."""
    draft = entries.with_fields(dict(entries.fields))
    stray = NEVER  # values that may have gone under any name
    for key, value in changes:
        name = field_for(draft, key)
        given = value.only(~UNSET)
        if name is None:
            draft.rest, draft.paths = join(draft.rest, given), NO_PATHS
            if key.kinds & TEXT:
                stray, draft.declared = join(stray, given), False
        else:
            old = draft.field(name)
            draft.fields[name] = join(old, given) if value.kinds & UNSET else value
            if name != key.constant and old.kinds & UNSET:  # then it goes under the hyphenated name
                draft.fields[name] = join(draft.fields[name], ABSENT)
                draft.rest = join(draft.rest, given)
            elif draft.rest.kinds and "-" in name:  # it may go under an underscored name in the rest
                draft.rest = join(draft.rest, given)
        draft.key = join(draft.key, key if key.constant is None else Type(key.kinds))
    fields = {name: join(old, stray) for name, old in draft.fields.items()} if stray.kinds else draft.fields
    return Type(MAP, entries=draft.with_fields(fields))


def merge(entries: Entries, other: Entries) -> Type:
    if any("-" in name and canonical(name) in other.fields for name in other.fields):
        return Type(MAP)
    declared = (entries.declared or other.declared) and entries.listed and other.listed
    if other.rest.kinds:
        fields = {name: join(old, other.rest) for name, old in entries.fields.items()}
        key, rest = join(entries.key, other.key), join(entries.rest, other.rest)
        entries = Entries(fields, key, rest, declared, paths_of_both(entries, other))
    spelt = other.key.kinds & TEXT
    return write(entries, [(Type(spelt, name), value) for name, value in other.fields.items()])


def remove(entries: Entries, keys: Iterable[Type]) -> Type:
    names = {field_for(entries, key) for key in keys if key.kinds & TEXT}
    fields = {name: value for name, value in entries.fields.items() if name not in names}
    if None in names:
        fields = {name: join(value, ABSENT) for name, value in fields.items()}
    return Type(MAP, entries=entries.with_fields(fields))


def expect(target: Type, key: Type) -> Type:
    """The same values, with `key` among the fields that a program has reason to read."""
    entries = target.entries
    if entries is None or (name := field_for(entries, key)) is None or name in entries.fields:
        return target
    listed = entries.with_fields({**entries.fields, name: entries.field(name)})
    return Type(target.kinds, None, target.items, listed, target.function, target.paths)


def narrow(target: Type, path: Sequence[Type], kinds: int) -> Type:
    """Those values of `target` in which what is at the end of a path of keys is of these kinds."""
    if not path:
        return target.only(kinds | UNSET if kinds & NIL else kinds & ~UNSET)
    if not kinds & NIL:
        target = target.only(MAP | SET | VEC | STR)
    entries = target.entries
    if entries is None or (name := field_for(entries, path[0])) is None or name not in entries.fields:
        return target
    fields = {**entries.fields, name: narrow(entries.fields[name], path[1:], kinds)}
    return Type(target.kinds, None, target.items, entries.with_fields(fields), None, target.paths)
