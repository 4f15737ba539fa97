"""No ordinary idiom is quadratic. The figure is the time for an item among 100,000 over that among 10,000."""

import pytest

SMALL, LARGE = 10_000, 100_000

# A helper that is picked at run time hides the accumulator from the optimiser.
HIDDEN = "(let [step (if data/xs (fn [acc x] %s) +)] (count (reduce step %s data/xs)))"

IDIOMS = {
    "conj in reduce": "(count (reduce conj [] data/xs))",
    "conj in loop": "(loop [i 0 v []] (if (< i (count data/xs)) (recur (inc i) (conj v i)) (count v)))",
    "conj on a set": "(count (reduce conj #{} data/xs))",
    "cons": "(count (reduce (fn [v x] (cons x v)) [] data/xs))",
    "concat": "(count (reduce (fn [v x] (concat v [x])) [] data/xs))",
    "assoc": "(count (reduce (fn [m x] (assoc m x x)) {} data/xs))",
    "update": "(count (reduce (fn [m x] (update m x (fnil inc 0))) {} data/xs))",
    "fnil conj": "(count (get (reduce (fn [m x] (update m (mod x 3) (fnil conj []) x)) {} data/xs) 0))",
    "assoc-in": "(count (:a (reduce (fn [m x] (assoc-in m [:a x] x)) {} data/xs)))",
    "update-in": "(count (:b (:a (reduce (fn [m x] (update-in m [:a :b] (fnil conj []) x)) {} data/xs))))",
    "merge": "(count (reduce (fn [m x] (merge m {x x})) {} data/xs))",
    "merge-with": "(count (reduce (fn [m x] (merge-with + m {x 1})) {} data/xs))",
    "several in a map": """(count (:v (reduce (fn [{:keys [v s]} x] {:v (conj v x) :s (conj s x)})
                                             {:v [] :s #{}} data/xs)))""",
    "several in a vector": """(count (first (reduce (fn [[v m] x] [(conj v x) (assoc m x x)])
                                                    [[] {}] data/xs)))""",
    "first and rest": "(loop [xs data/xs n 0] (if (empty? xs) n (recur (rest xs) (+ n (first xs)))))",
    "next": "(loop [xs (seq data/xs) n 0] (if xs (recur (next xs) (inc n)) n))",
    "x & more": "(loop [[x & more] data/xs n 0] (if x (recur more (+ n x)) n))",
    "a queue": """(loop [q (vec data/xs) n 0]
                    (cond (empty? q) n
                          (odd? (first q)) (recur (conj (vec (rest q)) 0) (inc n))
                          :else (recur (rest q) (inc n))))""",
    "a walk that stops at once": """(count (reduce (fn [v x] (conj v (loop [xs v] (if (empty? xs) 0
                                       (if (first xs) 1 (recur (rest xs))))))) [] data/xs))""",
    "str": '(count (reduce (fn [s x] (str s x ",")) "" data/xs))',
    "conj through a helper": HIDDEN % ("(conj acc x)", "[]"),
    "assoc through a helper": HIDDEN % ("(assoc acc x x)", "{}"),
    "fnil conj through a helper": HIDDEN % ("(update acc (mod x 3) (fnil conj []) x)", "{}"),
    "str through a helper": HIDDEN % ('(str acc x ",")', '""'),
}


@pytest.mark.benchmark(group="growth")
@pytest.mark.parametrize("name", IDIOMS)
def test_idiom(name, runner, ratio_to, gate):
    run, small, large = runner(IDIOMS[name]), {"xs": [*range(SMALL)]}, {"xs": [*range(LARGE)]}
    gate("growth", name, ratio_to(lambda: run(large), lambda: run(small), rounds=3) * SMALL / LARGE)
