import re
from dataclasses import dataclass
from importlib.resources import files
from itertools import count

import pytest

import ptcc
from ptcc import LanguageSpec, ScriptedLLM, SubAgent
from ptcc.agent import Profile

PAGES = {
    page.name: page.read_text("utf-8").strip() for page in (files("ptcc.codemode") / "prompts").iterdir()
}
BOOKS = [{"title": "Tides", "pages": 320}, {"title": "Moss", "pages": 480}, {"title": "Kites", "pages": 100}]


def pages(*names):
    return "\n\n".join(PAGES[f"{name}.md"] for name in names)


def system(**options):
    return SubAgent("Go", **options).preview_prompt().system


@pytest.mark.parametrize("name", sorted(name for name, text in PAGES.items() if "```" in text))
def test_every_example_gives_what_it_says(name):
    loans = count(1)
    tools = {
        "get-author": lambda id: {"name": {7: "Ada", 8: "Bo"}[id]},
        "lend": lambda title, to: {"loan": next(loans)},
    }
    session = ptcc.Session(tools, context={"books": BOOKS})
    examples = [
        example
        for block in re.findall(r"```clojure\n(.*?)```", PAGES[name], re.DOTALL)
        for example in re.split(r"\n(?=\()", block.strip())
    ]
    assert examples
    for example in examples:
        source, _, expected = example.partition(" ;=> ")
        step = session.eval(source)
        assert (step.fail and step.fail.reason) == ("failed" if expected == "failed" else None), example
        if step.ok and expected:
            assert repr(step.value) == repr(ptcc.run(expected).unwrap()), example


def test_inline_examples_compile():
    examples = re.findall(r"`(\(.*?\))`", "\n".join(PAGES.values()))
    assert len(examples) >= 3
    assert [ptcc.check(example) for example in examples] == [[]] * len(examples)


def test_what_the_specs_are_made_of():
    assert LanguageSpec.get("single_shot") == pages("reference", "single_shot")
    assert LanguageSpec.get("explicit_return") == pages("reference", "multi_turn", "explicit_return")
    assert LanguageSpec.get("explicit_journal") == pages(
        "reference", "multi_turn", "explicit_return", "journal"
    )
    with pytest.raises(ValueError, match="single_shot"):
        LanguageSpec.get("nope")


@pytest.mark.parametrize(
    ("options", "spec"),
    [
        ({"max_turns": 1}, "single_shot"),
        ({"max_turns": 1, "journaling": True}, "single_shot"),
        ({"journaling": True}, "explicit_journal"),
        ({}, "explicit_return"),
        ({"plan": ["a"]}, "explicit_return"),
        ({"system_prompt": {"language_spec": "explicit_journal"}}, "explicit_journal"),
    ],
)
def test_which_spec_is_chosen(options, spec):
    written = system(**options)
    assert LanguageSpec.get(spec) in written
    assert (pages("journal") in written) == (spec == "explicit_journal")


@pytest.mark.parametrize(
    ("profile", "parts"),
    [
        (("profile", "explicit_return"), "reference multi_turn explicit_return"),
        (("profile", "single_shot", {"reference": "none"}), "single_shot"),
        (("profile", "explicit_return", {"journal": True}), "reference multi_turn explicit_return journal"),
        (Profile("explicit_return", reference="none"), "multi_turn explicit_return"),
        (
            {"behavior": "explicit_return", "reference": None, "journal": True},
            "multi_turn explicit_return journal",
        ),
    ],
)
def test_profiles(profile, parts):
    assert LanguageSpec.resolve_profile(profile) == pages(*parts.split())
    written = system(system_prompt={"language_spec": profile})
    assert pages(*parts.split()) in written
    assert (pages("reference") in written) == ("reference" in parts)


@pytest.mark.parametrize(
    ("behavior", "options"),
    [("single_shot", {"journal": True}), ("chatty", {}), ("single_shot", {"reference": "half"}), (3, {}),
     ("single_shot", {"colour": 1})],
)  # fmt: skip
def test_bad_profiles(behavior, options):
    with pytest.raises(ValueError):
        LanguageSpec.resolve_profile(behavior, **options)


def test_parts():
    addition = LanguageSpec.get("single_shot") + "\n\nLoans last two weeks."
    parts = {"prefix": "FIRST", "suffix": "LAST", "language_spec": addition, "output_format": "IN BRACKETS"}
    written = system(system_prompt=parts)
    assert written.startswith("FIRST") and written.endswith("IN BRACKETS\n\nLAST")
    assert addition in written
    assert pages("format_content") not in written and pages("multi_turn") not in written


def test_a_function_or_a_whole_string():
    assert system(system_prompt=lambda written: f"FIRST\n{written}") == f"FIRST\n{system()}"
    preview = SubAgent("Go", system_prompt="Mine.", tools={"t": print}, signature=":int").preview_prompt()
    assert preview.system == "Mine."
    assert "tool/t" in preview.user and ":int" in preview.user


def test_thinking_and_the_limit():
    assert pages("format_thinking") in system(thinking=True) and "<thinking>" not in system()
    assert len(system(prompt_limit={"max_chars": 300})) == 300


def test_a_language_spec_function_is_asked_before_each_turn():
    seen = []

    def spec(context):
        seen.append((context.turn, context.model, dict(context.memory), len(context.messages)))
        if context.model == "large" and context.turn > 1:
            return LanguageSpec.resolve_profile("explicit_return", reference="none")
        return LanguageSpec.get("explicit_return")

    llm = ScriptedLLM("(def a 1)", "(return a)")
    SubAgent.run("Go", system_prompt={"language_spec": spec}, llm="large", llm_registry={"large": llm})
    assert seen == [(1, "large", {}, 1), (2, "large", {"a": 1}, 3)]
    assert [pages("reference") in request.system for request in llm.requests] == [True, False]


def test_the_preview_is_the_first_request_and_the_system_prompt_never_changes():
    agent = SubAgent("Mail for {{user}}", journaling=True, max_turns=2, retry_turns=1, tools={"t": print})
    preview = agent.preview_prompt(context={"user": "kim"})
    llm = ScriptedLLM('(def a (task "a" 1))', "(oops)", "(return 1)")
    agent.run({"user": "kim"}, llm=llm)
    assert "Mail for kim" in preview.user == llm.requests[0].messages[0]["content"]
    assert {request.system for request in llm.requests} == {preview.system}
    assert agent.preview_prompt({"user": "lee"}).system == preview.system


def test_the_data_inventory_has_types_and_samples_but_not_the_data():
    rows = [{"id": n, "note": f"note-{n}" if n % 2 else None, "tags": ("a",)} for n in range(20_000)]
    context = {"rows": rows, "by_id": {f"k{n}": n for n in range(5000)}, "text": "long " * 9000}
    agent = SubAgent(
        "Read {{rows}}, {{text}} and {{rows.0.tags}}", context_descriptions={"rows": "One a sale"}
    )
    user = agent.preview_prompt(context).user
    assert "data/rows [{id :int, note :string?, tags [:string]}], 20,000 items ; One a sale" in user
    assert "data/by_id :map" in user
    assert "Read data/rows, data/text and (get-in data/rows [0 :tags])" in user
    assert "note-1" in user and "note-3" not in user and len(user) < 1500
    assert "data/by_id" in agent.preview_prompt(context, format_options={"context_in_system": True}).system


@dataclass
class Reader:
    name: str


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{#books}}{{title}}:{{pages}} {{/books}}", "Tides:320 Moss:480 Kites:100 "),
        ("{{#tags}}[{{.}}]{{/tags}}{{^none}}empty{{/none}}", "[a][0][false]empty"),
        ("{{#zero}}{{zero}}{{/zero}}{{^zero}}no{{/zero}}{{#no}}yes{{/no}}", "0"),
        ("{{tags}} {{reader}}", '["a", 0, false] {"name": "A & <B>"}'),
        ("{{reader.name}}{{reader.__class__}}{{raw.upper}}", "A & <B>"),
        ("{{raw}} {{absent}} {{user-id}}{{! aside }}", "{{zero}} {{absent}} 3"),
    ],
)
def test_templates(template, expected):
    context = {"books": BOOKS, "tags": ["a", 0, False], "none": [], "zero": 0, "no": False, "user_id": 3}
    context |= {"reader": Reader("A & <B>"), "raw": "{{zero}}"}
    assert SubAgent(template, output="text").preview_prompt(context).user == expected
