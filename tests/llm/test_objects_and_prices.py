import asyncio

import pytest
from genai_prices import Usage, calc_price
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.test import TestModel as CannedModel
from pydantic_ai.providers.openai import OpenAIProvider

import ptcc
from llm.loopback import KEY, Refusal
from llm.wire import TOKENS_IN, TOKENS_OUT


def list_price(model):
    return float(calc_price(Usage(input_tokens=TOKENS_IN, output_tokens=TOKENS_OUT), model).total_price)


@pytest.mark.parametrize(
    ("llm", "priced_as"),
    [
        ("anthropic:haiku", "claude-haiku-4-5"),
        ("openai:gpt-4o", "gpt-4o"),
        ("openai:no-such-model", None),
        ("openai-compat:gpt-4o", None),
    ],
)
def test_a_named_model_has_its_list_price(server, llm, priced_as):
    server.will("(return 1)")
    cost = ptcc.SubAgent("Go").run(llm=llm).usage.cost
    assert cost == (priced_as and pytest.approx(list_price(priced_as)))


@pytest.fixture
def model(server):
    return OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=server.url, api_key=KEY))


def test_a_model_object_serves_one_run_after_another(server, model, waits):
    server.will(*["(return 1)"] * 4)
    agent, chunks = ptcc.SubAgent("Go", llm=model), []
    steps = [agent.run(), agent.run(on_chunk=chunks.append), asyncio.run(agent.arun()), agent.run()]
    assert [step.unwrap() for step in steps] == [1] * 4 and "".join(chunks) == "(return 1)"
    assert len(server.requests) == 4 and not waits
    assert steps[0].usage.cost == pytest.approx(list_price("gpt-4o"))


def test_the_failure_of_a_model_object_has_a_cause(server, model):
    server.will(Refusal(401))
    fail = ptcc.SubAgent("Go").run(llm=model).fail
    assert fail.details["cause"] == "key_refused" and "openai:gpt-4o" in fail.message


def test_a_model_object_in_the_registry_compiles_an_agent():
    registry = {"canned": CannedModel(custom_output_text="(+ 1 2)")}
    compiled = ptcc.SubAgent("Add", signature="() -> :int").compile(llm="canned", llm_registry=registry)
    assert (compiled(), compiled.metadata["llm_model"]) == (3, "test:test")
