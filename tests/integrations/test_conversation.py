"""What a conversation keeps. Each program runs in one that was read back from JSON."""

import json
from pathlib import Path

import pytest

import ptcc
from ptcc.integrations.conversation import Conversation, OpenProgram
from ptcc.integrations.wrapping import ModeSettings, ToolSpec

TOOLS = [ToolSpec(name, None, {"type": "object"}) for name in ("fetch", "send")]
FIXTURE = Path(__file__).with_name("fixtures") / "conversation_1.json"


class Chat:
    def __init__(self, data=None, limits=None, result=7):
        self.data, self.result, self.calls = data, result, []
        self.mode = ModeSettings(limits, None).mode(TOOLS)

    def run(self, source=None):
        conversation = Conversation.from_data(self.data)
        conversation.program = conversation.program or OpenProgram("call", source)
        while (reply := conversation.advance(self.mode)) is None:
            conversation = Conversation.from_data(json.loads(json.dumps(conversation.to_data())))
            for call in conversation.program.handed:
                self.calls.append(call.name)
                conversation.program.record(call.id, "done", self.result)
        self.data = json.loads(json.dumps(conversation.to_data()))
        return reply.text


@pytest.mark.parametrize("isolation", ["inline", "process"])
@pytest.mark.parametrize(
    ("programs", "expected"),
    [
        (["(def a (sorted-map 2 :b))", "(keys (assoc a 1 :a))"], "[1 2]"),
        (["(def a [(sorted-set-by > 1)])", "(vec (conj (first a) 2))"], "[2 1]"),
        (["(def a (iterate inc 0))", "(take 2 a)"], "[0 1]"),
        (['(def a #"b+")', '(re-find a "abbc")'], '"bb"'),
        (["(def a {[1] 1.10M, :k :v})", "[(str (a [1])) (keyword? (:k a))]"], '["1.10" true]'),
        (["(def n 1)", "(def f (let [m n] #(+ m n)))", "(def n 10)", "(f)"], "11"),
        (["(def r (rand)) (def f (let [m r] (fn [] m)))", "(def s r)", "(= s (f))"], "true"),
        (["(defn f [] 1)", "(def g f)", "(defn f [] 2)", "[(f) (g)]"], "[2 1]"),
        (["(def n 1)", '(def n 2) (fail "no")', "n"], "1"),
    ],
)
def test_definitions_come_back_as_they_were(programs, expected, isolation):
    chat = Chat(limits=ptcc.Limits(isolation=isolation))
    assert f"\n{expected}\n" in list(map(chat.run, programs))[-1]


def test_what_is_defined_again_takes_no_more_room():
    chat = Chat()
    for n in range(5):
        chat.run(f"(def a {n}) (def b {n})")
    chat.run("(def a 9)")
    assert chat.data["definitions"] == [{"values": {"b": 4}}, {"values": {"a": 9}}]


def test_the_oldest_definitions_give_way_and_the_model_is_told():
    chat = Chat(result="x" * 400_000)
    texts = [chat.run(f"(def {name} (tool/fetch {{}}))") for name in "abc"]
    assert "no longer defined" not in texts[1] and "no longer defined: a" in texts[2]
    assert len(json.dumps(chat.data)) < 1_000_000 and "refused" in chat.run("a")


def test_a_definition_too_large_to_keep_does_not_fall_back_to_an_older_value():
    chat = Chat(result="x" * 1_100_000)
    chat.run("(def a 1)")
    assert "no longer defined: a" in chat.run("(def a (tool/fetch {}))")
    assert "refused" in chat.run("a")
    assert "a call of one is made again: fetch" in chat.run('(tool/fetch {}) (fail "no")')


def test_a_stored_program_can_make_no_call():
    chat = Chat()
    chat.run("(def f (let [n (tool/fetch {})] (fn [] n)))")
    chat.data["definitions"][0]["state"] = None
    assert "refused" in chat.run("(f)") and chat.calls == ["fetch"]


def test_version_1_opens():
    """It has data, a closure, the write of a failed program, and a program that waits for a second write."""
    chat = Chat(json.loads(FIXTURE.read_text("utf-8")), result=1)
    assert "\n[#{:a} 8 7 1]\n" in chat.run() and chat.calls == ["send"]


@pytest.mark.parametrize(
    ("data", "cause"), [({"version": 2}, "upgrade ptcc"), ({"version": 1}, "damaged"), ("?", "damaged")]
)
def test_other_data_is_refused(data, cause):
    with pytest.raises(ValueError, match=cause):
        Conversation.from_data(data)
