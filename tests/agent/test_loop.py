import asyncio
import pickle
import threading

import pydantic
import pytest

import ptcc
from ptcc import LLMError, LLMResponse, ScriptedLLM, SubAgent

PRODUCTS = [{"name": "Lamp", "price": 40.0}, {"name": "Desk", "price": 310.5}]


def told(llm, turn):
    """The last message of that turn's request."""
    return llm.requests[turn - 1].messages[-1]["content"]


def test_a_prompt_alone_runs_and_the_program_gives_the_answer():
    llm = ScriptedLLM('```clojure\n(return (count (filter #(= % "s") "assess")))\n```')
    step = SubAgent.run("How many times is s in assess?", llm="small", llm_registry={"small": llm})
    assert (step.ok, step.value, step.fail) == (True, 4, None)
    assert isinstance(step, ptcc.Step)


def test_tools_and_a_typed_result_with_string_keys(run):
    llm = ScriptedLLM("(return (max-by :price (tool/list-products)))")
    tools = {"list_products": lambda _args: PRODUCTS}
    step = run(SubAgent("Dearest?", signature="{name :string, price :float}", tools=tools), llm=llm)
    assert step.value == {"name": "Desk", "price": 310.5}
    assert [call.name for call in step.tool_calls] == ["list_products"]
    assert llm.requests[0].tools == []


def test_the_result_can_be_a_model():
    class Product(pydantic.BaseModel):
        name: str

    step = SubAgent.run("Go", signature=Product, llm=ScriptedLLM('(return {:name "Desk"})'))
    assert step.value == Product(name="Desk")


def test_a_prose_answer_is_not_an_answer_and_python_is_not_run():
    assert SubAgent.run("Go", max_turns=1, llm=ScriptedLLM("It is 3.")).fail.reason == "no_code_found"
    assert (
        SubAgent.run("Go", max_turns=1, llm=ScriptedLLM("```python\nx = 3\n```")).fail.reason
        == "no_code_found"
    )


@pytest.mark.parametrize("tools", [None, {"noop": lambda: None}])
@pytest.mark.parametrize(
    ("program", "value", "reason"),
    [
        ("(+ 1 2)", 3, None),
        ("(return 4)", 4, None),
        ('(fail "no")', None, "failed"),
        ('(str "a")', None, "validation_error"),
        ("(identity data/text)", None, "validation_error"),
        ("(+ 1", None, "parse_error"),
    ],
)
def test_single_shot(tools, program, value, reason):
    agent = SubAgent("Go", signature=":int", max_turns=1, tools=tools)
    step = agent.run({"text": "a"}, llm=ScriptedLLM(program))
    assert (step.value, step.fail and step.fail.reason) == (value, reason)


def test_without_return_the_turns_run_out_after_a_warning():
    llm = ScriptedLLM(["(+ 1 2)"] * 3)
    step = SubAgent.run("Go", max_turns=3, llm=llm, tools={"noop": lambda: None})
    assert step.fail.reason == "max_turns_exceeded"
    assert ["last turn" in told(llm, turn) for turn in (1, 2, 3)] == [False, False, True]
    assert [request.tool_names for request in llm.requests] == [["noop"], ["noop"], []]


def test_the_latest_value_stands_in_if_it_fits_the_signature():
    step = SubAgent.run(
        "Go", signature=":int", max_turns=3, llm=ScriptedLLM("(+ 1 1)", "(+ 1 2)", "(def x 1)")
    )
    assert (step.value, step.usage.fallback_used) == (3, True)
    step = SubAgent.run("Go", signature=":string", max_turns=2, llm=ScriptedLLM("(+ 1 2)", "(def x 1)"))
    assert step.fail.reason == "max_turns_exceeded"


def test_explicit_completion_demands_return():
    llm = ScriptedLLM("(+ 1 2)")
    step = SubAgent.run("Go", signature=":int", max_turns=1, completion_mode="explicit", llm=llm)
    assert step.fail.reason == "must_return_missing"
    assert ptcc.LanguageSpec.get("explicit_return") in llm.requests[0].system


def test_retry_turns_follow_the_work_turns():
    agent = SubAgent("Go", signature=":int", max_turns=1, retry_turns=2)
    step = agent.run(llm=ScriptedLLM('(return "a")', "(oops)", "(+ 1 1)"))
    assert (step.value, [turn.phase for turn in step.turns]) == (2, ["must_return", "retry", "retry"])
    step = agent.run(llm=ScriptedLLM(['(return "a")'] * 3))
    assert (step.fail.reason, step.fail.details["last"].reason) == ("budget_exhausted", "validation_error")


def test_fail_ends_the_run_at_once():
    step = SubAgent.run("Go", llm=ScriptedLLM("(fail {:reason :absent})"))
    assert (step.fail.reason, step.fail.details["value"]) == ("failed", {"reason": "absent"})
    with pytest.raises(ptcc.ProgramError):
        step.unwrap()


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_memory_lasts_and_a_failed_turn_is_rolled_back(isolation):
    llm = ScriptedLLM(
        "(def n 1) (defn up [x] (+ x n)) 7",
        "(def n 50) (def gone 1) (tool/boom)",
        "(return [(up 1) *1 (:reason data/fail) (:work-turns (budget/remaining))])",
    )
    step = SubAgent.run("Go", tools={"boom": lambda: 1 / 0}, llm=llm, limits=ptcc.Limits(isolation=isolation))
    assert step.value == [2, 7, "tool_error", 2]
    assert set(step.memory) == {"n", "up"}
    assert [turn.ok for turn in step.turns] == [True, False, True]


def test_a_return_that_turns_out_wrong_keeps_its_definitions():
    llm = ScriptedLLM("(def got (tool/get)) (return got)", "(return (parse-long got))")
    step = SubAgent.run("Go", signature=":int", tools={"get": lambda: "12"}, llm=llm)
    assert (step.value, step.turns[0].fail.reason) == (12, "return_validation_failed")
    assert "expected :int" in told(llm, 2)


@pytest.mark.parametrize(
    "program", ["(tool/send) (cuont [1])", '(tool/send) (return "a")', '(tool/send) (tool/get {:id "x"})']
)
def test_diagnostics_come_before_any_tool_runs(program):
    sent = []
    tools = {"send": lambda: sent.append(1), "get": (lambda id: id, "(id :int) -> :int")}
    llm = ScriptedLLM(program, "(return 1)")
    assert SubAgent.run("Go", signature=":int", tools=tools, llm=llm).value == 1
    assert sent == []
    assert "none of it ran" in told(llm, 2)


def test_only_returns_are_held_to_the_signature_and_warnings_ride_along():
    llm = ScriptedLLM('(println data/ordrs) "looked"', "(return 1)")
    step = SubAgent.run("Go", {"orders": []}, signature=":int", llm=llm)
    assert step.turns[0].ok
    assert [warning.code for warning in step.turns[0].warnings] == ["missing_input"]
    assert "orders" in told(llm, 2)


def test_bad_inputs_cost_no_model_call():
    llm = ScriptedLLM()
    step = SubAgent.run("Go", {"n": "x"}, signature="(n :int) -> :int", llm=llm)
    assert (step.fail.reason, llm.requests) == ("validation_error", [])


@pytest.mark.parametrize(
    ("program", "limit", "reason"),
    [
        ("(loop [] (recur))", {"timeout": 0.05}, "timeout"),
        ("(mapv str (range 200000))", {"max_heap": 100_000}, "memory_exceeded"),
    ],
)
def test_a_runaway_program_is_stopped_and_fed_back(program, limit, reason):
    step = SubAgent.run("Go", llm=ScriptedLLM(program, "(return 1)"), **limit)
    assert step.turns[0].fail.reason == reason
    assert reason in step.turns[0].feedback


def test_max_tool_calls_is_for_each_program():
    llm = ScriptedLLM("(tool/t) (tool/t)", "(return (tool/t))")
    step = SubAgent.run("Go", tools={"t": lambda: 1}, max_tool_calls=1, llm=llm)
    assert (step.value, step.turns[0].fail.reason) == (1, "tool_call_limit_exceeded")


@pytest.mark.parametrize(("strategy", "value"), [("strict", None), ("rollback", 1)])
def test_memory_limit(strategy, value):
    llm = ScriptedLLM("(def a 1)", "(def big (vec (range 5000)))", "(return a)")
    step = SubAgent.run("Go", llm=llm, memory_limit=2000, memory_strategy=strategy)
    assert (step.value, step.turns[1].fail.reason, list(step.memory)) == (
        value,
        "memory_limit_exceeded",
        ["a"],
    )


def test_the_model_is_needed_and_the_runs_wins():
    agent = SubAgent("Go", llm=lambda _: "(return 1)")
    assert (agent.run().value, agent.run(llm=lambda _: "(return 2)").value, agent.run(llm=None).value) == (
        1,
        2,
        1,
    )
    assert SubAgent("Go").run().fail.reason == "llm_required"


@pytest.mark.parametrize("cache", [False, True])
def test_a_name_outside_the_registry_fails_as_a_value(cache):
    step = SubAgent.run("Go", llm="mine", cache=cache)
    assert (step.fail.reason, step.fail.details["cause"]) == ("llm_error", "unknown_model")


def test_a_models_exception_is_a_value_and_retry_can_be_set_on_the_agent(run):
    assert run(SubAgent("Go"), llm=ScriptedLLM(OSError("down"))).fail.reason == "llm_error"
    agent = SubAgent("Go", llm_retry={"max_attempts": 2, "base_delay": 0})
    assert run(agent, llm=ScriptedLLM(LLMError("rate_limit", "slow down"), "(return 1)")).value == 1


def test_empty_and_cut_off_replies_cost_a_turn_and_are_named():
    cut_off = LLMResponse("(tool/send) (ret", stop_reason="length", output_tokens=9)
    llm = ScriptedLLM("", cut_off, "(return 1)")
    step = SubAgent.run("Go", llm=llm)
    assert (step.value, step.usage.output_tokens) == (1, 9)
    assert "empty" in told(llm, 2) and "cut off" in told(llm, 3)
    assert all(message["content"] for message in llm.requests[-1].messages)
    assert SubAgent.run("Go", max_turns=2, llm=lambda _: "").fail.reason == "empty_response"


def test_the_record_of_a_run(run):
    chunks = []
    llm = ScriptedLLM(
        LLMResponse('Look first.\n```clojure\n(println "hi")\n```', input_tokens=10, output_tokens=2),
        LLMResponse("(return 1)", input_tokens=20, output_tokens=3),
    )
    step = run(SubAgent("Go", name="n"), llm=llm, collect_messages=True, on_chunk=chunks.append)
    assert [message["role"] for message in step.messages] == ["system", *["user", "assistant"] * 2]
    assert step.messages[2]["content"] == '```clojure\n(println "hi")\n```'
    assert [turn.program for turn in step.turns] == ['(println "hi")', "(return 1)"]
    assert "".join(chunks) == "".join(turn.response for turn in step.turns)
    assert (step.prints, step.usage.turns, step.usage.total_tokens) == (["hi"], 2, 35)
    copy = pickle.loads(pickle.dumps(step))
    assert (copy.value, copy.name, copy.usage, copy.turns[0].prints) == (1, "n", step.usage, ["hi"])


def test_records_that_are_not_asked_for():
    step = SubAgent.run("Go", llm=ScriptedLLM("(return 1)"), trace=False)
    assert (step.messages, step.turns, step.usage.turns) == (None, [], 1)


def test_debug_prints_a_trace(capsys):
    SubAgent.run("Go", llm=ScriptedLLM("(return (tool/peek))"), tools={"peek": lambda: 1}, debug=True)
    assert "(return (tool/peek))" in capsys.readouterr().err


def test_sync_run_inside_an_event_loop_calls_tools_on_the_callers_thread():
    async def model(_):
        await asyncio.sleep(0)
        return "(return [(tool/thread) (tool/later)])"

    async def later():
        return 2

    async def main():
        return SubAgent.run("Go", llm=model, tools={"thread": lambda: threading.get_ident(), "later": later})

    assert asyncio.run(main()).value == [threading.get_ident(), 2]


def test_aruns_overlap_and_can_be_cancelled():
    async def main():
        barrier, never = asyncio.Barrier(3), asyncio.Event()

        async def meet():
            await barrier.wait()

        async def hang():
            await barrier.wait()
            await never.wait()

        agent = SubAgent("Go", llm=lambda _: "(tool/t) (return data/n)")
        hanging = asyncio.create_task(agent.arun({"n": 0}, tools={"t": hang}))
        steps = await asyncio.gather(*(agent.arun({"n": n}, tools={"t": meet}) for n in (1, 2)))
        hanging.cancel()
        with pytest.raises(asyncio.CancelledError):
            await hanging
        return [step.value for step in steps]

    assert asyncio.run(main()) == [1, 2]


def test_the_guard_sees_each_turn_that_would_be_followed():
    llm = ScriptedLLM("(+ 1 1)", "(+ 1 2)", "(return 0)")
    step = SubAgent.run("Go", llm=llm, continuation_guard=lambda turn: "stop" if turn.value == 3 else None)
    assert (step.fail.reason, llm.remaining) == ("stopped", 1)


def test_a_prelude_is_listed_called_and_keeps_its_tools_private():
    prelude = '(ns shop "The shop.") (defn stock "Units in stock." [] (tool/count-units))'
    tools = {"count-units": ptcc.Tool(lambda: 4, private=True), "boom": lambda: 1 / 0}
    llm = ScriptedLLM("(shop/stock) (tool/boom)", "(return (shop/stock))")
    assert SubAgent.run("Go", prelude=prelude, tools=tools, llm=llm).value == 4
    assert "shop/stock" in llm.requests[0].system
    assert "count-units" not in llm.requests[0].system + told(llm, 2)
    assert (
        SubAgent.run("Go", runtime_prelude=prelude, llm=ScriptedLLM()).fail.reason == "prelude_attach_failed"
    )
