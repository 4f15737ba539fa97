import itertools
import math
import os
import pickle
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest

import ptcc

SOURCE = """
;; signature: (n :int) -> :any
(defn share [n] (quot 12 n))
(println data/n)
{:share (share data/n) :pid (tool/pid)}
"""


def check_mapping(executor, *, elsewhere):
    program = ptcc.compile(SOURCE, tools={"pid": os.getpid})
    steps = list(program.map([{"n": n} for n in (1, 0, 4, "x", 4)], executor))
    assert [step.value["share"] if step.ok else step.fail.reason for step in steps] == [
        12, "arithmetic_error", 3, "validation_error", 3,
    ]  # fmt: skip
    assert [step.prints for step in steps] == [["1"], ["0"], ["4"], [], ["4"]]
    assert (steps[0].tool_calls[0].result != os.getpid()) is elsewhere
    assert steps[2].usage.duration != steps[4].usage.duration
    assert ptcc.run("(share 6)", memory=steps[0].memory).value == 2


def test_without_an_executor():
    check_mapping(None, elsewhere=False)


def test_on_threads():
    with ThreadPoolExecutor(2) as executor:
        check_mapping(executor, elsewhere=False)


def test_on_processes():
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        check_mapping(executor, elsewhere=True)


def test_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client:
        check_mapping(client.get_executor(), elsewhere=True)


class Reluctant(Executor):
    """Runs the first task alone."""

    def __init__(self):
        self.futures = []

    def submit(self, task):
        self.futures.append(future := Future())
        if len(self.futures) == 1:
            future.set_result(task())
        return future


def test_endless_inputs_are_read_only_a_little_ahead_and_closing_cancels_the_rest():
    executor = Reluctant()
    steps = ptcc.compile("data/n").map(({"n": n} for n in itertools.count(7)), executor, buffersize=3)
    assert next(steps).value == 7
    steps.close()
    assert [future.cancelled() for future in executor.futures] == [False, True, True]


def test_tools_and_limits_apply_to_each_input():
    steps = ptcc.compile("(dotimes [_ data/n] (tool/t))").map(
        [{"n": 1}, {"n": 2}, {"n": 1}], tools={"t": lambda: 1}, limits=ptcc.Limits(max_tool_calls=1)
    )
    assert [step.ok for step in steps] == [True, False, True]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"inputs": {"n": 1}}, TypeError),
        ({"inputs": [], "executor": 4}, TypeError),
        ({"inputs": [], "limits": 5}, TypeError),
        ({"inputs": [], "buffersize": 1.5}, TypeError),
        ({"inputs": [], "buffersize": 0}, ValueError),
    ],
)
def test_misuse_raises_at_once(arguments, error):
    with pytest.raises(error, match=list(arguments)[-1]):
        ptcc.compile("1").map(**arguments)


def test_a_program_pickles_as_its_source_and_options():
    source = "(->> (range data/n) (map #(tool/root {:n %})) (filter odd?) (reduce +))"
    tools = {"root": ptcc.Tool(math.isqrt, "(n :int) -> :int", cache=True)}
    assert ptcc.run('(tool/root {:n "9"})', tools=tools).value == 3  # which leaves a validator in the tool
    pickled = pickle.dumps(ptcc.compile(source, "(n :int) -> :int", tools))
    assert len(pickled) < 1500
    program = pickle.loads(pickled)
    assert program(n=10) == 6
    assert program.run({"n": "ten"}).fail.reason == "validation_error"


def test_a_step_pickles_with_all_that_it_holds():
    step = ptcc.run(
        """(def table (reduce #(assoc %1 %2 [true :k]) {} (range 500)))
           (def even (let [re #"[02468]$"] (fn [n] (some? (re-find re (str n))))))
           (def numbers (iterate inc 0))
           (task :t (tool/t {:x 1})) (step-done :s "ok") (println 1)""",
        tools={"t": lambda x: x},
    )
    copy = pickle.loads(pickle.dumps(step))
    for field in ("value", "fail", "prints", "journal", "summaries", "tool_calls", "usage"):
        assert getattr(copy, field) == getattr(step, field)
    assert ptcc.run("[(= (table 7) [true :k]) (even 12)]", memory=copy.memory).value == [True, True]
    assert "stayed in the process" in ptcc.run("(first numbers)", memory=copy.memory).fail.message
