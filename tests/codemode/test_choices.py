"""Choices, defaults and descriptions reach the model, and a wrong choice never reaches a tool."""

import enum
import pickle
from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

import pytest
from pydantic import BaseModel, Field

import ptcc
from ptcc import Signature


class Priority(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Lenient(enum.Enum):
    ON = "on"

    @classmethod
    def _missing_(cls, value):
        return cls.ON


class Filter(BaseModel):
    tags: list[Literal["bug", "idea"]] = Field([], description="any of these")


class Ticket(TypedDict):
    cents: Annotated[int, "the price"]


@dataclass
class Page:
    size: int = 25


def find(
    order: Literal["newest", "oldest"] = "newest",
    priority: Priority | None = None,
    owner: int | str | None = None,
    only: Filter | None = None,
    page: Page | None = None,
    limit: int = Field(10, ge=1, description="rows at most"),
    password: str = "correct-horse",
) -> list[Ticket]:
    """Finds tickets."""
    return [{"cents": limit}]


SCHEMA = {
    "type": "object",
    "$defs": {"State": {"type": "string", "enum": ["OPEN", "SHUT"], "description": "as in the tracker"}},
    "properties": {
        "state": {"$ref": "#/$defs/State", "default": "OPEN"},
        "sort": {"anyOf": [{"enum": ["UP", "DOWN"]}, {"type": "null"}]},
        "fields": {"type": "array", "items": {"enum": ["ID", "TOTAL"]}},
    },
}
TOOLS = {"find": find, "pulls": ptcc.Tool(lambda **_: 1, Signature.from_json_schema(input=SCHEMA))}
FACTS = [
    'order "newest"|"oldest"?', "priority 1|2?", "owner :int|:string?", '{tags ["bug"|"idea"]?}',
    'order: default "newest"', "only.tags: any of these", "page.size: default 25",
    "limit: rows at most; minimum 1; default 10", "cents (in the result): the price",
    'state "OPEN"|"SHUT"?', 'sort "UP"|"DOWN"?', 'fields ["ID"|"TOTAL"]?',
    'state: default "OPEN"; as in the tracker',
]  # fmt: skip


def doc(limits=None):
    return "\n".join(ptcc.run("(doc tool/find) (doc tool/pulls)", tools=TOOLS, limits=limits).prints)


@pytest.mark.parametrize(
    "text",
    [
        lambda: ptcc.CodeMode(TOOLS).description,
        lambda: ptcc.SubAgent("Go", tools=TOOLS).preview_prompt().system,
        doc,
        lambda: doc(ptcc.Limits(isolation="process")),
    ],
    ids=["description", "agent", "doc", "doc in a worker"],
)
def test_the_model_is_told(text):
    told = text()
    assert [fact for fact in FACTS if fact not in told] == []
    assert "correct-horse" not in told


def test_native_tools_and_answers_have_them_too():
    class Answer(BaseModel):
        verdict: Literal["pass", "hold"] = Field(description="hold if in doubt")

    preview = ptcc.SubAgent("Go", tools=TOOLS, signature=Answer, output="text").preview_prompt()
    order = preview.tools[0]["parameters"]["properties"]["order"]
    assert (order["anyOf"][0]["enum"], order["description"]) == (["newest", "oldest"], 'default "newest"')
    assert preview.schema["properties"]["verdict"]["enum"] == ["pass", "hold"]
    assert "hold if in doubt" in preview.system


def test_an_answer_that_is_one_choice_stays_plain_text():
    agent = ptcc.SubAgent("Go", signature=Literal["1", "2"], output="text")
    assert "no quotes: 1, 2" in agent.preview_prompt().system
    assert agent.run(llm=ptcc.ScriptedLLM("2")).value == "2"


@pytest.mark.parametrize(
    "call",
    [
        '(tool/find {:order "Newest"})',
        "(tool/find {:order :new})",
        "(tool/find {:priority 3})",
        '(tool/find {:only {:tags ["bug" "bgu"]}})',
        '(map #(when (odd? %) (tool/pulls {:state "open"})) data/xs)',
    ],
)
def test_a_wrong_choice_is_refused_before_any_tool_runs(call):
    step = ptcc.run(f"(tool/find {{}}) {call}", {"xs": [1]}, TOOLS)
    assert (step.fail.reason, step.tool_calls) == ("validation_error", [])
    assert "|" in step.fail.message


def test_a_computed_choice_is_checked_at_the_call():
    source = "(tool/pulls {:state data/state})"
    assert ptcc.run(source, {"state": "SHUT"}, TOOLS).ok
    assert 'expected "OPEN"|"SHUT"' in ptcc.run(source, {"state": "shut"}, TOOLS).fail.message


def test_what_was_taken_before_still_is():
    def switch(to: Lenient, priority: Priority):
        return [to.name, priority.name]

    assert ptcc.run('(tool/switch {:to "ON!" :priority "2"})', tools={"switch": switch}).value == [
        "ON",
        "HIGH",
    ]
    guarded = '(let [order "any"] (when (= data/n 0) (tool/find {:order order})))'
    assert ptcc.run(guarded, {"n": 1}, TOOLS).ok


@pytest.mark.parametrize(
    ("text", "fitting", "unfit"),
    [
        ('"a"|"b"', ["a"], ["c", None, 1]),
        ("1|2?", [2, None], [True, "1", 3]),
        ("true|0", [True, 0], [1, False]),
        ('"all"|[:int]', ["all", [1]], ["some", ["x"]]),
        ("{a :int}!|:string", [{"a": 1}, "x"], [{"a": 1, "b": 2}, 1]),
    ],
)
def test_choices_as_text(text, fitting, unfit):
    signature = Signature.parse(text)
    assert str(signature) == text
    assert Signature.from_json_schema(signature.to_json_schema()) == signature
    program = pickle.loads(pickle.dumps(ptcc.compile("data/x", signature)))
    assert [program.run({"x": value}).value for value in fitting] == fitting
    assert [program.run({"x": value}).fail.reason for value in unfit] == ["validation_error"] * len(unfit)


def test_choices_leave_the_key_of_a_compiled_agent_as_it_was(tmp_path):
    def agent(signature):
        return ptcc.SubAgent("Go", tools={"find": ptcc.Tool(lambda order: order, signature)})

    llm = ptcc.ScriptedLLM('(tool/find {:order "a"})')
    agent("(order :string) -> :any").compile(llm=llm, cache_dir=tmp_path)
    assert agent('(order "a"|"b") -> :any').compile(llm=llm, cache_dir=tmp_path)() == "a"
    assert len(list(tmp_path.iterdir())) == 1
