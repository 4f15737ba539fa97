"""The limits hold for what the host does with a run: handing over, logging, validating and reading."""

import pickle
import time
from dataclasses import replace

import pytest

import ptcc
from ptc_runtime.budget import growth, memory_account

MIB = 2**20
SMALL = ptcc.Limits(timeout=30, max_memory=MIB)
TEXT = '(.repeat "x" 3000)'
WIDE = f"(vec (repeat 1000 {TEXT}))"
TOOLS = {"read": ptcc.Tool(lambda **_: 1, effect="read"), "write": ptcc.Tool(lambda **_: 1, effect="write")}


@pytest.mark.parametrize("isolation", ["inline", "process"])
@pytest.mark.parametrize(
    "source",
    [
        WIDE,
        f"(return {{:a (into (vec (range 100)) {WIDE})}})",
        f"(repeat 1000 {{{TEXT} 1}})",
        f"(repeat 1000 {{[{TEXT}] 1}})",
        "(repeat 2000 (bit-shift-left 1 20000))",
        "(reduce (fn [v _] [v]) (vec (repeat 5000 1)) (range 400))",
        f"(fail {WIDE})",
        f'(throw (ex-info "no" {{:a {WIDE}}}))',
        f"(tool/read {{:a {WIDE}}})",
        f"(tool/read {{:a (conj (vec (range 16)) {WIDE})}}) 1",
        f"(tool/read {{:a [[[[[[[{WIDE}]]]]]]]}}) 1",
        '(tool/read {:a [[[[[[[(vec (repeat 8 (.repeat "x" 400000)))]]]]]]]}) 1',
        '(tool/read (zipmap (map #(str "k" %) (range 20)) (repeat (.repeat "x" 400000))))',
        "(let [n (bit-shift-left 1 200000)] (mapv #(+ n %) (range 5)))",
        f'(task "a" {WIDE}) 1',
        f"(let [s {TEXT}] (dotimes [i 1000] (task (str i) s)))",
        f"(let [s {TEXT}] (dotimes [i 1000] (step-done (str i) s)))",
        '(let [s (.repeat "x" 100000)] (dotimes [i 1000] (tool/write {:a s})))',
    ],
)
def test_a_value_costs_what_it_takes_written_out(source, isolation):
    step = ptcc.run(source, tools=TOOLS, limits=replace(SMALL, isolation=isolation))
    assert step.fail.reason == "memory_exceeded"
    assert len(step.tool_calls) <= 11


@pytest.mark.parametrize(
    ("source", "limits"),
    [
        (f"(into (vec (range 99)) {WIDE})", SMALL),
        ('(repeat 2000 (.repeat "x" 100000))', None),
        ('(into (vec (range 99)) (repeat 2000 (.repeat "x" 200000)))', None),
    ],
)
def test_so_does_the_result_of_a_compiled_program(source, limits):
    assert ptcc.compile(source).run(limits=limits).fail.reason == "memory_exceeded"


def test_the_callers_text_passes_through_once():
    texts = [str(n) * 100_000 for n in range(30)]
    assert ptcc.run("(reverse data/texts)", {"texts": texts}, limits=SMALL).value == texts[::-1]
    assert not ptcc.run("(concat data/texts data/texts)", {"texts": texts}, limits=SMALL).ok


def cpu_seconds(work):
    began = time.process_time()
    return work(), time.process_time() - began


def test_logging_arguments_has_an_end():
    inputs, limits = {"s": "x" * 4 * MIB}, ptcc.Limits(timeout=0.2, max_tool_calls=2000)
    step = ptcc.run("(loop [] (tool/read {:a data/s}) (recur))", inputs, TOOLS, limits=limits)
    assert step.fail.reason == "timeout" and len(step.tool_calls) < 500


def test_so_has_making_the_state_afterwards():
    source, inputs = "(rand) (dotimes [_ 2000] (tool/t {:a data/s}))", {"s": "x" * 4 * MIB}
    step = ptcc.run(source, inputs, {"t": lambda a: 1}, limits=ptcc.Limits(timeout=0.5))
    state, seconds = cpu_seconds(lambda: step.state)
    assert len(state["log"]) > len(step.tool_calls) > 1000 and seconds < 5


def test_all_the_reads_of_a_memory_share_one_budget():
    aliases = " ".join(f"(def a{n} a)" for n in range(40))
    source = (
        f"(def a (reduce (fn [v _] [v v]) [1] (range 60))) (def ok [[1]]) (def wide (repeat 9999 {TEXT}))"
    )
    memory = ptcc.run(source + aliases, limits=ptcc.Limits(timeout=1, max_memory=MIB)).memory
    read, seconds = cpu_seconds(lambda: dict(memory))
    assert [name for name, value in read.items() if "no plain copy" not in repr(value)] == ["ok"]
    assert seconds < 5 and memory["ok"] == [[1]]
    assert ptcc.run("(count a39)", memory=read).value == 2


def answered(schema, program):
    agent = ptcc.SubAgent("x", schema=schema, max_turns=1, limits=ptcc.Limits(timeout=1))
    return cpu_seconds(lambda: agent.run(llm=lambda request: program))


@pytest.mark.parametrize(
    ("items", "unique"),
    [
        ("(map (fn [i] {:id i}) (range 3000))", True),
        ('[1 true "1" [1] [true] {:a 1} {:a true} nil]', True),
        ("[[1] [1.0]]", False),
        ('[(array-map :a 1 :b 2) (array-map "b" 2 "a" 1)]', False),
    ],
)
def test_unique_items(items, unique):
    step, seconds = answered({"type": "array", "uniqueItems": True}, f"(return {items})")
    assert step.ok == unique and seconds < 3


SLOW_NAME = '{(str (.repeat "a" 60) "!") 1}'


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "object", "patternProperties": {"^(a|aa)+$": False}, "minProperties": 2}, SLOW_NAME),
        (
            {"type": "object", "additionalProperties": False, "patternProperties": {"^(a|aa)+$": {}}},
            SLOW_NAME,
        ),
        ({"type": "array", "contains": {}, "unevaluatedItems": False, "minItems": 10**6}, "(range 90000)"),
    ],
)
def test_a_schema_is_checked_within_the_limits(schema, value):
    step, seconds = answered(schema, f"(return {value})")
    assert not step.ok and seconds < 4


@pytest.mark.parametrize("count", [600, 4000])
def test_code_with_no_loop_reads_the_clock(count):
    program = ptcc.compile(f"(let [a data/a b data/b] [{'(= a b) ' * count}])")
    inputs = {"a": "x" * 30 * MIB, "b": b"x".decode() * 30 * MIB}
    assert program.run(inputs, limits=ptcc.Limits(timeout=0.01)).fail.reason == "timeout"


def test_growth_that_other_threads_cause_is_not_the_runs(monkeypatch):
    censuses, size = [], iter(range(0, 2**60, 2**30))
    monkeypatch.setattr(growth, "resident_bytes", lambda: next(size))
    monkeypatch.setattr(growth, "_faulted_bytes", lambda: (0, next(size)))
    monkeypatch.setattr(memory_account.Census, "count", lambda *_: censuses.append(1) or 0)
    assert ptcc.run("(loop [] (recur))", limits=ptcc.Limits(timeout=0.2)).fail.reason == "timeout"
    assert not censuses


def test_looking_for_warnings_keeps_to_the_runs_limits():
    rows = [[[[{"a": 1}] * 1000] * 1000] * 1000]
    source = "(when data/no (for [a data/rows b a c b d c] [(:x d) (:y d) (:z d)]))"
    step = ptcc.run(source, {"rows": rows, "no": False}, limits=ptcc.Limits(timeout=1))
    assert cpu_seconds(lambda: step.warnings)[1] < 3


def pause(**_):
    raise ptcc.Pause("ask")


@pytest.mark.parametrize("tool", [pause, ptcc.Tool(dict, effect="write", approve=True)])
def test_calls_that_wait_cannot_fill_the_log(tool):
    source = '(let [s (.repeat "x" 100000)] (pmap #(tool/t {:a s :i %}) (range 1000)))'
    assert ptcc.run(source, tools={"t": tool}, limits=SMALL).fail.reason == "memory_exceeded"


def test_nor_can_reads_with_large_arguments_and_results():
    source = '(let [s (.repeat "x" 100000)] (dotimes [_ 100] (tool/echo {:a s})))'
    step = ptcc.run(source, tools=TOOLS | {"echo": ptcc.Tool(lambda a: a, effect="read")}, limits=SMALL)
    assert step.ok and sum(map(len, step.state["log"].values())) < 2 * MIB


PAGES = "(dotimes [i 60] (tool/page {:i i})) (tool/ask) 1"


def paging(effect):
    page = ptcc.Tool(lambda i: "x" * 100_000 + str(i), effect=effect)
    return {"page": page, "ask": ptcc.Tool(dict, effect="write", approve=True)}


def test_a_store_keeps_no_more_reads_than_a_state(tmp_path):
    with ptcc.Store(tmp_path / "runs.db") as store:
        options = {"tools": paging("read"), "limits": SMALL, "store": store, "run_id": "r"}
        for _ in range(3):  # no resumption gets room of its own
            step = ptcc.run(PAGES, **options)
            assert step.status == "waiting" and sum(map(len, step.state["log"].values())) < 1.1 * MIB
        assert ptcc.run(PAGES, **options, decisions={step.pending[0].id: True}).value == 1
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 3 * MIB


@pytest.mark.parametrize("effect", ["write", None])
def test_outcomes_that_must_be_kept_end_the_run_and_none_is_lost(effect, tmp_path):
    made = []
    page = ptcc.Tool(lambda i: made.append(i) or "x" * 100_000, effect=effect)
    with ptcc.Store(tmp_path / "runs.db") as store:
        options = {"tools": paging(effect) | {"page": page}, "store": store, "run_id": "r"}
        for _ in range(2):
            assert ptcc.run(PAGES, limits=SMALL, **options).fail.reason == "memory_exceeded"
            assert len(made) == 11
        assert ptcc.run(PAGES, **options).status == "waiting"
    assert made == list(range(60))


def test_a_state_says_which_result_it_had_no_room_for():
    step = ptcc.run(PAGES, tools=paging(None), limits=SMALL)
    resumed = ptcc.run(PAGES, tools=paging(None), limits=SMALL, state=step.state)
    assert "no room for a result of `page`" in resumed.fail.message and not resumed.tool_calls[11:]


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_logging_results_is_the_programs_time(isolation, monkeypatch):
    def slowly(result):
        time.sleep(0.1)
        return result

    monkeypatch.setattr("ptc_runtime.effects.replay.detached", slowly)
    limits = ptcc.Limits(timeout=0.3, max_tool_calls=30, isolation=isolation)
    assert ptcc.run("(loop [] (tool/read) (recur))", tools=TOOLS, limits=limits).fail.reason == "timeout"


def test_a_slow_reading_of_the_process_size_is_not_repeated_at_once(monkeypatch):
    """Beside busy threads, each reading waits for the GIL."""
    readings = []
    monkeypatch.setattr(growth, "resident_bytes", lambda: readings.append(time.sleep(0.02)) or 0)
    assert ptcc.run("(loop [] (recur))", limits=ptcc.Limits(timeout=0.5)).fail.reason == "timeout"
    assert len(readings) <= 4


@pytest.mark.parametrize(
    "source",
    [
        "[" + "[]" * 100_000 + "]",
        "a b\n" * 50_000,
        " ".join(f"name-{n}" for n in range(4000)) + "\n" * 200_000,
    ],
    ids=["brackets", "prose", "unbound"],
)
def test_the_hosts_look_at_a_models_program_is_short(source):
    mode = ptcc.CodeMode(limits=ptcc.Limits(timeout=1, isolation="process"))
    step, seconds = cpu_seconds(lambda: mode.run(source))
    assert not step.ok and seconds < 1.5


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_cached_calls_count_as_memory(isolation):
    tools = {"t": ptcc.Tool(lambda i: "x" * 100_000 + str(i), cache=True)}
    limits = replace(SMALL, isolation=isolation)
    assert ptcc.run("(dotimes [i 99] (tool/t {:i (mod i 5)}))", tools=tools, limits=limits).ok
    assert (
        ptcc.run("(dotimes [i 99] (tool/t {:i i}))", tools=tools, limits=limits).fail.reason
        == "memory_exceeded"
    )


def test_a_long_string_counts_under_each_of_its_names():
    source = "(def s data/s) (def n 1) " + " ".join(f"(def a{n} s)" for n in range(40))
    read = dict(ptcc.run(source, {"s": (text := "x" * 20 * MIB)}, limits=SMALL).memory)
    assert read["s"] is text and read["n"] == 1 and sum(value is text for value in read.values()) == 4
    assert ptcc.run("(count a39)", memory=read).value == len(text)


@pytest.mark.parametrize(
    "versions",
    [
        '(reductions str (.repeat "x" 100000) (repeat % "ab"))',
        "(reductions conj (vec (range 20000)) (range %))",
    ],
)
def test_versions_that_share_their_parts_are_not_pickled_without_end(versions):
    few, many = (
        ptcc.run(f"(def v (vec {versions.replace('%', count)})) 1", limits=replace(SMALL, max_memory=4 * MIB))
        for count in ("20", "1000")
    )
    assert len(pickle.loads(pickle.dumps(few)).memory["v"]) == 21
    with pytest.raises(pickle.PicklingError, match="too many versions"):
        pickle.dumps(many)
