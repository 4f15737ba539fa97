"""Holds an inferred type to a declared one, as validation will hold the value."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import reduce
from itertools import islice
from operator import or_
from typing import Final

from ptc_runtime.errors import did_you_mean
from ptc_runtime.signatures import types as declared
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import canonical
from ptcc.compiler.typecheck import types, wording
from ptcc.compiler.typecheck.findings import Problem
from ptcc.compiler.typecheck.types import (
    BOOL,
    FLOAT,
    INT,
    KW,
    MAP,
    NILS,
    NUM,
    OPTIONAL,
    SET,
    TEXT,
    TIME,
    UNSET,
    VEC,
    Entries,
    Type,
)

_LEAVES_AS_TEXT: Final = TEXT | types.FN | types.REGEX | types.OTHER
_FITS: Final = {
    "string": _LEAVES_AS_TEXT, "keyword": _LEAVES_AS_TEXT, "int": INT | types.DECIMAL, "float": NUM,
    "decimal": NUM | TEXT, "bool": BOOL,
    "datetime": TIME | _LEAVES_AS_TEXT, "map": MAP, "any": types.ALL | OPTIONAL,
}  # fmt: skip
_COERCED: Final = {"string": TIME, "int": TEXT | FLOAT, "float": TEXT, "bool": TEXT}
"""What else a tool's argument may be."""
_MOST_MISFITS: Final = 10
_LONGEST_CHOICES: Final = 1000


def result_misfits(given: Type, wanted: declared.Type) -> list[Problem]:
    """A problem has a reason if validation is certain to fail."""
    return list(islice(_Fitting("the result", called=False).check(given, wanted, ""), _MOST_MISFITS))


def argument_misfits(callee: str, given: Type, signature: Signature) -> list[Problem]:
    """As `result_misfits`, for the map of a call's arguments by name."""
    wanted = declared.Record(signature.params, closed=not signature.open)
    return list(islice(_Fitting(callee, called=True).check(given, wanted, ""), _MOST_MISFITS))


class _Fitting:
    def __init__(self, subject: str, *, called: bool) -> None:
        self._subject, self._called = subject, called

    def check(self, given: Type, wanted: declared.Type, path: str) -> Iterator[Problem]:
        if not given.kinds:
            return
        inner = wanted.inner if isinstance(wanted, declared.Optional) else wanted
        fits = self._kinds(inner) | (0 if inner is wanted else NILS)
        if isinstance(inner, declared.OneOf) and _is_unlisted(given, inner):
            yield self._wrong_choice(given, inner, path)
            return
        if not given.kinds & fits or not self._spells(given, inner):
            yield self._mismatch(given, wanted, path)
            return
        if given.kinds & OPTIONAL and not fits & OPTIONAL:
            message = f"{self._place(path)} must be `{_brief(wanted)}`, but may be nil"
            yield Problem("possibly_nil", message, "give it a default with `or`, or test it with `when`")
        if isinstance(inner, declared.ListOf) and not given.kinds & fits & ~(VEC | SET):
            parts = given.parts
            for index, part in [("", given.item)] if parts is None else enumerate(parts):
                for problem in self.check(part, inner.item, f"{path}[{index}]"):
                    problem.reason = problem.reason if given.only(VEC | SET).has_items else None
                    yield problem
        elif isinstance(inner, declared.Record) and given.kinds & fits == MAP and given.entries is not None:
            yield from self._check_fields(given.entries, inner, path)

    def _kinds(self, wanted: declared.Type) -> int:
        if isinstance(wanted, declared.OneOf) and wanted.name == "any":
            options = [*wanted.types, *(declared.one_of([choice]) for choice in wanted.choices)]
            # Pydantic picks the member of a Python union, and converts even a result.
            return reduce(or_, map(_Fitting(self._subject, called=True)._kinds, options))
        if isinstance(wanted, declared.Scalar):
            return _FITS[wanted.name] | (_COERCED.get(wanted.name, 0) if self._called else 0)
        return MAP if isinstance(wanted, declared.Record) else VEC | SET

    @staticmethod
    def _spells(given: Type, wanted: declared.Type) -> bool:
        """False for a constant that no coercion makes a number or a boolean."""
        value = given.constant
        if wanted == declared.BOOL and isinstance(value, str):
            return value in ("true", "false")
        if wanted in (declared.INT, declared.FLOAT, declared.DECIMAL) and isinstance(value, str):
            try:
                float(value)
            except ValueError:
                return False
        return wanted != declared.INT or type(value) is not float or value.is_integer()

    def _check_fields(self, entries: Entries, wanted: declared.Record, path: str) -> Iterator[Problem]:
        spellings: dict[str, list[str]] = {}
        for name in entries.fields:
            spellings.setdefault(canonical(name), []).append(name)
        names = [name for name, _ in wanted.fields]
        known = set(map(canonical, names))
        if len(known) < len(names):  # then the spelling decides which field a value is for
            return
        extra = [
            name
            for name, field in entries.fields.items()
            if canonical(name) not in known and not field.kinds & UNSET
        ]
        if wanted.closed:
            yield from (self._unknown(name, names, wanted, path) for name in extra)
        for name, field in wanted.fields:
            found = [entries.fields[spelt] for spelt in spellings.get(canonical(name), ())]
            required = not isinstance(field, declared.Optional)
            if not found and required and not entries.rest.kinds:
                slip = next((other for other in extra[:_MOST_MISFITS] if did_you_mean(other, [name])), None)
                if slip is None or not wanted.closed:  # or else it is reported as unknown
                    yield self._missing(name, slip, wanted, path)
            elif len(found) == 1 and (required or not found[0].kinds & UNSET):
                if found[0].kinds & UNSET and entries.rest.kinds and not entries.declared:
                    continue  # the other spelling may be among the rest
                yield from self.check(found[0].only(~UNSET), field, f"{path}.{name}" if path else name)

    def _place(self, path: str) -> str:
        if path.endswith("[]"):
            return f"each item of {self._place(path.removesuffix('[]'))}"
        if path.startswith("[]."):
            return f"`{path.removeprefix('[].')}` in each item of {self._subject}"
        if self._called:
            return f"the argument `{path}` of {self._subject}"
        return f"`{path}` in {self._subject}" if path else self._subject

    def _hint(self, wanted: declared.Type, path: str) -> str:
        if self._called and not path:
            # Models take the signature's notation for that of a call, so show one.
            fields = wanted.fields[:2] if isinstance(wanted, declared.Record) else ()
            example = " ".join(f":{name} value" for name, _ in fields)
            return f"its parameters are `({_brief(wanted).strip('{}!')})`, passed as in `{{{example}}}`"
        return f"the signature asks for `{_brief(wanted)}`"

    def _mismatch(self, given: Type, wanted: declared.Type, path: str) -> Problem:
        message = f"{self._place(path)} must be `{_brief(wanted)}`, but is {wording.describe(given)}"
        other = "pass a value of the declared type" if self._called else "change the value or the signature"
        code = "wrong_argument" if self._called else "wrong_result"
        return Problem(code, message, self._remedy(given, wanted) or other, reason="validation_error")

    def _wrong_choice(self, given: Type, wanted: declared.OneOf, path: str) -> Problem:
        choices = _brief(wanted, _LONGEST_CHOICES)
        message = f"{self._place(path)} must be `{choices}`, but is {wording.describe(given)}"
        texts = {str(choice).lower(): declared.one_of([choice]) for choice in wanted.choices}
        close = get_close_matches(str(given.constant).lower()[:100], list(texts), n=1)
        hint = f"did you mean `{texts[close[0]]}`?" if close else "write one of those choices"
        problem = Problem("wrong_choice", message, hint, reason="validation_error")
        problem.value = given.constant
        return problem

    def _remedy(self, given: Type, wanted: declared.Type) -> str | None:
        match wanted:
            case declared.Optional(inner):
                return self._remedy(given, inner)
            case declared.Scalar("datetime") if given.kinds & ~NILS:
                return 'give a date, an instant, or text such as "2024-01-31T09:00:00Z"'
            case declared.Scalar("int" | "float") if not self._spells(given, declared.FLOAT):
                return None  # no conversion makes a number of this text
            case declared.Scalar(name):
                return wording.conversion_hint(_FITS[name] & ~KW, given)
            case declared.ListOf(item) if given.kinds & ~NILS & self._kinds(item):
                return "put it in a vector, as in `[x]`"
        return wording.conversion_hint(self._kinds(wanted), given)

    def _missing(self, name: str, slip: str | None, wanted: declared.Record, path: str) -> Problem:
        owner = self._place(path) if path else self._subject
        what = "needs the argument" if self._called and not path else "lacks the field"
        code = "missing_argument" if self._called else "wrong_result"
        hint = f"for `{slip[:60]}`, did you mean `{name}`?" if slip else self._hint(wanted, path)
        return Problem(code, f"{owner} {what} `{name}`", hint, reason="validation_error")

    def _unknown(self, name: str, names: list[str], wanted: declared.Record, path: str) -> Problem:
        owner = self._place(path) if path else self._subject
        what = "has no parameter" if self._called and not path else "cannot have the field"
        code = "unknown_argument" if self._called else "wrong_result"
        hint = self._hint(wanted, path)
        return Problem(
            code, f"{owner} {what} `{name}`", hint, reason="validation_error", misspelt=(name, names)
        )


def _is_unlisted(given: Type, wanted: declared.OneOf) -> bool:
    """For a constant of the same kind as the choices, which no coercion could make one of them."""
    if (value := given.constant) is None or given.kinds & ~(TEXT | NUM) or wanted.types:
        return False
    return not wanted.lists(value) and wanted.name in (
        ("string",) if isinstance(value, str) else ("int", "float")
    )


def _brief(declaration: declared.Type, most: int = 200) -> str:
    text = str(declaration)
    return text if len(text) <= most else f"{text[:most]}..."
