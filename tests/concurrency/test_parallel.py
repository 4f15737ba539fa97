import asyncio
import threading

import pytest

import ptcc
from support import check_failure, check_value


def meeting(parties):
    """A tool that returns only once that many calls are in it."""
    barrier = threading.Barrier(parties, timeout=30)
    return lambda x: (barrier.wait(), x)[1]


def async_meeting(parties):
    barrier = asyncio.Barrier(parties)

    async def meet(x):
        await asyncio.wait_for(barrier.wait(), 30)
        return x

    return meet


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("(pmap inc [5 6 7])", [6, 7, 8]),
        ("(pmap vector [1 2 3] [:a :b] (range))", [[1, "a", 0], [2, "b", 1]]),
        ("(pmap first {:b 1 :a 2})", ["a", "b"]),
        ("(pmap dec nil)", []),
        ("(take 20 (pmap * (range) (range)))", [n * n for n in range(20)]),
        ("(pcalls)", []),
        ("(pcalls (constantly 4) + #(pmap inc [1]))", [4, 0, [2]]),
        ("(def a 1) [(pmap (fn [x] (let [was a] (def a x) [was a])) [2 3]) a]", [[[1, 2], [1, 3]], 1]),
        ("(pmap #(if (= % 2) (return :early) %) [1 2 3]) :late", "early"),
        ("(try (pcalls #(try (return 1) (catch Exception e 2))) (catch Exception e 3))", 1),
        ('(try (pmap #(throw (ex-info "no" {:n %})) [1 2]) (catch Exception e (ex-data e)))', {"n": 1}),
        ("(defn f [n] (if (zero? n) 0 (inc (first (pmap f [(dec n)]))))) (f 500)", 500),
    ],
)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("(pmap #(inc (:n %)) [{:n 1} {}])", "type_error"),
        ("(apply pcalls [(fn [x] x)])", "arity_error"),
        ("(try (pcalls #(fail :no)) (catch Exception e 1))", "failed"),
    ],
)
def test_failures(source, reason):
    check_failure(source, reason)


def test_endless_nesting_meets_the_limit_on_recursion():
    step = ptcc.run("(defn f [] (pcalls f f)) (f)", limits=ptcc.Limits(timeout=60))
    assert step.fail.reason == "recursion_limit"


@pytest.mark.parametrize("tool", [meeting, async_meeting])
def test_as_many_calls_overlap_as_the_limit_allows(run, tool):
    assert run("(pmap #(tool/t {:x %}) (range 16))", {"t": tool(8)}).value == list(range(16))


def test_sync_and_async_tools_overlap_each_other(run):
    meet = meeting(2)

    async def later(x):
        return await asyncio.to_thread(meet, x)

    assert run("(pcalls #(tool/a {:x 1}) #(tool/b {:x 2}))", {"a": meet, "b": later}).value == [1, 2]


@pytest.mark.parametrize("most", [1, 2, 3, 6])
def test_nested_branches_fill_the_limit_and_keep_to_it(run, most):
    meet, lock, inside, counts = meeting(most), threading.Lock(), set(), []

    def tool(x):
        with lock:
            inside.add(x)
            counts.append(len(inside))
        meet(x)
        inside.remove(x)
        return x

    source = "(pmap (fn [row] (pmap #(tool/t {:x %}) row)) (partition 3 (range 12)))"
    step = run(source, {"t": tool}, max_parallel=most)
    assert step.value == [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10, 11]]
    assert max(counts) == most


def test_results_prints_and_calls_keep_the_order_of_the_items(run):
    noted = [threading.Event() for _ in range(4)]
    noted[3].set()
    tools = {"wait": lambda n: noted[n + 1].wait(30), "note": lambda n: noted[n].set()}
    step = run(
        """(println "first")
           (def all (pmap (fn [n] (def mine n) (println n "a") (tool/wait {:n n})
                                  (println mine "b") (tool/note {:n n}) mine) (range 3)))
           (println "last") all""",
        tools,
    )
    assert step.value == [0, 1, 2]
    assert step.prints == ["first", "0 a", "0 b", "1 a", "1 b", "2 a", "2 b", "last"]
    assert [(c.name, c.args["n"]) for c in step.tool_calls] == [(t, n) for n in range(3) for t in tools]


def test_branches_that_call_no_tool_start_no_thread(monkeypatch):
    program = ptcc.compile("(reduce + (pmap inc (range 100000)))")
    monkeypatch.setattr(threading.Thread, "start", lambda thread: pytest.fail("a thread was started"))
    assert program() == sum(range(100001))


def test_branches_share_one_budget_of_memory(run):
    source = "(pmap (fn [n] (let [mine (vec (repeat 50000 n))] (tool/t {:x n}) (count mine))) (range 8))"
    assert run(source, {"t": meeting(1)}, max_memory=2**20, max_parallel=1).value == [50000] * 8

    async def hold(x):
        await asyncio.Event().wait()

    assert run(source, {"t": hold}, max_memory=2**20, wall_timeout=30).fail.reason == "memory_exceeded"


def test_branches_share_one_budget_of_output(run):
    step = run('(pmap (fn [n] (pmap #(println "line" %) (range 5))) (range 5))', max_output=70)
    assert (step.fail.reason, len(step.prints)) == ("output_limit_exceeded", 10)


def test_branches_share_one_budget_of_time(run):
    source = "(pmap (fn [n] (tool/t {:x n}) (loop [] (recur))) (range 4))"
    assert run(source, {"t": meeting(4)}, timeout=0.1).fail.reason == "timeout"


@pytest.mark.parametrize(
    "branches", ["#(tool/hang) #(tool/bad)", "#(tool/bad) #(pcalls (fn [] (tool/hang)))"]
)
def test_the_first_failure_does_not_wait_for_a_sync_tool(run, hang, branches):
    def bad():
        hang.entered.wait(30)
        raise ValueError("first")

    step = run(f"(pcalls {branches} #(println :begun))", {"hang": hang, "bad": bad}, max_parallel=2)
    assert (step.fail.details["tool"], step.prints) == ("bad", [])
    assert {call.name: call.error for call in step.tool_calls} == {"hang": "cancelled", "bad": "first"}
    assert hang.threads[0].is_alive()


@pytest.mark.parametrize(
    ("ending", "reason"), [("(inc data/absent)", "type_error"), ("(fail 1)", "failed"), ("(return 1)", None)]
)
def test_leaving_cancels_async_tools_and_waits_for_their_clean_up(run, ending, reason):
    entered, cleaned = threading.Event(), []

    async def forever():
        try:
            entered.set()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    source = (
        f"(pcalls #(try (tool/forever) (catch Exception e (println :caught))) #(do (tool/wait) {ending}))"
    )
    step = run(source, {"forever": forever, "wait": lambda: entered.wait(30)})
    assert (step.fail and step.fail.reason, cleaned, step.prints) == (reason, [True], [])


def test_a_run_goes_on_after_catching_a_branchs_failure(run, hang):
    tools = {"hang": hang, "bad": lambda: hang.entered.wait(30) and 1 / 0, "t": meeting(2)}
    source = "(try (pcalls #(tool/hang) #(tool/bad)) (catch Exception e (pmap #(tool/t {:x %}) [1 2])))"
    assert run(source, tools, max_parallel=2).value == [1, 2]


@pytest.mark.parametrize(
    "work", ["(loop [] (recur))", "((fn f [n] (if (zero? n) 1 (+ (f (dec n)) (f (dec n))))) 90)"]
)
def test_a_failure_cancels_a_branch_that_is_computing(run, work):
    spinning = threading.Event()
    tools = {"bad": lambda: spinning.wait(30) and 1 / 0, "begin": lambda: spinning.set()}
    # The time limit would end the branch too, but then the run would not get to its last form.
    source = (
        f"(try (pcalls #(tool/bad) #(do (tool/begin) {work})) (catch Exception e nil)) (mapv str (range 99))"
    )
    assert run(source, tools, timeout=20).ok


def test_a_failure_in_a_branch_has_its_position(run):
    step = run("(pmap (fn [n]\n  (tool/t {:x n})\n  (inc (get [1] n))) [0 5])", {"t": meeting(2)})
    assert (step.fail.details["line"], step.fail.details["column"]) == (3, 3)
