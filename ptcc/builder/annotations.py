"""Python types for a signature, so that the user's type checker knows what `main` takes and gives."""

import re
from typing import Final

from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import Fields, ListOf, Optional, Record, Scalar, Type, canonical
from ptcc.builder.layout import Block, Part, bracketed
from ptcc.builder.literals import scalar

IMPORTS: Final = ("Any", "Mapping", "NotRequired", "Sequence", "TypedDict", "Unpack")
_SCALARS: Final = {"string": "str", "keyword": "str", "int": "int", "float": "float", "bool": "bool"}
_TAKEN: Final = {"map": "Mapping[Any, Any]", "datetime": "_built.date | str"}
_GIVEN: Final = {"map": "dict[Any, Any]", "datetime": "_built.date | str"}
_WORD: Final = re.compile("[a-zA-Z0-9]+")


class Annotations:
    """Each record becomes a TypedDict that is named after the path to it, such as `OrdersItem`."""

    def __init__(self, signature: Signature | None) -> None:
        self.definitions: list[Part] = []
        """Each comes before its first use."""
        self._names = {*IMPORTS, "Inputs", "False", "None", "True"}
        self.result = "Any" if signature is None else self._type(signature.result, "Result", taken=False)
        self.inputs = "Any"
        # A TypedDict cannot say that other keywords are welcome too.
        if signature is not None and signature.params and not signature.open:
            keywords = tuple((canonical(name), declared) for name, declared in signature.params)
            self._define("Inputs", keywords, "", taken=True)
            self.inputs = "Unpack[Inputs]"

    def _type(self, declared: Type, path: str, *, taken: bool) -> str:
        """What is `taken` from the caller is only read, so a read-only type lets more calls through."""
        match declared:
            case Scalar(name):
                return _SCALARS.get(name) or (_TAKEN if taken else _GIVEN).get(name, "Any")
            case Optional(inner):
                return f"{self._type(inner, path, taken=taken)} | None"
            case ListOf(item):
                written = self._type(item, f"{path}Item", taken=taken)
                if not taken:
                    return f"list[{written}]"
                if {"str", "Any"}.isdisjoint(written.split(" | ")):
                    return f"Sequence[{written}]"
                return (
                    f"list[{written}] | tuple[{written}, ...]"  # a string would pass for a sequence of these
                )
            case Record(()):
                return self._type(Scalar("map"), path, taken=taken)
            case Record(fields):
                name = path if path[:1].isalpha() else f"Input{path}"
                while name in self._names:
                    name += "_"
                self._names.add(name)
                self._define(name, fields, name, taken=taken)
                return name

    def _define(self, name: str, fields: Fields, path: str, *, taken: bool) -> None:
        entries = []
        for key, declared in fields:
            words = "".join(word[0].upper() + word[1:] for word in _WORD.findall(key))
            written = self._type(declared, path + words, taken=taken)
            entries.append(
                f"{scalar(key)}: {f'NotRequired[{written}]' if type(declared) is Optional else written}"
            )
        self.definitions.append(Block(f'{name} = TypedDict("{name}", ', bracketed("{", entries, "}"), ")"))
