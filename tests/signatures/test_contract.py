"""Values come in as undeclared inputs, so that it is the run, not the checker, that judges them."""

import pickle
import subprocess
import sys
import tracemalloc
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from types import MappingProxyType
from typing import Annotated, Literal, NotRequired, TypedDict
from uuid import UUID

import pytest
from pydantic import BaseModel, ConfigDict, Field, RootModel, field_validator

import ptcc
from ptc_runtime.signatures.contract import Contract
from support import check_failure, check_value

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


class Colour(Enum):
    RED = "red"


@dataclass
class Point:
    x: int
    y: float = 0.0
    tags: list[str] = field(default_factory=list)


class Item(BaseModel):
    unit_price: float = Field(gt=0)
    note: str | None
    qty: int = 1


class Tree(BaseModel):
    node_id: int
    sub_trees: list["Tree"] = []


class Row(TypedDict):
    day: date
    note: NotRequired[str]


@dataclass
class Sheet:
    rows: list[Row]


class Aliased(BaseModel):
    model_config = ConfigDict(extra="forbid")
    user_id: int = Field(alias="userId")


class Split(BaseModel):
    words: list[str]

    @field_validator("words", mode="before")
    @classmethod
    def split(cls, value):
        return value.split()


def result_of(value, signature):
    return ptcc.run("data/v", {"v": value}, signature=signature)


def errors(step):
    assert step.fail.reason == "validation_error", step.fail
    return [tuple(error.values()) for error in step.fail.details["errors"]]


@pytest.mark.parametrize(
    ("declared", "fitting", "unfitting"),
    [
        (":int", [1, 10**400], [True, 1.0, "1", None]),
        (":float", [1.5, 1, 10**400, Decimal("1.5"), Fraction(1, 2)], [False, "1.5"]),
        (":bool", [True], [1, "true", None]),
        (":string", ["", "\ud800", Colour.RED, UUID(int=1)], [1, b"a", None]),
        (":keyword", ["a"], [None, True]),
        (":datetime", [NOON, NOON.date(), "2024-05-01T12:00:00Z"], ["noon", "1700000000", 5]),
        (":map", [{}, Point(1), MappingProxyType({})], [[], NOON, None]),
        (":any", [None, object()], []),
        (":int?", [None, 1], ["1"]),
        ("[:int]", [[], (1, 2), list(range(1000))], ["ab", {}, [None], [*range(999), 0.5]]),
        ("[:any]", [[None], ()], [{}]),
        ("{x :int, z :any?}", [{"x": 1, "more": 2, 3: 4}, Point(1)], [{}, {"x": None}, []]),
        ("{x :any}", [{"x": None}], [{}]),
        ("{x :int}!", [{"x": 1}], [{"x": 1, "y": 2}, {"x": 1, 2: 2}]),
        ("{a-b :int?}", [{"a_b": 1}, {}], [{"a_b": "1"}]),
        ("{a_b :int?}!", [{"a-b": 1}], [{"a-b": "1"}]),
        ('{"\\ud800" :int}', [{"\ud800": 1}], [{}]),
    ],
)
def test_inputs_and_results_are_held_to_their_types(declared, fitting, unfitting):
    for signature, source in ((f"(v {declared}) -> :any", "1"), (declared, "data/v")):
        for value in fitting:
            assert ptcc.run(source, {"v": value}, signature=signature).fail is None
        for value in unfitting:
            assert errors(ptcc.run(source, {"v": value}, signature=signature))


def test_every_path_is_listed():
    items = [{"price": 1}] * 3 + [{"price": "2"}, {"prize": 3}]
    step = result_of({"items": items, "a b": 1}, '{items [{price :float}], "a b" :bool}')
    assert errors(step) == [
        ("items[3].price", ":float", 'the string "2"'),
        ("items[4].price", ":float", "nothing"),
        ('["a b"]', ":bool", "the integer 1"),
    ]
    assert 'items[3].price: expected :float, got the string "2"' in step.fail.message
    assert "for `prize`, did you mean `price`?" in step.fail.message


def test_a_flood_of_errors_is_cut_short():
    step = ptcc.run("1", {"xs": ["a"] * 50_000}, signature="(xs [:int]) -> :int")
    assert len(errors(step)) == 100
    assert "and over 80 more" in step.fail.message


def test_return_and_compiled_programs_are_validated():
    check_failure(
        "(do (when data/v (return data/v)) 1)", "validation_error", context={"v": "a"}, signature=":int"
    )
    program = ptcc.compile("(inc data/n)", "(n :int) -> :int")
    assert program(n=1, extra=2) == 2
    assert errors(program.run({})) == [("n", ":int", "nothing")]


def test_declared_names_alone_take_the_declared_spelling():
    check_value(
        '{:by-day {"2024-01-01" 1} :top_rows [{:user-id 1 :other-key :k}]}',
        {"by_day": {"2024-01-01": 1}, "top-rows": [{"user_id": 1, "other-key": "k"}]},
        signature="{by_day :map, top-rows [{user_id :float}]}",
    )


def test_an_input_can_be_read_as_it_is_declared():
    check_value(
        "[(:user_id (first data/rows)) data/max-age (string? (:at (first data/rows)))]",
        [1, 2, False],
        context={"rows": [{"user-id": 1, "at": "2024-05-01T12:00:00Z"}], "max_age": 2},
        signature="(rows [{user_id :int, at :datetime}], max-age :int) -> :any",
    )


@pytest.mark.parametrize("nested", [False, True])
def test_a_large_input_is_not_copied(nested):
    rows = [{"row_id": n, "price": 1.5} for n in range(20_000)]
    context = {"v": [{"rows": rows}] if nested else rows}
    declared = "[{row-id :int, price :float}]"
    contract = Contract.of(f"(v {f'[{{rows {declared}}}]' if nested else declared}) -> :any")
    contract.inputs(context)
    tracemalloc.start()
    try:
        assert contract.inputs(context) is context
        assert tracemalloc.get_traced_memory()[1] < sys.getsizeof(rows)
    finally:
        tracemalloc.stop()


def test_an_input_that_shares_its_parts_meets_the_time_limit():
    value = [1] * 10
    for _ in range(11):
        value = [value] * 10
    signature = f"(v {'[' * 12}:int{']' * 12}) -> :int"
    assert (
        ptcc.run("1", {"v": value}, signature=signature, limits=ptcc.Limits(timeout=0.05)).fail.reason
        == "timeout"
    )


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (float, 3, 3.0),
        (Point, {"x": 1, "y": None, "more": 2}, Point(1)),
        (list[Item], [{"unit-price": 2}], [Item(unit_price=2, note=None)]),
        (Item | None, None, None),
        (dict[str, Item], {"a-b": {"unit-price": 2}}, {"a-b": Item(unit_price=2, note=None)}),
        (Tree, {"node-id": 1, "sub-trees": [{"node-id": 2}]}, Tree(node_id=1, sub_trees=[Tree(node_id=2)])),
        (Row, {"day": "2024-05-01", "more": 1}, {"day": NOON.date(), "more": 1}),
        (Sheet, {"rows": [{"day": NOON.date()}]}, Sheet([{"day": NOON.date()}])),
        (Aliased, {"userId": 1}, Aliased(userId=1)),
        (Aliased, {"user-id": 1}, Aliased(userId=1)),
        (Split, {"words": "a b"}, Split(words="a b")),
        (RootModel[list[int]], [1], RootModel[list[int]]([1])),
        (set[Colour], ["red"], {Colour.RED}),
        (tuple[int, str], [1, "a"], (1, "a")),
        (Decimal, "1.10", Decimal("1.10")),
        (Annotated[int, {"unhashable": 1}], 1, 1),
    ],
)
def test_the_result_is_an_instance_of_a_type(kind, value, expected):
    assert repr(result_of(value, kind).unwrap()) == repr(expected)


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (list[Item], [{"unit_price": -1}], ("[0].unit_price", "a value greater than 0", "the integer -1")),
        (Item, {"unit_price": True}, ("unit_price", ":float", "the boolean true")),
        (Point, {"x": "1"}, ("x", ":int", 'the string "1"')),
        (dict[str, int], {"a": True}, ("a", ":int", "the boolean true")),
        (Literal["a", "b"], "c", ("", '"a"|"b"', 'the string "c"')),
        (Aliased, {}, ("userId", "a value", "nothing")),
    ],
)
def test_a_type_refuses_what_does_not_fit(kind, value, expected):
    assert errors(result_of(value, kind)) == [expected]


def test_an_exception_in_a_class_is_a_validation_error():
    @dataclass
    class Fussy:
        n: int

        def __post_init__(self):
            raise LookupError("not today")

    assert "not today" in errors(result_of({"n": 1}, Fussy))[0][1]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (list[Item], "[{unit_price :float, note :string?, qty :int?}]"),
        (Tree, "{node_id :int, sub_trees [:map]?}"),
        (Sheet, "{rows [{day :datetime, note :string?}]}"),
        (int | str, ":int|:string"),
    ],
)
def test_a_contract_pickles_and_has_a_signature(kind, text):
    contract = Contract.of(kind)
    assert contract.signature == ptcc.Signature.parse(text)
    assert len({contract, pickle.loads(pickle.dumps(contract)), Contract.of(text)}) == 2


def test_a_bad_signature_is_the_callers_mistake():
    with pytest.raises(ValueError, match="line 1, column 4"):
        ptcc.run("1", signature="{a :nope}")
    with pytest.raises(TypeError, match="from_json_schema"):
        ptcc.run("1", signature={"type": "integer"})

    class Unfinished(BaseModel):
        part: "Missing"  # noqa: F821

    with pytest.raises(TypeError, match="Missing"):
        ptcc.run("1", signature=Unfinished)


def test_pydantic_and_the_parser_are_imported_only_when_needed():
    script = """
import sys
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.signatures.types import *
Contract.of(Signature((("a", INT),), INT))
assert "parsimonious" not in sys.modules
import ptcc
def tool(n: int, x: float, ids: list[int], by: dict[str, list[str]], note: str | None = None) -> list[dict]:
    return [{"x": x}]
assert ptcc.run('(tool/t {:n 1 :x 2 :ids [1] :by {:a ["b"]}})', tools={"t": tool}).value == [{"x": 2.0}]
assert not [name for name in sys.modules if name.startswith("pydantic")]
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
