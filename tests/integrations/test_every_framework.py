"""What holds in each framework, through its real library."""

import asyncio
import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from pydantic import BaseModel

import ptcc
from frameworks import HOSTS, PNG_TEXT, LangChainHost, OpenAIHost, PydanticHost, Shop

each_host = pytest.mark.parametrize("kind", HOSTS)
each_async_host = pytest.mark.parametrize("kind", [PydanticHost, LangChainHost, OpenAIHost])

TOTAL = '(sum-by :total (tool/orders {:customer "ann"}))'
REFUND = """(def sent (tool/notify {:text "before"}))
(def paid (try (tool/refund {:order-id 1 :amount 30}) (catch Exception e :caught)))
(tool/notify {:text "after"})
(:refunded paid)"""
BEFORE, AFTER = ("notify", "before"), ("notify", "after")


def value(result):
    return result.partition('source="result">\n')[2].partition("\n</")[0]


@each_host
def test_the_model_sees_one_tool_and_only_the_answer(kind):
    ran = Shop().host(kind).run(TOTAL)
    assert list(map(value, ran.results)) == ["100"]
    assert [tools for tools, _ in ran.requests] == [["lisp_eval"]] * 2
    assert "secret" not in ran.requests[-1][1]


@each_host
def test_a_mended_program_repeats_no_call(kind):
    shop, start = Shop(), '(def n (tool/notify {:text "hi"})) '
    ran = shop.host(kind).run("(tool/notfy {})", start + "(quot 1 (- (count n) 1))", "(+ 1 1)", start + "n")
    assert "did you mean" in ran.results[0].lower() and "is not made again" in ran.results[1]
    assert value(ran.results[3]) == '"7"' and "not a new one: notify" in ran.results[3]
    assert shop.calls == [("notify", "hi")]


@each_host
def test_a_call_is_made_anew_after_a_success_or_a_new_request(kind):
    shop, call = Shop(), '(tool/notify {:text "hi"})'
    ran = shop.host(kind).run(call, call, f'{call} (fail "no")')
    shop.host(kind).run(call, stored=ran.stored)
    assert len(shop.calls) == 4


@each_host
def test_calls_beside_one_that_fails_are_not_repeated(kind):
    made = []

    def send(n: int) -> int:
        made.append(n)
        if made.count(0) == 1 and n == 0:
            raise host.refusal("try later")
        return n

    host, program = kind([send]), "(pmap #(tool/send {:n %}) (range 4))"
    ran = host.run(program, program)
    assert "try later" in ran.results[0] and value(ran.results[1]) == "[0 1 2 3]"
    assert sorted(made) == [0, 0, 1, 2, 3]


@each_host
@pytest.mark.parametrize("stream", [False, True])
def test_an_approval_is_granted(kind, stream):
    shop = Shop()
    paused = shop.host(kind).run(REFUND, stream=stream)
    assert paused.pending == [("refund", {"order_id": 1, "amount": 30})] and shop.calls == [BEFORE]
    ran = shop.host(kind).run("[sent paid]", stored=paused.stored, decisions=[True], stream=stream)
    assert list(map(value, ran.results)) == ["30", '["7" {:refunded 30}]']
    assert shop.calls == [BEFORE, ("refund", 1, 30), AFTER]
    assert len(ran.requests) == 2 and "ptcc" not in ran.requests[-1][1]


@each_host
def test_a_refusal_passes_through_try_and_a_second_attempt_asks_again(kind):
    shop = Shop()
    paused = shop.host(kind).run(REFUND)
    again = shop.host(kind).run(REFUND, stored=paused.stored, decisions=["too much"])
    assert "rejected" in again.results[0] and "too much" in again.results[0]
    assert again.pending == paused.pending and shop.calls == [BEFORE]


RESUME = """
import json, sys, frameworks
for name, stored in json.load(sys.stdin).items():
    for decision in (True, "no"):
        shop = frameworks.Shop()
        ran = shop.host(getattr(frameworks, name)).run("(twice base)", stored=stored, decisions=[decision])
        print(json.dumps([shop.calls, ran.results]))
"""


def test_a_new_process_resumes():
    kinds, define = [PydanticHost, LangChainHost, OpenAIHost], f"(def base {TOTAL}) (defn twice [n] (* 2 n))"
    stored = {kind.__name__: Shop().host(kind).run(define, REFUND).stored for kind in kinds}
    script = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n{RESUME}"
    done = subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(stored), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    runs = list(map(json.loads, done.stdout.splitlines()))
    assert [calls for calls, _ in runs] == [[["refund", 1, 30], list(AFTER)], []] * 3
    assert [list(map(value, results[1:])) for _, results in runs] == [["30", "200"], ["", "200"]] * 3


@each_host
def test_parallel_calls_are_asked_about_together_and_later_ones_afresh(kind):
    shop = Shop()
    program = """(pmap (fn [id] (tool/notify {:text (str id)}) (tool/refund {:order-id id :amount 5})) [1 2])
                 (tool/refund {:order-id 3 :amount (rand-int 1000000)})"""
    first = shop.host(kind).run(program)
    assert [args["order_id"] for _, args in first.pending] == [1, 2]
    second = shop.host(kind).run(stored=first.stored, decisions=[True, True])
    [(_, args)] = second.pending
    assert len(shop.calls) == 4
    ran = shop.host(kind).run(stored=second.stored, decisions=[True])
    assert shop.calls[4:] == [("refund", 3, args["amount"])] and len(ran.results) == 1


@each_host
def test_one_of_two_is_refused(kind):
    shop = Shop()
    paused = shop.host(kind).run("(pmap #(tool/refund {:order-id % :amount 5}) [1 2])")
    ran = shop.host(kind).run(
        "(tool/refund {:order-id 2 :amount 5})", stored=paused.stored, decisions=["no", True]
    )
    assert shop.calls == [("refund", 2, 5)] and value(ran.results[1]) == "{:refunded 5}"


@pytest.mark.parametrize("kind", [PydanticHost, LangChainHost])
def test_a_person_edits_the_arguments(kind):
    shop = Shop()
    paused = shop.host(kind).run(REFUND)
    ran = shop.host(kind).run(stored=paused.stored, decisions=[{"order_id": 1, "amount": 10}])
    assert shop.calls == [BEFORE, ("refund", 1, 10), AFTER] and value(ran.results[0]) == "10"
    assert "A person edited a call of `refund`" in ran.results[0]


@each_host
def test_programs_of_one_reply_run_in_order(kind):
    ran = Shop().host(kind).run([f"(def a {TOTAL})", "(def b (inc a))", "(inc b)"], "[a b]")
    assert list(map(value, ran.results[2:])) == ["102", "[100 101]"]


@each_host
def test_a_program_does_not_overtake_one_that_waits(kind):
    shop = Shop()
    paused = shop.host(kind).run([REFUND, '(tool/notify {:text "second"})'])
    assert shop.calls == [BEFORE]
    ran = shop.host(kind).run(stored=paused.stored, decisions=[True])
    assert shop.calls[:3] == [BEFORE, ("refund", 1, 30), AFTER] and "30" in map(value, ran.results)
    assert len(shop.calls) == 4 or any("Send it again" in result for result in ran.results)


@each_host
def test_definitions_last_for_the_conversation(kind):
    shop = Shop()
    closure = f"(def share (let [all {TOTAL}] (fn [n] (/ n all)))) (defn tell [t] (tool/notify {{:text t}}))"
    first = shop.host(kind).run(closure, "(def kinds #{:a 1.10M})")
    ran = shop.host(kind).run('[(share 50) (kinds :a) (tell "x")]', stored=first.stored)
    assert value(ran.results[-1]) == '[0.5 :a "7"]'
    assert shop.calls == [("orders", "ann"), ("notify", "x")] and "secret" not in ran.requests[-1][1]


@each_async_host
def test_two_conversations_at_once(kind):
    barrier = asyncio.Barrier(2)

    async def echo(text: str) -> str:
        await barrier.wait()
        return text

    async def talk(name):
        ran = await host.arun(f'(def mine (tool/echo {{:text "{name}"}})) (def {name} 1)', "mine")
        return await host.arun("mine", "ann", stored=ran.stored)

    async def both():
        return await asyncio.gather(talk("ann"), talk("bob"))

    host = kind([echo])
    ann, bob = asyncio.run(both())
    assert list(map(value, ann.results[1:])) == ['"ann"', '"ann"', "1"]
    assert list(map(value, bob.results[1:])) == ['"bob"', '"bob"', ""] and "refused" in bob.results[-1]


class Invoice(BaseModel):
    due: date
    tags: list[str]


@each_host
def test_arguments_are_validated_and_results_are_data(kind):
    def later(invoice: Invoice, days: int = 1) -> Invoice:
        return Invoice(due=date.fromordinal(invoice.due.toordinal() + days), tags=invoice.tags)

    def tags() -> list[str]:
        return ["a", "b"]

    call = '(tool/later {:invoice {:due "%s" :tags (tool/tags {})} :days 2})'
    ran = kind([later, tags]).run(call % "2026-01-31", call % "soon")
    assert value(ran.results[0]) == '{:due "2026-02-02", :tags ["a" "b"]}'
    assert "the tool `later` failed" in ran.results[1]


@each_async_host
def test_defaults_and_results_that_look_like_something_else(kind):
    def files(limit: int = 10) -> list[dict]:
        return [{"type": "file", "url": "a", "size": limit, "score": float("nan")}]

    ran = kind([files]).run("(map :size (concat (tool/files {}) (tool/files {:limit nil})))")
    assert value(ran.results[0]) == "[10 10]"


@each_host
def test_an_image_reaches_the_model_as_an_image_even_across_a_pause(kind):
    def photo():
        return host.image()

    host = Shop().host(kind, photo)
    paused = host.run("(let [p (tool/photo {})] (tool/refund {:order-id 1 :amount 1}) p)")
    ran = host.run(stored=paused.stored, decisions=[True])
    assert value(ran.results[0].replace("\\n", "\n").replace('\\"', '"')) == '"[attachment 1]"'
    assert ran.requests[-1][1].count(PNG_TEXT) == 1 and PNG_TEXT not in ran.results[0]


@each_async_host
def test_cancelling_the_run_cancels_the_call_and_ends_the_program(kind):
    shop, began, ended = Shop(), asyncio.Event(), asyncio.Event()

    async def slow() -> int:
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    async def cancel():
        program = '(try (tool/slow {}) (catch Exception e nil)) (tool/notify {:text "after"})'
        run = asyncio.create_task(shop.host(kind, slow).arun(program))
        await began.wait()
        run.cancel()
        with pytest.raises(asyncio.CancelledError):
            await run
        await ended.wait()

    asyncio.run(cancel())
    assert shop.calls == []


@each_host
def test_limits_count_across_a_programs_calls(kind):
    shop = Shop()
    host = shop.host(kind, mode={"limits": ptcc.Limits(max_tool_calls=3)})
    ran = host.run("(doseq [n (range 9)] (tool/notify {:text (str n)}))")
    assert "tool_call_limit_exceeded" in ran.results[0] and len(shop.calls) == 3


IMPORTS = """
import sys, ptcc
ptcc.CodeMode({"f": len})
assert not {"pydantic_ai", "langchain", "langchain_core", "agents"} & sys.modules.keys()
sys.modules.update(pydantic_ai=None, langchain=None, agents=None)
for name in ("pydantic_ai", "langchain", "openai_agents"):
    try:
        __import__(f"ptcc.integrations.{name}")
    except ImportError as error:
        print(error)
"""


def test_ptcc_imports_none_of_them_and_names_a_missing_extra():
    lines = subprocess.check_output([sys.executable, "-c", IMPORTS], text=True).splitlines()
    assert [line.split("`")[1] for line in lines] == ["pydantic-ai", "langchain", "openai-agents"]
