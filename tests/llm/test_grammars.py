import pytest

from ptcc import CodeMode, Model, SubAgent

TOOLS = {"price": lambda: 3}
GRAMMAR = CodeMode(TOOLS).grammar("gbnf", fenced=True)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [(None, {}), ("llama.cpp", {"grammar": GRAMMAR}), ("vllm", {"structured_outputs": {"grammar": GRAMMAR}})],
)
def test_a_grammar_goes_to_a_server_that_is_said_to_take_one(server, kind, fields):
    server.will("```clojure\n(return 1)\n```", "Hello")
    model = Model("openai-compat:small", grammar=kind, settings={"extra_body": {"top_k": 5}})
    assert SubAgent("One?", tools=TOOLS).run(llm=model).ok
    assert SubAgent("Greet me", output="text").run(llm=model).ok
    extras = {"grammar", "structured_outputs", "top_k"}
    program, text = ({name: each.body[name] for name in extras & {*each.body}} for each in server.requests)
    assert (program, text) == ({"top_k": 5, **fields}, {"top_k": 5})


@pytest.mark.parametrize(
    ("name", "kind", "mentions"),
    [("openai-compat:small", True, "must name the server"), ("haiku", "vllm", "`openai-compat:`")],
)
def test_a_grammar_that_could_not_be_sent_is_refused(name, kind, mentions):
    with pytest.raises(ValueError, match=mentions):
        Model(name, grammar=kind)
