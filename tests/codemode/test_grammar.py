import random
import re
from functools import cache

import pytest

import ptcc
from codemode.decoding import NOTATIONS, acceptor
from programs import Generator
from ptcc.compiler.diagnostics import Refusal
from ptcc.compiler.syntax.forms import write
from ptcc.compiler.syntax.reader import read
from specification import QUERIES, examples

ODD_NAMES = [
    "a|b",
    "x.*",
    "v1/items",
    "größe",
    "[",
    'a" | "b',
    "back\\slash",
    "a b",
    "a\nroot ::= .*",
    "\ud800",
]
TOOLS = ["get-user", "echo", "list_orders", *ODD_NAMES]


@cache
def judge(notation, **options):
    return acceptor(notation, ptcc.CodeMode(dict.fromkeys(TOOLS, ":any")).grammar(notation, **options))


@pytest.fixture(params=NOTATIONS)
def notation(request):
    return request.param


@pytest.fixture
def accepts(notation):
    return judge(notation)


def test_the_right_programs_of_the_other_tests(accepts):
    pick = random.Random(5).choice
    sources = [
        *(example.source for example in examples() if not example.result.startswith("fails")),
        *(query["source"] for query in QUERIES if query.get("differs") != "What is left out"),
        *(Generator(pick).program() for _ in range(100)),
    ]
    assert len(sources) > 500
    assert [source for source in sources if not accepts(source)] == []


RIGHT = r"""
(tool/get-user {:id 1})
(tool/get_user {:id 1}) (tool/list-orders)
(map tool/echo [{}])
(tool/a|b) (tool/x.*) (tool/v1/items) (tool/größe) (tool/servers)
(let[t 1 to 2 too 3 tool 4 tools/x 5](+ t to too tool))
(str"a""b"(inc 1)[1]{})
(str "(tool/unknown" \( \" \; \newline\a "\"")
(re-find #"[(\"]" "a") #{1} #(inc %) ##Inf #'inc #_ (1) ^:private ['a 'b ] #:user{:id 1} #inst "2030-01-01"
:tool/unknown
(inc 1) ; (tool/unknown
"""
WRONG = r"""
(tool/unknown {})
(tool/get-use)
(tool/get-users)
(tool/echo/x)
(tool/)
(map tool/unknown [{}])
(do'x 'tool/unknown)
(do #_tool/unknown)
(do "a"tool/unknown)
(tool/a) (tool/b)
(tool/xyz)
(inc 1
(inc 1))
(let [x 1) x]
{:a [1}]
(str "a)
(str "a\")
(inc 1 ; )
(inc ')
@state
; nothing
"""


@pytest.mark.parametrize("source", RIGHT.strip().splitlines())
def test_accepted(accepts, source):
    assert accepts(source)


@pytest.mark.parametrize("source", [*WRONG.strip().splitlines(), "", "(do\xa0tool/unknown)", "too\u200bl/x"])
def test_refused(accepts, source):
    assert not accepts(source)


def test_it_agrees_with_the_reader_on_damaged_programs(accepts):
    rng, seen = random.Random(7), set()
    pieces = [*'()[]"; \n', "tool/", "tool/echo", "too", "l/x", "#(", "x"]
    for _ in range(300):
        text = '(let [x (tool/echo)] ; c\n [(tool/get-user) "s" #(x)])'
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", *pieces]) + text[at + rng.randrange(2) :]
        try:
            called = re.findall(r"(?<![^\s(\[{])tool/([^\s)\]}]*)", " ".join(map(write, read(text))))
            right = set(called) <= {"echo", "get-user"}
        except Refusal:
            right = False
        seen.add(right)
        assert accepts(text) == right, text
    assert seen == {True, False}


def test_a_reply_in_a_code_block(notation):
    accepts = judge(notation, fenced=True)
    assert accepts("```clojure\n(tool/echo) ; done\n```")
    assert not accepts("(tool/echo)")
    assert not accepts("```clojure\n(tool/echo)\n```\nThat is all.")


def test_a_private_tool_is_not_offered(notation):
    mode = ptcc.CodeMode({"open": ":any", "hidden": ptcc.Tool(":any", private=True)})
    accepts = acceptor(notation, mode.grammar(notation))
    assert accepts("(tool/open)") and not accepts("(tool/hidden)")


def test_an_unknown_notation():
    with pytest.raises(ValueError, match='"lark" or "gbnf", not \'ebnf\''):
        ptcc.CodeMode({}).grammar("ebnf")


@pytest.mark.parametrize(("thinking", "thought"), [(False, ""), (True, "<thinking>Ask.</thinking>\n")])
def test_an_agent_reads_what_its_grammar_allows(thinking, thought):
    reply = f"{thought}```clojure\n(return (tool/price))\n```"
    llm = ptcc.ScriptedLLM(reply)
    assert ptcc.SubAgent("Price?", tools={"price": lambda: 3}, thinking=thinking).run(llm=llm).value == 3
    accepts = acceptor("gbnf", llm.requests[0].grammar)
    assert accepts(reply) and not accepts(reply.replace("price", "cost"))


@pytest.mark.parametrize("options", [{"output": "text"}, {"ptc_transport": "tool_call"}])
def test_a_reply_that_need_not_be_a_program_has_no_grammar(options):
    llm = ptcc.ScriptedLLM("3")
    assert ptcc.SubAgent("Price?", **options).run(llm=llm).ok
    assert llm.requests[0].grammar is None
