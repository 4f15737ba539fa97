"""Arguments come in as an undeclared input, so that it is the run, not the checker, that judges them."""

import copy
import functools
import gc
import inspect
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from enum import Enum
from typing import Any, Literal, TypedDict

import pytest
from pydantic import BaseModel

import ptcc
from ptc_runtime.effects.tools import Toolbox
from ptcc import Tool


class Address(BaseModel):
    post_code: str
    floor: int = 0


class Size(Enum):
    SMALL = "s"


@dataclass
class User:
    id: int
    email: str | None = None
    age: int = 0


class Query(TypedDict):
    max_rows: int


class Connection:
    pass


def order(item_id: int, price: float, note: str | None, gift: bool = False, tags: list[str] | None = None):
    """Places an order.

    It is final.
    """
    return repr((item_id, price, note, gift, tags))


def call(tool, arguments):
    return ptcc.run("(tool/t data/arguments)", {"arguments": arguments}, {"t": tool})


def paths(step):
    assert step.fail.reason == "validation_error", step.fail
    assert step.fail.details["tool"] == "t"
    return [error["path"] for error in step.fail.details["errors"]]


def received(annotation, value):
    got = []

    def tool(x):
        got.append(x)

    tool.__annotations__ = {"x": annotation}
    step = call(tool, {"x": value})
    return repr(got[0]) if step.ok else paths(step)


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (int, "42", 42),
        (int, 4.0, 4),
        (float, 3, 3.0),
        (float, "-1.5e2", -150.0),
        (bool, "false", False),
        (str, date(2024, 5, 1), "2024-05-01"),
        (list[float], [1, "2"], [1.0, 2.0]),
        (dict[str, int], {"a-b": "1"}, {"a-b": 1}),
        (date, "2024-05-01", date(2024, 5, 1)),
        (datetime, "2024-05-01T12:00:00Z", datetime(2024, 5, 1, 12, tzinfo=UTC)),
        (Address, {"post-code": "N1", "floor": "2"}, Address(post_code="N1", floor=2)),
        (list[User] | None, [{"id": 1}], [User(1)]),
        ("list[User]", [{"id": 1}], [User(1)]),
        (Query, {"max-rows": 1, "a-b": 2}, {"max_rows": 1, "a-b": 2}),
        (Size, "s", Size.SMALL),
        (set[int], [1], {1}),
        (int | str, "1", "1"),
        (Connection, 1, 1),
        (Callable[[], int], 1, 1),
        ("Undefined", {"a": 1}, {"a": 1}),
    ],
)
def test_an_argument_becomes_what_its_annotation_asks_for(annotation, value, expected):
    assert received(annotation, value) == repr(expected)


@pytest.mark.parametrize(
    ("annotation", "values"),
    [
        (int, [True, 4.5, "4.2", " 4", "1_0", "٤", "9" * 5000, None, 1e300, float("nan")]),
        (float, [True, "3.1kg", "nan", "1e999", "", 10**400]),
        (bool, [1, "yes", "True"]),
        (str, [1, True]),
        (list[int], ["12", {}]),
        (date, ["soon", 0, "2024-05-01T12:00:00"]),
        (Literal["a"], ["b"]),
    ],
)
def test_unsafe_coercions_are_refused(annotation, values):
    assert [received(annotation, value) for value in values] == [["x"]] * len(values)


def test_names_defaults_and_nil():
    assert call(order, {"item-id": 1, "price": 2.5}).value == "(1, 2.5, None, False, None)"
    assert (
        call(order, {"item_id": 1, "price": 2.5, "note": "a", "gift": None}).value
        == "(1, 2.5, 'a', False, None)"
    )


def test_mixed_spellings_match():
    assert call(lambda a_b_c: a_b_c, {"a_b-c": 1}).value == 1


def test_every_bad_argument_is_listed():
    step = call(order, {"item-id": [], "prise": 1, "tags": ["a", 2]})
    assert paths(step) == ["item_id", "prise", "tags[1]", "price"]
    assert "did you mean `price`?" in step.fail.message
    assert paths(call(order, {"item-id": 1, "item_id": 2, "price": 1.0, "note": None})) == ["item_id"]
    assert paths(call(lambda **args: 1, {1: 2})) == ["[1]"]


def test_keywords_leaves_the_arguments_as_they_are():
    def tool(rows: list[Query], n: int = 1):
        pass

    arguments = {"rows": [{"max-rows": "1"}], "n": None}
    before = copy.deepcopy(arguments)
    assert Tool(tool).keywords(arguments) == {"rows": [{"max_rows": 1}]}
    assert arguments == before


def test_further_keywords_take_pythons_spelling_but_data_keys_stay():
    arguments = {"user-id": {"a-b": 1}, "2024-01-01": 2, "x-y": 3, "x_y": 4}
    assert call(lambda **args: args, arguments).value == {
        "user_id": {"a-b": 1},
        "2024-01-01": 2,
        "x-y": 3,
        "x_y": 4,
    }

    def counts(**named: int):
        return named

    assert call(counts, {"a": "1"}).value == {"a": 1}


@pytest.mark.parametrize(
    "tool", [lambda args: args, lambda _args: _args, lambda _, /: _, lambda *args: args[0]]
)
def test_a_lone_parameter_can_take_the_whole_map(tool):
    for arguments in ({}, {"a": 1}, {"user-id": 1, 2: 3}):
        assert call(tool, arguments).value == arguments


def test_the_whole_map_matches_names_and_follows_its_annotation():
    def by_model(args: Address):
        return args.post_code

    def command(args: list[str]):
        return args

    assert call(lambda args: [args["user_id"], args.get("user_id")], {"user-id": 1}).value == [1, 1]
    assert call(Tool(lambda args: args, "(user_id :int) -> :map"), {"user-id": "1"}).value == {"user_id": 1}
    assert call(by_model, {"post-code": "N1"}).value == "N1"
    assert paths(call(by_model, {})) == ["post_code"]
    assert call(command, {"args": ["ls"]}).value == ["ls"]


def test_any_callable_is_a_tool():
    class Scaler:
        def __call__(self, n: int):
            return n * 2

        def method(self, n: "int"):
            return n * 2

    def scale(by, n: int):
        return n * by

    @functools.wraps(Scaler().method)
    def decorated(*args, **kwargs):
        return Scaler().method(*args, **kwargs)

    def positional(by=2, n: int = 0, /):
        return n * by

    async def later(n: int, /):
        return n * 2

    for tool in (Scaler(), Scaler().method, functools.partial(scale, 2), decorated, positional, later):
        assert call(tool, {"n": "4"}).value == 8
    assert call(dict, {"a": 1}).value == {"a": 1}
    assert call(len, {"obj": [1]}).value == 1
    assert call(User, {"id": "1"}).value == {"id": 1, "email": None, "age": 0}


def test_a_program_cannot_change_what_a_partial_has_set():
    for function in (lambda q, user_id: user_id, lambda q, **rest: rest["user_id"]):
        tool = functools.partial(function, user_id=1)
        assert call(tool, {"q": 0}).value == 1
        for name in ("user_id", "user-id"):
            assert paths(call(tool, {"q": 0, name: 2})) == [name]


def test_the_signature_and_description_come_from_the_function():
    async def users(since: date, *, size: Size = Size.SMALL, **more: Any) -> list[User]:
        pass

    def pending() -> Awaitable[set[int]]:
        pass

    tool = Tool(order)
    assert (
        str(tool.signature)
        == "(item_id :int, price :float, note :string?, gift :bool?, tags [:string]?) -> :any"
    )
    assert tool.description == "Places an order.\n\nIt is final."
    assert tool.fn is order
    assert (
        str(Tool(users).signature)
        == '(since :datetime, size "s"?, ...) -> [{id :int, email :string?, age :int}]'
    )
    assert str(Tool(pending).signature) == "() -> :any"
    assert str(Tool(lambda a, b=1: 0).signature) == "(a :any, b :any?) -> :any"
    assert Tool(lambda **args: 0).signature is None
    assert Tool(functools.partial(order, 1)).description == tool.description
    assert Tool(order, description="Buys.").description == "Buys."


def test_a_declared_signature_takes_the_place_of_annotations():
    tool = Tool(lambda user_id, limit: [user_id, limit], "(user-id :int, limit :int?) -> :string")
    assert call(tool, {"user_id": "1"}).value == [1, None]
    assert paths(call(Tool(lambda **args: args, "() -> :map"), {"a": 1})) == ["a"]
    assert (
        str(Tool(lambda id: 0, list[Address]).signature) == "(id :any) -> [{post_code :string, floor :int}]"
    )

    def ship(to: Address):
        return to.post_code

    assert call(Tool(ship, "(to :map) -> :string"), {"to": {"post-code": "N1"}}).value == "N1"


def test_a_signature_alone_cannot_be_called():
    step = call("() -> :int", {})
    assert step.fail.reason == "unknown_tool"
    assert "no function" in step.fail.message


@pytest.mark.parametrize(
    ("make", "error", "mentions"),
    [
        (lambda: {1: order}, TypeError, "name must be a string"),
        (lambda: {"": order}, ValueError, "empty"),
        (lambda: {"a-b": order, "a_b": order}, ValueError, "differ only"),
        (lambda: {"a": 1}, TypeError, "`a` must be a function"),
        (lambda: [lambda: 1], TypeError, "must be a mapping"),
        (lambda: {"a": "(oops"}, ValueError, "bad signature"),
        (lambda: Tool(None), TypeError, "must be a function"),
        (lambda: Tool(order, 1), TypeError, "a signature must be"),
        (lambda: Tool(lambda a: a, "(b :int) -> :int"), ValueError, "declares `b`"),
        (lambda: Tool(lambda a: a, "() -> :int"), ValueError, "needs `a`"),
    ],
)
def test_misuse_raises(make, error, mentions):
    with pytest.raises(error, match=mentions):
        ptcc.run("1", tools=make())


def test_the_interface_covers_signatures():
    interfaces = [Toolbox({"t": tool}).interface for tool in (lambda a: 1, lambda a: 2, lambda b: 1)]
    assert interfaces[0] == interfaces[1] != interfaces[2]


def test_a_function_is_inspected_once_and_not_kept(monkeypatch):
    def tools_over(held):
        def annotated(n: int, default=held):
            return held

        return {"a": annotated, "b": lambda n: held, "c": functools.partial(annotated, default=held)}

    held = Connection()
    tools, alive = tools_over(held), weakref.ref(held)
    Toolbox(tools)
    with monkeypatch.context() as patch:
        patch.delattr(inspect, "signature")
        Toolbox(tools | {"b": tools_over(held)["b"]})
    del tools, held
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("call", ["(tool/order {})", "(tool/order {{{}}})"], ids=["pairs", "map"])
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (":qty 2 :unit_price 1.5", "2 1.5"),
        (':unit-price 1.5 "qty" 2', "2 1.5"),
        (":qty 2 :unit_price 3", "2 3.0"),
        (":qty data/flag :unit_price 1.5", None),
        (":qty 2 data/name 1.5", None),
        (":unit_price 1.5 data/other 1.5", None),
    ],
)
def test_as_many_arguments_as_parameters_are_still_checked(call, arguments, expected):
    def order(qty: int, unit_price: float) -> str:
        return f"{qty!r} {unit_price!r}"

    context = {"flag": True, "name": "cost", "other": "unit-price"}
    step = ptcc.run(call.format(arguments), context=context, tools={"order": order})
    assert (step.value, len(step.tool_calls)) == (expected, int(expected is not None))
    assert step.ok or step.fail.reason == "validation_error"
