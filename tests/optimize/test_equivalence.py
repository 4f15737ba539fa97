"""The optimiser never changes a result, the prints, the tool calls, the memory or the caller's data."""

from collections import namedtuple

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ptcc
from equivalence import TOOLS, compare
from programs import Generator
from row_programs import RowGenerator


@settings(max_examples=400, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_generated_programs_behave_alike(random):
    generator = Generator(random.choice)
    compare(generator.program(), generator.data())


@settings(max_examples=400, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_generated_queries_behave_alike_on_odd_rows(random):
    generator = RowGenerator(random.choice)
    compare(generator.program(), generator.data())


LOUD_STREAM = "(defn from [n] (lazy-seq (println :made n) (when (< n 3) (cons n (from (inc n))))))"
LOUD_MAP = "(sorted-map-by (fn [a b] (println a b) (compare a b)) 1 1)"
TWO_KEYS_IN_ONE = "(assoc {} (= 0 data/n) 1 0 2)"


@pytest.mark.parametrize(
    ("source", "succeeds"),
    [
        (f"(let [m {LOUD_MAP} unused (get m 2)] 0)", True),
        (f"(let [m {LOUD_MAP}] (count (map #(get m (or % 7)) (map #(get m %) [5 6]))))", True),
        (f"(let [m {LOUD_MAP}] (take 1 (sort-by (fn [x] [x (get m x)]) (range 40))))", True),
        (
            """(let [a (map #(tool/echo {:a %}) (range)) b (map #(:b (tool/echo {:b %})) (range))]
                 (mapv #(nth a %) (mapv #(nth b %) [0 1])))""",
            True,
        ),
        (f"{LOUD_STREAM} (group-by println (from 0))", True),
        (f"{LOUD_STREAM} [(from 1) (println 9)]", True),
        (f"{LOUD_STREAM} (mapv (fn [x] (println x) [(from 2)]) [1 2])", True),
        (f"(mapv (fn [x] (when (= x 2) (return 7)) [{TWO_KEYS_IN_ONE}]) [1 2])", True),
        (f"[{TWO_KEYS_IN_ONE} (return 7)]", True),
        (f"{{:a {TWO_KEYS_IN_ONE} :b (tool/echo {{:a 1}})}}", False),
        ("(apply max (sorted-set-by > 1 2 3) [])", True),
    ],
)
def test_effects_keep_their_order_where_they_are_hard_to_see(source, succeeds):
    assert compare(source, {"n": 1}) == succeeds


ROWS = [{"id": n, "k": "ab"[n % 2], "n": n / 2} for n in range(6)]


@pytest.mark.parametrize(
    "source",
    [
        "(let [v (mapv (fn [r] :low) data/rows)] [(contains? v :low) v])",
        "(for [[k rs] (group-by :k data/rows)] [(sum-by :n rs) (contains? rs (first data/rows))])",
        "(->> data/rows (remove :email) (map #(select-keys % [:id :email])))",
        """(map (fn [r] (let [u (get r :u (when (odd? (:id r)) "x"))] (if (= u "x") 1 (select-keys u [:a]))))
                data/rows)""",
        "(let [a (> (count data/rows) 9) b (when (empty? data/rows) 1)] (if (some? (and a b)) (nil? b) 0))",
        """(loop [rs (take 2 data/rows) again false seen #{}]
             (if (empty? rs) again
               (let [k (:k (first rs))] (recur (rest rs) (contains? seen k) (if k (conj seen k) seen)))))""",
        "(reduce (fn [s x] {:now (+ x (:now s)) :was (do (println x) (:now s))}) {:now 0 :was 0} [1 2 3])",
        "(reduce (fn [[a b] x] [(+ a 1) (+ a)]) [1 1] data/rows)",
        "(reduce (fn [m x] (update m :a (fn [v] (let [w (conj v x)] (conj w (= m {:a []})))))) {:a []} [1])",
        "(reduce (fn [m x] (update m 0 (fn [v] (let [w (conj v x)] (conj w (contains? m [])))))) [[]] [1])",
        "(reduce (fn [m k] (assoc m k 1)) data/point [:x :z])",
        "(reduce (fn [m k] (dissoc m k)) data/point [:x :z])",
        "(reduce (fn [m k] (update-in m [:p k] (fnil inc 0))) {:p data/point} [:x])",
        """(for [s ["" "né" {:a 1} nil]]
             (loop [xs s v []] (if (empty? xs) v (recur (rest xs) (conj v (first xs))))))""",
    ],
)
def test_what_the_facts_must_not_overlook(source):
    assert compare(source, {"rows": ROWS, "point": namedtuple("Point", "x y")(1, 2)})


CALLING_STREAM = "(defn from [n] (lazy-seq (tool/echo {:n n}) (when (< n 3) (cons n (from (inc n))))))"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("(defn f [xs] (loop [xs xs] (if (> (first xs) 3) (first xs) (recur (rest xs)))))", "(f (range))"),
        ("(defn f [[x & more]] (if (> x 3) x (recur more)))", "(f (iterate inc 0))"),
        ("(def xs (range))", "(take 2 (map inc xs))"),
        ("(def xs [1]) (def xs (range))", "(take 2 (map inc xs))"),
        ("(def m {:xs (cycle [1])})", "(take 2 (map inc (:xs m)))"),
        ("(defn g [] (def n 2)) (def fs [g])", "(def n 1) ((first fs)) (inc n)"),
        ("(def f (apply comp [(fn [] (def n 2))]))", "(def n 1) (f) (inc n)"),
        ("(def fs (mapv (fn [x] (fn [] (def n x))) [2]))", "(def n 1) ((first fs)) (inc n)"),
        ("(def stop (map reduced [1]))", "(reduce (fn [n x] x) 0 (conj stop 2))"),
        (CALLING_STREAM, "(first (filterv some? (from 0)))"),
        (LOUD_STREAM, "(mapv println (mapv identity (from 0)))"),
        (LOUD_STREAM, "(let [s (from 0) t (from 1) a (mapv inc s) b (count t)] [b (count a)])"),
        ("(defn f [xs] (first (filterv :a xs)))", "(f (map #(if (= % 3) (inc nil) {:a 1}) (range)))"),
        ("(defn f [ms] (mapv #(:z (assoc % :z 1)) ms))", f"(f [(assoc (empty {LOUD_MAP}) :a 1)])"),
    ],
)
def test_code_and_values_from_different_runs(earlier, later):
    def outcome(optimize):
        memory = ptcc.run(earlier, tools=TOOLS, optimize=optimize).memory
        step = ptcc.run(later, tools=TOOLS, memory=memory, optimize=optimize)
        return step.fail and step.fail.reason, step.value, step.prints, len(step.tool_calls)

    assert outcome(True) == outcome(False)


@pytest.mark.parametrize(
    "second", ["(def xs (range))", "(when false (def xs [1]))", "(return 0) (def xs [1])"]
)
@pytest.mark.parametrize("first", ["(def xs (range))", "(def xs [0 1])"])
def test_a_name_is_data_only_while_it_holds_data(first, second):
    memory = ptcc.run(second, memory=ptcc.run(first).memory).memory
    assert ptcc.run("(take 2 (map inc xs))", memory=memory).value == [1, 2]


@pytest.mark.parametrize("read", ["(first %s)", "(second %s)", "(nth %s 2)", "(nth %s 3)", "(nth %s -1)",
                                  "(nth %s 1 :none)", "(let [[a b c d] %s] [a b c d])"])  # fmt: skip
@pytest.mark.parametrize("search", ['re-find #"a(b*)(c)?"', 're-matches #"a(b*)(c)?"', 're-find #"ab*"'])
def test_a_part_of_a_match(read, search):
    texts = ["abc", "a", "x", "", "ab" + "c" * 100_000, "x" * 100_000]
    assert compare(f"(mapv (fn [s] {read % f'({search} s)'}) data/texts)", {"texts": texts})


@pytest.mark.parametrize("stored", ["(+ n x)", "(when (odd? x) (+ n x))", "[n]"])
@pytest.mark.parametrize("change", ["update m (mod x 3)", "update-in m [:a (mod x 3)]"])
@pytest.mark.parametrize("start", ["{}", "{0 nil :a {1 nil}}", "data/m"])
def test_fnil_patches_a_stored_nil_too(stored, change, start):
    source = f"(reduce (fn [m x] ({change} (fnil (fn [n] {stored}) 10))) {start} (range 9))"
    assert compare(source, {"m": {2: None, "a": None}})


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("key", [":k", "(fn [row] [(:k row) (- (:id row))])"])
@pytest.mark.parametrize("period", [1, 7, 8, 4001])
def test_the_first_few_of_many_sorted_rows(order, key, period):
    rows = [{"id": n, "k": n * 1237 % period} for n in range(6000)]
    assert compare(f"(take 3 (sort-by {key} {order} data/rows))", {"rows": rows})
