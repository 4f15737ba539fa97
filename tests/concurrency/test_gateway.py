import asyncio
import contextvars
import sqlite3
import threading

import pytest

import ptcc

MIB = 2**20


async def double_later(x):
    await asyncio.sleep(0)
    return x * 2


def boom():
    raise ValueError("no luck")


async def boom_later():
    raise ValueError("no luck")


@pytest.mark.parametrize("tool", [lambda x: x * 2, double_later, lambda x: double_later(x)])
def test_sync_and_async_tools_are_called_alike(run, tool):
    step = run("(+ (tool/t {:x 1}) (tool/t :x 10))", {"t": tool})
    assert step.value == 22
    assert [(call.name, call.args, call.result) for call in step.tool_calls] == [
        ("t", {"x": 1}, 2),
        ("t", {"x": 10}, 20),
    ]


def test_run_awaits_a_tool_even_inside_a_running_loop(isolation):
    async def main():
        return ptcc.run("(tool/t {:x 4})", tools={"t": double_later}, limits=ptcc.Limits(isolation=isolation))

    assert asyncio.run(main()).value == 8


@pytest.mark.parametrize("tool", [boom, boom_later])
def test_an_exception_is_a_failure_that_keeps_the_earlier_work(run, tool):
    step = run('(println "a") (tool/ok) (def x 1)\n (str (tool/bad))', {"ok": lambda: 1, "bad": tool})
    assert (step.fail.reason, step.fail.details["tool"], step.fail.details["line"]) == (
        "tool_error",
        "bad",
        2,
    )
    assert "no luck" in step.fail.message
    assert [(call.result, call.error) for call in step.tool_calls] == [(1, None), (None, "no luck")]
    assert (step.prints, dict(step.memory)) == (["a"], {})


def test_a_tool_error_can_be_caught(run):
    step = run("(try (tool/bad) (catch Exception e (ex-data e)))", {"bad": boom})
    assert step.value == {"reason": "tool_error", "tool": "bad"}


class Unprintable(Exception):
    def __str__(self):
        raise TypeError


@pytest.mark.parametrize(
    ("error", "text"),
    [(KeyError("id"), "KeyError: 'id'"), (OSError(), "OSError"), (Unprintable(), "Unprintable")],
)
def test_an_exception_with_little_text_is_named(error, text):
    def tool():
        raise error

    assert ptcc.run("(tool/t)", tools={"t": tool}).tool_calls[0].error == text


def test_a_tool_that_cancels_itself_has_failed(run):
    async def tool():
        raise asyncio.CancelledError

    assert run("(tool/t)", {"t": tool}).fail.reason == "tool_error"


@pytest.mark.parametrize("source", ["(tool/t)", "(pcalls #(tool/ok) #(tool/t) #(tool/ok))"])
def test_a_tool_can_exit_the_host(isolation, source):
    def leave():
        raise SystemExit(7)

    with pytest.raises(SystemExit):
        ptcc.run(source, tools={"t": leave, "ok": lambda: 1}, limits=ptcc.Limits(isolation=isolation))


def test_a_tool_with_only_a_signature_cannot_be_called(run):
    assert run("(tool/t)", {"t": "() -> :int"}).fail.reason == "unknown_tool"


def test_a_cached_tool_is_called_once_for_equal_arguments_in_each_run(run):
    seen = []
    tools = {"t": ptcc.Tool(lambda **named: seen.append(named) or len(seen), cache=True)}
    source = '[(tool/t {:a [1] :b 2}) (tool/t {"b" 2 :a [1]}) (tool/t {:a [true] :b 2})]'
    assert run(source, tools, max_tool_calls=2).value == [1, 1, 2]
    assert run(source, tools).value == [3, 3, 4]


def test_branches_share_a_cached_call_that_is_in_flight(run):
    seen = []
    tools = {"t": ptcc.Tool(lambda x: seen.append(x) or x, cache=True)}
    assert run("(pmap #(tool/t {:x (mod % 2)}) (range 10))", tools).value == [0, 1] * 5
    assert sorted(seen) == [0, 1]


def test_a_failure_is_not_cached(run):
    divisors = iter([0, 1])
    tools = {"t": ptcc.Tool(lambda: 1 // next(divisors), cache=True)}
    assert run("[(try (tool/t) (catch Exception e :no)) (tool/t) (tool/t)]", tools).value == ["no", 1, 1]


@pytest.mark.parametrize("mapper", ["mapv", "pmap"])
def test_the_limit_on_calls_holds_and_cannot_be_caught(run, mapper):
    seen = []
    source = f"({mapper} #(try (tool/t {{:x %}}) (catch Exception e 0)) (range 50))"
    step = run(source, {"t": lambda x: seen.append(x)}, max_tool_calls=5)
    assert step.fail.reason == "tool_call_limit_exceeded"
    assert len(seen) <= len(step.tool_calls) <= 5


@pytest.mark.parametrize(
    ("tool", "written", "plain"),
    [
        (lambda rows: rows[0].clear(), "{:rows [{:a 1}]}", {"rows": [{"a": 1}]}),
        (lambda args: args.clear(), "{:a 1}", {"a": 1}),
    ],
)
def test_a_tool_that_changes_its_arguments_changes_nothing_else(run, tool, written, plain):
    step = run(f"(let [m {written}] (tool/t m) m)", {"t": tool})
    assert step.value == step.tool_calls[0].args == plain


@pytest.mark.parametrize(
    ("source", "tool"),
    [
        ('(dotimes [i 100000] (tool/t {:x (str i (apply str (repeat 100 "0123456789")))}))', lambda x: None),
        ("(count (tool/t))", lambda: {"pages": [{"text": "x" * 2 * MIB}]}),
        ("(def kept (mapv (fn [_] (tool/t)) (range 100)))", lambda: [float(n) for n in range(5000)]),
    ],
)
def test_the_log_and_results_count_toward_memory(isolation, source, tool):
    limits = ptcc.Limits(max_memory=MIB // 4, isolation=isolation)
    assert ptcc.run(source, tools={"t": tool}, limits=limits).fail.reason == "memory_exceeded"


@pytest.mark.parametrize("depth", [0, 3000])
def test_a_sync_tool_runs_on_the_callers_thread(isolation, depth):
    database = sqlite3.connect(":memory:")
    tools = {"q": lambda: database.execute("select 7").fetchone()[0], "later": double_later}
    source = (
        "(pmap #(tool/later {:x %}) [1 2]) (defn f [n] (if (zero? n) (tool/q) (inc (f (dec n))))) (f data/n)"
    )
    step = ptcc.run(source, {"n": depth}, tools, limits=ptcc.Limits(isolation=isolation))
    database.close()
    assert step.value == depth + 7


def test_context_variables_reach_tools(run):
    user = contextvars.ContextVar("user")

    async def later():
        return user.get()

    def main():
        user.set("ann")
        source = "[(tool/now) (tool/later) (pcalls #(tool/now) #(tool/later) #(tool/now))]"
        return run(source, {"now": lambda: user.get(), "later": later})

    assert contextvars.copy_context().run(main).value == ["ann", "ann", ["ann"] * 3]


def test_a_tool_can_run_another_program(run, isolation):
    def inner(x):
        source = "(pmap #(tool/t {:x %}) [data/x 1])"
        return ptcc.run(source, {"x": x}, {"t": double_later}, limits=ptcc.Limits(isolation=isolation)).value

    assert run("(pmap #(tool/inner {:x %}) [2 3])", {"inner": inner}).value == [[4, 2], [6, 2]]


def test_one_program_runs_on_many_threads_and_shares_nothing(isolation):
    program = ptcc.compile("(def mine data/n) (println mine) (tool/meet) (task :t mine) mine")
    barrier, steps = threading.Barrier(4, timeout=30), {}

    def work(n):
        steps[n] = program.run({"n": n}, {"meet": lambda: barrier.wait()}, ptcc.Limits(isolation=isolation))

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for n in range(4):
        step = steps[n]
        assert (step.value, step.prints, step.journal, step.usage.tool_calls) == (n, [str(n)], {"t": n}, 1)


def test_finished_tasks_are_plain_data_that_outlast_a_failure(run):
    seen = []
    source = """(task :pay (do (tool/pay) {:state :paid :ids #{2 1}}))
                (task :gone 1) (task-reset :gone) (/ 1 data/absent)"""
    step = run(source, {"pay": lambda: seen.append(1)})
    assert step.journal == {"pay": {"state": "paid", "ids": [1, 2]}}
    assert type(step.journal) is dict and type(step.journal["pay"]["state"]) is str
    run(source, {"pay": lambda: seen.append(1)}, journal=step.journal)
    assert seen == [1]
