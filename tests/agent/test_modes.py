import asyncio
import pickle

import pytest

from ptcc import LLMResponse, LLMToolCall, ScriptedLLM, SubAgent, Tool


def lisp(program):
    return LLMToolCall("lisp_eval", {"program": program})


def get_user(user_id: int) -> dict:
    """Looks a user up."""
    return {"name": f"user{user_id}"}


def names(request):
    return [tool["name"] for tool in request.tools]


@pytest.mark.parametrize("signature", [None, ":string", "(topic :string) -> :string"])
def test_raw_text(signature):
    llm = ScriptedLLM("(not code) {1}")
    step = SubAgent.run("On {{topic}}", {"topic": "<b>"}, output="text", signature=signature, llm=llm)
    (request,) = llm.requests
    assert step.value == "(not code) {1}"
    assert (request.messages, request.schema) == ([{"role": "user", "content": "On <b>"}], None)
    assert "PTC-Lisp" not in request.system


def test_json_is_validated_and_asked_for_again(run):
    llm = ScriptedLLM("no", '{"mood": 3}', '{"mood": "glad"}')
    step = run(SubAgent("Mood?", output="text", signature="{mood :string}"), llm=llm)
    assert step.value == {"mood": "glad"}
    assert [turn.fail.reason for turn in step.turns[:2]] == ["json_parse_error", "validation_error"]
    assert llm.requests[0].schema["required"] == ["mood"]
    assert "expected :string" in step.turns[1].feedback


def test_a_schema_goes_to_the_model_as_it_is_and_types_the_answer():
    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}
    llm = ScriptedLLM("{}", '{"n": 2}')
    assert SubAgent.run("Go", output="text", schema=schema, llm=llm).value == {"n": 2}
    assert llm.requests[0].schema == schema


def test_native_tools(run):
    calls = [
        LLMToolCall("get-user", {"user_id": "7"}),
        LLMToolCall("get-user", {"id": 7}),
        LLMToolCall("hidden"),
        LLMToolCall("get-user", error="not JSON"),
        LLMToolCall("lisp_eval", {"program": "(+ 1 1)"}),
    ]
    llm = ScriptedLLM(LLMResponse(tool_calls=calls), '{"who": "user7"}')
    tools = {"get-user": get_user, "hidden": Tool(lambda: 1, private=True)}
    step = run(SubAgent("Who?", output="text", signature="{who :string}", tools=tools), llm=llm)
    assert step.value == {"who": "user7"}
    assert [call.result for call in step.tool_calls] == [{"name": "user7"}]
    (offered,) = llm.requests[0].tools
    assert (offered["description"], offered["parameters"]["required"]) == ("Looks a user up.", ["user_id"])
    _, asked, *answers = llm.requests[1].messages
    assert [answer["tool_call_id"] for answer in answers] == [call["id"] for call in asked["tool_calls"]]
    mentions = ['{"name": "user7"}', "validation_error", "unknown_tool", "not JSON", "unknown_tool"]
    assert [mention in answer["content"] for mention, answer in zip(mentions, answers)] == [True] * 5


def test_native_calls_are_limited_for_the_whole_run():
    llm = ScriptedLLM([LLMToolCall("get_user", {"user_id": 1})] * 4)
    step = SubAgent.run(
        "Go", output="text", tools={"get_user": get_user}, max_tool_calls=2, max_turns=4, llm=llm
    )
    assert (step.fail.reason, len(step.tool_calls)) == ("max_turns_exceeded", 2)
    assert step.turns[2].fail.reason == "tool_call_limit_exceeded"
    assert [request.tool_choice for request in llm.requests] == ["auto", "auto", "auto", "none"]


def test_both_transports_give_the_same_run(run):
    programs = ["(def user (tool/get-user {:user-id 1}))", "(return 1)", "(return user)"]
    agent = SubAgent("Go", signature="{name :string}", tools={"get-user": get_user})
    by_call = ScriptedLLM(list(map(lisp, programs)))
    steps = [run(agent, llm=ScriptedLLM(programs)), run(agent, llm=by_call, ptc_transport="tool_call")]
    for step in steps:
        assert (step.value, dict(step.memory)) == ({"name": "user1"}, {"user": {"name": "user1"}})
        assert [turn.ok for turn in step.turns] == [True, False, True]
    assert names(by_call.requests[0]) == ["lisp_eval"]
    assert "tool/get-user" in by_call.requests[0].system
    assert by_call.requests[1].messages[-1]["role"] == "tool"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (LLMResponse(tool_calls=[lisp("(tool/t)"), lisp("(tool/t)")]), "multiple_tool_calls"),
        (LLMToolCall("t"), "unknown_tool"),
        (LLMToolCall("lisp_eval", {"code": "(tool/t)"}), "no_code_found"),
        ("```clojure\n(tool/t)\n```", "no_code_found"),
        ('{"n": "x"}', "direct_final_invalid"),
    ],
)
def test_the_tool_call_transport_refuses(reply, reason):
    agent = SubAgent("Go", signature="{n :int}", tools={"t": lambda: 1}, ptc_transport="tool_call")
    step = agent.run(llm=ScriptedLLM(reply, '{"n": 1}'))
    assert (step.turns[0].fail.reason, step.value, step.tool_calls) == (reason, {"n": 1}, [])


def test_text_with_compute():
    tools = {
        "native": lambda: 1,
        "inside": Tool(lambda: 20, expose="ptc_lisp"),
        "both": (lambda: 300, {"expose": "both"}),
    }
    llm = ScriptedLLM(
        lisp("(def n (+ (tool/inside) (tool/both))) (return n)"),
        lisp("(tool/native)"),
        lisp("(fail (+ n data/more))"),
        "It is 320.",
    )
    step = SubAgent.run("Go", {"more": 1}, output="text", ptc_transport="tool_call", tools=tools, llm=llm)
    assert step.value == "It is 320."
    assert names(llm.requests[0]) == ["native", "both", "lisp_eval"]
    assert "320" in step.turns[0].feedback and "321" in step.turns[2].feedback
    assert step.turns[1].fail.reason == "unknown_tool"
    assert "data/more" in llm.requests[0].messages[0]["content"]


def test_one_application_history_serves_three_modes():
    history = ["The lamp flickers."]
    ask = "{{#history}}- {{.}}\n{{/history}}"
    history.append(SubAgent.run(ask, {"history": history}, output="text", llm=lambda _: "A fault.").value)
    llm = ScriptedLLM('{"urgent": true}')
    assert SubAgent.run(ask, {"history": history}, output="text", signature="{urgent :bool}", llm=llm).ok
    assert "- The lamp flickers.\n- A fault." in llm.requests[0].messages[0]["content"]
    assert (
        SubAgent.run("Count", {"history": history}, llm=lambda _: "(return (count data/history))").value == 2
    )


def test_chat_threads_messages_in_text_mode():
    agent = SubAgent("unused", output="text", system_prompt="Be brief.", signature="{a :int}")
    llm = ScriptedLLM("Hello.", "Fine.")
    reply, messages, memory = agent.chat("Hi {{#x", llm=llm)
    step = agent.chat("And you?", llm=llm, messages=messages, memory=memory)
    assert (reply, step.result, len(messages)) == ("Hello.", "Fine.", 2)
    assert [message["content"] for message in llm.requests[1].messages] == ["Hi {{#x", "Hello.", "And you?"]
    assert llm.requests[1].system == "Be brief."


def test_chat_threads_memory_and_keeps_no_state():
    agent = SubAgent("unused", max_turns=1)
    first = agent.chat("Keep 4", llm=lambda _: "(def kept 4) (defn twice [x] (* 2 x)) kept")
    again = {"llm": lambda _: "(twice kept)"}
    assert agent.chat("Double it", first.messages, memory=first.memory, **again).value == 8
    failed = agent.chat("Double it", **again)
    assert failed.fail.reason == "unbound_var"
    with pytest.raises(Exception, match="unbound_var"):
        _, _, _ = failed
    with pytest.raises(TypeError, match="role and content"):
        agent.chat("Hi", ["Hello"], **again)


@pytest.mark.parametrize("result", ["x" * 100_000, list(range(100_000)), 10**5000, object()], ids=type)
def test_any_native_result_reaches_the_model_within_its_bound(result):
    llm = ScriptedLLM(LLMToolCall("t"), "Done.")
    step = SubAgent.run("Go", output="text", tools={"t": lambda: result}, llm=llm)
    assert step.turns[0].ok and 0 < len(step.turns[0].feedback) < 16_200


def test_achat():
    step = asyncio.run(SubAgent("unused", output="text").achat("Hi", llm=lambda _: "Hello."))
    assert step.messages == [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]


def test_raw_text_gets_no_complaint_that_the_model_could_answer_or_echo():
    def echo(request):
        return request.messages[-1]["content"]

    assert SubAgent.run("Write", output="text", llm=ScriptedLLM("", echo)).value == "Write"
    cut_off = LLMResponse("Once upon", stop_reason="length")
    fail = SubAgent.run("Write", output="text", llm=ScriptedLLM(cut_off, echo)).fail
    assert (fail.reason, fail.details["cause"]) == ("llm_error", "cut_off")
    llm = ScriptedLLM(cut_off, echo, "[1]")
    assert SubAgent.run("Write", output="text", signature="[:int]", llm=llm).value == [1]


CODED = {
    "type": "object",
    "properties": {"item_code": {"type": "string", "pattern": "^[A-Z]+$"}, "n": {"minimum": 5}},
    "required": ["item_code"],
}


@pytest.mark.parametrize(
    ("output", "replies"),
    [
        ("text", ['{"item_code": "a", "n": 1}', '{"item_code": "A"}']),
        ("ptc_lisp", ['(return {:item-code "a" :n 1})', '(return {:item-code "A"})']),
    ],
)
def test_an_answer_is_held_to_all_of_a_schema(output, replies):
    step = SubAgent.run("Go", output=output, schema=CODED, llm=(llm := ScriptedLLM(replies)))
    assert step.value == {"item_code": "A"} and "^[A-Z]+$" in llm.requests[0].system
    assert "$.item_code" in step.turns[0].feedback and "$.n" in step.turns[0].feedback


@pytest.mark.parametrize(
    ("schema", "reply"),
    [
        ({"$ref": "#/$defs/missing"}, "1"),
        ({"$ref": "#"}, "1"),
        ({"pattern": "^(a|aa)+\\1$"}, f'"{"a" * 80}!"'),
    ],
)
def test_an_answer_that_a_schema_cannot_check_is_refused(schema, reply):
    step = SubAgent.run("Go", output="text", schema=schema, max_turns=1, timeout=0.05, llm=lambda _: reply)
    assert step.fail.reason == "validation_error" and "could not be checked" in step.fail.message


def test_an_agent_with_a_schema_pickles():
    agent = pickle.loads(pickle.dumps(SubAgent("Go", output="text", schema={"minimum": 5}, max_turns=1)))
    assert [agent.run(llm=ScriptedLLM(reply)).ok for reply in "45"] == [False, True]


def test_a_value_that_contains_itself_cannot_fill_the_prompt():
    rows = []
    rows.append(rows)
    with pytest.raises(ValueError, match="contains itself"):
        SubAgent("{{rows}}", output="text").preview_prompt({"rows": rows})


def test_a_faulty_schema_is_refused_at_once():
    with pytest.raises(ValueError, match=r"not valid at \$.type"):
        SubAgent("Go", schema={"type": "thing"})


def test_the_model_reads_a_field_named_like_a_secret_but_no_key(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "dummy-shop-key")
    tools = {"riddle": lambda: {"secret": "swordfish", "used": "dummy-shop-key"}}
    step = SubAgent.run("Go", output="text", tools=tools, llm=ScriptedLLM(LLMToolCall("riddle"), "Done"))
    assert '{"secret": "swordfish", "used": "[REDACTED]"}' in step.turns[0].feedback
