"""Values on their way in and out."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pytest
from pydantic import BaseModel

import ptcc
from support import both_ways, check_failure, check_value


@dataclass
class Item:
    unit_price: Decimal

    def method(self):
        return "reached"


class Order(BaseModel):
    items: list[Item]


class Colour(Enum):
    RED = "red"


class Connection:
    password = "secret"


IN = [
    ((1, 2), "[(vector? data/x) (conj data/x 3)]", [True, [1, 2, 3]]),
    (frozenset({2, 1}), "[(set? data/x) (contains? data/x 2)]", [True, True]),
    (Item(Decimal("1.5")), "[(* 2 (:unit-price data/x)) (:method data/x)]", [3.0, None]),
    (Order(items=[Item(Decimal(2))]), "(map :unit_price (:items data/x))", [2.0]),
    (date(2025, 3, 1), "[(str data/x) data/x]", ["2025-03-01", date(2025, 3, 1)]),
    ([Colour.RED], '(= (first data/x) "red")', True),
    (UUID(int=1), "(subs data/x 32)", "0001"),
    (Connection(), '[(:password data/x) (get data/x "__class__")]', [None, None]),
    ({"secret": 1, "qty": 1}, "(update (dissoc data/x :secret) :qty inc)", {"qty": 2}),
    ({"user_id": 1, "2024-01-01": 2}, "(update data/x :user-id inc)", {"user_id": 2, "2024-01-01": 2}),
    ([[1], {"a": [2]}], "(-> data/x (update 0 conj 9) (update-in [1 :a] conj 9))", [[1, 9], {"a": [2, 9]}]),
]
OUT = [
    ("{:a :b :c [:d]}", {"a": "b", "c": ["d"]}),
    ("#{3 1 2}", [1, 2, 3]),
    ("{[1 [:a]] 1}", {(1, ("a",)): 1}),
    ("(map inc (list 1))", [2]),
    ('[(= true 1) (if 0 :yes :no) (if "" :yes :no) (count (set [true 1]))]', [False, "yes", "yes", 2]),
    ("(get {{:a [1]} :found} {:a [1]})", "found"),
]


@pytest.mark.parametrize(("given", "source", "expected"), IN)
def test_in(given, source, expected):
    check_value(source, expected, context={"x": given})
    check_value(f"(def x (tool/t)) {source.replace('data/x', 'x')}", expected, tools={"t": lambda: given})


@pytest.mark.parametrize(("source", "expected"), OUT)
def test_out(source, expected):
    check_value(source, expected)
    check_value(
        f"(= (tool/t {{:x {source}}}) data/text)",
        True,
        context={"text": repr(expected)},
        tools={"t": lambda x: repr(x)},
    )


@pytest.mark.parametrize("source", ["(* data/s 3)", "(+ data/xs data/xs)", "(+ data/yes 1)"])
def test_python_arithmetic_does_not_show_through(source):
    check_failure(source, "type_error", context={"s": "a", "xs": [1], "yes": True})


def test_inputs_are_converted_only_when_reached():
    class Unread(tuple):
        def __iter__(self):
            raise AssertionError("this was read")

    assert ptcc.run("(:a data/row)", {"row": {"a": 1, "b": Unread()}, "other": Unread()}).unwrap() == 1


def test_a_dataclass_can_be_the_context():
    assert ptcc.run("data/unit-price", Item(Decimal(2))).value == 2.0


def test_a_tool_that_changes_its_arguments_changes_nothing():
    rows = [[1]]
    tools = {"wipe": lambda xs: xs[0].clear()}
    for step in both_ways("(tool/wipe {:xs data/rows}) data/rows", context={"rows": rows}, tools=tools):
        assert step.value == step.tool_calls[0].args["xs"] == rows == [[1]]


@pytest.mark.parametrize("source", ["{:a [1]}", "data/x", "(merge {} data/x)"])
def test_a_caller_who_changes_a_value_changes_no_later_run(source):
    program, context = ptcc.compile(source), {"x": {"a": [1]}}
    program.run(context).value["a"].clear()
    assert program.run(context).value == {"a": [1]}


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("{:a i :b 2}", lambda i: {"a": i, "b": 2}),
        ("(if (odd? i) {:a i :b 2} {:b 2 :a i})", lambda i: {"a": i, "b": 2} if i % 2 else {"b": 2, "a": i}),
        ("(if (odd? i) {:a i} {:b i})", lambda i: {"a" if i % 2 else "b": i}),
        ("{:a :b}", lambda i: {"a": "b"}),
        ("[i nil]", lambda i: [i, None]),
        ("[i :a]", lambda i: [i, "a"]),
    ],
)
def test_many_small_collections_come_out_plain_and_unshared(row, expected):
    source = f"(def rows (for [i (range 150)] {row})) [(concat rows rows) (zipmap (range) rows)]"
    rows = [expected(i) for i in range(150)]
    for step in both_ways(source):
        vector, mapping = step.value
        made = [*vector, *mapping.values()]
        assert repr(step.value) == repr([rows * 2, dict(enumerate(rows))])
        assert {type(part) for item in made for part in item} <= {str, int, type(None)}
        assert len(set(map(id, made))) == len(made)
