"""An error is only for what fails whenever the program runs."""

import pytest

import ptcc

CONTEXT = {"flag": False, "none": [], "mode": "one", "row": {"price": 5}}

GUARDED = [
    ("(let [m {:price 5}] (if (contains? m :qty) (* 2 (:qty m)) 0))", 0),
    ("(let [m {:price 5}] (when (find m :qty) (inc (:qty m))))", None),
    ("(let [m {:price 5}] (if (some #{:qty} (keys m)) (inc (:qty m)) 0))", 0),
    ("(let [m {:price 5}] (and (contains? m :qty) (inc (:qty m))))", False),
    ("(let [m {:price 5}] (or (not (contains? m :qty)) (inc (:qty m))))", True),
    ("(let [m {}] (cond-> m (contains? m :n) (update :n inc)))", {}),
    ("(let [m {:a 1}] (if (> (count m) 1) (inc (:b m)) 0))", 0),
    ('(let [m {:kind "one"}] (if (re-find #"^b" (:kind m)) (* 2 (:qty m)) 0))', 0),
    ('(let [m {:kind "one"}] (condp = (str/upper-case (:kind m)) "BOX" (* 2 (:qty m)) 0))', 0),
    ('(let [x 5] (case data/mode "list" (first x) x))', 5),
    ("(defn f [x mode] (if (#{:list} mode) (first x) x)) (f 5 :one)", 5),
    ('(defn f [x] (if (= "string" (name (type x))) (subs x 1) x)) (f 5)', 5),
    ("(defn has? [m k] (contains? m k)) (let [m {:a 1}] (if (has? m :b) (inc (:b m)) 0))", 0),
    ("(defn twice [m] (* 2 (:qty m))) (let [m {:price 5}] (if (contains? m :qty) (twice m) 0))", 0),
    ("(let [m {:price 5}] (when-not (contains? m :qty) (return 0)) (* 2 (:qty m)))", 0),
    ("(defn need [m k] (when-not (contains? m k) (return -1))) (let [m {}] (need m :n) (inc (:n m)))", -1),
    ("(->> [{:price 5}] (filter #(contains? % :qty)) (map #(* 2 (:qty %))))", []),
    ('(->> [{:name "a"}] (remove #(str/starts-with? (:name %) "a")) (sum-by :name))', 0),
    ("(for [m [{:price 5}] :when (contains? m :qty)] (* 2 (:qty m)))", []),
    ("(for [m [{:price 5}] :while (contains? m :qty)] (* 2 (:qty m)))", []),
    ('(map inc (rest ["header"]))', []),
    ('(map inc (drop-while string? ["a" "b"]))', []),
    ("(let [m {}] (map #(+ % (:offset m)) data/none))", []),
    ("(let [m {}] (doseq [x data/none] (inc (:n m))))", None),
    ("(let [m {}] (dotimes [i (count data/none)] (inc (:n m))))", None),
    ("(let [m {}] (reduce (fn [sum x] (+ sum (:step m))) 0 data/none))", 0),
    ("(let [m {}] (loop [xs data/none] (when (seq xs) (inc (:n m)) (recur (rest xs)))))", None),
    ('(merge-with + {:a "x"} {:b "y"})', {"a": "x", "b": "y"}),
    ("(let [m {}] (merge-with (fn [a b] (+ a (:n m))) {:a 1} {:b 2}))", {"a": 1, "b": 2}),
    ('(sort (fn [a b] (- a b)) ["only"])', ["only"]),
    ("(let [m {}] ((if data/flag #(inc (:n m)) (constantly 0))))", 0),
    ("(let [m {}] ((some-fn :price (fn [_] (inc (:n m)))) data/row))", 5),
    ("(let [m {}] (some-> (:extra data/row) (+ (:n m))))", None),
    ("(let [m {}] (if-let [x (:extra data/row)] (+ x (:n m)) 0))", 0),
    ("(let [m {}] (try 1 (catch Exception _ (inc (:n m)))))", 1),
    ("(let [m {}] (first (cons 1 (lazy-seq [(inc (:n m))]))))", 1),
    ("(if data/flag (tool/from-cache {}) 0)", 0),
]


@pytest.mark.parametrize(("source", "value"), GUARDED)
def test_a_right_program_with_a_guarded_branch_runs(source, value):
    step = ptcc.run(source, CONTEXT, tools={})
    assert (step.fail, step.value) == (None, value)


def test_a_guarded_fault_is_a_warning_and_fails_when_it_is_reached():
    source = '(when data/flag (inc "a"))'
    assert [(found.severity, found.code) for found in ptcc.check(source)] == [("warning", "type_mismatch")]
    assert [found.code for found in ptcc.run(source, {"flag": False}).warnings] == ["type_mismatch"]
    assert ptcc.run(source, {"flag": True}).fail.reason == "type_error"


def test_a_guarded_result_is_not_refused():
    source = '(try (when data/flag (return "a")) (catch Exception _ 0)) 1'
    assert ptcc.run(source, {"flag": False}, signature="(flag :bool) -> :int").value == 1


@pytest.mark.parametrize(
    "source",
    [
        '(when data/flag 1) (inc "a")',
        '(if (inc "a") 1 2)',
        '(when true (inc "a"))',
        '(when data/flag (fail "no")) (inc "a")',
        '(->> ["a" "b"] (sort) (map str/upper-case) (map inc))',
        '(for [x ["a"]] (inc x))',
        '(update {:n "a"} :n inc)',
        '(sum-by :name [{:name "a"}])',
        "(defn f [m] (inc (:n m))) (f {})",
        "(when data/flag (no-such-function 1))",
        "(map #(no-such-function %) data/rows)",
    ],
)
def test_a_certain_fault_or_an_undefined_name_is_refused(source):
    with pytest.raises(ptcc.CompileError):
        ptcc.compile(source)
