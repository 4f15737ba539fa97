"""Generates programs that are mostly well typed, so that most run to the end, and data for them."""

# ruff: noqa: E501

import dataclasses
import enum
import re
from decimal import Decimal


class Status(enum.Enum):
    PAID = "paid"


@dataclasses.dataclass
class Row:
    n: int
    s: str


# A capital letter is a hole for a type: Number, Function, Vector, Map, Groups, Progress (a record), String,
# Test, Rows, Key, Any. With C before it, it is a change to the nearest variable of that type. `{x:N}` binds a name, which holes
# can use after the next `]`, and `{x}` repeats it.
TEMPLATES = {
    "N": [
        "(+ N N)", "(- N N)", "(* N N)", "(inc N)", "(- N)", "(mod N 3)", "(quot N 2)", "(rem N N)", "(/ N N)",
        "(max N N)", "(min N N)", "(count V)", "(count M)", "(count S)", "(reduce + V)", "(reduce * (take 4 V))",
        "(reduce + 0 V)", "(sum V)", "(sum-by :n R)", "(or (avg-by :n R) 0)", "(or (first V) 0)", "(nth V N 0)",
        "(get M K 0)", "(or (peek (vec V)) 1)", "(F N)", "(apply max 0 V)", "(or (:n (first R)) 2)",
        "(reduce (fn [{a:N} {x:N}] (if T (reduced N) (+ {a} {x}))) 0 V)", "(reduce (fn [{a:N} {x:N}] N) 1 V)",
        "(reduce (fn [{a:N} {x:N}] (max {a} {x})) (cons 1 V))", "(count (filter #(> % 2) V))",
        "(loop [{i:N} 0 {a:N} 1] (if (< {i} 4) (recur (inc {i}) N) {a}))", "(:n (tool/echo {{:n N}}))",
        "((fn f [{x:N}] (if (< 0 {x} 6) (+ N (f (dec {x}))) 0)) N)", "(count (set V))",
        "(apply + (map F V))", "(apply * N (take 3 V))", "(apply min N (map F V))", "(abs N)", "(int N)",
        "(transduce (comp (map F) (filter pos?)) + V)", "(let [[{x:N} {y:N}] [N N]] N)", "(:a {{:a N :b N}})",
        "(let [{{:keys [a b]}} M] (if T (or a 1) 2))", "(val (first {{:a N}}))", "(:n P)",
        "(loop [{v:V} V {a:N} 0] (if (empty? {v}) N (recur (rest {v}) (+ {a} (first {v})))))",
        "(loop [{v:V} (seq V) {a:N} 0] (if {v} (recur (next {v}) (+ {a} (count {v}) (or (second {v}) 1))) {a}))",
        "(loop [[x y & more] V {a:N} 0] (if (and x more) (recur more (+ {a} x y)) (or y {a})))",
        "(loop [s A {a:N} 0] (if (and (seq s) (< {a} 5)) (recur (rest s) (inc {a})) (count (str s))))",
    ],
    "F": [
        "inc", "-", "identity", "(fn [{x:N}] N)", "(fn [{x:N}] N)", "(comp F F)", "(partial + 2)", "(fnil F 0)",
        "(fn [{x:N}] (println {x}) N)", "(constantly 3)",
        "(fn f [{x:N}] (if (< 0 {x} 4) (apply + N (map f [(dec {x})])) N))",
    ],
    "V": [
        "[N N]", "(map F V)", "(mapv F V)", "(filter (fn [{x:N}] T) V)", "(remove odd? V)", "(filter #{{1 2}} V)",
        "(keep (fn [{x:N}] (when T N)) V)", "(map-indexed (fn [{i:N} {x:N}] N) V)", "(mapcat (fn [{x:N}] V) (take 3 V))",
        "(for [{x:N} V :when T] N)", "(for [{x:N} (take 3 V) {y:N} (take 3 V) :while T] N)", "(conj V N)",
        "(for [{x:N} V :let [{y:N} (inc {x})] :while T] N)", "(rest V)", "(cons N V)", "(concat V V)", "(into V V)",
        "(sort-by F V)", "(take 2 (sort-by F > V))", "(take 1 (sort-by (juxt F F) V))", "(range (min 5 N))",
        "(keep :n R)", "(vec (map F V))", "(take 3 (map F (range)))", "(take 2 (filter odd? (iterate inc 1)))",
        "(map (fn [[{x:N} {y:N}]] N) (partition 2 1 V))", "(into [] (filter even? V))", "(vec (vals M))",
        "(reduce (fn [{a:V} {x:N}] CV) V V)", "(reduce (fn [{a:V} {x:N}] CV) [] V)", "(reduce conj [] V)",
        "(loop [{i:N} 0 {a:V} []] (if (< {i} 4) (recur (inc {i}) CV) V))",
        "(loop [{a:V} V {i:N} 0] (if (< {i} 3) (recur CV (+ {i} 1 (* 0 N))) {a}))",
        "(map #(%) (for [{x:N} V] (fn [] N)))", "(map + V V)", "(map (fn [{x:N} {y:N} z] N) V V (range))", "(:v P)",
        "(into [] (comp (map F) (remove zero?) (mapcat (fn [{x:N}] [N N]))) V)", "(map #(reduce + %) (partition 3 2 V))",
        "(take 2 (sort-by (fn [{x:N}] [(mod {x} 3) N]) > V))", "(take 3 (sort-by (juxt F -) (range 70)))",
        "(loop [{v:V} V {i:N} 0] (if (and (< {i} 3) T) (recur (nthnext {v} 1) (inc {i})) (vec V)))",
        "(loop [{v:V} (range) {i:N} 0] (if (< {i} 3) (recur (rest {v}) (inc {i})) (take 2 {v})))",
        "(loop [{v:V} V {i:N} 0] (cond (> {i} 3) {v} T (recur (rest {v}) (inc {i})) :else (recur V (inc {i}))))",
        "(reduce (fn [[{x:N} {y:N}] z] (if T [{y} {x}] [N (+ z {x})])) [0 1] V)",
        "(second (reduce (fn [[{a:V} {b:V}] {x:N}] (if T [{b} {a}] [V CV])) [[] V] V))",
    ],
    "M": [
        "{{:a N :b N}}", "(assoc M K N)", "(update M K (fnil + 0) N)", "(dissoc M K)", "(frequencies (map F V))",
        "(frequencies (map :s R))", "(into {{}} (map (fn [{x:N}] [K N]) V))", "(merge M M)",
        "(frequencies (map upper-case (remove #{{\"b\"}} (split (str S \" b a b A\") #\" \"))))",
        "(frequencies (for [w (re-seq #\"\\w\" (str S \"cab\")) :while (not= w \"c\")] w))", "(select-keys M [K :a])",
        "(update-vals (group-by (fn [{x:N}] K) V) count)", "(reduce (fn [{a:M} {x:N}] CM) {{}} V)",
        "(reduce (fn [{a:M} {x:N}] CM) M V)", "(loop [{i:N} 0 {a:M} {{:a 1}}] (if (< {i} 4) (recur (inc {i}) CM) M))",
    ],
    "G": [
        "{{:a V}}", "(group-by (fn [{x:N}] K) V)", "(reduce (fn [{a:G} {x:N}] CG) {{}} V)",
        "(reduce (fn [{a:G} {x:N}] CG) G V)", "(loop [{i:N} 0 {a:G} {{:a []}}] (if (< {i} 5) (recur (inc {i}) CG) G))",
    ],
    "P": [
        "(reduce (fn [{a:P} {x:N}] CP) {{:n N :v V :s S}} V)", "(reduce (fn [{a:P} {x:N}] CP) P V)",
        "(loop [{i:N} 0 {a:P} {{:n 0 :v [] :s \"\"}}] (if (< {i} 4) (recur (inc {i}) CP) P))",
    ],
    "CP": [
        "(update CP :n + N)", "(update CP :v conj N)", "(update CP :s str N)", "(assoc CP :v V)", "(if T CP CP)",
        "(let [{b:P} CP] {{:n (count (:v {b})) :v (conj (:v {b}) (:n {b})) :s S}})", "(assoc CP :more N)",
        "(let [{b:P} CP] (assoc {b} :v (conj (:v {b}) 1) :n (count (:v {b}))))", "(cond-> CP T (update :n inc))",
        "(let [{b:P} CP] (assoc {b} :s (:v {b})))",
    ],
    "CV": [
        "(conj CV N)", "(conj CV N N)", "(if T CV CV)", "(into CV V)", "(or (pop CV) [])", "(assoc (conj CV 1) 0 N)",
        "(let [{b:V} CV] (conj {b} N))", "(let [{b:V} CV] (if T {b} CV))", "(reduce conj CV V)", "V",
        "(loop [{b:V} CV {j:N} 0] (if (< {j} 2) (recur (conj {b} N) (inc {j})) {b}))", "(do (println V) CV)",
    ],
    "CM": [
        "(assoc CM K N)", "(update CM K (fnil inc 0))", "(if T CM CM)", "(dissoc CM K)", "(conj CM [K N])", "M",
        "(let [{b:M} CM {k:K} :a] (assoc {b} {k} (+ (get {b} {k} 0) N)))", "(assoc CM K N K N)",
        "(reduce (fn [{b:M} {y:N}] (assoc {b} {y} N)) CM V)",
    ],
    "CG": [
        "(update CG K (fnil conj []) N)", "(update CG K (fn [{v:V}] (conj (or {v} []) N)))", "(if T CG CG)",
        "(assoc CG K V)", "(update-in CG [:in K] (fnil conj []) N)", "(assoc-in CG [:in K] V)",
        "(let [{b:G} CG] (assoc {b} :a (conj (get {b} :a []) N)))", "(let [{b:G} CG] (assoc {b} :b (get {b} :a)))",
        "(let [{b:G} CG] (assoc {b} :c (:in {b})))", "(update CG :a (fn [{v:V}] (conj {v} {v})))",
        "(let [{b:G} CG] (update {b} :a (fn [v] (let [w (conj v 1)] (conj w (count (:a {b})))))))",
    ],
    "S": [
        '(reduce (fn [{s:S} {x:N}] (if T (str {s} N ",") {s})) "" V)', '(reduce str "<" V)', "(str (:s P))",
        '(loop [{s:S} "" {i:N} 0] (if (< {i} 3) (recur (if T (str {s} S) A) (inc {i})) (str {s})))',
        '(loop [{s:S} "" {i:N} 0] (if (< {i} 3) (recur (str {s} A) (inc {i})) S))',
        "(str S N)", '(str A "-" A)', "(upper-case S)", "(str (:s (first R)))", '(str (re-find #"(a)(b+)" S))',
    ],
    "T": [
        "(< N N)", "(>= N 2)", "(<= 0 N 3)", "(= A A)", "(not= N N)", '(= S "ab")', "(< S S)", "(> A 1)", "(odd? N)",
        "(zero? A)", "(and T T)", "(or T T)", "(not T)", "(nil? A)", "(empty? V)", "(seq V)", "(contains? M K)",
        "(some (fn [{x:N}] T) V)", "(every? pos? V)", "(not-any? even? V)", "(string? A)", "(map? A)", "(number? A)",
        '(starts-with? S "a")', '(some #(= "paid" (:s %)) R)', "((set V) N)", "(get G K)",
    ],
    "R": ["(filter :n R)", "(map (fn [{x:N}] {{:n N :s S}}) V)", "(sort-by :n R)", "(map #(assoc % :n N) R)"],
    "K": ["(mod N 3)", "T", "[K]"],
    "A": [
        "N", "V", "M", "S", "T", "G", "R", "K", "P", "[A A]", "{{:x A :y A}}", "(:user-id (first R))", "(get A K)",
        "(let [{{:keys [n s] :or {{n 5}}}} (first R)] [n s])", "(doseq [{x:N} V :while T] (println A))",
        "(try A (catch Exception e (ex-message e)))", "(set (map :s R))", "(into #{{}} (map F V))",
    ],
}  # fmt: skip
LEAVES = {
    "N": ["0", "1", "2", "3", "-1", "2.5", "data/n", "4294967296"],
    "F": ["inc", "dec"],
    "V": ["[]", "[1 2 3]", "data/xs", "data/xs", "(range 70)"],
    "M": ["{}", "data/m", "(zipmap (range 70) (range))"],
    "G": ["{}", "data/g"],
    "P": ['{:n 1 :v [2] :s "p"}'],
    "S": ['"ab"', '""', "data/s"],
    "T": ["true", "nil", "data/n"],
    "R": ["data/rows"],
    "K": [":a", '"a"', ":b", ":user-id", "1", "true", "nil"],
    "A": ["data/odd", ":a", "nil", "##NaN"],
}
ANYWHERE = [
    "(if T @ @)", "(let [{x:N} data/n {v:V} data/xs] @)", "(do (println A) @)", "(let [{f:F} inc] @)",
    "(let [q V {v:V} q] @)", "(let [q (fn [z] (+ z N)) {f:F} q] @)", "(let [q M {m:M} q] @)",
]  # fmt: skip
ODD_VALUES = [
    None,
    True,
    False,
    0,
    1.0,
    "",
    "ab",
    (1, 2),
    Decimal("2"),
    Status.PAID,
    {"a": 1},
    {1, 2},
    10**30,
]


class Generator:
    """`pick` chooses one of a list, which is all the randomness there is."""

    def __init__(self, pick):
        self.pick, self.count = pick, 0

    def program(self):
        definitions, names = [], []
        for _ in range(self.pick([0, 0, 1, 2])):
            kind, self.count = self.pick("FFFNV"), self.count + 1
            definitions.append(f"(def d{self.count + 1000} {self.expression(kind, 2, names)})")
            names = [*names, (definitions[-1].split()[1], kind)]
        return " ".join([*definitions, self.expression(self.pick("AANVVMGGPS"), self.pick([3, 4, 5]), names)])

    def data(self):
        number = lambda: self.pick([0, 1, 2, 3, 5, -2, 1.5, 4, 1, 2, Decimal("2.5")])  # noqa: E731
        rows = [
            {"n": 1, "s": "paid"},
            {"n": 2.5, "s": "abb", "user_id": 7},
            {"s": Status.PAID},
            Row(3, "é"),
            None,
        ]
        return {
            "n": number(),
            "s": self.pick(["ab", "abb", "é", "a\r\n"]),
            "xs": self.pick([list, list, tuple])(number() for _ in range(self.pick([0, 1, 3, 5]))),
            "m": self.pick([{}, {"a": 1, "user_id": 2}, {1: 2}]),
            "g": {"a": [1], "in": {"a": [2]}},
            "rows": [self.pick(rows) for _ in range(self.pick([0, 2, 4]))],
            "odd": self.pick(ODD_VALUES),
        }

    def expression(self, kind, depth, names):
        if depth <= 0 or self.pick(range(8)) == 0:
            # A change starts from the nearest collection of its type, which is usually an accumulator.
            known = [name for name, of in names if of == kind[-1]]
            if kind[0] == "C":
                return known[-1]
            return self.pick(known * 3 + LEAVES[kind])
        shaped = kind[0] != "C" and self.pick(range(10)) == 0
        template = self.pick(ANYWHERE).replace("@", kind) if shaped else self.pick(TEMPLATES[kind])
        return self.fill(template, depth - (kind != "A"), names)

    def fill(self, template, depth, names):
        bound, waiting = {}, []

        def replace(match):
            nonlocal names
            if match["hole"]:
                return self.expression(match["hole"], depth, names)
            if match["kind"]:
                self.count += 1
                bound[match["name"]] = f"{match['name']}{self.count}"
                waiting.append((bound[match["name"]], match["kind"]))
            elif match[0] == "]":
                names, waiting[:] = [*names, *waiting], []
            return bound[match["name"]] if match["name"] else match[0][0]

        return PART.sub(replace, template)


PART = re.compile(r"\{\{|\}\}|\]|\{(?P<name>[a-z])(?::(?P<kind>[A-Z]))?\}|(?<![\w#])(?P<hole>C?[A-Z])(?!\w)")
