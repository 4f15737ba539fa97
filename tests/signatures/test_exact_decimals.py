"""A decimal leaves as a `Decimal` where the receiver declares one, and elsewhere as the nearest float."""

import pickle
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, BeforeValidator

import ptcc
from support import both_ways, check_failure, check_value

LONG = Decimal("0.10000000000000000010")


@pytest.fixture(params=["inline", "process"])
def limits(request):
    return ptcc.Limits(timeout=120, isolation=request.param)


@dataclass
class Line:
    unit_price: Decimal
    weight: float


class Invoice(BaseModel):
    lines: list[Line]
    taxes: dict[str, Decimal]
    either: Decimal | str
    cleaned: Annotated[Decimal, BeforeValidator(lambda value: value)]
    extra: Any
    parent: "Invoice | None" = None


INVOICE = """(let [x data/x, i {:lines [{:unit-price x :weight x}] :taxes {"vat" x}
                               :either x :cleaned x :extra [x]}]
               (assoc i :parent i))"""


def check_invoice(invoice):
    for each in (invoice, invoice.parent):
        exact = [each.lines[0].unit_price, each.taxes["vat"], each.either, each.cleaned]
        assert repr([*exact, each.lines[0].weight, each.extra]) == repr([*[LONG] * 4, 0.1, [0.1]])


@pytest.mark.parametrize(
    ("source", "signature", "expected"),
    [
        (
            "{:a (* data/x 1) :b [data/x 2.50M] :c {[data/x] 1}}",
            None,
            {"a": 0.1, "b": [0.1, 2.5], "c": {(0.1,): 1}},
        ),
        ("{:a 1.50M}", None, {"a": 1.5}),
        ("(return (* data/x 1))", ":decimal", LONG),
        ("(* data/x 1)", "(x :float) -> :decimal?", LONG),
        ("{:a-b data/x :c data/x :d data/x}", "{a_b :decimal, c :float}", {"a_b": LONG, "c": 0.1, "d": 0.1}),
        ('[1 0.1 "2.50"]', "[:decimal]", [Decimal(1), Decimal("0.1"), Decimal("2.50")]),
        ("9007199254740993M", ":int", 9007199254740993),
        ("(str (+ data/text 1))", "(text :decimal) -> :string", "2.50"),
    ],
)
def test_results(source, signature, expected, limits):
    check_value(source, expected, context={"x": LONG, "text": "1.50"}, signature=signature, limits=limits)


def test_a_model_as_the_result(limits):
    for step in both_ways(INVOICE, context={"x": LONG}, signature=Invoice, limits=limits):
        check_invoice(step.unwrap())


def test_tool_arguments(limits):
    seen = []

    def pay(invoice: Invoice, amount: Decimal, id: int, rate: float, note, **fees: Decimal) -> Decimal:
        check_invoice(invoice)
        seen.append(repr([amount, id, rate, note, fees]))
        return amount

    others = ":amount data/x :id 9007199254740993M :rate data/x :note data/x :card data/x"
    source = f"(str (tool/pay {{:invoice {INVOICE} {others}}}) (tool/echo {{:a data/x :b data/x}}))"
    tools = {"pay": pay, "echo": ptcc.Tool(lambda a, b: repr([a, b]), "(a :decimal, b :any) -> :string")}
    check_value(source, f"{LONG}{[LONG, 0.1]}", context={"x": LONG}, tools=tools, limits=limits)
    assert seen == [repr([LONG, 9007199254740993, 0.1, 0.1, {"card": LONG}])] * 2


def test_a_whole_decimal_that_loses_digits_draws_a_warning(limits):
    step = ptcc.run("[data/id 1e30M]", {"id": Decimal(2**53 + 1)}, limits=limits)
    assert (step.value, [warning.code for warning in step.warnings]) == ([2.0**53, 1e30], ["digits_lost"])
    assert not ptcc.run("1e30M", limits=limits).warnings


def test_what_does_not_fit():
    check_failure("data/x", "validation_error", ":decimal", context={"x": "n/a"}, signature=":decimal")
    check_failure("data/x", "validation_error", ":int", context={"x": LONG}, signature=":int")
    check_failure("{data/x 1 0.1M 2}", "runtime_error", "would be lost", context={"x": LONG})


def test_memory_stays_exact(limits):
    memory = ptcc.run("(def x (* data/x 1)) (defn f [n] (* n 1.10M))", {"x": LONG}, limits=limits).memory
    assert repr(memory["x"]) == "0.1"
    check_value("[(str x) (str (f 2)) (+ x)]", [str(LONG), "2.20", 0.1], memory=memory, limits=limits)
    check_value("{:a (num x)}", {"a": 0.1}, memory=pickle.loads(pickle.dumps(memory)), limits=limits)


def test_a_session_stays_exact(limits):
    session = ptcc.Session(limits=limits)
    assert session.eval("[(* 2 1.10M)]").value == [2.2]
    assert session.eval("(str *1)").value == "[2.20M]"


def test_an_agents_answer():
    agent = ptcc.SubAgent(prompt="Add the tax.", signature="{total :decimal, rough :float}")
    step = agent.run(llm=lambda request: "```clojure\n(return {:total (* 1.10M 1.1) :rough 1.10M})\n```")
    assert repr(step.unwrap()) == repr({"total": Decimal("1.210"), "rough": 1.1})


def test_json_schema():
    signature = ptcc.Signature.parse("{total :decimal}")
    assert signature.to_json_schema()["properties"]["total"]["type"] == ["number", "string"]
    assert ptcc.Signature.from_json_schema(signature.to_json_schema()) == signature
