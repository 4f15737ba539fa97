"""Reading and changing fields."""

from collections.abc import Callable, Sequence

from ptc_runtime.signatures.types import canonical
from ptc_runtime.text.spelling import listing, nearest
from ptcc.compiler import ir
from ptcc.compiler.typecheck import fields, wording
from ptcc.compiler.typecheck.calls import CallSite, rule
from ptcc.compiler.typecheck.findings import Problem
from ptcc.compiler.typecheck.types import (
    ABSENT,
    ALL,
    ANY,
    FAILED,
    KW,
    MAP,
    NEVER,
    NILS,
    NOTHING,
    OPTIONAL,
    SET,
    TEXT,
    UNSET,
    VEC,
    Type,
    collection,
    join,
    join_all,
    keys_and_values,
    mapping,
    of_constant,
)
from ptcc.compiler.typecheck.usage import TESTED


def read(use: CallSite, target: Type, key: Type, *, may_be_new: bool = False) -> Type:
    """As `fields.read`, with a warning if the field is not to be expected there."""
    use.checker.note_read(use, target, key)
    if target is not ANY and (name := fields.name_of(key)) is not None:
        if (problem := _missing_field(target, key, name)) is not None:
            problem.needs_suggestion |= may_be_new
            if not _may_do_without(use, target, name):
                use.suspect(("field", name), problem)
        elif target.entries is not None or target.kinds == SET:
            use.clear(("field", name))
    return fields.read(target, key)


def _may_do_without(use: CallSite, target: Type, name: str) -> bool:
    """Where the program allows for nil, only a field that is misspelt or undeclared is worth a warning."""
    how, entries = use.checker.usage.of_read(use.node, name), target.entries
    if entries is None:
        return how > TESTED
    return how >= TESTED and not entries.declared and nearest(name, entries.fields, strictly=True) is None


def _missing_field(target: Type, key: Type, name: str) -> Problem | None:
    entries, kinds = target.entries, target.kinds
    if not kinds & MAP:
        if not kinds & ~NILS or kinds & (SET | VEC) == SET:
            return None
        hint = "only a map has fields"
        if (pair := target.parts) is not None and len(pair) == 2 and pair[0].kinds & TEXT:
            hint = "walking a map gives `[key value]` vectors; walk its `vals`, or one of its fields"
        elif kinds & VEC and key.kinds == KW:
            hint = f"take it from each item with `(map :{name[:60]} ...)`, or from one after `first`"
        return Problem("unknown_field", f"{wording.describe(target)} has no field `{name[:60]}`", hint)
    if entries is None or not entries.listed or not entries.fields or name in entries.fields:
        return None
    if fields.field_for(entries, key) != name or (
        entries.declared and name in map(canonical, entries.fields)
    ):
        return None
    # A map that the program made often lacks a field on purpose. There, only a near miss is a likely slip.
    return Problem(
        "unknown_field",
        f"this map has no field `{name[:60]}`",
        f"its fields are {listing(entries.fields)}",
        misspelt=(name, entries.fields),
        needs_suggestion=not entries.declared,
    )


def _with_default(found: Type, default: Sequence[Type]) -> Type:
    """To give a default is to have thought of the optional field."""
    return (
        fields.or_default(found.only(ALL | UNSET), default[0])
        if default
        else fields.or_default(found, NOTHING)
    )


@rule("get")
def get(use: CallSite) -> Type:
    target, key, *default = use.args
    if target.kinds == KW and key.kinds & (MAP | VEC) and fields.name_of(key) is None:
        usage = "`(get coll key)`"
        hint = wording.threading_hint(use, usage) or f"the map comes first; write it as {usage}"
        use.suspect("order", Problem("unknown_field", f"{wording.describe(target)} has no fields", hint))
    _note_members(use, key)
    return _with_default(read(use, target, key), default)


def _note_members(use: CallSite, value: Type) -> None:
    """To look in a literal set is to compare with each member. There a keyword finds its text."""
    literal = next(iter(use.node.children()), None)
    if use.args[0].kinds == SET and literal is not None and ir.prim_name(literal) == "hash-set":
        for member in literal.children():
            if type(member) is ir.Const and (constant := of_constant(member.value)).kinds != KW:
                use.checker.note_comparison(use, value, constant)


@rule("get-in")
def get_in(use: CallSite) -> Type:
    found, path, *default = use.args
    if path.parts is None:
        return ANY
    for key in path.parts:
        inner = read(use, found.only(~UNSET), key)
        found = join(inner, found.only(UNSET | OPTIONAL))
    return _with_default(found, default)


@rule("contains?")
def contains(use: CallSite) -> Type:
    use.checker.note_read(use, *use.args)
    _note_members(use, use.args[1])
    return use.by_record()


@rule("hash-map")
def hash_map(use: CallSite) -> Type:
    return fields.literal(use.args[::2], use.args[1::2])


def _assoc(target: Type, changes: Sequence[tuple[Type, Type]]) -> Type:
    result = NEVER
    if target.kinds & (MAP | NILS):
        result = fields.write(fields.entries_of(target), changes)
    if target.kinds & VEC:
        item = join_all([target.item, *[value for _, value in changes]])
        result = join(result, collection(VEC, item))
    return result


@rule("assoc")
def assoc(use: CallSite) -> Type:
    target, key = use.args[:2]
    if not target.kinds & (MAP | NILS) and not key.kinds & ~TEXT:
        message = f"`assoc`: expected an integer as the index into a vector, got {wording.describe(key)}"
        hint = "to change each item, use `map`, as in `(map #(assoc % :key value) rows)`"
        raise Problem("type_mismatch", message, hint, reason="type_error")
    return _assoc(target, list(zip(use.args[1::2], use.args[2::2])))


@rule("keys vals")
def keys_or_values(use: CallSite) -> Type:
    whole = use.args[0]
    if whole.paths and use.builtin.name == "keys":
        return join(collection(VEC, keys_and_values(whole)[0]), NOTHING)
    if not whole.kinds & MAP and whole.item.kinds & ~NILS == MAP:
        name = use.builtin.name
        message = f"`{name}`: expected a map, got {wording.describe(whole)}"
        use.suspect(
            "entries", Problem("type_mismatch", message, f"use `(map {name} ...)`, or `first` for one")
        )
    else:
        use.clear("entries")
    return use.by_record()


def _replace(use: CallSite, path: Sequence[Type], change: Callable[[Type], Type], *, reads: bool) -> Type:
    levels, value = [], use.args[0]
    for key in path:
        levels.append((value, key))
        found = read(use, value, key, may_be_new=True) if reads else fields.read(value, key)
        value = fields.or_default(found, NOTHING)
    value = change(value)
    for parent, key in reversed(levels):
        if value.kinds:
            value = _assoc(parent, [(key, value)]) if parent.kinds & (MAP | VEC | NILS) else FAILED
    return value


@rule("update update-in")
def update(use: CallSite) -> Type:
    path = use.args[1:2] if use.builtin.name == "update" else use.args[1].parts
    if not path:
        return use.by_record()
    return _replace(use, path, lambda old: use.call(2, [old, *use.args[3:]]), reads=True)


@rule("assoc-in")
def assoc_in(use: CallSite) -> Type:
    path = use.args[1].parts
    return _replace(use, path, lambda _: use.args[2], reads=False) if path else use.by_record()


@rule("dissoc")
def dissoc(use: CallSite) -> Type:
    target, *keys = use.args
    if target.entries is None:
        return target.only(MAP | NILS)
    for key in keys:
        read(use, target, key)
    return join(fields.remove(target.entries, keys), target.only(NILS))


@rule("select-keys")
def select_keys(use: CallSite) -> Type:
    target, keys = use.args[0], use.args[1].parts
    if keys is None or any(fields.name_of(key) is None for key in keys):
        return use.by_record()
    chosen = fields.entries_of(fields.literal(keys, [read(use, target, key) for key in keys]))
    declared = target.entries is not None and target.entries.declared
    return mapping(chosen.fields, chosen.key, chosen.rest, declared)


@rule("merge")
def merge(use: CallSite) -> Type:
    if len(use.args) < 2:
        return use.by_record()
    merged = use.args[0].only(MAP | NILS)
    for other in use.args[1:]:
        if other.kinds & VEC and not (other.entries and other.entries.paths):
            merged = use.scheme.result.fixed
        elif other.kinds & MAP:
            both = fields.merge(fields.entries_of(merged), fields.entries_of(other))
            merged = join(both, merged.only(NILS)) if other.kinds & NILS else both
    return merged


def add_items(target: Type, item: Type) -> Type:
    """`target` after `conj` has added any number of such items."""
    result = NEVER
    if kinds := target.kinds & (VEC | SET) | (VEC if target.kinds & NILS else 0):
        result = collection(kinds, join(target.item, item))
    if target.kinds & MAP:
        pair = item.only(~NILS).parts
        if pair is not None and len(pair) == 2:
            changed = fields.write(target.entries or fields.UNKNOWN, [(pair[0], join(pair[1], ABSENT))])
        else:
            changed = Type(MAP) if item.kinds else target.only(MAP)
        result = join(result, changed)
    return result
