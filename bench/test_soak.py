"""Memory stays flat over 100,000 mixed programs, with distinct sources and keywords among them.

pytest bench/test_soak.py -s
"""

import gc
import sys
import threading
from typing import NamedTuple

import ptcc
from ptc_runtime.budget.growth import resident_bytes

PROGRAMS = 100_000
ROUNDS = 10
WARM_ROUNDS = 5
"""A round brings 143 new regexes and as many signatures, and their caches hold 512."""

LIMITS = ptcc.Limits(timeout=60, max_memory=2**20, max_output=100)
TOOLS = {"echo": lambda **args: args, "broken": lambda: 1 / 0}
ROWS = [{"id": number, "group": f"g{number % 3}"} for number in range(20)]

# Each with the reason that it fails for. These are compiled once, and meet new data on each run.
REPEATED = [
    ("(->> data/rows (filter #(odd? (:id %))) (group-by :group) count)", None),
    ('{(keyword (str "key-" data/n)) (symbol (str "name-" data/n))}', None),
    ('(json/parse-string (str "{\\"field" data/n "\\": 1}") true)', None),
    ('(format (str "%d of " data/n) 1)', None),
    ("(pmap #(tool/echo {:n %}) [data/n 1])", None),
    ("(defn f [n] (if (pos? n) (f (dec n)) data/n)) (def kept (take 3 (iterate inc (f 9))))", None),
    ("(try (tool/broken) (catch Exception e (ex-message e)))", None),
    ("(println data/n) (fail {:n data/n})", "failed"),
    ("(inc (first data/rows))", "type_error"),
    ('(.repeat "a" (+ data/n 9000000))', "memory_exceeded"),
    ("(while true (println data/n))", "output_limit_exceeded"),
]
# In these, N is the number of the run.
DISTINCT = [
    ("(:key-N {:key-N N})", None),
    ("(defn f-N [x] (+ x N)) (f-N data/n)", None),
    ('(re-find #"aN(b)" "aNb")', None),
    ("(mapv :field-N data/rows)", None),
    (";; signature: (n :int) -> {keyN :int}\n{:keyN data/n}", None),
    ("(:key-N", "parse_error"),
    ("(inc :key-N)", "type_error"),
]
RARE = [
    ("(defn f [n] (if (pos? n) (inc (f (dec n))) 0)) (f 2000)", None),
    ("(loop [v []] (recur (conj v (str v))))", "memory_exceeded"),
]


class Size(NamedTuple):
    resident: int
    blocks: int
    threads: int


def measure():
    gc.collect()
    return Size(resident_bytes(), sys.getallocatedblocks(), threading.active_count())


def program(number):
    if number % 1000 == 1:
        return RARE[number // 1000 % len(RARE)]
    if number % 10 == 0:
        source, reason = DISTINCT[number // 10 % len(DISTINCT)]
        return source.replace("N", str(number)), reason
    return REPEATED[number % len(REPEATED)]


def test_memory_is_flat():
    sizes = []
    for number in range(1, PROGRAMS + 1):
        source, reason = program(number)
        step = ptcc.run(source, {"n": number, "rows": ROWS}, TOOLS, limits=LIMITS)
        assert (step.fail and step.fail.reason) == reason, f"{source}: {step.fail}"
        if number % (PROGRAMS // ROUNDS) == 0:
            sizes.append(size := measure())
            print(
                f"{number:7,} programs: {size.resident / 2**20:.1f} MiB, {size.blocks:,} blocks", flush=True
            )
    warm, last = sizes[WARM_ROUNDS - 1], sizes[-1]
    assert last.resident / warm.resident < 1.05
    assert last.blocks / warm.blocks < 1.01
    assert last.threads == warm.threads
