"""Generated programs do the same whether or not their reads overlap, and each can replay the other's log."""

import json
import random
import re
import time
from collections import Counter

import pytest

import ptcc

pytestmark = pytest.mark.usefixtures("abandoned_reads_end")

OPENING = """(defn fetch [n] (tool/get {:id n}))
             (def remembering (memoize #(tool/get {:id %})))
             (def lazy (map #(do (println "made" %) (tool/get {:id %})) (range)))
             (def saving (map #(tool/put {:id %}) (range)))
             (def numbering ((map-indexed +) (fn [_ n] n)))
             (def total 0)"""

# Each gives an integer. `E` is another such form, and `V` may also be a name that this one binds.
READS = ["(tool/get {:id E})", "(fetch E)", "(tool/cached {:id (mod E 3)})", "(tool/later {:id E})"]
FORMS = [
    "(reduce + (mapv (fn [$] V) (range 4)))",
    "(reduce + (map (fn [$] (+ (fetch $) V)) [E 5 2]))",
    "(count (filter (fn [$] (odd? V)) (range 3)))",
    "(reduce + (keep (fn [$] (when (odd? $) V)) (range 5)))",
    "(reduce + (mapcat (fn [$] [V V]) [1 2]))",
    "(reduce + (map-indexed (fn [i $] (+ i V)) [4 4 1]))",
    "(reduce + (for [a [1 2] $ [a 3] :when (< $ 3)] V))",
    "(reduce + (for [$ (range 4) :while (< V 9)] $))",
    "(do (doseq [$ [1 2 3]] (println V)) 1)",
    "(let [$ E a V b E c V] (+ $ a b c))",
    "(let [a E $ (inc 1) b V] (- a b))",
    "(reduce + (vals {:a E :b E}))",
    "(+ E E)",
    "(try E (catch Exception e (count (ex-message e))))",
    "(if (odd? E) E E)",
    "(do (println E) E)",
    "(loop [$ 0 sum 0] (if (< $ 2) (recur (inc $) (+ sum V V)) sum))",
]
AWKWARD = [
    "(tool/put {:id E})",
    "(tool/alone {:id E})",
    "(tool/flaky {:id E})",
    "(tool/flaky {:id E})",
    "(quot 12 (mod E 4))",
    "(remembering (mod E 3))",
    "(nth lazy (mod E 4))",
    "(nth saving (mod E 3))",
    "(numbering nil E)",
    "(do (def total (+ total E)) total)",
    "(+ (rand-int 1) E)",
    "(reduce + (pmap #(tool/get {:id %}) [E 1]))",
    '(task "t" E)',
    "(or (case E 1 1) 0)",
    "(let [n E] (if (= n 3) (return n) n))",
]


def form(chance, depth, names):
    if depth == 0:
        leaf = chance.choice([*names, *names, str(chance.randrange(5))])
        return chance.choice([leaf, f"(fetch {leaf})"])
    kinds = [FORMS] if depth == 3 else [READS, READS, FORMS, FORMS, AWKWARD]
    name = f"x{depth}"
    template = chance.choice(chance.choice(kinds)).replace("$", name)
    scopes = {"E": names, "V": [*names, name]}
    return re.sub(r"\b[EV]\b", lambda hole: form(chance, depth - 1, scopes[hole[0]]), template)


def outcome(source, max_parallel, limits, **options):
    """Reads give what the last write stored, so one that crosses a write gives another result."""
    stored, made = [0], Counter()

    def tool(name, seconds):
        def call(id):
            made[name, id] += 1
            seen = stored[0]
            if name == "put":
                stored[0] += 1
            time.sleep(seconds if max_parallel > 1 else 0)
            if name == "flaky" and id % 3 == 2:
                raise ValueError(f"no {id}")
            return (id * 3 + seen) % 7

        return call

    slow = 0.001 if limits.isolation == "inline" else 0.003
    tools = {
        name: ptcc.Tool(
            tool(name, slow * turns), effect="read", max_parallel=max_parallel, cache=name == "cached"
        )
        for name, turns in {"get": 1, "later": 2, "cached": 1, "flaky": 1}.items()
    }
    tools["alone"], tools["put"] = (
        ptcc.Tool(tool("alone", 0), effect="read"),
        ptcc.Tool(tool("put", 0), effect="write"),
    )
    step = ptcc.run(source, tools=tools, limits=limits, **options)
    calls = [(call.name, call.args, call.result, call.error) for call in step.tool_calls]
    seen = step.value, step.fail and step.fail.message, step.prints, calls, list(map(str, step.warnings))
    return seen, made.copy(), json.loads(json.dumps(step.state)), step.ok


def check(seed, isolation):
    chance = random.Random(seed)
    source = f"{OPENING}\n(def a {form(chance, 3, [])})\n[a {form(chance, 2, ['a'])} total]"
    most = None if "catch" in source or "pmap" in source else chance.choice([None, None, 5, 20])
    limits = ptcc.Limits(timeout=120, isolation=isolation, max_tool_calls=most)
    plain, plainly_made, plain_state, ok = outcome(source, 1, limits)
    overlapped, made, state, _ = outcome(source, 4, limits)
    assert overlapped == plain, source
    assert [made[key] for key in made if key[0] == "put"] == [
        n for key, n in plainly_made.items() if key[0] == "put"
    ]
    assert most is None or made.total() <= most, source
    if ok:
        for log, max_parallel in ((state, 1), (plain_state, 4)):
            replayed, made_again, _, _ = outcome(source, max_parallel, limits, state=log)
            assert (replayed, made_again) == (plain, {}), source
    return made - plainly_made


@pytest.mark.parametrize("seed", range(60))
def test_inline(seed):
    check(seed, "inline")


@pytest.mark.parametrize("seed", range(60, 75))
def test_in_a_worker(seed):
    check(seed, "process")
