"""Runs that are given the same memory see what came before them, and nothing of one another."""

from dataclasses import replace

import pytest

import ptcc

pytestmark = pytest.mark.parametrize(
    "limits", [ptcc.Limits(), ptcc.Limits(isolation="process")], ids=["inline", "process"]
)

WHO = "(tool/who)"
LAZY = [
    f"(repeatedly #{WHO})",
    f"(rest (iterate (fn [_] {WHO}) 0))",
    f"(map (fn [_] {WHO}) (range))",
    f"(pmap (fn [_] {WHO}) (range))",
    f"(keep (fn [_] {WHO}) (range))",
    f"(mapcat (fn [_] [{WHO}]) (range))",
    f"(mapcat (fn [_] (repeatedly #{WHO})) [1])",
    f"(for [_ (range)] {WHO})",
    f"(for [_ [1 2] _ (range)] {WHO})",
    f"(lazy-seq [{WHO} {WHO}])",
    f"(concat [] (repeatedly #{WHO}))",
    f"(flatten [(repeatedly #{WHO})])",
    f"(drop-last (repeatedly #{WHO}))",
    f"(interleave (repeatedly #{WHO}) (repeatedly #{WHO}))",
    f"(reductions (fn [_ x] x) (repeatedly #{WHO}))",
    f"(sequence (map (fn [_] {WHO})) (range))",
    "(map (fn [_] data/user) (range))",
]


def as_user(name, source, memory, limits):
    def who():
        return name or 1 / 0

    return ptcc.run(source, {"user": name}, {"who": who}, memory=memory, limits=limits)


@pytest.mark.parametrize("lazy", LAZY)
def test_each_run_makes_its_own_items(lazy, limits):
    memory = as_user("setup", f"(def s {lazy})", None, limits).memory
    assert as_user("alice", "(take 2 s)", memory, limits).value == ["alice"] * 2
    as_user(None, "(take 2 s)", memory, limits)
    assert as_user("bob", "(take 2 s)", memory, limits).value == ["bob"] * 2


@pytest.mark.parametrize(
    ("setup", "source"),
    [
        (f"(def f (memoize (fn [] {WHO})))", "(f)"),
        ("(def f ((partition-all 3) conj))", f"(f [] {WHO}) (last (first (f [])))"),
        ("(into [] (fn [rf] (def f rf) rf) [])", f"(let [seen (f [])] (f [] {WHO}) (or (first seen) {WHO}))"),
    ],
)
def test_a_function_keeps_nothing_for_a_run_beside_it(setup, source, limits):
    memory = as_user("setup", setup, None, limits).memory
    assert [as_user(name, source, memory, limits).value for name in ("alice", "bob")] == ["alice", "bob"]


@pytest.mark.parametrize("lazy", [LAZY[0], LAZY[2], f"(map str {LAZY[0]})"])
def test_what_was_made_stays_and_is_not_made_again(lazy, limits):
    memory = as_user("setup", f"(def s {lazy}) (first s)", None, limits).memory
    alice, bob = (as_user(name, "(take 2 s)", memory, limits) for name in ("alice", "bob"))
    carol, dave = (as_user(name, "(take 3 s)", alice.memory, limits) for name in ("carol", "dave"))
    assert (alice.value, bob.value) == (["setup", "alice"], ["setup", "bob"])
    assert (carol.value, dave.value) == (["setup", "alice", "carol"], ["setup", "alice", "dave"])
    assert [len(step.tool_calls) for step in (alice, bob, carol, dave)] == [1] * 4


@pytest.mark.parametrize(
    "lazy",
    ["(filter odd? (iterate inc 0))", "(sequence (comp (map #(quot % 2)) (distinct) (filter odd?)) (range))"],
)
@pytest.mark.parametrize("made", [1, 64, 200])
def test_any_number_of_runs_read_on_in_a_pure_sequence(lazy, made, limits):
    memory = ptcc.run(f"(def s {lazy}) (nth s {made - 1})", limits=limits).memory
    for _ in range(3):
        assert ptcc.run("(take 300 s)", memory=memory, limits=limits).value == list(range(1, 600, 2))


def test_tool_calls_are_not_repeated_to_read_on(limits):
    memory = as_user("setup", f"(def s (keep (fn [_] {WHO}) (range))) (first s)", None, limits).memory
    assert as_user("alice", "(second s)", memory, limits).value == "alice"
    bob = as_user("bob", "(second s)", memory, limits)
    assert "would repeat tool calls" in bob.fail.message and not bob.tool_calls


def test_a_session_reads_on_from_turn_to_turn(limits):
    session = ptcc.Session({"count": lambda n: n}, limits)
    session.eval("(def s (filter odd? (map #(tool/count {:n %}) (range))))")
    steps = [session.eval(f"(nth s {n})") for n in (0, 1, 1, 0, 2)]
    assert [(step.value, len(step.tool_calls)) for step in steps] == [(1, 2), (3, 2), (3, 0), (1, 0), (5, 2)]


@pytest.mark.parametrize(
    ("shared", "grow"),
    [
        ("(conj (vec (range 1000)) 0)", "(conj s big)"),
        ("(assoc (zipmap (range 1000) (range)) :a 0)", "(assoc s :b big)"),
        ('(str (.repeat "a" 5000) "b")', "(str s big)"),
    ],
)
def test_a_run_is_not_charged_for_what_another_added(shared, grow, limits):
    memory = ptcc.run(f"(def s {shared})", limits=limits).memory
    ptcc.run(f'(let [big (.repeat "x" 8000000)] (def t {grow}))', memory=memory, limits=limits).unwrap()
    garbage = "(dotimes [_ 20] (vec (range 10000)))"
    assert ptcc.run(garbage, memory=memory, limits=replace(limits, max_memory=2**21), optimize=False).ok


@pytest.mark.parametrize(
    "reader",
    [
        "(fn [n] (nth s n))",
        "(partial nth s)",
        "(comp first (juxt #(nth s %)))",
        "(memoize (fnil #(nth s %) 0))",
    ],
)
def test_making_room_drops_nothing_that_can_still_be_read(reader, limits):
    session = ptcc.Session({"count": lambda n: n}, replace(limits, max_memory=2**20))
    turns = [
        f"(def fs (let [s (map #(tool/count {{:n %}}) (range))] (sorted-map :nth [{reader}])))",
        "((first (:nth fs)) 70)",
        "((first (:nth fs)) 140)",
        '(def big (map #(.repeat "x" (+ 100000 %)) (range))) 1',
        "(count (nth big 7))",
        "(def big nil)",
        '(def other (mapv #(.repeat "y" (+ 100000 %)) (range 7))) 1',
        "(mapv (first (:nth fs)) [0 69 139])",
    ]
    steps = [session.eval(turn) for turn in turns]
    assert [step.fail for step in steps] == [None] * len(turns)
    assert (steps[-1].value, steps[-1].tool_calls) == ([0, 69, 139], [])
