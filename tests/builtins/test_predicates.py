from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum

import pytest

from support import check_value

SAMPLES = {
    "nil": "nil",
    "false": "false",
    "true": "true",
    "zero": "0",
    "minus": "-3",
    "whole": "6.0",
    "half": "0.5",
    "nan": "##NaN",
    "inf": "##Inf",
    "char": '"7"',
    "long-text": '(str (apply str (repeat 3000 "a")) "b")',
    "keyword": ":k",
    "qualified": ":a/k",
    "symbol": "'s",
    "vector": "[1]",
    "grown": "(conj (vec (range 99)) 1)",
    "endless": "(range)",
    "map": "{}",
    "sorted-map": "(sorted-map 1 2)",
    "set": "#{}",
    "function": "inc",
    "regex": '#"r"',
    "instant": "Instant/EPOCH",
    "date": "LocalDate/EPOCH",
}
HOLDS_FOR = {
    "not": "nil false",
    "nil?": "nil",
    "true?": "true",
    "false?": "false",
    "boolean?": "false true",
    "number?": "zero minus whole half nan inf",
    "int?": "zero minus",
    "float?": "whole half nan inf",
    "nat-int?": "zero",
    "neg-int?": "minus",
    "pos-int?": "",
    "zero?": "zero",
    "pos?": "whole half inf",
    "neg?": "minus",
    "even?": "zero whole",
    "odd?": "minus",
    "NaN?": "nan",
    "infinite?": "inf",
    "Double/isFinite": "zero minus whole half",
    "string?": "char long-text",
    "char?": "char",
    "keyword?": "keyword qualified",
    "simple-keyword?": "keyword",
    "qualified-keyword?": "qualified",
    "ident?": "keyword qualified symbol",
    "simple-ident?": "keyword symbol",
    "qualified-ident?": "qualified",
    "vector?": "vector grown",
    "seq?": "vector grown endless",
    "map?": "map sorted-map",
    "set?": "set",
    "coll?": "vector grown endless map sorted-map set",
    "counted?": "vector grown map sorted-map set",
    "associative?": "vector grown map sorted-map",
    "seqable?": "nil char long-text vector grown endless map sorted-map set",
    "sorted?": "sorted-map",
    "reversible?": "vector grown sorted-map",
    "fn?": "function",
    "ifn?": "keyword qualified vector grown map sorted-map set function",
    "regex?": "regex",
    "inst?": "instant",
    "ratio?": "",
}


@pytest.mark.parametrize(("predicate", "names"), HOLDS_FOR.items())
def test_predicate_holds_for_exactly_these(predicate, names):
    expected = [name in names.split() for name in SAMPLES]
    check_value(f"(map {predicate} [{' '.join(SAMPLES.values())}])", expected)


def test_type_names():
    expected = [None, "number", "boolean", "keyword", "vector", "map", "function", "date"]
    check_value("(map type [nil 0.5 false :k (range) (sorted-map) inc LocalDate/EPOCH])", expected)


def test_identical_tells_types_apart():
    check_value('(map identical? [:a :a 1 nil] [:a "a" 1.0 false])', [True, False, False, False])


class Level(IntEnum):
    HIGH = 3


@dataclass
class Point:
    x: int


def test_the_callers_values_count_as_data():
    source = "(map (fn [holds x] (holds x)) [pos? odd? vector? map? set?] data/xs)"
    check_value(source, [True] * 5, context={"xs": [Decimal("0.1"), Level.HIGH, (1,), Point(1), frozenset()]})
