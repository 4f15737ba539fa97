import pytest

import ptcc
from ptc_runtime.registry import FORMS
from ptcc.compiler.expand.expander import SPECIAL
from support import check_failure, check_value

VALUES = [
    # Definitions
    ('(def a "doc" 1) (def a (inc a)) a', 2),
    ("(defonce a 1) (defonce a 2) a", 1),
    ('(defn f "doc" {:k 1} [x] x) (defn- g [] (f 1)) (g)', 1),
    ("(declare g) (defn f [] (g)) (defn g [] 1) (f)", 1),
    ("(def n (count [1])) (def count 5) [n count]", [1, 5]),
    ("((var inc) 1)", 2),
    ("(ns a (:use [clojure.set :only [subset?]]) (:import java.time.LocalDate)) (subset? #{} #{})", True),
    ("(require '[clojure [string :as s] set]) (import 'java.time.Instant) (s/trim \" a\")", "a"),
    ("(require '[clojure.set :refer :all]) (map-invert {1 2})", {2: 1}),
    ("(use 'clojure.walk) (keywordize-keys {})", {}),
    ('(require \'[cheshire.core :as c]) (c/parse-string "1")', 1),
    # Bindings and patterns
    ("(let [a 1 a (inc a)] (let [a 5]) a)", 2),
    ("(let [when inc if dec] [(when 1) (if 1 2 3)])", [2, 2]),
    ('(let [[a [b] & [c & d]] [1 "xy" 3]] [a b c d])', [1, "x", 3, None]),
    ("(let [[a b] (range) [c] nil] [a b c])", [0, 1, None]),
    ("(let [{:keys [a b] :or {a 1 b 2} :as m} {:a nil}] [a b m])", [None, 2, {"a": None}]),
    ('(let [{:strs [a] :syms [b] :u/keys [c] d 0} {"a" 1 \'b 2 :u/c 3 0 4}] [a b c d])', [1, 2, 3, 4]),
    ("(loop [[x & xs] [1 2] n (inc x)] (if x (recur xs (+ n x)) n))", 5),
    ("(map #(%) (loop [i 0 fs []] (if (< i 2) (recur (inc i) (conj fs (fn [] i))) fs)))", [0, 1]),
    ("(quote (a [b] {:c 1}))", ["a", ["b"], {"c": 1}]),
    # Functions
    ("(let [f (fn f ([] (f 1)) ([a] a) ([a & r] r))] [(f) (f 2) (f 2 3)])", [1, 2, [3]]),
    ("((fn [& r] r))", None),
    ("((fn [n & r] (if (pos? n) (recur (dec n) (cons n r)) r)) 2)", [1, 2]),
    ("(let [f (fn [& {:keys [a]}] a)] [(f) (f :a 1) (f {:a 2}) (f :b 0 {:a 3})])", [None, 1, 2, 3]),
    ("(letfn [(f [n] (if (pos? n) (g (dec n)) :f)) (g ([n] (g n 0)) ([n _] (f n)))] (f 3))", "f"),
    # Conditions
    (
        '[(if 0 1 2) (if "" 1) (if nil 1) (if-not false 1 2) (when 1 2 3) (when-not 1 2)]',
        [1, 1, None, 1, 3, None],
    ),
    ("(let [a 0] [(if-let [a false] 1 a) (if-some [a false] a 1) (when-let [[a] [2]] a)])", [0, False, 2]),
    ("[(when-some [a nil] 1) (when-first [a [nil]] [a]) (when-first [a []] 1)]", [None, [None], None]),
    ("[(cond) (cond nil 1) (cond false 1 :else 2)]", [None, None, 2]),
    ("[(case 'a a 1 2) (case [1] [1] 1 2) (case 2 (1 2) 1 2) (case true 1 1 2)]", [1, 1, 1, 2]),
    ("[(condp < 5 9 :a 1 :b) (condp get :k {} 1 {:k 2} :>> inc) (condp = 1 2 3 4)]", ["b", 3, 4]),
    ("(condp instance? 1 String :text Number :number)", "number"),
    (
        "[(and) (or) (and 1 2) (or nil false) (or 1 (fail 0)) (and nil (fail 0))]",
        [True, None, 2, False, 1, None],
    ),
    ('[(instance? String "") (instance? java.util.Map []) (instance? Exception 1)]', [True, False, False]),
    # Threading
    ("[(-> 5 (- 1) inc) (->> 5 (- 1) inc) (as-> [1] [a] [(inc a)] a)]", [5, -3, 2]),
    ("[(cond-> 5 1 (- 1) nil inc) (cond->> 5 1 (- 1))]", [4, -4]),
    ("[(some-> false not) (some->> nil (fail)) (some->> 5 (- 1))]", [True, None, -4]),
    ("(str (with-precision 2 :rounding UP (/ 1M 3)))", "0.34"),
    ("(with-out-str (print (doto 1 print (print 2))))", "11 21"),
    # Iteration
    ("(for [a [1 2 3] :while (< a 3) b (range a) :let [c (+ a b)] :when (> c 1)] c)", [2, 3]),
    ("(for [[k v] {:b 1 :a 2}] [k v])", [["a", 2], ["b", 1]]),
    ("(with-out-str (doseq [a [1 2] b (range) :while (< b a)] (print b)))", "001"),
    ("(def n 0) (dotimes [i 3] (def n (+ n i))) (while (< n 5) (def n (inc n))) n", 5),
    ("(defn up [n] (lazy-seq (cons n (up (inc n))))) (take 3 (lazy-cat [0] (up 5) (fail 0)))", [0, 5, 6]),
    # Java-shaped calls
    (
        '[(. "a" toUpperCase) (. "ab" (substring 1)) (. Math abs -1) (. Integer MAX_VALUE)]',
        ["A", "b", 1, 2**31 - 1],
    ),
    ('[(.. " ab" trim (substring 1)) ((memfn substring n) "ab" 1)]', ["b", "b"]),
    ('(ex-message (new java.lang.IllegalStateException "a"))', "a"),
    # Control
    ("[(do) (do 1 2) (comment (no such thing)) (assert true) (task 1 2)]", [None, 2, None, None, 2]),
    ("(try (inc nil) (catch ArithmeticException e 1) (catch Exception e 2))", 2),
    ('(try (throw (NumberFormatException. "")) (catch IllegalArgumentException e 1))', 1),
    ("(try (assert false) (catch AssertionError e (ex-message e)))", "Assert failed: false"),
    ("(def n 0) (try (try (inc nil) (finally (def n 1))) (catch Exception e n))", 1),
    ("(try (return 1) (catch Throwable e 2) (finally (return 3)))", 1),
    ('(try [(parse-long "x") (Long/parseLong "f" 16)] (catch Exception e 0))', [None, 15]),
    ('(map #(try (Double. %) (catch Exception e (Long/parseLong %))) ["1" "x"])', [1.0, None]),
    ('(try (Long/parseLong "x") (finally))', None),
    ("(with-out-str (println 1) (pmap print [2 3]) (pr (with-out-str (prn :a))))", '1\n23":a\\n"'),
    ("(defmulti f count) (defmethod f 0 [_] 1) (defmethod f 0 [_] 2) (f [])", 2),
    ("(defmulti f (fn [x & _] x)) (defmethod f nil ([_] 1) ([_ y] y)) [(f nil) (f nil 2)]", [1, 2]),
    ("(defrecord P [x y]) [(P. 1 2) (map->P {:z 3})]", [{"x": 1, "y": 2}, {"x": None, "y": None, "z": 3}]),
]

FAILURES = [
    ("(let a 1)", "invalid_form", "needs a vector of bindings"),
    ("(let [a] 1)", "invalid_form", "binding with no value"),
    ("(let [a/b 1])", "invalid_form", "cannot be bound"),
    ("(let [[a &] []])", "invalid_form", "a name must follow `&`"),
    ("(let [[& a b] []])", "invalid_form", "only one pattern"),
    ("(let [{:a b} {}])", "invalid_form", "the name goes first"),
    ("(let [{:keys a} {}])", "invalid_form", "needs a vector of names"),
    ("(let [{:or [a 1]} {}])", "invalid_form", "needs a map"),
    ("(let [[a] {:a 1}] a)", "destructure_error", "cannot take apart"),
    ("(fn a)", "invalid_form", "vector of parameters"),
    ("(fn ([a] 1) ([b] 2))", "invalid_form", "same number of arguments"),
    ("(letfn [f] 1)", "invalid_form", "each function as a list"),
    ("(def a 1 2)", "invalid_arity", "too many parts"),
    ("(loop [a 1] (recur))", "invalid_arity", "needs 1 value"),
    ("(loop [] (try (recur)))", "invalid_form", "tail position"),
    ("(if-let [a 1 b 2] a)", "invalid_form", "exactly one binding"),
    ("(cond 1)", "invalid_form", "test with no result"),
    ("(cond-> 1 2)", "invalid_form", "test with no form"),
    ("(for [:when 1] 1)", "invalid_form", "begin with a binding"),
    ("(for [a [] :if 1] 1)", "invalid_form", "as modifiers"),
    ("(try (finally) 1)", "invalid_form", "at the end"),
    ("(try 1 (catch e))", "invalid_form", "a class and a name"),
    ("(try (fail 1) (catch Throwable e 2))", "failed", None),
    ("(try (inc nil) (catch ArithmeticException e 2))", "type_error", "`inc`"),
    ("(try (atom 1) (catch Throwable e 2))", "unbound_var", "`reduce`"),
    ("(try (.nope 1) (catch Throwable e 2))", "unsupported_method", "Java-shaped"),
    ("(instance? Socket 1)", "invalid_form", "does not know the class"),
    ('(. "a" 1)', "invalid_form", "name of a method"),
    ("(require '[clojure.strng :as s])", "invalid_form", "did you mean `clojure.string`?"),
    ("(require '[clojure.set :refer [unoin]])", "unbound_var", "did you mean `union`?"),
    ("(let [v (transient [])] (doseq [x [1]] (when x (conj! v x))) v)", "invalid_form", "is dropped"),
    ("(let [m (transient {})] (assoc! m 1 2) m)", "invalid_form", "is dropped"),
    ("#{[1] [1]}", "duplicate_key", "written twice"),
    ('#"("', "invalid_regex", None),
    ("(map if [1])", "unbound_var", "is syntax, not a value"),
    ("(-> 1" + " inc" * 2001 + ")", "source_limit_exceeded", "2,000 levels"),
    ("(defmulti f :k) (f {:k 1})", "runtime_error", "`f` has no method for"),
    ("(defn f [x] x) (defmethod f 1 [x] x)", "type_error", "`defmulti`"),
    ("(defmulti f :k :hierarchy 1)", "invalid_form", "only the option `:default`"),
    ("(defrecord P [x] Object (toString [_] x))", "invalid_form", "protocol"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES, ids=lambda part: str(part)[:60])
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)


def test_every_form_has_a_record_and_a_case():
    assert set(SPECIAL) - {"fn*"} == set(FORMS)
    sources = " ".join(source for source, _ in VALUES).replace(")", " ")
    assert [name for name in FORMS if f"({name} " not in sources] == []


@pytest.mark.parametrize("name", [name for name, (_, least, _) in SPECIAL.items() if least])
def test_a_form_with_too_few_parts_shows_its_usage(name):
    check_failure(f"({name})", "invalid_arity", FORMS[name.rstrip("*")].usage)


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_a_later_run_adds_a_method_unless_it_fails(isolation):
    session = ptcc.Session(limits=ptcc.Limits(timeout=120, isolation=isolation))
    session.eval("(defmulti size map?) (defmethod size true [m] (reduce + (map size (vals m))))").unwrap()
    session.eval("(defmethod size false [_] 1)").unwrap()
    assert not session.eval("(defmethod size false [_] 5) (fail 0)").ok
    assert session.eval("(size {:a 0 :b {:c 0}})").unwrap() == 2
