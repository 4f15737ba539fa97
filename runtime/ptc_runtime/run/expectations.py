"""What a program expects of its data, and whether the data bears it out.

The compiler lists the expectations. Each is met by the first value that fits, and fails only if none does.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Final, Literal

from ptc_runtime.run.columns import INPUTS, ITEMS, KEYS, VALUES, Columns, DataPath, fields, is_field, native
from ptc_runtime.run.diagnostic import Diagnostic
from ptc_runtime.text.spelling import listing, nearest
from ptc_runtime.values import MISSING, NUMBERS, truthy
from ptc_runtime.values.adopt import HostObject, as_record

_SAMPLE: Final = 200
"""Values from which a message takes its names. The verdict never rests on them."""
_PARTS: Final = {ITEMS: "each item", VALUES: "each value", KEYS: "each key"}
_NUMERAL: Final = re.compile(r"-?\d+(\.\d+)?")
_TRUTHS: Final = ("false", "true")


@dataclass(frozen=True, slots=True)
class Expectation:
    """Built modules hold these fields, in this order."""

    kind: Literal["field", "optional", "flag", "keyword", "number", "text", "boolean"]
    """That some value has a field, or could equal the constant that it is compared with.

    An optional field draws no warning here, but to find it overrules a signature that lacks it.
    A flag is a column that is only tested for its truth, so it must not spell false as 0 or as text.
    """
    subject: str
    """The step to the field, or the constant as text."""
    paths: tuple[DataPath, ...]
    at: tuple[int, int, int, int]
    needed: bool = True
    """If not, the program may do without the field, and only a name very like it shows a slip."""
    selectors: tuple[tuple[str, str | None], ...] = ()
    """Fields by which the program tells these values apart, each with any text that it looks for."""

    def warning(self, code: str, message: str, hint: str | None) -> Diagnostic:
        return Diagnostic("warning", code, message, hint, *self.at)


Verdict = Diagnostic | bool
"""A warning, or else whether the data shows that the expectation is met."""


def judge(expected: Expectation, columns: Columns, *, ran: bool) -> Verdict:
    """Raises `Unreadable` if the data cannot tell."""
    if expected.kind == "optional":
        return any(found is not MISSING for found in fields(columns.along(expected.paths), expected.subject))
    if expected.kind == "flag":
        return _judge_flag(expected, columns)
    if expected.kind != "field":
        return _judge_comparison(expected, columns)
    if not ran and (closed := _closed_object(expected, columns)):  # a run warns of that as it reads one
        return closed
    for found in fields(columns.along(expected.paths), expected.subject):
        if found is not MISSING:
            return True
    return _missing_field(expected, columns) or False


def _closed_object(expected: Expectation, columns: Columns) -> Diagnostic | None:
    for value in _sample(columns.along(expected.paths)):
        if type(value) is HostObject:
            name, field = type(value.original).__name__, expected.subject[1:61]
            message = f"{_place(expected.paths)} is a closed `{name}`, so its fields read as nil"
            hint = f'pass plain data, or open the class with `ptcc.expose({name}, fields=["{field}"])`'
            return expected.warning("closed_object", message, hint)
    return None


def _sample(values: Iterable[Any]) -> list[Any]:
    return [native(as_record(value)) for value in islice((v for v in values if v is not None), _SAMPLE)]


def _missing_field(expected: Expectation, columns: Columns) -> Diagnostic | None:
    name, sample = expected.subject[1:], _sample(columns.along(expected.paths))
    known = dict.fromkeys(key for row in sample for key in islice(_keys(row), _SAMPLE))
    close = nearest(name, known, strictly=True)
    if not close and not (
        expected.needed and all(_splits(expected, *by, columns) for by in expected.selectors)
    ):
        return None
    place, shown = _place(expected.paths), name[:60]
    close = close or nearest(name, known)
    if expected.paths == ((INPUTS,),) and sample:
        inputs = f"the inputs are {listing(known)}" if known else "this run has no inputs"
        hint = f"did you mean `data/{close}`?" if close else inputs
        return expected.warning("missing_input", f"there is no input `{shown}`, so this is nil", hint)
    if not known:
        return _has_no_fields(expected, sample)
    hint = f"did you mean `{close}`{_how_to_read(close)}" if close else f"the fields are {listing(known)}"
    if place.startswith("each "):
        return expected.warning("unknown_field", f"no {place[5:]} has the field `{shown}`", hint)
    return expected.warning("unknown_field", f"{place} has no field `{shown}`", hint)


def _keys(value: Any) -> Iterable[str]:
    return (key for key in value if isinstance(key, str)) if type(value) is dict else ()


def _how_to_read(name: str) -> str:
    return "?" if re.fullmatch(r"[\w?!*+<>=-]+", name) else f'? Read it with `(get row "{name}")`'


def _has_no_fields(expected: Expectation, sample: list[Any]) -> Diagnostic | None:
    """Empty maps and empty tables say nothing of the fields that they could have."""
    if not sample or any(type(value) is dict for value in sample) or not any(sample):
        return None
    name, hint = expected.subject[1:61], "only a map has fields"
    if all(isinstance(value, list) for value in sample):
        first = next(value for value in sample if value)
        what = "a vector"
        if len(first) == 2 and isinstance(first[0], str) and expected.paths[0][-1] == ITEMS:
            hint = "walking a map gives `[key value]` vectors; walk its `vals`, or one of its fields"
        elif type(native(first[0])) is dict:
            hint = f"take it from each item with `(map :{name} ...)`, or from one after `first`"
    else:
        what = "text" if type(sample[0]) is str else "not a map"
    message = f"{_place(expected.paths)} is {what}, which has no field `{name}`"
    return expected.warning("unknown_field", message, hint)


def _splits(expected: Expectation, step: str, wanted: str | None, columns: Columns) -> bool:
    """Whether a test holds for only some values. If not, the field may belong to rows that are absent."""
    outcomes = set()
    for found in fields(columns.along(expected.paths), step):
        value = None if found is MISSING else native(found)
        outcomes.add(truthy(value) if wanted is None else value == wanted)
        if len(outcomes) == 2:
            return True
    return False


def _judge_flag(expected: Expectation, columns: Columns) -> Verdict:
    false = None
    for value in map(native, columns.along(expected.paths)):
        spelt = folded(value[:20]) if type(value) is str else value
        if type(value) in (int, str) and spelt in (0, 1, *_TRUTHS):
            false = value if spelt in (0, "false") else false
        elif value is not None:
            return False
    if false is None:
        return False
    shown = f'"{false[:20]}"' if type(false) is str else false
    message = f"{_place(expected.paths)} can be {shown}, which counts as true: only nil and false do not"
    return expected.warning("constant_comparison", message, f"compare it with {shown}")


def folded(text: str) -> str:
    return text.strip().casefold()


def _judge_comparison(expected: Expectation, columns: Columns) -> Verdict:
    """A warning if no value equals the constant, only because of how the values are written."""
    kind, constant = expected.kind, expected.subject
    loosely, respelt, unlike, mixed = folded(constant), None, None, False
    for value in columns.along(expected.paths):
        if (value := native(value)) is None:
            continue
        if kind == "text" and type(value) is str:
            if value == constant:
                return False
            mixed = True
            if respelt is None and len(value) < len(constant) + _SAMPLE and folded(value) == loosely:
                respelt = value
        elif (unlike := _written_otherwise(kind, constant, value)) is None:
            return False
    if respelt is not None:
        problem, better = f'is never "{constant[:60]}", but can be "{respelt[:60]}"', f'"{respelt[:60]}"'
    elif unlike is not None and not mixed:
        shown = {"keyword": "the keyword :{}", "number": "the number {}", "text": '"{}"'}.get(kind, "{}")
        problem, better = f"is {unlike[0]}, which never equals {shown.format(constant[:60])}", unlike[1]
    else:
        return False
    message = f"{_place(expected.paths)} {problem}"
    return expected.warning("constant_comparison", message, f"compare with {better}")


def _written_otherwise(kind: str, constant: str, value: Any) -> tuple[str, str] | None:
    """If `value` only seems able to equal the constant: what it is, and the constant in its kind."""
    constant = constant[:60]
    if type(value) is str:
        if kind == "keyword" or (kind == "number" and _NUMERAL.fullmatch(value)):
            return "text", f'"{constant}"'
        if kind == "boolean" and folded(value) in _TRUTHS:
            spell = str.upper if value.isupper() else str.title if value.istitle() else str.lower
            return "text", f'"{spell(constant)}"'
    elif type(value) is bool:
        if kind in ("text", "keyword") and folded(constant) in _TRUTHS:
            return "a boolean", folded(constant)
        if kind in ("text", "number") and constant in ("0", "1"):
            return "a boolean", _TRUTHS[int(constant)]
    elif type(value) in NUMBERS:
        if kind == "text" and _NUMERAL.fullmatch(constant):
            return "a number", constant
        if kind != "number" and folded(constant) in _TRUTHS and value in (0, 1):
            return "a number", str(_TRUTHS.index(folded(constant)))
    return None


def _place(paths: tuple[DataPath, ...]) -> str:
    """Such as "each item of `lines` in `data/orders`"."""
    if len(path := paths[0]) < 2:
        return "the inputs"
    (root, name), steps = path[:2], path[2:]
    place = {".data": "`data/{}`", ".tool": "the result of `tool/{}`", ".history": "`*{}`"}.get(root, "`{}`")
    place = place.format(name[1:61])
    for step in steps[root == ".tool" :]:
        if is_field(step):
            place = f"`{step[1:61]}` in {place}"
        else:
            place = f"{_PARTS.get(step, f'position {step}')} of {place}"
    return place
