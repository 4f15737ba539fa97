"""Whatever a program holds, the outcome is a value or a proper failure, never `internal_error`."""

# ruff: noqa: E501

import re
from collections import defaultdict
from functools import cache

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import ptcc
from programs import Row, Status
from ptc_runtime.registry import FORMS, REGISTRY, Builtin

TIGHT = ptcc.Limits(timeout=0.02, max_memory=2**16)
TOOLS = {"echo": lambda **args: args}
BUILTINS = [r for name, r in REGISTRY.items() if isinstance(r, Builtin) and name == r.name and not r.hidden]
CONSTANTS = [r.value for r in REGISTRY.values() if not isinstance(r, Builtin)]

LITERALS = r"""
    nil true false 0 1 -1 2 7 64 1970 -2147483649 9223372036854775807 1.5 -0.0 1e308 ##NaN ##Inf ##-Inf
    "" "a" "12" "a,b" "é\r\n😀" "\ud800" "%s%d" "%.2f" "$1\\" "(" "yyyy-MM-dd" "UTC" "+02:00" "PT1H" "[1,{}]"
    "2024-02-29" "0001-01-01T00:00:00+14:00" "9999-12-31T23:59:59Z" \a :a :b-c :a/b :else :keys :as :or :let :when
    'a [] [1] [nil] [[]] [[1,2],[3]] [:a,1] ["a","b"] [{:a,1},{:a,"x"}] {} {:a,1} {:a,{:b,[1]}} {[1],2,true,nil}
    #{} #{1,:a} #{{:a,1}} #"" #"(a)|(?<n>\d+)" inc + identity vector < #(do,%&)
""".split()  # noqa: SIM905
NAMES = ["x", "x", "y", "data/x", "&", "%", "[x y]", "[x data/x]"]
MADE = r"""
    (range) (repeat nil) (iterate inc 0) (take-while #(< % 2) (range)) (lazy-seq nil) (lazy-seq [1 :a]) (range 70)
    (conj (range 70) 1) (assoc (zipmap (range 70) (range)) :a 1) (conj (set (range 70)) :a) (sorted-map 1 2)
    (conj PersistentQueue/EMPTY 1 2)
    (sorted-set-by > 1 2) (str (.repeat "a" 2100) "b") (bit-shift-left 1 2000) (reduced 1) (map inc) (take 1)
    (ex-info "no" {:a 1}) (fn [& xs] (throw (Exception. "no"))) (constantly nil) (def v 1) (Duration/ofDays 99999)
    (Period/of 1 2 3) (LocalDate/of 9999 12 31) (LocalDateTime/of 1 1 1 0 0) (ZoneId/of "+02:00") (YearMonth/of 2024 2)
    (DateTimeFormatter/ofPattern "d MMM yy HH:mm XXX") (DecimalFormat. "#,##0.0#%") (URI. "s://u@h:1/p%20?q#f")
"""
OTHERS = [(1, "a"), frozenset({1}), {True: 1}, {(1, 2): 3}, b"a", object(), Row(1, "a"), Status.PAID]

SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
DATA = st.recursive(
    SCALARS | st.dates() | st.datetimes() | st.timedeltas() | st.decimals(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(SCALARS, inner, max_size=4),
    max_leaves=8,
)
RANDOMS = st.randoms(use_true_random=True)

# The types of value that get past a parameter's first check.
FITTING = {
    "int": "int", "float": "float", "num": "int float", "str": "str Rope", "kw": "Keyword", "regex": "Regex",
    "time": "date datetime timedelta LocalTime", "vec": "list VectorVersion Queue", "map": "dict MapVersion Sorted", "set": "Set",
    "seq": "list dict Set str Stream VectorVersion MapVersion Sorted", "fn": "Function Builtin Keyword",
}  # fmt: skip


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def outcome(source, context=None, **options):
    step = ptcc.run(source, context, TOOLS, limits=TIGHT, **options)
    if not step.ok and step.fail.reason == "internal_error":
        raise AssertionError(source, context) from step.fail.details["exception"]
    return step


def lisp_value(step):
    return step.memory._values["value"]


@cache
def known_values():
    step = ptcc.run(f"(def value [{' '.join(LITERALS)} {MADE}])")
    assert step.ok, str(step.fail)
    return [*lisp_value(step), *CONSTANTS, *OTHERS]


class Pool:
    """Values by type. Results join it, so that one builtin's output is another's input."""

    def __init__(self, random, values):
        self.random, self.by_type = random, defaultdict(list)
        for value in values:
            self.add(value)

    def add(self, value):
        self.by_type[type(value).__name__].append(value)

    def draw(self, declared):
        words = re.findall(r"\w+", re.sub(r"\(.*\)", "", declared))
        fitting = [name for word in words for name in FITTING.get(word, "").split() if name in self.by_type]
        if not fitting:
            fitting = ["int", "str", "list", "dict", *self.by_type] if self.random.random() < 0.5 else []
        names = fitting if fitting and self.random.random() < 0.85 else list(self.by_type)
        return self.random.choice(self.by_type[self.random.choice(names)])

    def arguments(self, record):
        arity = self.random.choice(record.signatures)
        params = [*arity.params, *[arity.rest] * (self.random.randrange(4) if arity.rest else 0)]
        return [self.draw(param.type) for param in params]


@seeded(4)
@given(st.lists(DATA, min_size=8, max_size=8), RANDOMS)
def test_every_builtin_with_arbitrary_values(data, random):
    pool, values = Pool(random, [*known_values(), *data]), 0
    for record in random.sample(BUILTINS, len(BUILTINS)):
        step = outcome(
            "(def value (apply data/f data/args)) value", {"f": record, "args": pool.arguments(record)}
        )
        if step.ok and step.memory:
            pool.add(lisp_value(step))
            values += 1
    assert values > len(BUILTINS) // 5, "too few calls get past the checks on arguments"


def arbitrary_form(random, depth=3):
    if not depth or random.random() < 0.3:
        return random.choice(LITERALS if random.random() < 0.6 else NAMES)
    parts = " ".join(arbitrary_form(random, depth - 1) for _ in range(random.randrange(4)))
    head = random.choice(
        [random.choice(list(FORMS)), random.choice(BUILTINS).name, "", "tool/echo"][: 2 + depth]
    )
    return random.choice(["(%s %s)"] * 6 + ["[%s %s]", "{%s %s}"]) % (head, parts)


@seeded(100)
@given(RANDOMS)
def test_arbitrary_forms(random):
    source = f"(let [x data/x y 1] {arbitrary_form(random)})"
    outcome(source, {"x": random.choice(known_values())}, optimize=random.random() < 0.8)


@seeded(100)
@given(st.text() | st.text("()[]{}#'\"\\^_%&:;@`~/.,-+ \n\r019aexrN\ud800\ufeff"))
def test_arbitrary_text(source):
    step = outcome(source)
    assert step.ok or step.fail.reason != "parse_error" or step.fail.details["line"] >= 1


PROGRAMS = [
    ";; signature: (x :any) -> [:int]\n;; tool echo: (a :int) -> {a :int}\n[(:a (tool/echo {:a 1}))]",
    '(let [{:keys [a] [b & c] :v :or {a 1} :as m} {:v [1 2]}] (for [x c :when x :let [y x]] (str a b m y "!")))',
    '(defn f "doc" ([] 0) ([x & {:keys [k]}] (loop [n x] (if (pos? n) (recur (dec n)) k)))) (f 2 :k 1)',
    "(try (case 1 (1 2) (cond-> 1 true inc) (condp = 1 2 :>> inc 3)) (catch Exception e (ex-message e)) (finally \\a))",
    '(->> [{:a "x1"}] (keep #(re-find #"\\d+" (:a %))) (reduce (fn [m k] (update m k (fnil inc 0))) {}) (sort-by val))',
    '(ns a (:require [clojure.string :as s])) (letfn [(g [x] (some->> x (s/join ",")))] (as-> #{1} v (g v)))',
]


def mutated(random, source):
    tokens = re.findall(r'"[^"]*"|[^\s()\[\]{}]+|.', source, re.DOTALL)
    words = [index for index, token in enumerate(tokens) if token not in "()[]{} \n"]
    for _ in range(random.randint(1, 3)):
        index = random.choice(words) if random.random() < 0.85 else random.randrange(len(tokens))
        cut = tokens[index][: random.randrange(3)] + chr(random.randrange(128))
        tokens[index] = random.choice(["", cut, tokens[random.choice(words)], arbitrary_form(random, 1)])
    return "".join(tokens)


def test_the_programs_to_mutate_are_sound():
    assert [ptcc.run(source, {"x": 1}, TOOLS).fail for source in PROGRAMS] == [None] * len(PROGRAMS)


@seeded(60)
@given(st.sampled_from(PROGRAMS), RANDOMS)
def test_mutated_programs(source, random):
    outcome(mutated(random, source), {"x": 1})
