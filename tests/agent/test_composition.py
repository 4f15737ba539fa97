import asyncio
import threading

import pytest

import ptcc
from ptc_runtime.effects.tools import Toolbox
from ptcc import ScriptedLLM, SubAgent, Tool


def test_an_agent_as_a_tool(run):
    child = SubAgent("Double {{n}}", signature="(n :int) -> :int", description="Doubles.", max_turns=1)
    llm = ScriptedLLM("(def secret 1) (return (tool/double {:n 21}))", "(* 2 data/n)")
    step = run(SubAgent("Go", tools={"double": child.as_tool()}), llm=llm)
    assert step.value == 42
    assert "`tool/double`: `(n :int) -> :int`\n  Doubles." in llm.requests[0].system
    assert "Double 21" in llm.requests[1].messages[0]["content"]
    (child_step,) = step.child_steps
    assert (child_step.value, list(child_step.memory), child_step.trace_id) == (42, [], step.trace_id)


def test_a_tool_needs_a_description():
    with pytest.raises(ValueError, match="description"):
        SubAgent("Go").as_tool()


@pytest.mark.parametrize(("own", "bound", "chosen"), [("a", "b", "a"), (None, "b", "b"), (None, None, "c")])
def test_which_model_a_child_has(own, bound, chosen):
    def model(name):
        return lambda request: name if request.output == "text" else "(return (tool/child))"

    child = SubAgent("Child", output="text", llm=own).as_tool("d", llm=bound)
    registry = {name: model(name) for name in "abc"}
    assert SubAgent.run("Go", tools={"child": child}, llm="c", llm_registry=registry).value == chosen


def test_a_childs_failure_is_a_tool_error_and_the_tool_works_in_a_plain_program():
    child = SubAgent("Child", llm=lambda _: '(fail "no stock")').as_tool("d")
    step = ptcc.run("(tool/child)", tools={"child": child})
    assert step.fail.reason == "tool_error" and "no stock" in step.fail.message


def test_a_slow_child_is_not_on_its_parents_clock():
    def slow(_):
        threading.Event().wait(0.3)
        return "(+ 1 1)"

    child = SubAgent("Child", signature=":int", max_turns=1, llm=slow).as_tool("d")
    assert SubAgent.run("Go", tools={"c": child}, timeout=0.25, llm=lambda _: "(return (tool/c))").value == 2


def test_under_arun_children_overlap_on_the_callers_loop():
    async def main():
        barrier = asyncio.Barrier(3)

        async def model(_):
            await barrier.wait()
            return "(return data/n)"

        tools = {"c": SubAgent("Child", llm=model).as_tool("d")}
        return await SubAgent.arun(
            "Go", tools=tools, llm=lambda _: "(return (pmap #(tool/c {:n %}) [1 2 3]))"
        )

    assert asyncio.run(main()).value == [1, 2, 3]


def test_self_recursion_stops_at_max_depth(run):
    program = "(if (< data/n 2) 1 (* data/n (tool/again {:n (dec data/n)})))"
    agent = SubAgent("{{n}}!", signature="(n :int) -> :int", tools={"again": "self"}, max_turns=1)
    assert run(agent, {"n": 3}, llm=lambda _: program).value == 6
    assert "max_depth_exceeded" in run(agent, {"n": 4}, llm=lambda _: program).fail.message
    assert run(agent, {"n": 4}, llm=lambda _: program, max_depth=4).value == 24


def test_llm_query(run):
    program = """(return [(tool/llm-query {:prompt "Is {{the-text}} urgent?" :the-text "{{fire}}"
                                           :signature "{yes :bool}"})
                          (tool/llm-query {:prompt "Hi" :llm "other"})])"""
    llm = ScriptedLLM(program, '{"yes": true}')
    step = run(SubAgent("Go", llm_query=True, llm_registry={"other": lambda _: "Hello"}), llm=llm)
    assert step.value == [{"yes": True}, "Hello"]
    assert llm.requests[1].messages[0]["content"] == "Is {{fire}} urgent?"


@pytest.mark.parametrize(
    ("arguments", "mentions"),
    [
        (':prompt "Hi" :llm "haiku"', "`llm` must be left out"),
        (':prompt "Hi" :signature "{"', "signature"),
        (':prompt (str "{{#a}}{{#a}}" (format "%9000s" "x") "{{/a}}{{/a}}") :a (range 999)', "too large"),
    ],
)
def test_llm_query_refuses(arguments, mentions):
    step = SubAgent.run(
        "Go", llm_query=True, max_turns=1, llm=ScriptedLLM(f"(tool/llm-query {{{arguments}}})")
    )
    assert step.fail.reason == "tool_error" and mentions in step.fail.message


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ('(tool/grep {:pattern "err|warn" :text data/log})', ["ERROR b", "warn d"]),
        ('(map :line (tool/grep-n {:pattern "error" :text data/log}))', [2]),
        ('(map :match (tool/grep-n {:pattern "b|d" :text data/log :context 1}))', [False, True, False, True]),
        ('(count (tool/grep-n {:pattern "x" :text (apply str (repeat 150 "x\\n"))}))', 100),
        ('(try (tool/grep {:pattern "(" :text "a"}) (catch Exception e :refused))', "refused"),
    ],
)
def test_grep(program, expected):
    agent = SubAgent("Go", builtin_tools=["grep"], max_turns=1)
    assert agent.run({"log": "a\nERROR b\nc\nwarn d"}, llm=lambda _: program).value == expected


@pytest.mark.parametrize("is_async", [False, True])
def test_a_cached_tool_spans_turns_and_runs_and_keeps_no_failure(run, is_async):
    calls = []

    def price(n):
        calls.append(n)
        return 10 // (len(calls) - 1)

    async def price_later(n):
        return price(n)

    agent = SubAgent("Go", tools={"price": Tool(price_later if is_async else price, cache=True)})
    llm = ScriptedLLM("(tool/price {:n 1})", "(tool/price {:n 1})", "(return (tool/price {:n 1.0}))")
    step = run(agent, llm=llm)
    assert (step.value, calls, len(step.tool_calls)) == (10, [1, 1], 3)
    again = {"llm": lambda _: "(return (tool/price {:n 1}))"}
    assert (run(agent, tool_cache=step.tool_cache, **again).value, run(agent, **again).value) == (10, 5)


def test_a_cached_child_is_asked_once():
    child = SubAgent("Child", llm=ScriptedLLM("(return 5)")).as_tool("d", cache=True)
    assert SubAgent.run("Go", tools={"c": child}, llm=ScriptedLLM("(tool/c)", "(return (tool/c))")).value == 5


def test_a_step_is_the_next_agents_context():
    first = SubAgent.run("Go", field_descriptions={"n": "in cents"}, llm=lambda _: "(return {:n 4})")
    llm = ScriptedLLM("(return (inc data/n))")
    second = SubAgent.run("Go", first, llm=llm)
    assert second.value == 5
    assert "in cents" in llm.requests[0].messages[0]["content"]
    assert SubAgent.run("Go", second, llm=llm).fail.reason == "chain_error"
    assert SubAgent.run("Go", ptcc.run("(fail 1)"), llm=llm).fail.reason == "chained_failure"


class Servers:
    """All that an agent needs of `ptcc.Upstreams`."""

    def _toolbox(self):
        return Toolbox({"call": Tool(lambda args: args["tool"], description="Calls crm."), "crm/find": print})


def test_a_runtimes_tools_can_be_called_and_are_not_all_listed():
    llm = ScriptedLLM('(return (tool/call {:tool "find"}))', "Done.")
    agent = SubAgent("Go", runtime=Servers(), llm=llm)
    assert (agent.run().value, agent.run(output="text").value) == ("find", "Done.")
    assert "Calls crm." in llm.requests[0].system and "crm/find" not in llm.requests[0].system
    assert [tool["name"] for tool in llm.requests[1].tools] == ["call"]
