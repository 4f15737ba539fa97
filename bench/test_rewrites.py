"""No cliffs. Each figure is a job's time after a small change to it or to its data, over its time before."""

from collections import OrderedDict

import pytest

import ptcc
from jobs import JOBS, ROWS, help_desk
from ptcc.compiler.syntax.forms import List, head_of, write
from ptcc.compiler.syntax.reader import read

NO_STEPS = ("let", "loop", "for", "fn")


def steps_of(form):
    """The first value, and each call that takes the value before it last, with `{}` in its place."""

    def call(items):
        return "(" + " ".join(map(write, items)).replace("{", "{{").replace("}", "}}") + " {})"

    if head_of(form) == "->>":
        return write(form.items[1]), [
            call(step.items if type(step) is List else [step]) for step in form.items[2:]
        ]
    if type(form) is not List or head_of(form) in NO_STEPS:
        return write(form), []
    first, steps = steps_of(form.items[-1])
    return first, [*steps, call(form.items[:-1])]


def named(form):
    first, steps = steps_of(form)
    bindings = [f"step{n + 1} {step.format(f'step{n}')}" for n, step in enumerate(steps)]
    return f"(let [step0 {first} {' '.join(bindings)}] step{len(steps)})"


def in_functions(form):
    first, steps = steps_of(form)
    functions = [f"(defn step{n} [given] {step.format('given')})" for n, step in enumerate(steps)]
    return f"{' '.join(functions)} (-> {first} {' '.join(f'step{n}' for n in range(len(steps)))})"


REWRITES = {
    "steps named by let": named,
    "steps in functions": in_functions,
    "all in a function": lambda form: f"(defn job [] {write(form)}) (job)",
    "println": lambda form: f'(println "start") (let [result {write(form)}] (println "done") result)',
    "a task elsewhere": lambda form: f'(task "note" (inc 1)) {write(form)}',
    "a stream elsewhere": lambda form: f"(def ids (take 3 (range))) {write(form)}",
    "return": lambda form: f"(return {write(form)})",
}


@pytest.mark.benchmark(group="rewrites")
@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("rewrite", REWRITES)
def test_rewrite(rewrite, name, runner, ratio_to, gate):
    *definitions, last = read(JOBS[name].lisp)
    before, data = runner(JOBS[name].lisp), help_desk()
    after = runner(" ".join([*map(write, definitions), REWRITES[rewrite](last)]))
    assert after(data) == before(data)
    gate("rewrites", f"{name}: {rewrite}", ratio_to(lambda: after(data), lambda: before(data)))


@pytest.mark.benchmark(group="rewrites")
@pytest.mark.parametrize("name", [name for name, job in JOBS.items() if "data/tickets" in job.lisp])
def test_odd_rows(name, runner, ratio_to, gate):
    run, clean = runner(JOBS[name].lisp), help_desk()
    odd = clean | {
        "tickets": [row if n % 1000 else OrderedDict(row) for n, row in enumerate(clean["tickets"])]
    }
    assert run(odd) == run(clean)
    gate("rewrites", f"{name}: odd rows", ratio_to(lambda: run(odd), lambda: run(clean)))


@pytest.mark.benchmark(group="rewrites")
@pytest.mark.parametrize("name", [name for name, job in JOBS.items() if "data/tickets" in job.lisp])
def test_rows_from_an_earlier_run(name, ratio_to, gate):
    source, data, limits = JOBS[name].lisp, help_desk(), ptcc.Limits(timeout=120, max_memory=2**30)
    memory = ptcc.run("(def tickets data/tickets)", data).memory

    def run(source):
        return lambda: ptcc.run(source, data, memory=memory, limits=limits).unwrap()

    before, after = run(source), run(source.replace("data/tickets", "tickets"))
    assert after() == before()
    gate("rewrites", f"{name}: rows from an earlier run", ratio_to(after, before))


@pytest.mark.benchmark(group="size")
@pytest.mark.parametrize("name", ["reshape_rows", "select_and_extend", "build_an_index", "sort_all"])
def test_a_large_result(name, runner, ratio_to, gate):
    """Here the figure is the time beside plain Python's, at ten times the rows."""
    run, python, data = runner(JOBS[name].lisp), JOBS[name].python, help_desk(10 * ROWS)
    gate("ten_times_the_rows", name, ratio_to(lambda: run(data), lambda: python(data), rounds=3))
