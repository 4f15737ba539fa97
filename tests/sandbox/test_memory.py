"""The budget is for what a program holds."""

import sys
import tracemalloc

import pytest

import ptcc
from ptc_runtime.budget.census import Census

BUDGET = 2**18
SMALL = ptcc.Limits(timeout=60, max_memory=BUDGET, max_output=2**40)
TOOLS = {"echo": lambda **args: args, "page": lambda: "x" * 10_000 + str(object())}

ALL_AT_ONCE = [
    "(count (vec (range 1e10)))",
    "(count (vec (repeat 1e10 1)))",
    '(.repeat "ab" 1e9)',
    '(format "%2000000000d" 1)',
    '(format "%.2000000000f" 1.0)',
    "(join data/text (range 1000))",
    '(replace data/text "a" data/text)',
    '(replace data/text #"a" data/text)',
    "(apply str (repeat 1000 data/text))",
    "(pr-str (repeat 1000 data/text))",
    "(json/generate-string (repeat 1000 data/text))",
    "(count {(repeat 1000 data/text) 1})",
    "(apply concat (repeat 1000 data/numbers))",
    "(partition 1000 1 data/numbers)",
]

BIT_BY_BIT = [
    '(loop [s "ab"] (recur (str s s)))',
    "(loop [v [1]] (recur (concat v v)))",
    "(loop [v []] (recur (conj v (count v))))",
    "(loop [m {}] (recur (assoc m (count m) 1)))",
    "(loop [v nil] (recur [v]))",
    "(loop [f nil] (recur (fn [] f)))",
    "(mapv #(upper-case (str data/text %)) data/numbers)",
    "(let [n (bit-shift-left 1 100000)] (mapv #(+ n %) data/numbers))",
    "(vec (range))",
    "(range)",
    "(count (set data/numbers))",
    "(combinations (range 200) 8)",
    "(def s (iterate inc 0)) (nth s 1e9)",
    "(let [f (memoize -)] (dotimes [i 1e9] (f i)))",
    "(defn f [n] (let [s (subs data/text n)] [(f (inc n)) s])) (f 1)",
    '(loop [] (println "some output") (recur))',
    "(loop [] (tool/page) (recur))",
    "(dotimes [i 1e9] (task (str i) [i]))",
    "(count (pmap #(subs data/text %) (range 100)))",
]

INPUTS = {"text": "ab" * 10_000, "numbers": list(range(10_000))}


@pytest.mark.parametrize("source", BIT_BY_BIT)
def test_holding_too_much_is_refused(source, optimize):
    failure = ptcc.run(source, INPUTS, TOOLS, limits=SMALL, optimize=optimize).fail
    assert failure.reason == "memory_exceeded", str(failure)
    assert "Limits(max_memory=" in failure.message


@pytest.mark.parametrize("source", ALL_AT_ONCE)
def test_the_size_is_checked_before_the_allocation(source):
    program = ptcc.compile(source)
    program.run(INPUTS, limits=SMALL)  # imports what it needs
    tracemalloc.start()
    try:
        assert program.run(INPUTS, limits=SMALL).fail.reason == "memory_exceeded"
        assert tracemalloc.get_traced_memory()[1] < 10 * BUDGET  # a census takes some room itself
    finally:
        tracemalloc.stop()


def test_making_and_dropping_a_gigabyte_passes():
    source = '(let [s (.repeat "a" 100000)] (sum-by #(count (subs (subs s (inc %)) 0 1)) (range 12000)))'
    assert ptcc.run(source, limits=ptcc.Limits(timeout=60, max_memory=2**24)).value == 12_000


def test_the_callers_data_is_free_even_when_the_program_holds_its_parts(optimize):
    rows = [{"id": number, "text": f"{number:10000}"} for number in range(2000)]
    source = """(let [kept (filterv #(even? (:id %)) data/rows) texts (mapv :text data/rows)]
                  (dotimes [i 200] (subs (first texts) i))
                  (+ (count kept) (count texts)))"""
    assert ptcc.run(source, {"rows": rows}, limits=SMALL, optimize=optimize).value == 3000


def test_a_value_that_is_held_many_times_counts_once(optimize):
    source = '(let [v (vec (repeat 5000 (.repeat "a" 50000)))] (dotimes [i 50] (subs (v i) i)) (count v))'
    assert ptcc.run(source, limits=SMALL, optimize=optimize).value == 5000


def test_what_earlier_runs_defined_counts():
    session = ptcc.Session(limits=SMALL)
    steps = [
        session.eval(f'(def {name} (.repeat "a" 100000)) (dotimes [i 9] (subs a 75000))') for name in "abc"
    ]
    assert [step.fail and step.fail.reason for step in steps] == [None, None, "memory_exceeded"]


BIG = '(.repeat "x" 100000)'


@pytest.mark.parametrize("isolation", ["inline", "process"])
@pytest.mark.parametrize(
    ("setup", "turn"),
    [
        ("(def v [])", f"(def v (conj v (str {BIG} @)))"),
        (f"(def v (map #(str {BIG} %) (range)))", "(count (nth v @))"),
    ],
)
def test_modest_turns_cannot_add_up_without_end(setup, turn, isolation):
    session = ptcc.Session(limits=ptcc.Limits(max_memory=2**20, isolation=isolation))
    session.eval(setup).unwrap()
    steps = [session.eval(turn.replace("@", str(n))) for n in range(16)]
    assert all(step.ok for step in steps[:4]) and steps[-1].fail.reason == "memory_exceeded"
    session.eval("(def v nil)").unwrap()
    assert all(session.eval(f"(def w (str {BIG} 1))").ok for _ in range(20))


def size_by_definition(value, seen):
    if id(value) in seen:
        return 0
    seen.add(id(value))
    parts = [*value, *value.values()] if type(value) is dict else value if type(value) is list else ()
    return sys.getsizeof(value) + sum(size_by_definition(part, seen) for part in parts)


def linked(length):
    chain = []
    for number in range(length):
        chain = [f"link {number}", chain]
    return chain


def cyclic():
    ring = [[float(number)] for number in range(100)]
    ring[50].append(ring)
    return ring


@pytest.mark.parametrize(
    "make",
    [
        lambda: [number * 1000 for number in range(5000)],
        lambda: [{"id": number * 1000, "tags": [str(number), None, 1.5]} for number in range(5000)],
        lambda: [str(number) for number in range(5000)] * 2,
        lambda: [shared := linked(3), shared, [shared] * 100],
        lambda: linked(150),
        cyclic,
    ],
)
def test_the_census_counts_each_value_exactly_once(make):
    value = make()
    assert Census({}, lambda: None).count([value], {}, 2**40) == size_by_definition(value, set())


def count_in_a_process_that_grew_to_fit(value):
    """The census's figure, and the true one."""
    size = size_by_definition(value, set())
    return Census({}, lambda: None).count([value], {}, 2**40, growth=size), size


@pytest.mark.parametrize(
    "make",
    [
        lambda: list(range(1000, 301_000)),
        lambda: [numbers := list(range(1000, 301_000)), numbers[:], dict.fromkeys(numbers[:9999])],
        lambda: [{"id": number * 1000, "tags": [str(number)]} for number in range(30_000)],
    ],
)
def test_large_collections_are_counted_from_a_sample(make, monkeypatch):
    monkeypatch.delattr("ptc_runtime.budget.census._Walk")
    found, size = count_in_a_process_that_grew_to_fit(make())
    assert found == pytest.approx(size, rel=0.1)


@pytest.mark.parametrize("place", range(3))
def test_one_large_value_among_small_ones_counts_once(place):
    value = list(range(1000, 2500))  # every third is sampled
    value[place] = "a" * (2**23 + place)
    found, size = count_in_a_process_that_grew_to_fit(value)
    assert found == size
