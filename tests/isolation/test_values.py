"""What crosses the pipe must be what an inline run would have had."""

import dataclasses
import enum
import pickle
import uuid
from collections import OrderedDict, deque, namedtuple
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import partial
from io import StringIO
from types import MappingProxyType

import pydantic
import pytest

import ptcc

PROCESS = ptcc.Limits(isolation="process")


def view(step):
    calls = [(call.name, call.args, call.result, call.error) for call in step.tool_calls]
    return repr(
        (
            step.value,
            step.fail,
            step.prints,
            step.summaries,
            step.journal,
            dict(step.memory),
            calls,
            step._returned,
        )
    )


def same_both_ways(source, **arguments):
    inline, isolated = ptcc.run(source, **arguments), ptcc.run(source, limits=PROCESS, **arguments)
    assert view(isolated) == view(inline)
    return isolated


@pytest.mark.parametrize(
    "source",
    [
        '[nil true 1 1.0 -0.0 ##NaN ##Inf "é\\u0000" :k (reduce * (range 1 200))]',
        "{[1 [2]] :vector #{1} :set {:a 1} :map nil 0 true 1 2.5 2}",
        '(def x {true [:k #{false [1]}]}) (def f inc) (def r #"a+") (def s \'sym) x',
        '[inc (fn [a b] a) #"x" (ex-info "m" {})]',
        '(def d (LocalDate/parse "2024-02-29")) [d (.getDayOfWeek d)]',
        "(def big (reduce conj [] (range 300))) (def m (sorted-map :b 1 :a 2)) (take-while #(< % 3) (range))",
        '(println "a") (step-done :one "done") (task :t [:k]) (return {:a #{2 1}})',
        "(fail {:why :because})",
        "(defn f [x]\n  (inc x))\n(f data/absent)",
        '(throw (ex-info "no" {:a [1]}))',
        "(defn f [] (inc (f))) (f)",
        "(defn f [n] (if (zero? n) 0 (inc (f (dec n))))) (f 5000)",
        "(tool/missing)",
        '(doc "tool/echo") (tool/echo {:x {[1] #{:a}}})',
        "(tool/echo {:y 1})",
        "(unclosed",
    ],
)
def test_results_equal_the_inline_ones(source):
    def echo(x):
        """Gives x back."""
        return x

    same_both_ways(source, tools={"echo": echo})


def test_the_callers_objects_arrive_as_data_with_no_need_of_their_classes():
    @dataclasses.dataclass(frozen=True)
    class Point:
        x: int

    class Model(pydantic.BaseModel):
        name: str
        secret: str = pydantic.Field(exclude=True)

    class Colour(enum.Enum):
        RED = "red"

    pair = namedtuple("pair", "a b")
    values = [
        Point(1), Model(name="n", secret="s"), Colour.RED, Decimal("1.5"), uuid.UUID(int=1), pair(1, (2,)),
        {3, 1}, frozenset({2}), deque([1]), range(3), OrderedDict(a=1), MappingProxyType({"k": Point(2)}),
        {uuid.UUID(int=2): 1}, {Point(3): 1}, {Colour.RED: 1}, {True: 1}, {(1, 2): 3}, b"\x00\xff",
        time(1, 2), date(2024, 1, 2), datetime(2024, 1, 2, 3, tzinfo=UTC), datetime(2024, 1, 2, fold=1),
        datetime(2024, 1, 2, tzinfo=timezone(timedelta(hours=2), "EET")), timedelta(-1, 5),
        "\ud83d\ude00", 10**100,
    ]  # fmt: skip
    source = "(def kept data/values) [kept (pr-str kept) (tool/get)]"
    assert same_both_ways(source, context={"values": values}, tools={"get": lambda: values}).ok


def test_a_time_zone_that_only_the_caller_knows_keeps_its_offset():
    class Local(tzinfo):
        def utcoffset(self, moment):
            return timedelta(hours=3)

    moment = datetime(2024, 1, 2, tzinfo=Local())
    assert ptcc.run("data/t", {"t": moment}, limits=PROCESS).value.isoformat() == moment.isoformat()


class Connection:
    def __reduce__(self):
        pytest.fail("the host's object was asked for its state")


@pytest.mark.parametrize("thing", [Connection(), lambda: 1, Connection, partial(view), StringIO(), pytest])
def test_other_objects_stay_in_the_host_and_come_back_as_themselves(thing):
    tools = {"is-it": lambda x: x is thing, "get": lambda: thing}
    session = ptcc.Session(tools, PROCESS)
    source = """(def later (let [x data/x] (fn [] x)))
                [data/x (tool/is-it {:x data/x}) (= data/x (tool/get)) (str data/x)]"""
    shown = f"#object[{type(thing).__name__}]"
    assert session.eval(source, {"x": thing}).value == [thing, True, True, shown]
    assert session.eval("(later)").value is thing


def test_cyclic_and_deep_inputs_can_be_read():
    cyclic, deep = {"n": 1}, []
    cyclic["self"] = cyclic
    for _ in range(20_000):
        deep = [deep]
    source = "(def c data/cyclic) [(-> c :self :self :n) (count data/deep)]"
    assert same_both_ways(source, context={"cyclic": cyclic, "deep": deep}).value == [1, 1]


def test_the_callers_data_does_not_count_toward_memory():
    limits = ptcc.Limits(isolation="process", max_memory=2**20)
    assert ptcc.run("(count data/text)", {"text": "x" * 2**24}, limits=limits).value == 2**24


def test_the_signature_is_held_in_the_host():
    class Answer(pydantic.BaseModel):
        n: int

    assert ptcc.run("{:n 1}", signature=Answer, limits=PROCESS).value == Answer(n=1)
    for source, context in [("data/n", {"n": "one"}), ("(tool/t)", {"n": 1})]:
        step = same_both_ways(source, context=context, signature="(n :int) -> :int", tools={"t": lambda: "x"})
        assert step.fail.reason == "validation_error"


TURNS = [
    '(defn twice [x] (* 2 x)) (def again (comp twice (partial + 1) (fnil inc 0))) (def re #"\\d+")',
    "(def evens (map #(tool/count {:x (twice %)}) (range))) (def fast (memoize twice)) :k",
    '[(take 2 evens) (again nil) (re-find re "a12") (= *1 :k) (fast 4)]',
    "(letfn [(ev [n] (or (zero? n) (od (dec n)))) (od [n] (and (pos? n) (ev (dec n))))] ev)",
    "[(*1 10) (take 3 evens) (first *2)]",
    "(def twice 0) (inc data/absent)",
    "(twice data/absent)",
    '(def down (sorted-map-by > 1 :a 3 :b)) (def xf (comp (map inc) (take 2))) (def e (ex-info "m" {:a 1}))',
    "[(keys (assoc down 2 :c)) (into [] xf (range)) (ex-data e) (take 3 (drop 1 evens))]",
    "(def deep (reduce (fn [v _] [v]) [] (range 5000))) (def wide (reduce (fn [v _] [v v]) [] (range 80)))",
    "(def nested (reduce (fn [f _] #(inc (f))) (constantly 0) (range 2000)))",
    "(defn ones [] (lazy-seq (cons 1 (ones))))",
    "(def all (ones)) [(count deep) (count wide) (nested) (take 2 all)]",
    "(take 3 all)",
]


def test_a_session_is_the_same_in_both_modes():
    def transcript(limits):
        session = ptcc.Session({"count": lambda x: x}, limits)
        steps = [session.eval(source) for source in TURNS]
        return [(step.value, step.fail, [call.args for call in step.tool_calls]) for step in steps]

    isolated = transcript(PROCESS)
    assert isolated == transcript(None)
    assert [number for number, (_, fail, _) in enumerate(isolated) if fail] == [5, 6]


def test_memory_moves_between_the_modes():
    source = "(def data {:k #{:v}}) (defn f [] data)"
    inline, isolated = ptcc.run(source).memory, ptcc.run(source, limits=PROCESS).memory
    for memory in (inline, isolated, dict(isolated), pickle.loads(pickle.dumps(isolated))):
        assert ptcc.run("(f)", memory=memory, limits=PROCESS).value == {"k": ["v"]}
    assert ptcc.run("(= data {:k #{:v}})", memory=isolated).value is True
    assert 'isolation="process"' in ptcc.run("(f)", memory=isolated).fail.message


@pytest.mark.parametrize("limits", [None, PROCESS])
def test_reading_memory_does_not_read_its_streams(limits):
    memory = ptcc.run("(def s (iterate inc 0)) (def m {:s s})", limits=limits).memory
    assert ptcc.run("[(first s) (second (:s m))]", memory=dict(memory), limits=limits).value == [0, 1]
