"""Reads that overlap by themselves. A barrier opens only if its calls are in flight together."""

import asyncio
import json
import pickle
import threading
import time
from types import ModuleType

import pytest

import ptcc
from ptcc.builder.module import module_text
from ptcc.compiler.header import request_for
from ptcc.compiler.pipeline import Compilation

pytestmark = pytest.mark.usefixtures("abandoned_reads_end")

FOUR = "(mapv #(tool/get {:id %}) (range 4))"


def read(function, max_parallel=8, **options):
    return ptcc.Tool(function, effect="read", max_parallel=max_parallel, **options)


def together(count, **options):
    barrier = threading.Barrier(count, timeout=20)

    def get(id):
        barrier.wait()
        time.sleep(0.005)
        return id * 10

    return read(get, **options)


class Service:
    """Slow tools that note when each call begins and ends. `get` fails for a negative id."""

    def __init__(self, max_parallel=8, **options):
        self.events, self.most, self._lock = [], 0, threading.Lock()
        self.tools = {
            "get": read(lambda id: self._serve("get", id), max_parallel, **options),
            "put": ptcc.Tool(lambda id: self._serve("put", id), effect="write"),
            "plain": lambda id: self._serve("plain", id),
            "alone": ptcc.Tool(lambda id: self._serve("alone", id), effect="read"),
        }

    def _serve(self, name, id):
        with self._lock:
            self.events.append((name, id))
            self.most = max(self.most, len(self.events) - 2 * self.events.count("end"))
        time.sleep(0.005 if id < 0 else 0.02)
        self.events.append("end")
        if id < 0:
            raise ValueError(f"no {id}")
        return id * 10

    @property
    def calls(self):
        return [event for event in self.events if event != "end"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (FOUR, [0, 10, 20, 30]),
        ("(reduce + (map #(tool/get {:id %}) (filter odd? (range 16))))", 640),
        ("(map #(tool/get {:id (+ %1 %2)}) [1 2 3 4] [1 1 1 1 1])", [20, 30, 40, 50]),
        ("(map tool/get [{:id 0} {:id 1} {:id 2} {:id 3}])", [0, 10, 20, 30]),
        ("(map (comp tool/get #(hash-map :id %)) (range 4))", [0, 10, 20, 30]),
        ("(map (fn [[_ id]] (tool/get {:id id})) {:a 1 :b 2 :c 3 :d 4})", [10, 20, 30, 40]),
        ("(filter #(> (tool/get {:id %}) 10) (range 4))", [2, 3]),
        ("(remove #(> (tool/get {:id %}) 10) (range 4))", [0, 1]),
        ("(keep #(when (odd? %) (tool/get {:id %})) (range 8))", [10, 30, 50, 70]),
        ("(mapcat #(vector % (tool/get {:id %})) (range 4))", [0, 0, 1, 10, 2, 20, 3, 30]),
        ("(map-indexed #(tool/get {:id (+ %1 %2)}) [5 5 5 5])", [50, 60, 70, 80]),
        ("(count (group-by #(tool/get {:id %}) [1 1 2 2]))", 2),
        ("(for [a [0 2] b [0 1]] (tool/get {:id (+ a b)}))", [0, 10, 20, 30]),
        ("(for [a [0] b (range 4)] (tool/get {:id (+ a b)}))", [0, 10, 20, 30]),
        ("(for [a (range 8) :when (odd? a) :let [b (tool/get {:id a})]] b)", [10, 30, 50, 70]),
        ("(with-out-str (doseq [a (range 4)] (println (tool/get {:id a}))))", "0\n10\n20\n30\n"),
        ("(map #(tool/get {:id (tool/get {:id %})}) (range 4))", [0, 100, 200, 300]),
        ("(map #(try (/ 10 (tool/get {:id %})) (catch Exception e :no)) [0 0 1 1])", ["no", "no", 1, 1]),
        ("(defn f [id] (tool/get {:id id})) (map f (range 4))", [0, 10, 20, 30]),
        ("(defn f [id] (tool/get {:id id})) [(f 0) (f 1) (f 2) (f 3)]", [0, 10, 20, 30]),
        ("(defn f [id] (tool/get {:id id})) (+ (f 0) (f 1) (f 2) (f 3))", 60),
        ("(defn f [id] (tool/get {:id id})) (:d {:a (f 0) :b (f 1) :c (f 2) :d (f 3)})", 30),
        ("(defn f [id] (tool/get {:id id})) (map (fn [n] [(f n) (f 9)]) [1 2])", [[10, 90], [20, 90]]),
        ("(defn f [id] (tool/get {:id id})) (def a (f 1)) (def b (f 2)) (def c (f 3)) (f 4)", 40),
        (
            "(defn f [id] (tool/get {:id id})) (let [a (f 1) [k] [2] b (f k) c (f 3) d (f 4)] (+ a b c d))",
            100,
        ),
        ("(defn f [n] (if (= n 0) (tool/get {:id 1}) (reduce + (map #(f %) [(dec n) (dec n)])))) (f 2)", 40),
    ],
)
def test_independent_reads_are_in_flight_together(run, source, expected):
    step = run(source, {"get": together(4)}, timeout=120)
    assert (step.fail, step.value) == (None, expected)


def test_reads_that_wait_for_others_overlap_among_themselves(run):
    source = "(defn f [id] (tool/get {:id id})) (let [a (f 1) c (f a) b (f 2) d (f a)] [a b c d])"
    assert run(source, {"get": together(2)}).value == [10, 20, 100, 100]


def test_async_reads_overlap(run):
    barrier = asyncio.Barrier(4)

    async def get(id):
        await asyncio.wait_for(barrier.wait(), 20)
        return id * 10

    assert run(FOUR, {"get": read(get)}, timeout=120).value == [0, 10, 20, 30]


def built(tools):
    module = ModuleType("built")
    exec(module_text(Compilation(request_for(FOUR, None, None))), vars(module))
    return module.run({}, tools)


def in_a_later_turn(tools):
    session = ptcc.Session({**tools, "put": ptcc.Tool(lambda: None, effect="write")})
    session.eval("(defn f [id] (tool/get {:id id})) (tool/put)")
    return session.eval("(mapv f (range 4))")


PRELUDE = "(ns crm) (defn one [id] (tool/get {:id id})) (defn all [ids] (mapv one ids))"
WAYS = {
    "given to compile": lambda tools: ptcc.compile(FOUR, tools=tools).run(),
    "given to run": lambda tools: ptcc.compile(FOUR).run(tools=tools),
    "in place of plain ones": lambda tools: ptcc.compile(FOUR, tools={"get": lambda id: 0}).run(tools=tools),
    "pickled": lambda tools: pickle.loads(pickle.dumps(ptcc.compile(FOUR))).run(tools=tools),
    "built": built,
    "code mode": lambda tools: ptcc.CodeMode(tools).run(FOUR),
    "agent": lambda tools: ptcc.SubAgent("Get", tools=tools).run(
        llm=ptcc.ScriptedLLM([f"```clojure\n(return {FOUR})\n```"])
    ),
    "a later turn": in_a_later_turn,
    "over an export": lambda tools: ptcc.run("(mapv crm/one (range 4))", tools=tools, prelude=PRELUDE),
    "in an export": lambda tools: ptcc.run("(crm/all (range 4))", tools=tools, prelude=PRELUDE),
}


@pytest.mark.parametrize("way", WAYS)
def test_however_the_tools_arrive(way):
    step = WAYS[way]({"get": together(4)})
    assert (step.fail, step.value) == (None, [0, 10, 20, 30])


def test_a_program_with_plain_tools_is_compiled_as_ever():
    assert "overlaps" in ptcc.compile(FOUR, tools={"get": together(4)}).python
    assert "overlaps" not in ptcc.compile(FOUR, tools={"get": lambda id: id}).python
    assert "overlaps" not in ptcc.compile(FOUR).python
    assert "overlaps" not in ptcc.compile("(mapv inc (tool/get {:id 1}))", tools={"get": together(4)}).python


@pytest.mark.parametrize(
    "source",
    [
        "(mapv #(tool/alone {:id %}) (range 3))",
        "(mapv #(do (tool/get {:id %}) (tool/put {:id %})) (range 3))",
        "(mapv #(do (tool/get {:id %}) (tool/plain {:id %})) (range 3))",
        "(defn save [id] (tool/put {:id id})) (mapv #(save (tool/get {:id %})) (range 3))",
        "(defn each [f] (mapv #(f (tool/get {:id %})) (range 3))) (each #(tool/put {:id %}))",
        "(let [a (tool/get {:id 1}) _ (tool/put {:id a}) b (tool/get {:id 2})] b)",
        "[(tool/get {:id 1}) (tool/put {:id 1}) (tool/get {:id 2})]",
        "(let [a (tool/get {:id 1}) b (tool/get {:id a})] b)",
        "(def a (tool/get {:id 1})) (def b (tool/get {:id a}))",
        "(def a 0) (defn f [] (tool/get {:id a})) (def a (tool/get {:id 1})) (f)",
        "(let [a (tool/get {:id 1}) _ (when (pos? a) (return 0)) b (tool/get {:id 2})] b)",
        "(def n 0) (mapv (fn [_] (def n (inc n)) (tool/get {:id n})) (range 3))",
        "(for [id (range 9) :while (< id 3) :while (< (tool/get {:id id}) 10)] id)",
        "(doseq [id (range 1000000000)] (return (tool/get {:id id})))",
        "(take 2 (map #(tool/get {:id %}) (range)))",
        "(def s (map #(tool/put {:id %}) (range))) (mapv #(+ (tool/get {:id %}) (nth s %)) (range 3))",
        "(or (tool/get {:id 1}) (tool/get {:id 2}))",
    ],
)
def test_other_calls_are_made_in_turn_and_no_more(run, source):
    service = Service()
    step = run(source, service.tools, timeout=120)
    assert step.ok, step.fail
    assert (service.most, service.calls) == (1, [(call.name, call.args["id"]) for call in step.tool_calls])


def test_reads_overlap_on_each_side_of_a_write(run):
    source = """(let [a (tool/get {:id 1}) b (tool/get {:id 2}) _ (tool/put {:id a})
                      c (tool/get {:id 3}) d (tool/get {:id 4})] [a b c d])"""
    service, pairs = Service(), together(2).fn
    get = read(lambda id: service.tools["get"].fn(id=id) and pairs(id=id))
    assert run(source, {**service.tools, "get": get}).value == [10, 20, 30, 40]
    assert service.events[4:6] == [("put", 10), "end"]


def test_a_write_that_the_compiler_cannot_foresee_is_seen_by_later_reads(run):
    stored = [0]

    def get(id):
        time.sleep(0.01)
        return stored[0]

    tools = {"get": read(get), "put": ptcc.Tool(lambda id: stored.insert(0, id), effect="write")}
    source = """(defn f [saves] (mapv #(let [seen (tool/get {:id %})] (nth saves %) seen) (range 4)))
                (f (map #(tool/put {:id (inc %)}) (range)))"""
    assert run(source, tools).value == [0, 1, 2, 3]


def test_the_failure_is_that_of_the_first_item_and_not_the_quickest(run):
    later_failed = threading.Event()

    def get(id):
        if id == 1:
            assert later_failed.wait(20)
            time.sleep(0.02)
        if id == 3:
            later_failed.set()
        if id % 2:
            raise ValueError(f"no {id}")

    step = run("(mapv #(do (println %) (tool/get {:id %})) (range 4))", {"get": read(get)})
    assert "no 1" in step.fail.message
    assert (step.prints, [call.error for call in step.tool_calls]) == (["0", "1"], [None, "no 1"])


def test_a_failure_does_not_wait_for_a_later_read(run, hang):
    def get(id):
        if id:
            return hang()
        hang.entered.wait(20)
        raise ValueError("no")

    assert run("(mapv #(tool/get {:id %}) [0 1])", {"get": read(get)}).fail.reason == "tool_error"
    assert hang.threads[0].is_alive()


@pytest.mark.parametrize(("handler", "writes"), [("(tool/put)", 1), ("(pcalls tool/put tool/put)", 2)])
def test_a_write_waits_for_reads_that_a_failure_left_behind(run, handler, writes):
    events, entered = [], threading.Event()

    def get(id):
        if not id:
            entered.wait(20)
            raise ValueError("no")
        entered.set()
        time.sleep(0.1)
        events.append("read")

    tools = {"get": read(get), "put": ptcc.Tool(lambda: events.append("write"), effect="write")}
    assert run(f"(try (mapv #(tool/get {{:id %}}) [0 1]) (catch Exception e {handler}))", tools).ok
    assert events == ["read", *["write"] * writes]


@pytest.mark.parametrize(("of_tool", "of_run", "most"), [(3, 8, 3), (8, 2, 2), (1, 8, 1), (8, 1, 1)])
def test_max_parallel_holds(run, of_tool, of_run, most):
    service = Service(of_tool)
    source = "(for [a (range 3) b (range 3)] (tool/get {:id (+ a b)}))"
    assert run(source, service.tools, max_parallel=of_run, timeout=120).ok
    assert service.most <= most and len(service.calls) == 9


@pytest.mark.parametrize(
    "source",
    [
        "(mapv #(tool/get {:id %}) (range 9))",
        "(mapv #(tool/get {:id (tool/get {:id %})}) (range 9))",
        "(for [a (range 3) b (range 3)] (tool/get {:id (+ a b)}))",
    ],
)
def test_no_call_is_made_beyond_the_limit(run, source):
    service = Service()
    step = run(source, service.tools, max_tool_calls=5)
    assert step.fail.reason == "tool_call_limit_exceeded"
    assert sorted(service.calls) == sorted((call.name, call.args["id"]) for call in step.tool_calls)
    assert len(service.calls) == 5


def test_a_limit_that_is_just_enough_lets_reads_overlap(run):
    assert run(FOUR, {"get": together(4)}, max_tool_calls=4).ok


def test_reads_that_a_caught_failure_wasted_count_toward_the_limit(run):
    service = Service()
    source = "(dotimes [_ 50] (try (mapv #(tool/get {:id %}) [-1 1 2 3]) (catch Exception e nil)))"
    assert run(source, service.tools, max_tool_calls=10).fail.reason == "tool_call_limit_exceeded"
    assert len(service.calls) <= 10


@pytest.mark.parametrize(
    ("body", "limits", "reason"),
    [
        ("(loop [] (recur))", {"timeout": 0.1}, "timeout"),
        ("(count (vec (range 100000000)))", {"max_memory": 2**22}, "memory_exceeded"),
        ('(println (apply str (repeat 60 "x")))', {"max_output": 100}, "output_limit_exceeded"),
    ],
)
def test_other_limits_hold(run, body, limits, reason):
    step = run(f"(mapv #(do (tool/get {{:id %}}) {body}) (range 4))", Service().tools, **limits)
    assert step.fail.reason == reason


def test_what_is_printed_counts_once(run):
    source = '(mapv #(println (tool/get {:id %}) "xxxxxxxxxxxxxxxxxxxx") (range 4))'
    assert run(source, Service().tools, max_output=100).ok


def test_the_wall_time_cuts_a_read_short(hang):
    tools = {"get": read(lambda id: hang() if id == 1 else time.sleep(0.005))}
    step = ptcc.run(FOUR, tools=tools, limits=ptcc.Limits(wall_timeout=0.3))
    assert step.fail.reason == "wall_timeout"
    assert step.tool_calls[-1].error == "wall_timeout" and len(hang.threads) == 1


def test_large_results_are_not_all_held_at_once(run):
    made = []

    def get(id):
        time.sleep(0.005)
        made.append(id)
        return "x" * 2**20

    source = "(reduce + (map #(count (tool/get {:id %})) (range 40)))"
    assert run(source, {"get": read(get, 4)}, max_memory=2**23, timeout=120).value == 40 * 2**20
    assert sorted(made) == list(range(40))


def test_a_cached_read_is_made_once(run):
    service = Service(cache=True)
    step = run("(mapv #(+ (tool/get {:id (mod % 3)}) (tool/get {:id (+ 5 %)})) (range 6))", service.tools)
    assert step.value == [50, 70, 90, 80, 100, 120]
    assert [call.args["id"] for call in step.tool_calls] == [0, 5, 1, 6, 2, 7, 8, 9, 10]
    assert len(service.calls) == 9 and service.most > 1


def test_a_resumed_run_repeats_no_read_and_then_overlaps_again(isolation):
    source = f"(let [a {FOUR} _ (tool/put)] (concat a {FOUR}))"
    made, four = [], together(4).fn
    tools = {
        "get": read(lambda id: made.append(id) or four(id=id)),
        "put": ptcc.Tool(lambda: None, approve=True),
    }
    limits = ptcc.Limits(isolation=isolation)
    waiting = ptcc.run(source, tools=tools, limits=limits)
    options = {"state": json.loads(json.dumps(waiting.state)), "decisions": {waiting.pending[0].id: True}}
    assert ptcc.run(source, tools=tools, limits=limits, **options).value == [0, 10, 20, 30] * 2
    assert len(made) == 8


def test_a_read_can_pause(isolation):
    def get(id):
        time.sleep(0.005)
        if id == 2 and not ptcc.current_call().approved:
            raise ptcc.Pause("ask first")
        return id * 10

    options = {"tools": {"get": read(get)}, "limits": ptcc.Limits(isolation=isolation)}
    waiting = ptcc.run(FOUR, **options)
    assert [call.args for call in waiting.pending] == [{"id": 2}] and len(waiting.tool_calls) == 2
    step = ptcc.run(FOUR, **options, state=waiting.state, decisions={waiting.pending[0].id: True})
    assert step.value == [0, 10, 20, 30]


def test_each_read_has_its_own_key_and_duration(run):
    four = together(4).fn
    step = run(FOUR, {"get": read(lambda id: [four(id=id), ptcc.current_call().key][1])})
    assert len(set(step.value)) == 4
    assert all(call.duration >= 0.005 for call in step.tool_calls)


def test_a_lazy_sequence_that_looked_ahead_outlives_its_run(isolation):
    session = ptcc.Session(Service().tools, ptcc.Limits(isolation=isolation))
    assert session.eval("(def s (mapcat #(repeat (tool/get {:id %})) [1 2])) nil").ok
    assert session.eval("(take 2 s)").value == [10, 10]


def test_a_quick_tool_is_called_on_the_callers_thread():
    threads = []
    tools = {"get": read(lambda id: threads.append(threading.current_thread()))}
    step = ptcc.run("(run! #(tool/get {:id %}) (range 5000))", tools=tools, limits=ptcc.Limits(timeout=120))
    assert step.ok and len(threads) == 5000
    assert threads.count(threading.current_thread()) > 2500


def test_a_tool_that_turns_slow_overlaps_again():
    entered, company = set(), []

    def get(id):
        if id >= 100:
            entered.add(id)
            time.sleep(0.02)
            company.append(len(entered))
            entered.remove(id)

    assert ptcc.run("(run! #(tool/get {:id %}) (range 170))", tools={"get": read(get)}).ok
    assert max(company) > 1


@pytest.mark.parametrize(
    "source",
    [
        '(def f (memoize #(do (println "made" %) %))) (mapv #(f (tool/get {:id %})) [1 2 1])',
        '(defn f [s] (mapv #(nth s (tool/get {:id %})) [0 0])) (f (map #(println "made" %) (range)))',
        "(def f ((map-indexed +) (fn [_ n] n))) (mapv #(f nil (tool/get {:id %})) [1 2 3])",
        "(mapv #(case (tool/get {:id %}) 10 :ten) [1 2])",
    ],
)
def test_speculating_leaves_no_trace(run, source):
    plain, overlapped = (run(source, Service(max_parallel).tools) for max_parallel in (1, 8))
    assert plain.ok
    assert (overlapped.value, overlapped.prints) == (plain.value, plain.prints)
    assert overlapped.warnings == plain.warnings
