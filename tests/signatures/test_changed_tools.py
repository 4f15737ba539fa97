"""A compiled program, given tools other than those that it was compiled against."""

from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel

import ptcc
from builder.fixtures import format_1

BEFORE = (
    "(user_id :int, note :string?, filter {tier :string}?) "
    '-> {name :string, is "a"|"b", orders [{total :float}]}'
)
SOURCE = "(tool/log {}) (count (tool/get-user {:user-id 1}))"


def run_with(signature):
    logged = []
    tools = {"log": lambda: logged.append(1), "get-user": ptcc.Tool(lambda args: {"a": 1}, signature)}
    try:
        return ptcc.compile(SOURCE, tools=tools | {"get-user": BEFORE}).run({}, tools).value
    except ValueError as error:
        assert not logged
        return str(error)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("total", "totals", "`result.orders[].total` is gone (did you mean `totals`?)"),
        ("total :float", "total :string", "`result.orders[].total` was :float, and is now :string"),
        ("[{total :float}]", "{total :float}", "`result.orders` was [{total :float}], and is now {total"),
        (
            "user_id :int",
            "id :int",
            "the parameter `user_id` is gone; the parameter `id` is new, and required",
        ),
        ("user_id :int", "user_id :string", "the parameter `user_id` was :int, and is now :string"),
        ("note :string?", "note :string", "the parameter `note` is now required"),
        ('"b"', '"c"', '`result.is` was "a"|"b", and is now "a"|"c"'),
        ("name :string", "name :string|:int", "`result.name` was :string, and is now :string|:int"),
        ("note :string?, ", "", "the parameter `note` is gone"),
        ("{tier :string}", "{tier :string, zone :int}", "the parameter `filter.zone` is new, and required"),
    ],
)
def test_a_breaking_change_is_refused_before_any_tool_runs(old, new, said):
    message = run_with(BEFORE.replace(old, new))
    assert "the tool `get-user` is not as it was when the program was compiled" in message and said in message


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("name :string", "name :string?, age :int"),
        ("user_id :int", "user-id :float, limit :int?"),
        ("total :float", "total :decimal"),
        ("[{total :float}]", "[:map]"),
        ("{tier :string}", ":any"),
        ('"b"', '"b"|"c"'),
        ('"a"|"b"', ":string"),
        ("user_id :int", "user_id :int|:string"),
        (BEFORE, ":any"),
    ],
)
def test_a_compatible_change_runs(old, new):
    assert run_with(BEFORE.replace(old, new)) == 1


def test_annotations_may_say_more_than_the_source():
    class Invoice(BaseModel):
        total: Decimal
        tax: Decimal

    def bill(amount: Decimal, kind: Literal["net", "gross"], dry_run: bool = False) -> Invoice:
        return Invoice(total=amount, tax=0)

    header = ";; tool bill: (amount :any, kind :string) -> {total :float}\n;; tool unused: (a :int) -> :int\n"
    program = ptcc.compile(header + '(:total (tool/bill {:amount 2.5 :kind "net"}))')
    assert program.run({}, {"bill": bill, "unused": ptcc.Tool(lambda b: b, "(b :int) -> :int")}).value == 2.5


def test_a_tool_that_only_the_prelude_calls_is_compared():
    prelude = "(ns shop) (defn stock [] (:count (tool/stock {})))"
    program = ptcc.compile("(shop/stock)", tools={"stock": "() -> {count :int}"}, prelude=prelude)
    with pytest.raises(ValueError, match=r"`result\.count` is gone"):
        program.run({}, {"stock": ptcc.Tool(lambda: {"units": 1}, "() -> {units :int}")})


def test_a_module_of_the_release_notices():
    def shout(text: str) -> list[str]:
        return [text]

    with pytest.raises(ValueError, match=r"`shout`.*the result was :string, and is now \[:string\]"):
        format_1.run({}, {"shout": shout})
