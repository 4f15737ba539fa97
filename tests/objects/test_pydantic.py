"""Models as data, and annotations that pydantic gives a meaning."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
import pydantic
import pytest
from pydantic import BaseModel, Field, HttpUrl, RootModel, TypeAdapter, computed_field, field_serializer

import ptcc


@pydantic.dataclasses.dataclass
class Login:
    name: str
    pin: str = Field(exclude=True)


class Person(BaseModel):
    name: str


class StoredPerson(Person):
    password: str


class Line(BaseModel):
    price: float
    card: str
    by: Person
    receipts: list[Path]
    site: HttpUrl
    tags: RootModel[list[str]]

    @computed_field
    @property
    def total(self) -> float:
        return self.price * 2

    @field_serializer("card")
    def masked(self, card):
        return card[-2:]


LINE = Line(
    price=2.5,
    card="411111",
    by=StoredPerson(name="ada", password="hunter2"),
    receipts=[Path("a.pdf")],
    site="https://example.com/",
    tags=["x"],
)


def test_a_model_is_what_it_dumps(value):
    assert value("data/line", {"line": LINE}) == LINE.model_dump(mode="json")
    assert value("data/login", {"login": Login("ada", "hunter2")}) == {"name": "ada"}
    assert value("(sum data/xs)", {"xs": RootModel[list[int]]([1, 2])}) == 3


def test_a_tools_signature_says_the_same(value):
    def line() -> Line:
        return LINE

    def logins() -> RootModel[list[Login]]: ...

    assert "tags [:string], total :float}" in str(ptcc.Tool(line).signature)
    assert str(ptcc.Tool(logins).signature) == "() -> [{name :string}]"
    assert value("(:total (tool/line))", tools={"line": line}) == 5.0


def test_models_may_lead_back_to_each_other(value):
    class Node(BaseModel):
        name: str
        other: "Node | None" = None
        pin: str = Field("hunter2", exclude=True)

    a = Node(name="a")
    a.other = Node(name="b", other=a)
    source = "(let [n (get-in data/a [:other :other])] [(:name n) (keys n)])"
    assert value(source, {"a": a}) == ["a", ["name", "other"]]


def test_a_prompt_shows_data_as_a_program_sees_it():
    table = pd.DataFrame({"n": range(1_000_000), "at": pd.NaT})
    context = {
        "line": LINE,
        "login": Login("ada", "hunter2"),
        "table": table,
        "row": next(table.itertuples()),
    }
    agent = ptcc.SubAgent("Greet {{login}} in row {{row.n}}")
    shown = str(agent.run(context, llm=ptcc.ScriptedLLM("(return 1)"), collect_messages=True).messages)
    for part in (
        "data/table [{n :int, at :any}], 1,000,000 items",
        "{:n 1, :at nil} ... 999,998 more",
        "row 0",
    ):
        assert part in shown
    assert "hunter2" not in shown
    assert "411111" not in shown


def test_bytes_and_paths_reach_parameters_of_their_types(value):
    def put(data: bytes, paths: list[Path], either: Path | str | None = None):
        return [data == b"\x89PNG", paths == [Path("a"), Path("b")], either == Path("a")]

    tools = {"put": put, "data": lambda: b"\x89PNG", "path": lambda: Path("a")}
    source = '(tool/put {:data (tool/data) :paths [(tool/path) "b"] :either (tool/path)})'
    assert value(source, tools=tools) == [True, True, True]


def search(
    q: str = Field(description="what to find"),
    limit: int = Field(10, gt=0),
    seen: list[int] = Field(default_factory=list),  # noqa: B008
    *,
    page: Annotated[int, Field(default=1)],
):
    seen.append(page)
    return [q, limit, seen]


def test_a_field_gives_a_parameter_its_default_and_its_bounds(value, run):
    tools = {"search": search}
    source = '[(tool/search {:q "a"}) (tool/search {:q "b" :limit nil :page 2})]'
    assert value(source, tools=tools) == [["a", 10, [1]], ["b", 10, [2]]]
    assert "q" in run("(tool/search {})", tools=tools).fail.message
    assert "greater than 0" in run('(tool/search {:q "a" :limit 0})', tools=tools).fail.message


def test_so_it_does_for_an_async_tool():
    async def count(limit: int = Field(10), /):
        return limit

    assert asyncio.run(ptcc.arun("(tool/count)", tools={"count": count})).value == 10


class Cat(BaseModel):
    pet_type: Literal["cat"] = "cat"
    lives: int = 9


class Dog(BaseModel):
    pet_type: Literal["dog"] = "dog"
    is_good: bool = True


class Count(BaseModel):
    n: int


class Amount(BaseModel):
    n: float


class Label(BaseModel):
    n: str


class Size(BaseModel):
    n: int


TAGGED = Annotated[Cat | Dog, Field(discriminator="pet_type")]


@pytest.mark.parametrize(
    ("annotation", "written", "plain"),
    [
        (Cat | Dog, "{:is-good false}", {"is_good": False}),
        (Cat | Dog | None, "{:pet-type :dog}", {"pet_type": "dog"}),
        (TAGGED, '{:pet-type "dog" :is-good false}', {"pet_type": "dog", "is_good": False}),
        (list[Cat | Dog], "[{:lives 1} {:is-good false}]", [{"lives": 1}, {"is_good": False}]),
        (list[Dog] | Cat, "[{:is-good false}]", [{"is_good": False}]),
        (Cat | dict[str, str], '{:a-b "c"}', {"a-b": "c"}),
        (Count | Amount, "{:n 1.0}", {"n": 1.0}),
        (Count | Label, '{:n "1"}', {"n": "1"}),
        (Size | Count, "{:n 1}", {"n": 1}),
        (int | float, "1", 1),
        (list[int] | list[float], "[1]", [1]),
    ],
)
def test_a_union_is_matched_as_pydantic_matches_it(annotation, written, plain):
    def take(x: annotation):
        return repr(x)

    expected = TypeAdapter(annotation).validate_python(plain)
    assert ptcc.run(f"(tool/take {{:x {written}}})", tools={"take": take}).unwrap() == repr(expected)
    assert repr(ptcc.run(written, signature=annotation).unwrap()) == repr(expected)
