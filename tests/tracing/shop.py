"""A run with a failed turn, a retry, tools and a child agent."""

from ptcc import LLMError, LLMResponse, ScriptedLLM, SubAgent


def price(item: str) -> float:
    return {"tea": 2.5}[item]


def run_shop(**options):
    llm = ScriptedLLM(
        LLMError("rate_limit", "slow down"),
        LLMResponse('(tool/price {:item "ale"})', input_tokens=100, output_tokens=10),
        LLMResponse(
            '(println "pricing")\n(return (tool/doubler {:n (tool/price {:item "tea"})}))',
            input_tokens=1200,
            output_tokens=20,
        ),
        LLMResponse("(return (* 2 data/n))", input_tokens=50, output_tokens=5),
    )
    doubler = SubAgent("Double it", name="doubler", signature="(n :float) -> :float").as_tool("Doubles")
    agent = SubAgent("Price two teas", name="shop", tools={"price": price, "doubler": doubler})
    return agent.run(llm=llm, llm_retry={"base_delay": 0}, **options)
