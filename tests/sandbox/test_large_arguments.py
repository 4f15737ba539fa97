"""Every builtin, given large arguments and small limits, stops within the margins that the docs state."""

import random
import re
import time
import tracemalloc
from decimal import Decimal
from functools import cache

import pytest

import ptcc
from ptc_runtime.registry import REGISTRY, Builtin
from ptc_runtime.text.regexes import Regex

MIB = 2**20
LIMITS = ptcc.Limits(timeout=0.03, max_memory=MIB // 2)
MOST_SECONDS = 0.5
"""Of CPU time, with each allocation traced."""
SIZE = 200_000
MOST_BYTES = 8 * LIMITS.max_memory + 80 * SIZE
"""A copy of the host's collection, such as a set of its items, can be made before the meter sees it."""
REGEX_BYTES = 32 * MIB
"""What a match can take in its first 20 ms, before the meter has a say."""

BUILTINS = [r for name, r in REGISTRY.items() if isinstance(r, Builtin) and name == r.name and not r.hidden]
MADE = r"""
    {:fn [identity vector str + < (constantly 1) (constantly nil) (fn [& _] (.repeat "x" 4000)) :a]
     :regex [#"(a|aa)+$" #"" #"(.)" #"\X" #"(\w*)*,"]
     :kw [:a (keyword data/long)]
     :stream [(range) (repeat data/long) (cycle [[1 2]])]
     :set [(set (range 20000)) #{1}]
     :shared [(reduce (fn [v _] [v v]) [1] (range 60)) (reduce (fn [m _] {:a m :b m}) {} (range 60))
              (reduce (fn [v _] [v]) [] (range 3000))]
     :time [(LocalDate/of 2024 1 1) (Duration/ofDays 99999) (LocalDateTime/of 2024 1 1 0 0)]
     :decimal [1e5000M 1e-5000M (bigdec (.repeat "7" 4000)) 3M]}
"""


@cache
def values_by_type():
    long = "x" * SIZE
    made = ptcc.run(f"(def made {MADE}) nil", {"long": long}).memory._values["made"]
    texts = ["a", "a,", "ΐ", "😀\u200d", "7", "[", "%s", "\n", "\\u00e9", "y", "#,", " ", "%20", "\0", "$0"]
    vectors = [
        list(range(SIZE)),
        [long] * SIZE,
        [[1, 2]] * SIZE,
        [{"a": long}] * SIZE,
        [Decimal("1e4000")] * SIZE,
    ]
    vectors += [[list(range(2000))] * 2000, [1, 2], *made["shared"][::2], *made["stream"]]
    maps = [dict.fromkeys(range(SIZE // 4), long), {"a": long}, made["shared"][1]]
    integers = [10**9, 2**62, -(10**9), 50_000, 7**60_000, 2]
    pools = made | {
        "str": [
            *(text * (SIZE // len(text)) for text in texts),
            "a",
            "",
            "%999999999s",
            "%.999999999f",
            "1e999999999",
        ],
        "int": integers,
        "float": [1e308, 1e-308],
        "num": [*integers, *integers, 1e308, 1e-308, *made["decimal"]],
        "vec": vectors,
        "map": maps,
        "seq": [*vectors, *maps, *made["set"], long],
    }
    return pools | {"any": [value for name in ("str", "num", "seq", "seq", "fn") for value in pools[name]]}


def arguments_for(arity, chance):
    pools = values_by_type()

    def draw(declared):
        names = [name for name in re.findall(r"\w+", re.sub(r"\(.*", "", declared)) if name in pools]
        return chance.choice(pools[chance.choice(names or ["any"])])

    count = chance.choice([1, 2, 2, 3000]) if arity.rest else 0
    rest = [draw(arity.rest.type) for _ in range(min(count, 2))] * max(count // 2, 1)
    return [*(draw(param.type) for param in arity.params), *rest]


def summary(value):
    if type(value) in (list, dict):
        return f"{type(value).__name__} of {len(value)}"
    return repr(value[:6]) if type(value) is str else type(value).__name__


def overshoots(records, seed):
    program, chance = ptcc.compile("(apply data/f data/args) nil", optimize=False), random.Random(seed)
    for record in records:
        for arity in record.signatures:
            inputs = {"f": record, "args": arguments_for(arity, chance)}
            most_bytes = MOST_BYTES + (REGEX_BYTES if Regex in map(type, inputs["args"]) else 0)
            for _ in range(2):  # the first call may import a module
                tracemalloc.start()
                began = time.process_time()
                step = program.run(inputs, limits=LIMITS)
                seconds, size = time.process_time() - began, tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
                is_bug = not step.ok and step.fail.reason == "internal_error"
                if seconds < MOST_SECONDS and size < most_bytes and not is_bug:
                    break
            else:
                given = ", ".join(map(summary, inputs["args"][:4]))
                yield f"{record.name}({given}): {seconds:.2f} s, {size / MIB:.1f} MiB, {step.fail}"


@pytest.mark.parametrize("seed", range(4))
def test_no_builtin_overshoots(seed):
    assert list(overshoots(BUILTINS, seed)) == []


def test_one_that_did_would_be_found():
    def pad(s):
        return (s + "x") * 150

    unmetered = Builtin(pad, ["pad"], ("s:str -> str",) * 8, pure=True, endless=False, hidden=False)
    assert list(overshoots([unmetered], 0))
