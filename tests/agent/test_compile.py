import asyncio
import json
import pickle
import runpy
import shutil
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path

import pytest

import ptcc
from ptcc import ScriptedLLM, SubAgent

SIGNATURE = "(rows [{qty :int}], least :int) -> :int"
PROGRAM = "(count (filter #(>= (:qty %) data/least) data/rows))"
SAMPLE = {"rows": [{"qty": 1}, {"qty": 5}], "least": 4321}
AGENT = SubAgent("Count the {{rows}} with at least {{least}}", signature=SIGNATURE, max_turns=1)
FIXTURE = Path(__file__).parent / "fixtures" / "compile_cache_1"


def cached(directory, llm, agent=AGENT, name="writer"):
    return agent.compile(llm=name, llm_registry={name: llm}, sample=SAMPLE, cache_dir=directory)


def test_the_program_is_written_once_and_validates_its_calls():
    llm = ScriptedLLM(ptcc.LLMResponse(PROGRAM, output_tokens=7))
    compiled = AGENT.compile(llm=llm, sample=SAMPLE)
    assert "with at least data/least" in llm.requests[0].messages[0]["content"]
    assert isinstance(compiled, ptcc.Program)
    assert (compiled.source, compiled.llm_required, compiled.metadata["tokens_used"]) == (PROGRAM, False, 7)
    assert compiled(rows=[{"qty": 3}, {"qty": 9}], least=3) == 2
    assert asyncio.run(compiled.arun({"rows": [], "least": 0})).value == 0
    assert compiled.run({"rows": [{"qty": "3"}], "least": 3}).fail.reason == "validation_error"


def test_the_result_is_validated_and_rounded():
    agent = SubAgent("Go", signature="(x :any) -> :float", float_precision=1)
    compiled = asyncio.run(agent.acompile(lambda _: "(return data/x)", {"x": 1.5}))
    assert (compiled(x=1.26), compiled.run({"x": "a"}).fail.reason) == (1.3, "validation_error")


@pytest.mark.parametrize(
    ("attempt", "mentions"),
    [
        ("(cuont data/rows)", "cuont"),
        ("(str data/least)", "must be `:int`"),
        ("(count data/rwos)", "warning"),
        ("(def n 1) (quot n (- (count data/rows) 2))", "zero"),
        ('(fail "unsure")', "unsure"),
    ],
)
def test_a_fault_or_a_warning_is_mended(attempt, mentions):
    llm = ScriptedLLM(attempt, PROGRAM)
    assert AGENT.compile(llm=llm, sample=SAMPLE).metadata["turns"] == 2
    assert mentions in llm.requests[1].messages[-1]["content"]


def test_attempts_share_no_definitions_and_the_last_fault_is_raised():
    llm = ScriptedLLM("(def n (tool/t)) n", "(+ n 1)", "(+ n 2)")
    with pytest.raises(ptcc.ProgramError) as raised:
        AGENT.compile(llm=llm, tools={"t": lambda: "text"})
    assert (raised.value.reason, len(raised.value.step.turns)) == ("unbound_var", 3)


def test_the_trial_calls_the_real_tools_on_a_sample_filled_in_by_type():
    seen = []
    agent = SubAgent(
        "Go", signature="(who {name :string}, n :int) -> :any", tools={"t": lambda **a: seen.append(a)}
    )
    agent.compile(llm=lambda _: "(tool/t {:name (:name data/who) :n data/n})", sample={"n": 9})
    assert seen == [{"name": "text", "n": 9}]


@pytest.mark.parametrize(
    ("agent", "mentions"),
    [
        (SubAgent("Go", output="text", llm=print), "ptc_lisp"),
        (SubAgent("Go"), "needs a model"),
        (SubAgent("{{#rows}}{{.}}{{/rows}}", llm=print), "section"),
        (SubAgent("{{rows}}", llm=print), "sample="),
    ],
)
def test_misuse(agent, mentions):
    with pytest.raises(ValueError, match=mentions):
        agent.compile()


def test_child_agents_still_call_a_model():
    child = SubAgent("Sum up {{text}}", output="text", description="d")
    llm = ScriptedLLM("(tool/child {:text data/text})", "trial", "later")
    compiled = SubAgent("Go", tools={"child": child}).compile(llm=llm, sample={"text": "a"})
    assert (compiled.llm_required, compiled(text="b")) == (True, "later")
    assert asyncio.run(compiled.arun({"text": "b"}, llm=lambda _: "other")).value == "other"


def test_save(tmp_path):
    def rate(code: str) -> float:
        return 2.0

    agent = SubAgent("Go", signature="(n :int) -> :float", tools={"rate": rate, "spare": lambda **_: 1})
    compiled = agent.compile(llm=lambda _: ';; signature: :string\n(* data/n (tool/rate {:code "a"}))')
    module = runpy.run_path(str(compiled.save(tmp_path / "priced.py")))
    assert module["run"]({"n": 4}, {"rate": rate}).value == 8.0
    assert module["run"]({"n": "4"}, {"rate": rate}).fail.reason == "validation_error"
    assert (
        ptcc.run(compiled.save(tmp_path / "priced.lisp").read_text(), {"n": 1}, {"rate": rate}).value == 2.0
    )
    (own := tmp_path / "own.py").write_text("mine")
    with pytest.raises(FileExistsError):
        compiled.save(own)
    assert own.read_text() == "mine"


def test_save_with_a_prelude(tmp_path):
    agent = SubAgent("Go", signature="(n :int) -> :int", prelude="(ns m) (defn twice [x] (* 2 x))")
    path = agent.compile(llm=lambda _: "(m/twice data/n)").save(tmp_path / "doubled.py")
    assert runpy.run_path(str(path))["main"](n=4) == 8


def test_the_cache_spares_the_model_until_its_key_changes(tmp_path):
    cached(tmp_path, ScriptedLLM(PROGRAM))
    assert cached(tmp_path, ScriptedLLM())(**SAMPLE) == 0
    changes = [{"prompt": "Count"}, {"signature": SIGNATURE + "?"}, {"tools": {"t": print}}]
    for change in changes:
        cached(tmp_path, ScriptedLLM(PROGRAM), AGENT.replace(**change))
    cached(tmp_path, ScriptedLLM(PROGRAM), name="other")
    assert len(list(tmp_path.iterdir())) == 5


@pytest.mark.parametrize(
    "damage", [lambda text: text[:40], lambda _: "", lambda _: "[1]", lambda text: text.replace(">=", "<=")]
)
def test_a_damaged_entry_is_rebuilt(tmp_path, damage):
    cached(tmp_path, ScriptedLLM(PROGRAM))
    (entry,) = tmp_path.iterdir()
    entry.write_text(damage(entry.read_text()))
    assert cached(tmp_path, llm := ScriptedLLM(PROGRAM)).source == PROGRAM
    assert llm.remaining == 0
    assert cached(tmp_path, ScriptedLLM()).source == PROGRAM


def test_format_1_is_read_and_a_newer_one_refused(tmp_path):
    directory = shutil.copytree(FIXTURE, tmp_path / "cache")
    assert cached(directory, ScriptedLLM()).source == PROGRAM
    (entry,) = directory.iterdir()
    entry.write_text(json.dumps({"format": 2}))
    with pytest.raises(ValueError, match="newer"):
        cached(directory, ScriptedLLM())


def test_without_a_signature_the_samples_names_are_part_of_the_key(tmp_path):
    llm = ScriptedLLM("(inc data/a)", "(inc data/b)")
    for sample in ({"a": 1}, {"a": 2}, {"b": 3}):
        compiled = SubAgent("Add one").compile(llm, sample, tmp_path)
        assert compiled(**sample) == sum(sample.values()) + 1


def third():
    return 1 / 3


@dataclass
class Share:
    part: float


def test_rounding_reaches_a_result_of_a_python_type():
    compiled = SubAgent("Go", signature=Share, float_precision=2).compile(lambda _: "{:part (/ 1 3)}")
    assert compiled() == Share(0.33)


@pytest.mark.parametrize("how", ["saved", "pickled"])
def test_limits_and_rounding_travel_with_the_program(tmp_path, how):
    limits = ptcc.Limits(max_tool_calls=1, wall_timeout=float("inf"))
    tools = {"third": third}
    agent = SubAgent("Go", signature="(n :int) -> [:float]", tools=tools, limits=limits, float_precision=0)
    compiled = agent.compile(lambda _: "(for [_ (range data/n)] (+ 2 (tool/third)))")
    if how == "saved":
        run = runpy.run_path(str(compiled.save(tmp_path / "thirds.py")))["run"]
    else:
        run = pickle.loads(pickle.dumps(compiled)).run
    assert run({"n": 1}, tools).value == [2.0]
    assert run({"n": 2}, tools).fail.reason == "tool_call_limit_exceeded"
    assert run({"n": 2}, tools, ptcc.Limits()).value == [2.0, 2.0]


def test_a_schema_holds_for_every_later_call_and_is_part_of_the_key(tmp_path):
    llm = ScriptedLLM("data/n", "(inc data/n)")
    first, second = (
        SubAgent("Go", schema={"type": "integer", "maximum": most}).compile(llm, {"n": 1}, tmp_path)
        for most in (5, 9)
    )
    assert (first(n=5), first.run({"n": 6}).fail.reason, second(n=6)) == (5, "validation_error", 7)


@dataclass
class Client:
    model: str

    def ask(self, request):
        return f'(str "{self.model}")'


@pytest.mark.parametrize(
    "named", [lambda name: partial(lambda model, _: f'(str "{model}")', name), lambda name: Client(name).ask]
)
def test_functions_of_one_name_are_told_apart_by_their_model(tmp_path, named):
    names = ["small", "large", "small"]
    assert [SubAgent("Go").compile(named(name), None, tmp_path)() for name in names] == names
    assert len(list(tmp_path.iterdir())) == 2


def test_a_cache_that_cannot_be_written_does_not_lose_the_program(tmp_path, caplog):
    cached(tmp_path, ScriptedLLM(PROGRAM))
    (entry,) = tmp_path.iterdir()
    entry.unlink()
    entry.mkdir()
    assert cached(tmp_path, ScriptedLLM(PROGRAM)).source == PROGRAM
    assert "not cached" in caplog.text


def test_a_compiled_agent_is_a_typed_tool():
    double = SubAgent("Doubles a number", signature="(the_n :int) -> :int").compile(
        lambda _: "(* 2 data/the-n)"
    )
    llm = ScriptedLLM("(return (tool/double {:the-n 4}))")
    assert SubAgent.run("Go", tools={"double": double}, llm=llm).value == 8
    assert "`(the_n :int) -> :int`\n  Doubles a number" in llm.requests[0].system


def test_a_program_that_is_one_bare_input():
    assert SubAgent("Go").compile(lambda _: "data/n", {"n": 1})(n=2) == 2


def test_a_slash_in_the_name_of_the_callers_tool_does_not_hide_it(tmp_path):
    tools, llm = {"math/third": third}, ScriptedLLM("(tool/math/third)")
    compiled = SubAgent("Go", tools=tools).compile(llm)
    assert "`tool/math/third`" in llm.requests[0].system
    assert runpy.run_path(str(compiled.save(tmp_path / "third.py")))["run"]({}, tools).value == third()


def test_the_releases_entry_for_a_tool_with_decimals_is_found():
    def convert(amount: Decimal) -> Decimal:
        return amount * 2

    agent = SubAgent("Convert 3", tools={"convert": convert}, signature="() -> :float")
    folder = FIXTURE.with_name("compile_cache_1_decimal")
    assert agent.compile(llm="writer", llm_registry={"writer": ScriptedLLM()}, cache_dir=folder)() == 6
