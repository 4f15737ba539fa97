"""Holds each builtin to the types in its record, and the checker's rule for it to what it really does."""

import enum
import os
import random
from contextlib import suppress
from decimal import Decimal

import pytest

import ptcc
from membership import is_within, type_of
from ptc_runtime.errors import Exit, Fault
from ptc_runtime.registry import REGISTRY, Builtin
from ptc_runtime.values import Function, Stream
from ptc_runtime.values.decimals import BigDecimal
from ptc_runtime.values.printing import show
from ptc_runtime.values.versions import Rope
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import START
from ptcc.compiler.outline import Outline
from ptcc.compiler.typecheck.calls import ALLOWANCE, CallSite, call_builtin
from ptcc.compiler.typecheck.checker import Checker
from ptcc.compiler.typecheck.findings import Problem
from ptcc.compiler.typecheck.notation import scheme_for
from ptcc.compiler.typecheck.types import CALLABLE

TRIES = int(os.environ.get("PTCC_TEST_TRIES", "12"))

VALUES = r"""
[nil true false 0 1 2 -1 3 12 2020 0.0 1.5 2.0 -0.5 ##NaN "" "a" "ab c" "12" "1.5" "true" "%s" "2024-02-29"
 "2024-02-29T10:00:00Z" "[1]" "a_b" :a :b :a-b :desc 'a #"a" #"(a)(x)?" [] [1] [1 2] [3 1.5 nil] ["a" "b"]
 [:a] [:a :b] [[:a 1] [:b "x"]] [[1] [] [2 3]] [{:a 1} {:a 2 :b "x"}] #{} #{1 2} #{:a "b"} #{[:a 1]}
 #{{:a 1}} {} {:a 1} {"a" "x" "a_b" 2} {:a {:b [1]} :a-b nil} {1 2 [1] true} (sorted-map :a 1)
 (sorted-set 2 1) (conj (vec (range 70)) 1) (assoc (zipmap (range 70) (range 70)) :a "x")
 (reduce str (map join (partition 800 (range 2400)))) inc identity str vector + < even? count nil?
 (fn [& xs] (first xs)) (fn [& _] nil) (fn [& _] "s") (map inc) (LocalDate/parse "2024-02-29")
 (Instant/parse "2024-02-29T10:00:00Z") (Duration/ofHours 30) (Period/ofDays 2)
 (LocalDateTime/of 2024 1 2 3 4) (YearMonth/of 2024 2) DayOfWeek/MONDAY Month/MAY ChronoUnit/DAYS
 ChronoField/YEAR ZoneOffset/UTC DateTimeFormatter/ISO_DATE TextStyle/FULL
 (TemporalAdjusters/firstDayOfMonth) (ex-info "x" {:a 1}) 2M -0.50M MathContext/DECIMAL32]
"""


class Colour(enum.StrEnum):
    RED = "a"


class Level(enum.IntEnum):
    ONE = 1


FOREIGN = [Colour.RED, Level.ONE, Decimal("1.5"), (Colour.RED, "b"), frozenset([1]), object()]
STREAMS = [Stream([1, 2].__iter__), Stream(["a", "b"].__iter__)]
NATIVE = {
    "bool": {bool}, "int": {int}, "float": {float}, "num": {int, float, BigDecimal}, "nil": {type(None)},
    "str": {str}, "decimal": {BigDecimal}, "float|decimal": {float, BigDecimal},
}  # fmt: skip
BUILTINS = {record for record in REGISTRY.values() if type(record) is Builtin and not record.hidden}


def is_native(builtin, written, value):
    if written == "vec(str)":
        return type(value) is list and {str}.issuperset(map(type, value))
    return (
        written not in NATIVE
        or type(value) in NATIVE[written]
        or (builtin.name, type(value)) == ("str", Rope)
    )


def breach(builtin, values, args):
    """What is wrong with the types of one call, if anything."""
    try:
        result = builtin.call(*values)
    except (Fault, OverflowError, Exit):
        return None
    node, scheme = ir.Const(START, None), scheme_for(builtin, len(args))
    checker = Checker(Outline(node), None, None)
    checker.invoker.allowance = ALLOWANCE
    try:
        inferred = call_builtin(checker, builtin, args, node)
    except Problem as problem:
        return f"works, though the checker says: {problem.message}"
    if not is_native(builtin, scheme.arity.result, result):
        return f"gives a {type(result).__name__}, which is not a native {scheme.arity.result}"
    with suppress(Fault, OverflowError):  # a stream can fail as it is read
        if not is_within(result, CallSite(checker, builtin, scheme, args, node, ()).by_record()):
            return f"gives {show(result, 60)}, which is outside {scheme.arity.result}"
        if not is_within(result, inferred):
            return f"gives {show(result, 60)}, which is outside the type from its rule"
    return None


def breaches(builtin, samples):
    chance = random.Random(builtin.name)
    for arity in builtin.signatures:
        for _ in range(TRIES * len(arity.params) + (TRIES if arity.rest else 1)):
            count = len(arity.params) + (chance.randrange(3) if arity.rest else 0)
            params = scheme_for(builtin, count).params
            odd = chance.randrange(3 * count + 1)  # often one argument is of any type at all
            chosen = [
                chance.choice(
                    samples(-1 if index == odd else param.plain | (CALLABLE if param.callback else 0))
                )
                for index, param in enumerate(params)
            ]
            values = [value for value, _ in chosen]
            if builtin.name == "combinations" and any(len(show(value, 100)) > 60 for value in values):
                continue  # there would be billions
            if found := breach(builtin, values, [known for _, known in chosen]):
                yield f"({builtin.name} {' '.join(show(value, 30) for value in values)}) {found}"
                break


@pytest.mark.parametrize("topic", sorted({builtin.topic for builtin in BUILTINS}))
def test_builtins_keep_their_promises(topic):
    found = []

    def probe(values):
        typed = [(value, type_of(value)) for value in [*values, *FOREIGN, *STREAMS]]
        by_kinds = {}

        def samples(kinds):
            if kinds not in by_kinds:
                by_kinds[kinds] = [sample for sample in typed if sample[1].kinds & kinds]
            return by_kinds[kinds]

        for builtin in BUILTINS - {REGISTRY["iteration"]}:  # which most functions would keep going for ever
            if builtin.topic == topic:
                found.extend(breaches(builtin, samples))

    limits = ptcc.Limits(timeout=10 * TRIES, max_output=2**30)
    step = ptcc.run(f"(data/probe {VALUES})", {"probe": Function(probe)}, limits=limits)
    assert step.ok, step.fail
    assert not found, "\n".join(sorted(found))
