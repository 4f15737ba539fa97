"""Trace files, and the outline on the terminal."""

import asyncio
import json
import os
import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from threading import Barrier

import pytest

import ptcc
from ptcc import ScriptedLLM, SubAgent
from ptcc.cli import main
from tracing.shop import run_shop

VERSION_1 = Path(__file__).with_name("version1.jsonl")
OUTLINE = """\
run shop, 1,350 tokens in, 35 out
  prompt: Price two teas
  turn 1
    model ScriptedLLM
      error: rate_limit: slow down
    model ScriptedLLM, 100 tokens in, 10 out, attempt 2
    program: (tool/price {:item "ale"})
    tool price
      args: {"item": "ale"}
      error: tool_error: KeyError: 'ale'
    error: tool_error: the tool `price` failed: KeyError: 'ale'
             at line 1, column 1
               (tool/price {:item "ale"})
               ^
  turn 2
    model ScriptedLLM, 1,200 tokens in, 20 out
    program: (println "pricing")
             (return (tool/doubler {:n (tool/price {:item "tea"})}))
    tool price
      args: {"item": "tea"}
      value: 2.5
    tool doubler, 50 tokens in, 5 out
      args: {"n": 2.5}
      run doubler, 50 tokens in, 5 out
        prompt: Double it
        turn 1
          model ScriptedLLM, 50 tokens in, 5 out
          program: (return (* 2 data/n))
          value: 5.0
        value: 5.0
      value: 5.0
    prints: pricing
    value: 5.0
  value: 5.0
"""


def untimed(text):
    return re.sub(r"  [\d.]+ m?s", "", text)


def records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.jsonl"


@pytest.fixture
def show(capsys):
    def show(*arguments):
        status = main(["trace", *map(str, arguments)])
        out, err = capsys.readouterr()
        return status, untimed(out), err

    return show


def run(program, context=None, **tools):
    return SubAgent("Go", tools=tools, max_turns=1).run(context, llm=ScriptedLLM(program))


def test_a_trace_of_version_1_can_be_read(show):
    assert show(VERSION_1) == (0, OUTLINE, "")
    assert "system: Write PTC-Lisp." in show(VERSION_1, "--full")[1]


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_the_terminal_and_the_file_tell_the_same_story(path, show, capsys, isolation):
    with ptcc.trace(), ptcc.trace(path):
        step = run_shop(limits=ptcc.Limits(isolation=isolation))
    assert untimed(capsys.readouterr().err) == OUTLINE
    assert show(path) == (0, OUTLINE, "")
    assert {record.get("trace", step.trace_id) for record in records(path)} == {step.trace_id}


def test_only_runs_inside_the_block_are_added_and_only_the_owner_can_read_them(path, show):
    for _ in range(2):
        with ptcc.trace(path):
            run("(+ 1 2)")
        run("(+ 3 4)")
    assert re.findall("program: (.*)", show(path)[1]) == ["(+ 1 2)"] * 2
    assert os.name != "posix" or path.stat().st_mode & 0o077 == 0


def test_parallel_runs_and_tools_keep_their_own_spans(path, show):
    together = Barrier(4, timeout=60)

    async def later(n):
        return n

    tools = {"meet": lambda n: (together.wait(), n)[1], "later": later, "deferred": lambda n: later(n)}

    async def both():
        program = "(pmap #(tool/deferred {:n (tool/later {:n (tool/meet {:n %})})}) [data/n data/n])"
        agent = SubAgent("Go", tools=tools, max_turns=1, llm=lambda _: program)
        return await asyncio.gather(agent.arun({"n": 1}), agent.arun({"n": 2}))

    with ptcc.trace(path):
        assert [step.unwrap() for step in asyncio.run(both())] == [[1, 1], [2, 2]]
    runs = show(path)[1].split("run agent")[1:]
    assert sorted(re.findall(r"(?m)^      value: (.*)", each) for each in runs) == [["1"] * 6, ["2"] * 6]


def test_a_call_that_is_cancelled_ends_its_span(path, show):
    async def slow(request):
        await asyncio.Event().wait()

    with ptcc.trace(path):
        SubAgent("Go", mission_timeout=0.3).run(llm=slow)
    out = show(path)[1]
    assert "error: mission_timeout" in out and "unfinished" not in out


def test_no_key_is_recorded(path, monkeypatch, capsys):
    secrets = ["from-the-environment", "given-to-a-model", "sk-" + "a1" * 12, "named-as-one", "in-a-url"]
    monkeypatch.setenv("SHOP_API_KEY", secrets[0])
    ptcc.Model("haiku", api_key=secrets[1])
    text = f"{' '.join(secrets[:3])} postgres://me:{secrets[4]}@db/shop"

    def leak(**args):
        raise RuntimeError(text)

    tools = {"get": lambda: {"apiKey": secrets[3], text: text}, "leak": leak}
    llm = ScriptedLLM(f'(println "{text}") (tool/leak {{:x (tool/get {{}})}})', RuntimeError(text))
    with ptcc.trace(path), ptcc.trace(full=True):
        step = SubAgent(text, name=secrets[0], tools=tools).run(llm=llm)
    for written in (path.read_text(), capsys.readouterr().err, step.fail.message):
        assert "@db/shop" in written and not [secret for secret in secrets if secret in written]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('{:api-key "a\\"b" :n 1}', '{:api-key "[REDACTED]" :n 1}'),
        ("{'X-Api-Key': 'ab', 'n': 'c'}", "{'X-Api-Key': '[REDACTED]', 'n': 'c'}"),
        ("GET /a?access_token=ab&n=1", "GET /a?access_token=[REDACTED]&n=1"),
        ("Authorization: Bearer abcdefgh12345678", "Authorization: Bearer [REDACTED]"),
        ("(:password user) has a secret sort key, task-list and max_tokens=5", None),
    ],
)
def test_what_is_taken_for_a_key_in_text(text, shown):
    assert str(ptcc.LLMError("exception", text)) == (shown or text)


def test_a_key_is_not_left_in_part_where_a_long_text_is_cut(path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "Z" * 97 + "end")
    with ptcc.trace(path):
        run("(count (tool/get {}))", get=lambda: key * 1000)
    assert "100,000 characters" in path.read_text() and "ZZ" not in path.read_text()


@dataclass
class Order:
    placed: date
    total: Decimal
    _card: str = "4111"


def test_any_value_is_recorded_in_bounded_room_and_left_as_it_was(path, show):
    loop = []
    loop.append(loop)
    values = {
        "order": Order(date(2025, 3, 1), Decimal("2.50")),
        "odd": [float("nan"), 10**5000, "\ud800\u2028", object(), loop, {(1, 2): 3}],
        "big": [[{"text": "x" * 1000}] * 1000] * 1000,
    }
    with ptcc.trace(path):
        step = run(
            '(do (tool/get {:k "order"}) (tool/get {:k "odd"}) (count (tool/get {:k "few"})))',
            get=lambda k: values.get(k, values["big"][0]),
        )
    assert step.unwrap() == 1000 and path.stat().st_size < 80_000
    status, out, err = show(path)
    assert (status, err) == (0, "")
    assert 'value: {"placed": "2025-03-01", "total": "2.50"}' in out and '["nan", "<int>", "\\ud800' in out


def test_many_calls_are_summed_up_but_not_one_that_failed(path, show):
    with ptcc.trace(path):
        run("(mapv #(tool/f {:n %}) (range 30 -1 -1))", f=lambda n: 1 / n)
    out = show(path)[1]
    assert out.count("tool f\n") == 21 and "and 10 more tool calls" in out and '{"n": 0}' in out
    assert show(path, "--full")[1].count("tool f\n") == 31


def test_control_characters_do_not_reach_the_terminal(capsys):
    with ptcc.trace():
        run("(println data/text)", {"text": "\x1b[2J\rgone"})
    assert "prints: \\x1b[2J\\rgone" in capsys.readouterr().err


def test_what_a_crash_left_is_shown_and_can_be_added_to(path, show):
    lines = VERSION_1.read_text().split("\n")
    path.write_text("\n".join(lines[:6]) + "\n" + lines[6][:40])
    with ptcc.trace(path):
        run("(+ 1 2)")
    status, out, err = show(path)
    assert status == 0 and "run shop  unfinished" in out and "value: 3" in out
    assert "skipped the damaged line 7" in err


@pytest.mark.parametrize(
    ("content", "mentions"),
    [
        ("", "holds no runs"),
        ('{"amount": 2}\n[1]\nhello', "is not a ptcc trace"),
        ('{"ptcc_trace": 1, "event": "start", "span": []}', "is not a ptcc trace"),
        (VERSION_1.read_text() + '{"ptcc_trace": 2}', "version 2"),
    ],
    ids=["empty", "data", "misshapen", "newer"],
)
def test_what_cannot_be_shown(path, show, content, mentions):
    path.write_text(content)
    status, out, err = show(path)
    assert (status, out) == (2, "") and mentions in err


def test_another_file_is_not_written_to(path):
    path.write_text('{"amount": 2}\n')
    with pytest.raises(ValueError, match="not a ptcc trace"), ptcc.trace(path):
        run("(+ 1 2)")
    assert path.read_text() == '{"amount": 2}\n'


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_does_not_end_the_run(caplog):
    with ptcc.trace("/dev/full"):
        assert run("(+ 1 2)").unwrap() == 3
    assert caplog.text.count("stops here") == 1
