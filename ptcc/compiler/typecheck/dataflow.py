"""Lists what a program expects of its data.

    (sum-by :total data/orders)   =>   some item of the input `orders` has the field `total`

The checker walks the program again, with each input, tool result and earlier definition standing for
the path at which it will be found. The list needs no compiler, so a run can hold its data to it.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Final, Literal, TypeVar

from ptc_runtime.run.columns import INPUTS, TOOLS, VALUES, DataPath, is_field, step_for
from ptc_runtime.run.expectations import Expectation, folded
from ptc_runtime.signatures import types as declared
from ptc_runtime.signatures.types import canonical
from ptc_runtime.text.spelling import listing, nearest
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import IN_PRELUDE, Diagnostic, Span, warning
from ptcc.compiler.outline import Outline
from ptcc.compiler.typecheck import fields
from ptcc.compiler.typecheck.boundary import Boundary
from ptcc.compiler.typecheck.calls import CallSite
from ptcc.compiler.typecheck.checker import Checker
from ptcc.compiler.typecheck.findings import UNSEEN
from ptcc.compiler.typecheck.types import ANY, FALSE, FLOAT, INT, KW, MAP, STR, TRUE, Place, Type, traced
from ptcc.compiler.typecheck.usage import ASKED_FOR, NEEDED, TESTED, NilUses

if TYPE_CHECKING:
    from ptc_runtime.effects.tools import Toolbox
    from ptc_runtime.signatures.contract import Contract
    from ptc_runtime.signatures.signature import Signature

_MOST_EXPECTATIONS: Final = 200
_MOST_NODES: Final = 20_000
"""A second walk over more could use up the time that compiling is allowed."""
_SOURCES: Final = ("#input", "#tool", "#history", "#prelude")
_KINDS: Final[dict[int, Literal["keyword", "number", "text", "boolean"]]] = {
    KW: "keyword", INT: "number", FLOAT: "number", STR: "text", TRUE: "boolean", FALSE: "boolean",
}  # fmt: skip
_BOOLEANS: Final = {TRUE: "true", FALSE: "false"}

_Site = TypeVar("_Site", tuple[ir.Node, str], tuple[ir.Node, int, str])


def follow_data(
    outline: Outline,
    contract: "Contract | None",
    tools: "Toolbox | None",
    remembered: frozenset[str],
    outside: Mapping[Place, ir.Node],
    found: Iterable[Diagnostic],
) -> tuple[list[Expectation], list[Diagnostic]]:
    """What only the data can settle, and the reads that miss whatever it is.

    `outside` has the definitions of a prelude and the functions of earlier runs. `found` is what the
    checker has said, which the data may overrule.
    """
    if len(outline.nodes) >= _MOST_NODES or not any(_is_source(node, remembered) for node in outline.nodes):
        return [], []
    tracer = _LinkedTracer(outline, outside) if outside else Tracer(outline, NilUses(outline.program))
    tracer.run()
    signatures = [None if contract is None else contract.signature]
    if tools is not None:
        signatures += [tool.signature for name, tool in tools.tools.items() if tracer.boundary.calls(name)]
    optional = {name for signature in signatures if signature for name in _optional_names(signature)}
    doubted = {(each.line, each.column) for each in found if each.code == "unknown_field"}
    reads = [each for each in tracer.reads(optional) if each.kind == "field" or each.at[:2] in doubted]
    expected = dict.fromkeys([*reads, *tracer.comparisons(), *tracer.flags()])
    return list(expected)[:_MOST_EXPECTATIONS], list(tracer.misses())


def _is_source(node: ir.Node, remembered: frozenset[str]) -> bool:
    return ir.prim_name(node) in _SOURCES or (type(node) is ir.Global and node.name in remembered)


def _optional_names(signature: "Signature") -> Iterator[str]:
    pending = [*signature.params, ("", signature.result)]
    while pending:
        name, kind = pending.pop()
        match kind:
            case declared.Optional(inner):
                yield canonical(name)
                pending.append(("", inner))
            case declared.ListOf(item):
                pending.append(("", item))
            case declared.Record(named):
                pending += named


class TracedBoundary(Boundary):
    def __init__(self) -> None:
        super().__init__(None, None)
        self._called: set[str] = set()

    def calls(self, name: str) -> bool:
        return canonical(name) in self._called

    def input(self, name: str) -> Type:
        return traced({(INPUTS, step_for(name))})

    def call_tool(self, use: CallSite) -> Type:
        if (name := use.args[0].constant) is None:
            return ANY
        self._called.add(canonical(name))
        return traced({(TOOLS, f".{canonical(name)}", VALUES)})

    def earlier(self, root: str, name: str) -> Type:
        return traced({(root, f".{name}")})


@dataclass(slots=True)
class _Visits:
    """What one read or comparison met, over all the times that the walk came to it."""

    at: Span
    """In the program's source, so for the code of an earlier run, the call that led to it."""
    paths: set[DataPath] = field(default_factory=set)
    own_fields: dict[str, None] = field(default_factory=dict)
    """Of the maps that the program made, and that lack the field."""
    unconditional: bool = False
    """Whether it was ever outside all branches that choose between kinds of data."""
    met_unknown: bool = False
    met_own: bool = False
    """Whether it met a value that the program made, and that has the field."""


class Tracer(Checker):
    boundary: TracedBoundary

    def __init__(self, outline: Outline, usage: NilUses) -> None:
        super().__init__(outline, None, None)
        self.boundary, self.usage = TracedBoundary(), usage
        self._choices = 0
        self._field_reads: dict[tuple[ir.Node, str], _Visits] = {}
        self._compared: dict[tuple[ir.Node, int, str], _Visits] = {}

    def _branch(self, node: ir.Node, test: ir.Node | None = None, kinds: int = 0) -> Type:
        chooses = test is None or self.usage.chooses(test)
        self._choices += chooses
        result = super()._branch(node, test, kinds)
        self._choices -= chooses
        return result

    def note_input(self, use: CallSite) -> None:
        self._note(self._field_reads, (use.node, step_for(use.args[0].constant))).paths.add((INPUTS,))

    def note_read(self, use: CallSite, target: Type, key: Type) -> None:
        if key.kinds not in (KW, STR) or key.constant is None or not target.kinds & MAP:
            return
        visits, entries = self._note(self._field_reads, (use.node, step_for(key.constant))), target.entries
        if entries is None or (entries.rest.kinds and not entries.paths):
            visits.met_unknown |= self.mode < UNSEEN
        elif fields.field_for(entries, key) in entries.fields:
            visits.met_own = True
        else:
            visits.paths |= entries.paths
            visits.own_fields.update(dict.fromkeys(entries.fields))

    def note_comparison(self, use: CallSite, value: Type, constant: Type) -> None:
        known = _BOOLEANS.get(constant.kinds, constant.constant)
        if known is not None and constant.kinds in _KINDS:
            visits = self._note(self._compared, (use.node, constant.kinds, str(known)))
            visits.paths |= value.paths
            visits.met_own |= not value.paths and bool(value.kinds & constant.kinds) and self.mode < UNSEEN

    def _place_of(self, node: ir.Node) -> Span:
        return node.at

    def _note(self, sites: dict[_Site, _Visits], site: _Site) -> _Visits:
        node = site[0]
        visits = _Visits(self._place_of(node))
        if node.at.end_line != IN_PRELUDE:  # what a prelude reads is its author's affair
            visits = sites.setdefault(site, visits)
        visits.unconditional |= not self._choices and self.mode < UNSEEN
        return visits

    def reads(self, optional: set[str]) -> Iterator[Expectation]:
        """A field that the program allows to be absent in one place may be so in all."""
        uses: dict[tuple[DataPath, str], int] = {}
        selectors: dict[DataPath, dict[tuple[str, str | None], None]] = {}
        for (node, step), visits in self._field_reads.items():
            use = self.usage.of_read(node, step[1:])
            for path in visits.paths:
                uses[path, _name(step)] = max(use, uses.get((path, _name(step)), NEEDED))
                if use in (TESTED, ASKED_FOR) and path != (INPUTS,):
                    selectors.setdefault(path, {})[step, None] = None
        for (_, kinds, text), visits in self._compared.items():
            for path in visits.paths:
                if kinds == STR and is_field(path[-1]) and len(path) > 2:
                    selectors.setdefault(path[:-1], {})[path[-1], text] = None
        for (_, step), visits in self._field_reads.items():
            use = max((uses[path, _name(step)] for path in visits.paths), default=ASKED_FOR)
            if use <= TESTED and not visits.met_own and _name(step) not in optional:
                needed = use == NEEDED and visits.unconditional and not visits.met_unknown
                paths = tuple(sorted(visits.paths))
                tests = dict.fromkeys(by for path in paths for by in selectors.get(path, ()) if by[0] != step)
                yield Expectation("field", step, paths, visits.at, needed, tuple(tests))
            elif visits.paths:
                yield Expectation("optional", step, tuple(sorted(visits.paths)), visits.at)

    def flags(self) -> Iterator[Expectation]:
        """The columns of which the program asks only whether they are true."""
        reads = [
            (
                tuple(sorted((*path, step) for path in visits.paths)),
                visits.at,
                self.usage.is_flag(node, step[1:]),
            )
            for (node, step), visits in self._field_reads.items()
        ]
        others = {path for paths, _, is_flag in reads if not is_flag for path in paths}
        for paths, at, _ in reads:
            if paths and others.isdisjoint(paths):
                yield Expectation("flag", "", paths, at)

    def misses(self) -> Iterator[Diagnostic]:
        """Reads that need a field of maps that the program built, none of which has it."""
        if not (lacking := [each for each in self._field_reads.items() if each[1].own_fields]):
            return
        optional = {step for node, step in self._field_reads if self.usage.of_read(node, step[1:]) > NEEDED}
        for (_, step), visits in lacking:
            met_other = visits.paths or visits.met_own or visits.met_unknown
            if visits.unconditional and not met_other and step not in optional:
                close = nearest(step[1:], visits.own_fields)
                hint = f"did you mean `{close}`?" if close else f"its fields are {listing(visits.own_fields)}"
                yield warning("unknown_field", f"this map has no field `{step[1:61]}`", visits.at, hint)

    def comparisons(self) -> Iterator[Expectation]:
        """To compare a column with two spellings of a constant is to allow for either."""
        spellings: dict[tuple[DataPath, str], set[tuple[int, str]]] = {}
        for (_, kinds, text), visits in self._compared.items():
            for path in visits.paths:
                spellings.setdefault((path, _meaning(text)), set()).add((kinds, text))
        for (_, kinds, text), visits in self._compared.items():
            paths = tuple(sorted(visits.paths))
            if paths and not visits.met_own and all(len(spellings[p, _meaning(text)]) == 1 for p in paths):
                yield Expectation(_KINDS[kinds], text, paths, visits.at)


class _LinkedTracer(Tracer):
    """Follows data into the definitions of a prelude and the functions of earlier runs too."""

    def __init__(self, outline: Outline, outside: Mapping[Place, ir.Node]) -> None:
        earlier = {place: node for place, node in outside.items() if node.at.end_line != IN_PRELUDE}
        super().__init__(outline, NilUses(outline.program, earlier))
        self._outside, self._own, self._at = outside, set(outline.nodes), outline.program.at

    def evaluate(self, node: ir.Node) -> Type:
        outer, self._at = self._at, self._place_of(node)
        result = super().evaluate(self._defined_outside(node) or node)
        self._at = outer
        return result

    def _place_of(self, node: ir.Node) -> Span:
        return node.at if node in self._own else self._at

    def _defined_outside(self, node: ir.Node) -> ir.Node | None:
        match node:
            case ir.Local(var=var):
                return self._outside.get(var)
            case ir.Global(name=name) if not self.definitions.read(name) and not self.definitions.guess(name):
                return self._outside.get(name)
            case ir.Prim(args=[ir.Const(value=ref)]) if node.builtin.name == "#prelude":
                return self._outside.get(ref)
        return None


def _meaning(constant: str) -> str:
    text = folded(constant)
    return {"1": "true", "0": "false"}.get(text, text)


def _name(step: str) -> str:
    return canonical(step[1:])
