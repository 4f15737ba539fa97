"""Generates queries over rows, and rows as real services give them: with nils, decimals and mixed kinds."""

# ruff: noqa: E501

import dataclasses
import datetime
from collections import OrderedDict, defaultdict
from decimal import Decimal

from programs import Generator, Status


@dataclasses.dataclass
class Order:
    id: int
    n: int
    s: str


# Holes, as in `programs`: Order (a row), Rows, Number, Maybe a number, String, Key, Test, Vector (of numbers),
# Z (a set), Dict (any map), Entry (a made record), List (of entries), Any.
TEMPLATES = {
    "R": [
        "(filter (fn [{o:O}] T) R)", "(remove (fn [{o:O}] T) R)", "(filter :opt R)", "(mapcat :lines R)",
        "(for [{o:O} R {p:O} (:lines {o}) :when T] {p})", "(map (fn [{o:O}] (assoc {o} :n N)) R)", "(keep :in R)", "(map (fn [{o:O}] (if T (select-keys O [:opt :n]) {o})) R)", "(map last (partition-by (fn [{o:O}] K) R))",
        "(map (fn [{o:O}] (assoc {o} :user-id N :opt M)) R)",
        "(map (fn [{o:O}] (merge {o} {{:s S :m N}})) R)", "(sort-by (fn [{o:O}] K) R)", "(take 4 (sort-by (fn [{o:O}] [M K]) > R))",
        "(sort-by (fn [{o:O}] (:s {o})) #(compare %2 %1) R)", "(take 1 (sort-by :n > R))", "(take 2 (sort-by :s R))", "(take 2 (sort-by (juxt :n :id) R))",
        "(distinct-by (fn [{o:O}] K) R)", "(take-while (fn [{o:O}] T) R)", '(take 2 (filter (fn [{o:O}] (= "a" (:s {o}))) R))',
        "(map (fn [{o:O}] (assoc (select-keys {o} [:id :n :s]) :m M)) R)", "(map (fn [{o:O}] (update {o} :n (fnil inc 0))) R)",
        "(map (fn [{o:O}] {{:id (:id {o}) :n N :s S :user-id M}}) R)", "(map first (vals (group-by (fn [{o:O}] K) R)))",
    ],
    "O": ["(:in O)", "(first R)", "(last (:lines O))", "(max-by (fn [{o:O}] M) R)", "(min-by :s R)", "(get (zipmap (map :id R) R) K)"],
    "N": [
        "(or M 0)", "(or M 0)", "(+ N N)", "(* N N)", "(- N 1)", "(/ N 4)", "(double N)", "(Math/floor (/ N -3))", "(int N)", "(count (:lines O))", "(count R)",
        "(sum-by :n R)", "(reduce + (keep :n R))", "(reduce + 0 V)", "(sum (map (fn [{o:O}] M) R))", "(count (distinct (map (fn [{o:O}] K) R)))",
        "(count D)", "(count S)", "(get O :opt 1)", "(let [{{:keys [n] :or {{n 2}}}} O] (if n (inc n) 0))", "(max N N)", "(if (nil? M) 0 1)",
        "(loop [[{o:O} & more] R {a:N} 0] (if (nil? {o}) {a} (recur more (+ {a} N))))",
        "(loop [os R {a:N} 0] (if (empty? os) {a} (let [{o:O} (first os)] (if T (recur (rest os) (+ {a} N)) (recur (next os) {a})))))",
        "(loop [os (seq R) seen #{{}}] (if os (let [{o:O} (first os) k K] (if (contains? seen k) (count seen) (recur (next os) (conj seen k)))) -1))",
        "(let [os R] (loop [i 0 {a:N} 0] (if (< i (count os)) (let [{o:O} (nth os i)] (recur (inc i) (+ {a} N))) {a})))",
        "(let [a (filter (fn [{o:O}] T) R) _ (println 1) b (map (fn [{o:O}] N) a)] (reduce + b))",
        "(let [{z:Z} Z] (count (filter (fn [{o:O}] T) R)))", "(count Z)", "(count (filter (fn [[{k:K} v]] T) D))", "(sum-by count (vals (group-by (fn [{o:O}] K) R)))",
        "(count (reduce (fn [v {o:O}] (if T (conj v M) v)) [] R))", "(reduce + (map parse-long (re-seq #\"\\d\" S)))",
        "(let [a (map (fn [{o:O}] N) R) b (filter pos? a)] (count b))", "(:n E)",
        "(loop [os R {a:N} 0 seen #{{}}] (if (empty? os) {a} (let [{o:O} (first os)] (let [{k:K} K] (recur (rest os) (if (contains? seen {k}) N {a}) (if {k} (conj seen K) seen))))))",
        "(:b (reduce (fn [{{:keys [a b]}} {o:O}] {{:a (+ a N) :b (if T (+ a) b)}}) {{:a 0 :b 0}} R))",
    ],
    "M": [
        "(:n O)", "(:n O)", "(:n O)", "(:opt O)", "(:user-id O)", "(get-in O [:in :n])", "(get-in O [:in :opt] 3)", "N", "(max M M)",
        "(avg-by :n R)", "(apply max (map (fn [{o:O}] M) (cons nil R)))", "(apply min (map :n R))", "(first V)", "(get O (if T :n :user-id))", "(apply max V)", "(parse-long S)",
    ],
    "S": ['(or (:s O) "-")', '(or (:s O) "-")', "(str S K)", "(subs S 0 1)", "(subs S 1)", "(trim S)", '(str/join "," [S A K])', '(str/replace S "a" "bb")', "(upper-case S)",
          "(str/capitalize S)", '(format "%s|%3s" S K)', '(format "%.1f %d%%" N (count S))', '(or (first (str/split S #"1")) "")', '(or (re-find #"[a-c]" S) "none")', '(str/join "-" (map str/reverse (str/split S #" ")))',
          '(str (LocalDate/parse (if (str/blank? (:s O)) "2024-02-29" "2023-01-01")))'],
    "Z": ['#{{"a" nil 1 :user-id}}', "(set (map (fn [{o:O}] K) R))", "(into #{{}} (keep (fn [{o:O}] K) R))", "(reduce (fn [s {o:O}] (if T (conj s K) s)) #{{}} R)",
          "(reduce (fn [s {o:O}] (if (s K) (disj s K) (conj s K))) #{{}} R)", "(if T Z Z)", "(when T Z)", "(if T Z D)", "(get (reduce (fn [m {o:O}] (update m K (fnil conj #{{}}) K)) {{}} R) K)"],
    "K": ["(:s O)", "(:s O)", "(:id O)", "M", "S", "T", "[K K]", "(if T :low :very-high)", "(or (:s O) :none)", "(:any O)"],
    "T": [
        "(> M 2)", "(<= M M)", "(< 0 M 4)", '(= (:s O) "a")', "(not= K K)", "(= M 1)", "(= true (:any O))", '(>= (:s O) "b")', "(:any O)",
        "(nil? M)", "(some? (:in O))", "(and T T)", "(or T T)", "(not T)", "(some? (and T M))", "(nil? (or M T))", '(#{{"a" nil 1}} K)', '(contains? #{{"b" 2}} K)', "(empty? (:lines O))",
        "(some (fn [{o:O}] T) (:lines O))", "(every? :n (map identity R))", "(pos? N)", "(neg? (compare K K))", "(>= (compare S K) 0)", "(letfn [(a [{o:O}] T) (b [x] (not x))] (b (a O)))", "(contains? D K)", "(< (:s O) (:s O))", "(string? (:any O))",
        "(not= O O)", '(= (:in O) "none")', "(some (peek [Z]) [K K])", "((or D Z) K)", "(seq (:lines O))",
        "(get Z K)", "(contains? Z K)", "(= 1 (get Z K 1))", "(empty? Z)", "(when-let [{o:O} (:in O)] T)", "(if T false T)", "(if T T :yes)", "(str/blank? S)", "(<= M M M)", "(> M 1 M)",
    ],
    "V": ["(map (fn [{o:O}] N) R)", "(keep (fn [{o:O}] M) R)", "(distinct V)", "(map-indexed (fn [{i:N} {o:O}] N) R)", "(map :n L)",
          "(for [[{x:N} {y:N}] (partition 2 1 V)] N)", "(mapcat identity (partition 3 1 V))", "(map #(%) (for [[{x:N} y] (partition 2 1 V)] (fn [] N)))",
          "(for [{{:keys [n s user-id] {{m :n}} :in}} R :when (and s T) l (:lines O)] (+ (or n 0) (or m 0) (or user-id 0)))", "(sort V)", "(filter (set V) V)", "(for [x V] x)", "(keep (frequencies V) V)"],
    "D": [
        "(frequencies (map (fn [{o:O}] K) R))", "(into {{}} (map (fn [{o:O}] [K A]) R))", "(into {{}} (keep (fn [{o:O}] (when T [K E])) R))",
        "(group-by :s L)", "(into {{}} (for [[k {r:R}] (group-by (fn [{o:O}] K) R)] [k E]))", "(update-vals D identity)", "(update-vals (group-by :s R) (fn [os] (map #(-> % :in :n) os)))", "(update-vals (group-by :s R) (juxt (partial sum-by :n) (comp count (partial filter :opt))))", "(update-vals (group-by :s R) (fn [os] [(sum-by :n os) (map :user-id os)]))", "(reduce-kv (fn [m {k:K} v] (if T (assoc m {k} [v]) m)) {{}} D)",
        "(reduce-kv (fn [m i {o:O}] (assoc m i M)) {{}} R)", "(into {{}} (map (fn [e] [(key e) (val e)]) D))",
        "(update-vals (group-by (fn [{o:O}] K) R) #(avg-by :n %))", "(update-vals (group-by :s R) (fn [{r:R}] [(count {r}) (map :opt {r}) N]))",
        "(apply merge-with + (for [{o:O} R {p:O} (:lines {o}) :let [{k:K} K] :when T] {{{k} N}}))", "(apply merge-with max (for [{o:O} R] {{:n N :of-it M}}))",
        "(:by (reduce (fn [{{:keys [by v] :as m}} {o:O}] (let [{k:K} K {a:N} (get by {k} 0)] (cond-> (assoc-in m [:by {k}] (+ {a} N)) T (update :v conj (count by)) (> (count v) 2) (assoc-in [:by :n] {a})))) {{:by {{}} :v []}} R))",
        "(reduce (fn [m {o:O}] (let [k K e (get m k)] (if (> (count (:v e)) 1) (assoc-in m [k :last] (peek (:v e))) (-> m (update-in [k :v] (fnil conj []) N) (assoc-in [k :n] (count (:v e))))))) {{}} R)",
        "(reduce (fn [m {o:O}] (let [k K e (get-in m [:a k])] (-> m (update-in [:a k] (fnil conj []) (count e)) (update :b conj (if T e (get-in m [:a k 0])))))) {{:a {{}} :b []}} R)",
        "(reduce (fn [m {o:O}] (let [a (:a m)] (reduce (fn [m {p:O}] (update m :a conj (count a))) m (:lines {o})))) {{:a []}} R)",
        "(loop [[{o:O} & more] R m {{:a [] :n 0}}] (let [a (:a m) m (update m :a #(-> % (conj 1) (conj (count a))))] (if more (recur more m) (assoc m :n (if T a 0)))))",
        "(apply merge-with + (map (fn [{o:O}] {{K N}}) R))", "(reduce (fn [m {o:O}] (merge-with + m {{:n N :of-it N}})) {{}} R)",
        "(reduce (fn [m {o:O}] (merge-with into m {{K [N]}})) {{}} R)",
        "(reduce (fn [m {o:O}] (update m K (fnil + 0) N)) {{}} R)", "(reduce (fn [m {o:O}] (update m K (fnil conj []) A)) {{}} R)",
        "(reduce (fn [m {o:O}] (update-in m [K K] (fnil + 0) N)) {{}} R)", "(reduce (fn [m {o:O}] (update m K conj E)) {{}} R)",
        "(reduce (fn [m {o:O}] (let [k K] (-> m (update-in [k :n] (fnil inc 0)) (update-in [k :sum-of] (fnil + 0) N) (update-in [k :ids] (fnil conj []) K)))) {{}} R)",
        "(reduce (fn [m {o:O}] (cond-> (update m :n inc) T (update :v conj M) T (update-in [:by K] (fnil + 0) N))) {{:n 0 :v [] :by {{}}}} R)",
        "(reduce (fn [m {o:O}] (let [k K e (get m k {{:n 0 :m 0}})] (assoc m k (-> e (update :n inc) (update :m + N))))) {{}} R)",
        "(reduce (fn [m {o:O}] (update m K (fnil (fn [e] (update e :v conj N)) {{:v [0]}}))) {{}} R)",
        "(reduce (fn [m {o:O}] (let [k K] (if (contains? m k) (update m k conj N) (assoc m k [N])))) {{}} R)",
        "(reduce (fn [m {o:O}] (reduce (fn [m {p:O}] (update m K (fnil conj #{{}}) K)) m (:lines {o}))) {{}} R)",
        "(reduce (fn [m {o:O}] (when T (println (:id {o}))) (assoc m K E)) {{}} R)",
        "(let [v V] (reduce (fn [m {o:O}] (if T (assoc m K v) (update m K (fnil conj []) N))) {{}} R))",
    ],
    "E": ["{{:n N :s S}}", "{{:n N :of-it A}}", "{{:n N :band (if T :low :high) :v V}}", "(assoc E :m M)", "(update E :n + 1)", "(let [e E] (if T e {{:n 0 :e e}}))"],
    "L": ["(map (fn [{o:O}] E) R)", "(sort-by :n L)", "(filter #(> (:n %) 1) L)", "(for [{o:O} R :when T] E)", "(let [e E] (mapv (fn [o] e) R))", "(vec (take 3 L))"],
    "A": [
        "N", "M", "S", "K", "T", "V", "D", "D", "E", "L", "L", "R", "(:any O)", "[A A]", "{{:a A :b A}}", "(let [l L] [l (count l) l])", "(keys E)",
        "(let [l L] (def kept l) l)", "(sort-by key D)", "(vals D)", "(take 1 (sort-by (comp - count str val) D))", "(take 1 (sort-by val > (frequencies (map (fn [{o:O}] [(:id {o}) K K]) R))))",
          "(take 2 (sort-by val (zipmap (map (fn [{o:O} i] (if T i (str i))) R (range)) (map :n R))))", "(partition-by :s L)", "(apply min (map :s R))", "(pr-str D)", "Z", "(task 1 A)",
        "(filter (fn [[{k:K} v]] T) D)", "(for [[{k:K} v] D :when T] [{k} A])", "(keep (fn [v] (when T v)) (vals D))", "(for [[k {r:R}] (group-by (fn [{o:O}] K) R) :when (> (count {r}) 1)] [k N])",
        "(take 1 (sort-by identity D))", "(dissoc (update O :n (fnil inc 0)) :opt :user-id)", "(map (fn [{o:O}] (-> {o} (dissoc :lines :in :user-id) (update :s str) (assoc :m M))) R)",
    ],
}  # fmt: skip
LEAVES = {
    "R": ["data/rows"],
    "O": ["data/row"],
    "N": ["1", "2.5", "(or (:n O) 0)", "(or (:n O) 1)"],
    "M": ["(:n O)", "(:opt O)"],
    "S": ['"a"', '(or (:s O) "")'],
    "K": ["(:s O)", "(:id O)"],
    "T": ["(:opt O)", "(> (:n O) 1)", '(= "a" (:s O))'],
    "V": ["(keep :n data/rows)"],
    "D": ["(frequencies (map :s data/rows))"],
    "Z": ['#{{"a" 2}}', "(set (map :s data/rows))"],
    "E": ["{{:n 1 :s (:s O)}}"],
    "L": ["(map (fn [o] {{:n 2 :s (:s o)}}) data/rows)"],
    "A": ["(:any O)", "(:n O)"],
}
ODD_NUMBERS = [Decimal("1.50"), 10**20, float("nan"), True, "3", -0.0]
ODD_TEXT = [Status.PAID, "é ", "10", "9", 1, "very_high", "low", datetime.date(2024, 1, 2)]
ANYTHING = [None, True, False, 0, 1, 1.0, "", "a", [1], (1, 2), {"a": 1}, Decimal(1), Status.PAID]


class RowGenerator(Generator):
    def program(self):
        self.right_kinds = self.pick([1000, 1000, 6])
        return self.expression(self.pick("AADDLLNRV"), self.pick([2, 3, 3, 4]), [])

    def expression(self, kind, depth, names):
        if names and not self.pick(range(self.right_kinds)):
            return self.pick(names)[0]  # of any kind, as a model's slip may be
        known = [name for name, of in names if of == kind]
        if kind == "O" and known and self.pick(range(8)):
            return self.pick([known[-1], known[-1], known[0]])
        if depth <= 0 or self.pick(range(6)) == 0:
            return self.fill(self.pick(known + LEAVES[kind]), 0, names)
        return self.fill(self.pick(TEMPLATES[kind]), depth - (kind != "A"), names)

    def data(self):
        # Most tables are clean, or nearly, so that both versions of a loop run in them.
        oddness = self.pick([10_000, 10_000, 40, 8])
        rows = [self.row(oddness, 1) for _ in range(self.pick([0, 1, 6, 12, 70]))]
        return {"rows": rows, "row": self.row(oddness, 1)}

    def row(self, oddness, depth):
        def usually(usual, odd):
            return self.pick(usual if self.pick(range(oddness)) else odd)

        row = {
            "id": self.pick(range(5)),
            "n": usually([1, 2, 3, 2.5, 0.5, 1.0, 4, None], ODD_NUMBERS),
            "s": usually(["a", "a", "b", " cd", "12", None], ODD_TEXT),
            "user_id": self.pick([7, None]),
            "any": usually([True, False, None, "a", 1], ANYTHING),
        }
        if self.pick([True, False]):
            row["opt"] = self.pick([1, 2.5])
        if depth:
            row["in"] = usually([self.row(oddness, 0), None], [[], "x"])
            lines = [self.row(oddness, 0) for _ in range(self.pick([0, 1, 2, 3, 10]))]
            row["lines"] = usually([lines], [None, tuple(lines)])
        lacking = {name: value for name, value in row.items() if name != self.pick(["n", "s"])}
        return usually(
            [row], [lacking, lacking, None, OrderedDict(row), defaultdict(list, lacking), Order(1, 2, "a")]
        )
