"""All work passes the meter. Each runaway here would take from minutes to for ever if it did not."""

import asyncio
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import ptcc

BRIEF = ptcc.Limits(timeout=0.015, max_memory=2**40)
TOOLS = {"echo": lambda **args: args}


def shared_tree():
    tree = [1]
    for _ in range(60):
        tree = [tree, tree]
    return tree


# The heavy values are inputs, so that the time runs out in the work under test and not in making them.
TEXT, HUGE = "ab" * 2**20, 2**260_000
HEAVY = {
    "tree": shared_tree(),
    "twin": shared_tree(),
    "text": TEXT,
    "texts": [TEXT, TEXT[:1] + TEXT[1:]] * 50_000,
    "huge": HUGE,
    "huges": [HUGE + 1, HUGE, HUGE + 0, HUGE + 1] * 50_000,
    "colliding": [number * sys.hash_info.modulus for number in range(100_000)],
}

RUNAWAYS = [
    # Loops
    "(loop [] (recur))",
    "(while true)",
    "(dotimes [i 1e15])",
    "((fn [n] (recur (inc n))) 0)",
    "(let [v (range 8)] (doseq [a v b v c v d v e v f v g v h v i v j v k v l v] (+ a l)))",
    "(count (filter neg? (range)))",
    "(first (drop-while pos? (cycle [1])))",
    "(last (iterate inc 0))",
    "(trampoline (fn again [] again))",
    # Calls, recursive or not
    "(defn f [n] (if (< n 2) n (+ (f (- n 1)) (f (- n 2))))) (f 90)",
    "(defn f0 [] 1)" + "".join(f"(defn f{n + 1} [] (+ (f{n}) (f{n})))" for n in range(30)) + "(f30)",
    "((reduce (fn [f _] (comp f f)) inc (range 60)) 1)",
    "((reduce (fn [f _] (every-pred f f)) pos? (range 60)) 1)",
    # Walks over a value that is small only by sharing
    "data/tree",
    "(return data/tree)",
    "(fail data/tree)",
    "(tool/echo {:tree data/tree})",
    "(str data/tree)",
    "(println data/tree)",
    "(= data/tree data/twin)",
    "(count (sort [data/tree data/twin]))",
    "(count #{data/tree})",
    "(flatten data/tree)",
    "(count (postwalk identity data/tree))",
    "(json/generate-string data/tree)",
    "(count (reduce (fn [m _] {m 1, [m] 2}) {} (range 45)))",
    # Items that are each slow to handle
    "(count (sort data/texts))",
    "(count (set data/texts))",
    "(count (sort data/huges))",
    "(count (set data/colliding))",
    "(run! str data/huges)",
    "(run! #(mod % (bit-shift-right data/huge 130000)) data/huges)",
    '(run! #(count (re-seq #"a" %)) data/texts)',
    '(re-find #"(x+x+)+y" (.repeat "x" 5000))',
    '(loop [] (json/parse-string (str "[" (.repeat "[]," 1000000) "1]")) (recur))',
    r'(read-string (str \" (.repeat "\\n" 200000) \"))',
]


@pytest.mark.parametrize("source", RUNAWAYS, ids=lambda source: source[:60])
def test_a_runaway_times_out(source, optimize):
    ptcc.compile(source, tools=TOOLS, optimize=optimize)
    failure = ptcc.run(source, HEAVY, TOOLS, limits=BRIEF, optimize=optimize).fail
    assert failure.reason == "timeout"
    assert "Limits(timeout=" in failure.message
    assert "line" in failure.details


def test_a_tally_in_an_inner_loop_times_out():
    """With time enough to get past the loops, so that it must run out while the keys are counted."""
    source = "(let [v (mapv inc data/colliding)] (count (frequencies (for [_ [1 2] x v] x))))"
    assert ptcc.run(source, HEAVY, limits=ptcc.Limits(timeout=0.5)).fail.reason == "timeout"


def test_a_tree_can_be_passed_around_and_named_in_an_error_without_being_walked():
    assert ptcc.run("(let [t data/tree] [(count (conj t t)) (= t t)])", HEAVY).value == [3, True]
    failure = ptcc.run("(inc data/tree)", HEAVY).fail
    assert failure.reason == "type_error"
    assert len(failure.message) < 400


@pytest.mark.parametrize("heavy", ['(.repeat "a" 50000000)', "(bit-shift-left 1 260000)"])
def test_a_loop_over_a_huge_string_or_integer_reads_the_meter_more_often(heavy, monkeypatch):
    """Compiled code compares and adds those unmetered, in what may have been a quick loop until then."""
    readings = []
    monkeypatch.setattr("ptc_runtime.budget.meter.monotonic", lambda: readings.append(1) or 0.0)
    assert ptcc.run(f"(def a {heavy}) (loop [i 0] (if (< i 50000) (recur (inc i)) i))").value == 50_000
    assert len(readings) > 50_000 / 32


@pytest.mark.parametrize(
    "source",
    [
        "(loop [n 3] (recur (* n n)))",
        "(apply * (repeat 100000 data/huge))",
        "(bit-shift-left 1 100000000000)",
        '(bigint (.repeat "9" 1000000))',
    ],
)
def test_an_integer_is_refused_before_it_is_too_large_to_meter(source, optimize):
    failure = ptcc.run(source, HEAVY, optimize=optimize).fail
    assert failure.reason == "arithmetic_error"
    assert "262,144 bits" in failure.message


@pytest.mark.parametrize("spelling", ["a", "[a]", "(?:aaaa)", "a{1}"])
def test_a_regex_that_is_one_long_literal_needs_no_long_preparation(spelling):
    count = 10_000 // len(spelling)
    context = {"pattern": spelling * count, "text": "a" * spelling.count("a") * count}
    source = '[(.matches data/text data/pattern) (.matches (str (subs data/text 1) "b") data/pattern)]'
    assert ptcc.run(source, context, limits=ptcc.Limits(timeout=60)).unwrap() == [True, False]


def on_another_thread(call):
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(call).result()


def in_a_coroutine(call):
    async def main():
        return call()

    return asyncio.run(main())


def host_settings():
    return (
        sys.getrecursionlimit(),
        sys.get_int_max_str_digits(),
        sys.getswitchinterval(),
        sys.gettrace(),
        sys.getprofile(),
        threading.stack_size(),
        signal.getsignal(signal.SIGINT),
        [thread for thread in threading.enumerate() if thread.name.startswith("ptc-")],
    )


@pytest.mark.parametrize("where", [on_another_thread, in_a_coroutine])
def test_the_limit_holds_anywhere(where):
    assert where(lambda: ptcc.run("(loop [] (recur))", limits=BRIEF)).fail.reason == "timeout"


def test_the_hosts_settings_are_the_same_during_a_run_and_after_it():
    before, during = host_settings(), []
    source = "(defn f [n] (if (pos? n) (inc (f (dec n))) (count (str data/n)))) (tool/look) (f 3000)"
    step = ptcc.run(source, {"n": 10**5000}, {"look": lambda: during.append(host_settings())})
    assert step.value == 8001
    assert [*during, host_settings()] == [before, before]


def test_preparing_a_signature_is_not_the_programs_time(monkeypatch):
    from ptc_runtime.signatures import checks

    delay, check_for = [0], checks.check_for

    def slow_check_for(*arguments):
        delay[0] += 1000
        return check_for(*arguments)

    monkeypatch.setattr(checks, "check_for", slow_check_for)
    monkeypatch.setattr("ptc_runtime.budget.meter.monotonic", lambda: time.monotonic() + delay[0])
    program = ptcc.compile("(count (range data/only-here))", "(only-here :int) -> :int")
    assert program.run({"only-here": 100}, limits=ptcc.Limits(timeout=100)).unwrap() == 100
    assert delay[0]
