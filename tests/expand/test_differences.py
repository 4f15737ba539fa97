"""Where Clojure would give another answer, ptcc gives that answer too or warns. Elsewhere it is silent."""

import warnings

import pytest

import ptcc
from support import both_ways, check_failure, check_value

CONTEXT = {"m": {"user_id": 7, "name": "Ann"}, "xs": [3, 1, 2], "scores": {"a": 1, "b": 3, "c": 2}}

FOUND_IN_SOURCE = {
    "list_order": [
        "(conj (list 1 2) 0)",
        "(first (conj '(1) 0))",
        "(into () data/xs)",
        "(reduce conj '() data/xs)",
        "(conj (apply list data/xs) 0)",
        "(peek '(1 2))",
        "(first (pop (list 1 2 3)))",
        "(def stack '(1 2)) (defn push [s x] (conj s x)) (first (push stack 0))",
        "(loop [[x & more] data/xs, out ()] (if x (recur more (conj out x)) (reverse out)))",
        "(:seen (reduce (fn [state x] (update state :seen conj x)) {:seen () :n 0} data/xs))",
        "(first (reduce (fn [[out n] x] [(conj out x) (inc n)]) [() 0] data/xs))",
        "(reduce #(update %1 (odd? %2) (fnil conj ()) %2) {} data/xs)",
        "(get-in (update-in {:a {:b '(1)}} [:a :b] conj 2) [:a :b 0])",
        "(reduce + (pop '(5 4 6)))",
        "(str/join (map inc (into () data/xs)))",
    ],
    "sequence_order": [
        "(conj (map inc data/xs) 0)",
        "(into (rest data/xs) [8 9])",
        "(reduce conj nil data/xs)",
        "(for [pair (partition 2 data/xs)] (conj pair 0))",
        "(map (partial conj (range 2)) data/xs)",
        "((fn [& xs] (conj xs 0)) 1 2)",
        "(reduce #(update %1 (odd? %2) conj %2) {} data/xs)",
    ],
    "map_order": [
        "(keys (array-map :z 1 :a 2))",
        '(reduce (fn [s [_ numeral]] (str s numeral)) "" (array-map 10 "X" 5 "V"))',
        "(keys (into {} (take 2 (sort-by val > data/scores))))",
        "(first (into (array-map) (sort-by val > data/scores)))",
    ],
    "list_or_vector": ["(seq? [1])", "(vector? (map inc data/xs))", "(let [v (vec data/xs)] (list? v))"],
    "same_key": [
        "(-> data/m (assoc :user-id (:user_id data/m)) (dissoc :user_id))",
        '(let [m (assoc {"name" 1} :name 1)] (dissoc m "name"))',
        "(dissoc (merge data/m {:user-id 7}) :name :user_id)",
    ],
    "always_false": [
        "(map-entry? (first data/m))",
        "(filter map-entry? data/m)",
        "(symbol? 'a)",
        "(defrecord P [x]) (record? (->P 1))",
        "(ratio? (/ 1 2))",
    ],
    "no_metadata": ["(:k (meta (with-meta [] {:k 1})))"],
}

FOUND_IN_THE_RUN = {
    "same_key": ["(reduce-kv #(-> %1 (assoc (keyword %2) %3) (dissoc %2)) data/m data/m)"],
    "index_or_item": ["(contains? [10 20] 1)", "(contains? data/xs 3)"],
    "nil_for_error": [
        "(case (count data/xs) 1 :one)",
        "(condp = 3 1 :one)",
        "(try (nth data/xs 9) (catch IndexOutOfBoundsException e :none))",
        '(map #(Long/parseLong %) ["1" "x"])',
        '(try 1 (catch Exception e 2)) (Double/parseDouble "x")',
    ],
    "number_as_text": ['(filter pos? ["1" "-2"])', '(zero? "0")'],
    "negative_half": ["(map Math/round [2.5 -2.5])"],
    "seconds_as_millis": ["(java.util.Date. 1700000000)"],
}

SOUND = [
    "(conj [1] 2)",
    "(conj () 1)",
    "(count (conj (list 1 2) 0))",
    "(reduce + (into () data/xs))",
    "(apply max (conj (map inc data/xs) 0))",
    "(sort (map inc (conj (filter odd? data/xs) 0)))",
    "(into #{} (conj (keys data/m) :id))",
    "(peek (pop (conj () 1 2 3)))",
    "(loop [s (list 3) n 0] (if (seq s) (recur (into (pop s) (range (peek s))) (inc n)) n))",
    "(conj (vec (rest data/xs)) 0)",
    "(conj (into [] (map inc data/xs)) 0)",
    "(reduce #(conj (or %1 []) %2) nil data/xs)",
    "(reduce (fn [out x] (if out (conj out x) [x])) nil data/xs)",
    "(reduce #(update %1 (odd? %2) (fnil conj []) %2) {} data/xs)",
    "(reduce (fn [m x] (if (m (odd? x)) (update m (odd? x) conj x) (assoc m (odd? x) [x]))) {} data/xs)",
    "(reduce (fn [[out left] x] [(conj out x) (rest left)]) [[] (map inc data/xs)] data/xs)",
    "(:out (reduce #(update %1 :out conj %2) {:out [] :todo '(1 2)} data/xs))",
    "(update (into {} [[:a [1]]]) :a conj 2)",
    "(.contains data/xs 3)",
    "(let [x [1]] [(or (seq? x) (vector? x)) (cond (vector? x) 1 (map? x) 2 (seq? x) 3)])",
    "(take 2 (conj (map inc (range)) 0))",
    "(:z (array-map :z 1 :a 2))",
    "(keys (array-map :a 1 :z 2))",
    "(into {} (take 2 (sort-by val > data/scores)))",
    "(keys (into {} (sort-by key data/scores)))",
    "[(sequential? [1]) (seq? (rest [1])) (vector? [1]) (symbol? :a) (record? {})]",
    "(-> data/m (dissoc :user_id) (assoc :user-id 7))",
    "(-> data/m (assoc :id (:user_id data/m)) (dissoc :user_id))",
    "(let [k :name] (dissoc (assoc data/m :title 1) k))",
    '[(contains? ["a"] "a") (contains? [0 1] 1) (contains? [5] 9)]',
    '[(case 1 1 :one) (case 2 1 :one nil) (parse-long "x") (Long/parseLong "0") (pos? nil)]',
    "(java.util.Date. 1700000000000)",
    "[(Math/round 2.5) (Math/round -2.4) (round -2.5) (try (nth [nil] 0) (catch Exception e 1))]",
]


def cases(table):
    return [(source, code) for code, sources in table.items() for source in sources]


@pytest.mark.parametrize(("source", "code"), cases(FOUND_IN_SOURCE))
def test_the_compiler_warns(source, code):
    assert [(found.severity, found.code) for found in ptcc.check(source)] == [("warning", code)]
    for step in both_ways(source, context=CONTEXT):
        assert code in [found.code for found in step.warnings]


@pytest.mark.parametrize(("source", "code"), cases(FOUND_IN_THE_RUN))
def test_the_run_warns(source, code):
    for step in both_ways(source, context=CONTEXT):
        assert step.ok, str(step.fail)
        assert code in [found.code for found in step.warnings]


def test_a_worker_warns_too():
    step = ptcc.run("(case 3 1 :one)", limits=ptcc.Limits(isolation="process", timeout=60))
    assert [found.code for found in step.warnings] == ["nil_for_error"]


def test_the_warning_is_where_the_order_came_to_differ():
    [found] = ptcc.check("(def xs '(1 2))\n(def ys (conj xs 0))\n(first ys)")
    assert (found.line, found.column) == (2, 9)


@pytest.mark.parametrize("source", SOUND)
def test_a_sound_program_draws_no_warning(source):
    assert ptcc.check(source) == []
    for step in both_ways(source, context=CONTEXT):
        assert step.ok, str(step.fail)
        assert not step.warnings


CONFORMING = [
    ("(take 3 (conj (iterate inc 1) 0))", [0, 1, 2]),
    ("(take 4 (into (range) [:a :b]))", ["b", "a", 0, 1]),
    ("(take 4 (reduce conj (range) [:a :b]))", ["b", "a", 0, 1]),
    ("(take 3 (loop [s (range) n 2] (if (pos? n) (recur (conj s n) (dec n)) s)))", [1, 2, 0]),
    ("(take 3 (into (range) (map inc) [5 6]))", [7, 6, 0]),
    ("(loop [[x & xs] #{1 2 3} n 0] (if x (recur xs (+ n x)) n))", 6),
    ("(let [[[k v] & more :as m] {:a 1 :b 2}] [k v more m])", ["a", 1, [["b", 2]], {"a": 1, "b": 2}]),
    (
        '(defn f [[x & xs]] [x xs]) [(f #{}) (f (sorted-set-by > 1 2)) (f "ab")]',
        [[None, None], [2, [1]], ["a", ["b"]]],
    ),
    ("(loop [[a & more :as v] [1 2] n 0] (if (< n 2) (recur (assoc v 0 n) (inc n)) [a more]))", [1, [2]]),
    ("(let [{:keys [a]} (list :a 1)] a)", 1),
    (
        "(defn f [& options] (let [{:keys [a b] :or {b 2}} options] [a b])) [(f :a 1) (f {:b 3}) (f)]",
        [[1, 2], [None, 3], [None, 2]],
    ),
    (
        "[(int (Math/PI)) (Integer/MAX_VALUE) (str (java.time.Instant/EPOCH))]",
        [3, 2**31 - 1, "1970-01-01T00:00:00Z"],
    ),
    ("(map #(.getTime (java.util.Date. %)) [1000 946684800000 -86400000])", [1000, 946684800000, -86400000]),
    ('(str (LocalDate/parse (LocalDate/parse "2024-12-25")))', "2024-12-25"),
    (
        '(map #(format "%x %02X %o %d" % % % %) (.getBytes "aé"))',
        ["61 61 141 97", "c3 C3 303 -61", "a9 A9 251 -87"],
    ),
    (
        '(let [b (first (.getBytes "é"))] [b (= b -61) (#{-61} b) (format "%x" (+ b 0)) {b (str b)}])',
        [-61, True, -61, "f" * 14 + "c3", {-61: "-61"}],
    ),
    ('(try (throw (Throwable. "x")) (catch Throwable e (ex-message e)))', "x"),
    ('(try (throw (java.io.FileNotFoundException. "x")) (catch java.io.IOException e (ex-message e)))', "x"),
    (
        "(defn f [n] {:pre [(pos? n)] :post [(> % n)]} (* n n))"
        " (map #(try (f %) (catch AssertionError e (ex-message e))) [2 -1 1])",
        [4, "Assert failed: (pos? n)", "Assert failed: (> % n)"],
    ),
    ("((fn [[n] total] {:post [(= % (* 2 n))]} (if (pos? n) (recur [(dec n)] (+ total 2)) total)) [3] 0)", 6),
    ("((fn [] {:pre [false]}))", {"pre": [False]}),
]


@pytest.mark.parametrize(("source", "expected"), CONFORMING)
def test_the_answer_is_clojures(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(
    ("source", "reason", "mentions"),
    [
        ("((fn [{:keys [n]}] {:pre [(int? n) (pos? n)]} n) {:n 0})", "runtime_error", "(pos? n)"),
        ("((fn [n] {:pre [(pos? n)]} (recur (dec n))) 2)", "runtime_error", "(pos? n)"),
        ("(fn [n] {:pre (pos? n)} n)", "invalid_form", "vector of conditions"),
        ("(let [[a b] #{1 2}] a)", "destructure_error", "set"),
        ("(Math/PI 1)", "not_callable", "not a function"),
        ('("a" "b")', "not_callable", "not a function"),
        ("(map #(% (first data/xs)) (keys data/m))", "not_callable", "no map"),
    ],
)
def test_what_fails(source, reason, mentions):
    check_failure(source, reason, mentions, context=CONTEXT)


def test_a_text_key_looks_itself_up():
    source = """[(for [k (keys data/m)] (k data/m)) ("age" data/m 0) ("a" nil) (map "name" [data/m])
                 ((juxt "name" (comp inc "user_id")) data/m) ("a" (sorted-map "a" 1)) (ifn? "a")]"""
    check_value(source, [["Ann", 7], 0, None, ["Ann"], ["Ann", 8], 1, False], context=CONTEXT)


@pytest.mark.parametrize("literal", ["nil", "5", "(- 1.5)", "true", '"ab"'])
def test_python_has_nothing_to_say_about_the_generated_code(literal):
    calls = ["(select-keys X [:a])", "(get X :a)", "(nth X 0)", "(peek X)", "(key X)", "(true? X)", "(X 1)"]
    source = " ".join(f"(try {call.replace('X', literal)} (catch Exception e nil))" for call in calls)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert ptcc.run(f"(count [{source}])").value == len(calls)
