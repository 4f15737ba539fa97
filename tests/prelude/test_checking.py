import pytest

import ptcc

SHOP = """(ns shop)
(def currency "EUR")
(defn- net [price] (* price 0.8))
(defn discounted [price] (net price))
(defn label [n] (str n currency))
(defn total [first & more] (apply + first more))
(defn stock [id] (tool/stock {:id id}))
(defn either [x] (if (string? x) (count x) (inc x)))
"""
TOOLS = {"stock": "(id :int) -> {left :int}"}

FAULTS = [
    ("(shop/discounted)", "error", "`shop/discounted` takes 1 argument"),
    ("(shop/total)", "error", "at least 1 argument"),
    ('(shop/discounted "ten")', "error", "`shop/discounted` fails with these arguments"),
    ('(map shop/discounted ["ten"])', "error", "`shop/discounted` fails"),
    ("(inc (shop/label 1))", "error", "`inc`"),
    ("(inc shop/currency)", "error", "`inc`"),
    ('(shop/stock "many")', "error", "the argument `id` of the tool `stock`"),
    ("(:lefft (shop/stock 1))", "warning", "left"),
]


@pytest.mark.parametrize(("source", "severity", "mentions"), FAULTS)
def test_a_fault_is_reported_in_the_program(source, severity, mentions):
    (found,) = ptcc.check("\n" * 20 + source, tools=TOOLS, prelude=SHOP)
    assert (found.severity, found.line, found.end_line) == (severity, 21, 21)
    assert mentions in str(found)


@pytest.mark.parametrize(
    "source",
    ['(shop/either "a") (shop/either 1)', "(shop/discounted data/price)", "(+ 1 (:left (shop/stock 1)))"],
)
def test_a_sound_call_passes(source):
    assert ptcc.check(source, tools=TOOLS, prelude=SHOP) == []


def test_a_result_is_held_to_the_signature():
    assert [found.code for found in ptcc.check("(shop/label 1)", ":int", prelude=SHOP)] == ["wrong_result"]


def test_a_bad_call_stops_the_run_before_any_tool():
    step = ptcc.run('(shop/stock 1) (shop/discounted "ten")', tools={"stock": lambda id: 1}, prelude=SHOP)
    assert (step.fail.reason, step.tool_calls) == ("type_error", [])


def test_a_tool_that_does_not_suit_the_prelude_is_reported_where_it_matters():
    tools = {"stock": "(sku :string) -> :int"}
    assert ptcc.check("(shop/label 1)", tools=tools, prelude=SHOP) == []
    found = ptcc.check("(shop/label 1)\n(shop/stock 1)", tools=tools, prelude=SHOP)[0]
    assert (found.severity, found.line) == ("error", 2)
    assert "`shop/stock` cannot work here: at line 7 of the prelude" in found.message


def test_a_header_need_not_declare_the_tools_of_the_prelude():
    program = ptcc.compile(";; tool other: () -> :int\n(+ (tool/other) (shop/stock 1))", prelude=SHOP)
    assert program.run(tools={"other": lambda: 1, "stock": lambda id: 2}).value == 3
