"""Expands code in which `namespace/name` can mean an export."""

from collections.abc import Collection, Mapping

from ptc_runtime.errors import did_you_mean
from ptc_runtime.registry import split_name
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import error
from ptcc.compiler.expand.expander import Expander, Target
from ptcc.compiler.expand.names import Names
from ptcc.compiler.ir import Const, Node, Variable, prim
from ptcc.compiler.syntax import forms
from ptcc.compiler.syntax.forms import Form, List, Name, head_of, keyword_of, write

Exports = Mapping[str, Mapping[str, Variable]]
"""By namespace and name, the variable that stands for each."""

_DEFINING = ("def", "defn", "defn-", "defonce", "defmulti", "defmethod")


class LinkedNames(Names):
    def __init__(self, program: list[Form], remembered: Collection[str], exports: Exports) -> None:
        super().__init__(program, remembered)
        self.exports = exports
        self.referred_exports: dict[str, str] = {}
        """The namespace of each name that `require` has referred."""

    def is_taken(self, name: str) -> bool:
        return super().is_taken(name) or name in self.referred_exports

    def _member(self, bare: str) -> str | None:
        home = self.referred_exports.get(bare)
        return super()._member(bare) if home is None else f"{home}/{bare}"

    def resolve(self, form: Name, *, nil_if_unbound: bool = False) -> Node:
        written, name = split_name(form.name)
        if written is None:
            home = None if super().is_taken(name) else self.referred_exports.get(name)
            var = None if home is None else self.exports[home][name]
        elif (namespace := self.aliases.get(written, written)) not in self.exports:
            var = None
        elif (var := self.exports[namespace].get(name)) is None and self.builtin(form.name) is None:
            facts = "invalid_form", *self.no_such_export(namespace, name)
            return prim(form.at, "#fault", *[Const(form.at, fact) for fact in facts])
        return ir.Local(form.at, var) if var else super().resolve(form, nil_if_unbound=nil_if_unbound)

    def no_such_export(self, namespace: str, name: str) -> tuple[str, str]:
        """The message and the hint."""
        close = did_you_mean(name, self.exports[namespace]) or ""
        hint = close.replace("`", f"`{namespace}/", 1) or f"`(dir {namespace})` lists its exports"
        return f"`{namespace}` has no export `{name}`", hint

    def _suggestion(self, name: str) -> str | None:
        homes = [namespace for namespace, exports in self.exports.items() if split_name(name)[1] in exports]
        return f"did you mean `{homes[0]}/{split_name(name)[1]}`?" if homes else super()._suggestion(name)


class Linker(Expander):
    names: LinkedNames

    def expand(self, form: Form, tail: Target | None = None) -> Node:
        if type(form) is List and (head := head_of(form)) and not self.names.is_taken(head):
            if head == "require":
                form = self._without_preludes(form)
            elif head == "ns":
                form = List(form.at, [self._ns_clause(clause) for clause in form.items])
            elif head in _DEFINING and self._is_protected(form.items[:2][-1]):
                return Const(form.at, None)
        return super().expand(form, tail)

    def _is_protected(self, target: Form) -> bool:
        """Reports it, if so."""
        if type(target) is not Name or (namespace := split_name(target.name)[0]) not in self.names.exports:
            return False
        message = f"`{target.name}` cannot be defined: the namespace `{namespace}` is protected"
        self.diagnostics.append(error("invalid_form", message, target.at, "use a name without `/`"))
        return True

    def _ns_clause(self, clause: Form) -> Form:
        if type(clause) is List and clause.items and keyword_of(clause.items[0]) == "require":
            return self._without_preludes(clause)
        return clause

    def _without_preludes(self, require: List) -> List:
        """Carries out the parts that name a namespace of the prelude, and leaves the others."""
        return List(require.at, [require.items[0], *[s for s in require.items[1:] if not self._require(s)]])

    def _require(self, spec: Form) -> bool:
        if type(spec) is List and head_of(spec) == "quote":
            spec = spec.items[-1]
        name, *options = spec.items if isinstance(spec, forms.Collection) and spec.items else [spec]
        if (exports := self.names.exports.get(namespace := write(name))) is None:
            return False
        for option, value in zip(map(keyword_of, options[::2]), options[1::2]):
            if option == "as":
                self.names.aliases[write(value)] = namespace
            elif option == "refer" and isinstance(value, forms.Collection):
                for referred in value.items:
                    if (bare := write(referred)) in exports:
                        self.names.referred_exports[bare] = namespace
                    else:
                        message, hint = self.names.no_such_export(namespace, bare[:60])
                        self.diagnostics.append(error("invalid_form", message, referred.at, hint))
            elif option == "refer":
                self.names.referred_exports.update(dict.fromkeys(exports, namespace))
        return True
