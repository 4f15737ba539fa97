"""Runs the same programs here and on a real Clojure. Set PTCC_TEST_CLOJURE=1 to ask for it."""

import json
import os
import random
import re
import subprocess

import pytest

import ptcc
from programs import Generator
from ptc_runtime.registry import FORMS, Builtin, find
from ptc_runtime.values.printing import show
from ptcc.compiler.expand.unsupported import advice_on
from specification import CASES, QUERIES, QUERY_DATA, agrees, examples, with_data

pytestmark = pytest.mark.skipif(not os.environ.get("PTCC_TEST_CLOJURE"), reason="set PTCC_TEST_CLOJURE=1")

PROGRAMS = int(os.environ.get("PTCC_TEST_PROGRAMS", "500"))
SPENT = ("timeout", "memory_exceeded", "recursion_limit")
INPUTS = {
    "n": 3, "s": "abb", "xs": [2, 0, 5, 1, 2], "m": {"a": 1, "b": 2}, "g": {"a": [1], "in": {"a": [2]}},
    "rows": [{"n": 1, "s": "paid"}, {"n": 4, "s": "abb"}, {"s": "open"}], "odd": False,
}  # fmt: skip

# Parts of the generator that would only meet a documented difference: floats, keys that are booleans or
# strings, the order of unlike values, and the text of collections and errors.
LEFT_OUT = re.compile(
    r'^(2\.5|##NaN|"a"|true$|T$|\(sort-by :n|\(/ |\(< S|\(> A|\(try|\(vec \(vals)|tool/|avg-by'
    r"|\(str .* A\)|\bA .*\(str |\(str A"
)
# The differences that most programs would meet, in Clojure.
DIALECT = """
(ns dialect)
(def upper-case clojure.string/upper-case)
(def split clojure.string/split)
(def starts-with? clojure.string/starts-with?)
(defn listless [f] (fn [coll & more] (apply f (if (or (nil? coll) (seq? coll)) (vec coll) coll) more)))
(def conj (listless clojure.core/conj))
(def into (listless clojure.core/into))
(def pop (listless #(when (seq %) (clojure.core/pop %))))
(defn get [coll & more] (apply clojure.core/get (if (seq? coll) (vec coll) coll) more))
(defn endless? [coll] (#{clojure.lang.Iterate clojure.lang.LazySeq} (class coll)))
(doseq [name '[map filter remove keep map-indexed mapcat] :let [lazy @(ns-resolve 'clojure.core name)]]
  (intern *ns* name (fn [f & colls] (cond-> (apply lazy f colls) (not-every? endless? colls) vec))))
(defmacro for [& parts] `(vec (clojure.core/for ~@parts)))
(defn sum [xs] (reduce + xs))
(defn sum-by [f xs] (sum (keep f xs)))
(defn speak [] (run! #(ns-unmap *ns* %) (keys (ns-publics 'dialect))) (refer 'dialect))
nil
"""
# Public by accident, or for building Clojure itself.
INTERNALS = re.compile(r"->[A-Z].*|-[a-z].*|EMPTY-NODE|Inst|.*munge|method-sig|primitives-classnames|test"
                       r"|\*[123]|with-loading-context|clojure-version")  # fmt: skip
# These take a matcher, a class and reader options.
ARITIES_LEFT_OUT = {
    ("re-find", 1),
    ("into-array", 2),
    ("read-string", 2),
}


@pytest.fixture
def clojure(tmp_path):
    def judge(sources, inputs=None):
        job = tmp_path / "job.edn"
        job.write_text(show({"sources": list(sources), "inputs": inputs}), "utf-8")
        command = ["clojure", str(CASES / "judge.clj"), str(job)]
        finished = subprocess.run(command, capture_output=True, text=True, timeout=1800)
        assert finished.returncode == 0, finished.stderr
        return [json.loads(line) for line in finished.stdout.splitlines()]

    return judge


def test_the_examples_say_what_clojure_does(clojure):
    shared, wrong = [example for example in examples() if example.is_clojure], []
    for example, verdict in zip(shared, clojure(example.source for example in shared), strict=True):
        step = example.run()
        if example.in_clojure is not None:
            is_right = verdict.get("printed", "fails") == example.in_clojure
        else:
            is_right = (
                "value" in verdict and agrees(step.value, verdict["value"]) if step.ok else "error" in verdict
            )
        if not is_right:
            wrong.append(f"{example.source}\n    {verdict}")
    assert not wrong, "\n".join(wrong)


def test_the_recorded_answers_are_clojures(clojure):
    verdicts = clojure((with_data(query["source"]) for query in QUERIES), QUERY_DATA)
    assert [verdict.get("value", verdict) for verdict in verdicts] == [query["clojure"] for query in QUERIES]


def test_generated_programs_agree_where_clojure_has_an_answer(clojure):
    chance = random.Random(0)
    generator = Generator(lambda choices: chance.choice([c for c in choices if not LEFT_OUT.search(str(c))]))
    programs = [generator.program() for _ in range(PROGRAMS)]
    limits = ptcc.Limits(timeout=1, max_output=2**26)
    steps = {source: ptcc.run(source, INPUTS, limits=limits) for source in programs}
    # Some programs double a value seventy times, and Clojure has no limit that would stop them.
    sources = [source for source, step in steps.items() if step.ok or step.fail.reason not in SPENT]
    defined, *verdicts = clojure([DIALECT, *(f"(dialect/speak) {source}" for source in sources)], INPUTS)
    assert "value" in defined, defined
    answered = [
        (source, verdict) for source, verdict in zip(sources, verdicts, strict=True) if "value" in verdict
    ]
    assert len(answered) > PROGRAMS * 0.6
    wrong = []
    for source, verdict in answered:
        step = steps[source]
        if not (step.ok and agrees(step.value, verdict["value"])):
            wrong.append(
                f"{source}\n    {verdict['printed'][:200]}\n    {str(step.fail or step.value)[:200]}"
            )
    print(f"{len(answered)} of {PROGRAMS} programs compared")
    assert not wrong, "\n".join(sorted(wrong, key=len)[:10])


def test_each_public_var_exists_in_all_its_arities_or_has_advice(clojure):
    [verdict] = clojure(["""
        (for [space '[clojure.core clojure.string clojure.set clojure.walk clojure.math]
              [name v] (ns-publics space)]
          [space name (for [params (:arglists (meta v))] (count (remove #{'&} params)))])
    """])  # fmt: skip
    missing = []
    for space, name, counts in verdict["value"]:
        if isinstance(record := find(f"{space}/{name}"), Builtin):
            missing += [(name, n) for n in counts if not record.arities >> n & 1]
        elif not (record or name in FORMS or advice_on(f"{space}/{name}") or INTERNALS.fullmatch(name)):
            missing.append(name)
    assert set(missing) == ARITIES_LEFT_OUT
