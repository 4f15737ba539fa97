"""What the optimiser is for: ordinary idioms run as plain loops, and give the same answers."""

import sys
from decimal import Decimal
from http import HTTPMethod, HTTPStatus
from uuid import UUID

import pytest

import ptcc
from ptcc.cli import main

DATA = {"xs": [3, 1, 2] * 100, "rows": [{"n": n % 7, "id": n} for n in range(300)], "text": "a b A " * 100}
DATA["sparse"] = [[{"n": None}, {"n": 3, "tags": ["a"]}, {"n": 2.5, "tags": None}][n % 3] for n in range(900)]
DATA["events"] = [{"at": f"2024-0{n % 5 + 1}-01T00:00:{n}", "page": f"a-b{n % 4}"} for n in range(900)]

LOOPS = [
    "(reduce + (map :n (filter #(> (:n %) 2) data/rows)))",
    "(apply + (map :n data/rows))",
    "(count (into [] (comp (filter odd?) (map inc)) data/xs))",
    "(defn big? [r] (> (:n r) 2)) (count (filter big? data/rows))",
    "(frequencies (map (comp inc :n) data/rows))",
    '(frequencies (map upper-case (split data/text #" ")))',
    "(count (filter pos? (map - data/xs (rest data/xs))))",
    "(count (filter (fn [[a b]] (< a b)) (partition 2 1 data/xs)))",
    "(count (reduce conj [] data/xs))",
    "(reduce (fn [m r] (update m (:n r) (fnil + 0) (:id r))) {} data/rows)",
    "(count (reduce (fn [m r] (update-in m [:by (mod (:n r) 2)] (fnil conj []) (:id r))) {} data/rows))",
    "(:n (reduce (fn [{:keys [n v]} x] {:n (+ n x) :v (conj v x)}) {:n 0 :v []} data/xs))",
    "(:n (reduce (fn [m x] (-> m (update :n inc) (update :v conj x))) {:n 0 :v []} data/xs))",
    "(first (reduce (fn [[a b] x] [b (+ a x)]) [0 1] data/xs))",
    "(loop [xs data/xs n 0] (if (empty? xs) n (recur (rest xs) (+ n (first xs)))))",
    "(loop [[x & more] data/xs n 0] (if x (recur more (+ n x)) n))",
    '(count (reduce (fn [s x] (str s x ",")) "" data/xs))',
    "(let [big (filter #(> (:n %) 2) data/rows) ns (map :n big)] (println 1) (reduce + ns))",
    '(task "note" 1) (defn big? [r] (> (:n r) 2)) (count (map :id (filter big? data/rows)))',
    "(def ids (take 2 (range))) (map :id (filter #(> (:n %) 2) data/rows))",
    "(return (map #(assoc (select-keys % [:id]) :big (> (:n %) 2)) data/rows))",
    "(into {} (map (fn [r] [(:id r) {:n (:n r) :pair [1 (:n r)]}]) data/rows))",
    "(count (frequencies (map (juxt :n :id) data/rows)))",
    "(update-vals (group-by :n data/rows) #(avg-by :id %))",
    "(:id (max-by :score (map #(assoc % :score (- (:n %))) data/rows)))",
    "(apply max (map :n data/rows))",
    "(update-vals (group-by :n data/rows) (partial sum-by :id))",
    '(count (map #(str/join "," [(:id %) (:n %)]) data/rows))',
    "(distinct (map :n data/rows))",
    "(count (partition-by :n data/rows))",
    "(apply merge-with + (map (fn [r] {(:n r) (:id r)}) data/rows))",
    "(count (for [field [:n :id] r data/rows :when (nil? (get r field))] r))",
    "(count (filter #(> (:n %) 2) data/sparse))",
    "(sum-by :n data/sparse)",
    "(count (for [r data/sparse tag (:tags r)] tag))",
    "(map :id (take 2 (sort-by (juxt (comp - :n) :id) data/rows)))",
    "(frequencies (map #(.getMonthValue (LocalDate/parse (subs (:at %) 0 10))) data/events))",
    '(defn tidy [s] (str/join " " (map str/capitalize (split s #"-")))) (distinct '
    "(map (comp tidy :page) data/events))",
    "(def by-id (reduce #(assoc %1 (:id %2) %2) {} data/rows)) (sum-by #(:n (by-id %)) data/xs)",
    "(reduce (fn [v x] (update v (mod x 2) inc)) (vec (repeat 2 0)) data/xs)",
    "(frequencies (partition 2 1 data/xs))",
    "(letfn [(big? [r] (> (:n r) 2))] (count (filter big? data/rows)))",
    "(count (remove (set data/xs) (map :n data/rows)))",
    "(apply merge-with + (for [r data/rows :when (odd? (:id r))] {(:n r) (:id r)}))",
    """(reduce (fn [{:keys [by] :as m} x]
                 (cond-> (assoc-in m [:by x] (inc (get by x 0))) (> x 2) (update :n inc)))
               {:by {} :n 0} data/xs)""",
]


def run_counting_calls(source, optimize, data=DATA):
    program, calls = ptcc.compile(source, optimize=optimize), []
    program.run(data)
    sys.setprofile(lambda frame, event, argument: event == "call" and calls.append(frame.f_code))
    try:
        return program.run(data).unwrap(), len(calls)
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("source", LOOPS)
def test_a_loop_makes_no_call_for_each_item(source):
    (expected, plain_calls), (value, calls) = (run_counting_calls(source, on) for on in (False, True))
    assert value == expected
    assert calls < len(DATA["xs"]) <= plain_calls


def test_data_from_an_earlier_run_is_read_in_a_plain_loop():
    session, calls = ptcc.Session(context=DATA), []
    session.eval("(defn big? [r] (> (:n r) 0)) (def big (filter big? data/rows))")
    source = "(defn label [r] (str (:id r))) (map label big)"
    ptcc.run(source, memory=session.memory)
    sys.setprofile(lambda frame, event, argument: event == "call" and calls.append(frame.f_code.co_name))
    try:
        value = ptcc.run(source, memory=session.memory).value
    finally:
        sys.setprofile(None)
    assert value == [str(n) for n in range(300) if n % 7] and "label" not in calls


def test_one_odd_row_leaves_the_rest_as_they_were():
    source, rows = "(sum-by #(* 2 (:n %)) data/rows)", [{"n": 1}] * 1000
    _, clean = run_counting_calls(source, True, {"rows": rows})
    value, calls = run_counting_calls(source, True, {"rows": [{"n": HTTPStatus.OK}, *rows]})
    assert value == 2400 and calls < clean + 100


@pytest.mark.parametrize("odd", [{"id": 0}, {"id": 0, "n": Decimal(5)}, None, {"id": 0, "n": None}])
@pytest.mark.parametrize("period", [1, 2, 100])
def test_a_turn_that_starts_again_changes_nothing_twice(odd, period):
    rows = [{"id": n, "n": 1} if n % period else odd for n in range(300)]
    source = """(reduce (fn [m r]
                          (-> m (update :rows inc) (update :ids conj (:id r)) (update :n + (or (:n r) 0))))
                        {:rows 0 :ids [] :n 0} data/rows)"""
    assert ptcc.run(source, {"rows": rows}).unwrap() == {
        "rows": 300,
        "ids": [row and row["id"] for row in rows],
        "n": sum((row or {}).get("n") or 0 for row in rows),
    }


def test_a_key_error_of_the_hosts_repeats_no_call():
    calls = []

    def pay(id):
        calls.append(id)
        raise KeyError(id)

    step = ptcc.run("(doseq [r data/rows] (when (= 3 (:n r)) (tool/pay {:id (:id r)})))", DATA, {"pay": pay})
    assert not step.ok and calls == [3]


@pytest.mark.parametrize(
    "source",
    [
        "(map (fn [r] {:id (:id r) :tags [1 2]}) data/rows)",
        "(let [shared {:a [1]}] (mapv (fn [r] shared) data/rows))",
        "(reduce (fn [m r] (update m (:n r) (fnil conj [0]) (:id r))) {:a [1]} data/rows)",
        "(let [v (mapv :id data/rows)] [v v])",
    ],
)
def test_changing_one_part_of_a_result_changes_no_other_and_no_later_result(source):
    program, expected = ptcc.compile(source), ptcc.run(source, DATA, optimize=False).value
    pending = [program.run(DATA).value]
    while pending:
        if isinstance(part := pending.pop(), list | dict):
            assert part, "it was emptied with another"
            pending += part.values() if isinstance(part, dict) else part
            part.clear()
    assert program.run(DATA).value == expected


def test_a_result_that_is_also_a_definition_is_a_copy():
    step = ptcc.run("(def rows (map (fn [x] {:x x}) [1 2])) rows")
    step.value[0].clear()
    assert ptcc.run("(map keys rows)", memory=step.memory).value == [["x"], ["x"]]


def test_a_recursive_definition_reads_later_definitions_in_a_later_run():
    first = ptcc.run("(def step 1) (defn down [n] (if (pos? n) (+ step (down (dec n))) 0)) (down 3)")
    assert first.value == 3
    assert ptcc.run("(def step 10) (down 3)", memory=first.memory).value == 30


def test_a_recursive_definition_can_use_a_name_that_is_defined_after_it():
    assert (
        ptcc.run("(defn down [n] (if (pos? n) (down (dec n)) last-word)) (def last-word 7) (down 3)").value
        == 7
    )


@pytest.mark.parametrize("sink", ["frequencies", "set", "vec", "count", "sum", "reduce +", "group-by odd?"])
def test_a_loop_whose_body_is_never_reached(sink):
    assert not ptcc.run(f"({sink} (for [x data/xs :when nil] x))", DATA).unwrap()


def test_a_stored_comparator_reads_later_definitions_in_a_later_run():
    first = ptcc.run("(def sign 1) (def ranked (sorted-set-by #(compare (* sign %1) (* sign %2))))")
    assert ptcc.run("(def sign -1) (into ranked [1 2 3])", memory=first.memory).value == [3, 2, 1]


@pytest.mark.parametrize(
    ("declared", "body", "given", "expected"),
    [
        (":int", "(+ data/x 1)", HTTPStatus.OK, 201),
        (":float", "(+ data/x 1)", Decimal("1.5"), 2.5),
        (":float", "(+ data/x 1)", 1, 2),
        (":string", '(= data/x "GET")', HTTPMethod.GET, True),
        (":string", '(= data/x "GET")', UUID(int=0), False),
        (":bool", "[data/x]", False, [False]),
    ],
)
def test_a_validated_input_needs_no_guard(declared, body, given, expected, capsys):
    source = f";; signature: (x {declared}) -> :any\n{body}"
    assert repr(ptcc.run(source, {"x": given}).unwrap()) == repr(expected)
    for text, is_guarded in [(source, False), (body, True)]:
        assert main(["explain", "-e", text, "--stage", "python"]) == 0
        assert ("type(x)" in capsys.readouterr().out) == is_guarded
