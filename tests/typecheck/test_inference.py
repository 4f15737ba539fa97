"""What the checker finds and what it leaves alone, as types flow through a program."""

import pytest

import ptcc

ORDER = """{id :int, customer_id :int, amount :float, discount :float?, status :string, tags [:string],
    items [{sku :string, qty :int}], address {city :string, zip :string?}?}"""
INPUTS = f"(orders [{ORDER}], limit :int?, name :string, options :map)"
ORDERS = [
    {"id": 1, "customer_id": 7, "amount": 9.5, "discount": 2, "status": "paid", "tags": ["a"], "items": []},
    {"id": 2, "customer_id": 8, "amount": 3, "status": "open", "tags": [], "items": [{"sku": "x", "qty": 2}]},
]
CONTEXT = {"orders": ORDERS, "name": "Ada", "options": {"body": "b"}}
TOOLS = {
    "get-user": ptcc.Tool(
        lambda id: {"name": "Ada"}, "(id :int) -> {name :string, email :string?, age :int?}"
    ),
    "send": ptcc.Tool(lambda to, body, cc=None: True, "(to :string, body :string, cc [:string]?) -> :bool"),
}


def lines(text):
    return pytest.mark.parametrize("case", text.strip().splitlines())


def parts(case):
    """A case is a program, then perhaps `=>` and the declared type of its result."""
    source, _, result = case.partition(" => ")
    return source, f"{INPUTS} -> {result or ':any'}"


def findings(case):
    return [(found.severity, found.code) for found in ptcc.check(*parts(case), TOOLS)]


@lines("""
(let [{:keys [status]} (first data/orders)] (inc status))
(let [[_ text] [1 data/name]] (inc text))
(def text data/name) (inc text)
(defn double [o] (* 2 (:status o))) (map double data/orders)
(reduce (fn [total o] (+ total (:status o))) 0 data/orders)
(for [o data/orders item (:items o)] (* 2 (:sku item)))
(map (comp inc :status) data/orders)
(apply + (map :status data/orders))
(map #(update % :status inc) data/orders)
(map #(inc (:label %)) (map #(assoc % :label "x") data/orders))
(map #(inc (:id %)) (map #(merge % {:id "x"}) data/orders))
(inc (:name (tool/get-user {:id 1})))
(inc (or (:email (tool/get-user {:id 1})) "none"))
""")
def test_a_wrong_type_is_followed_to_where_it_fails(case):
    assert findings(case) == [("error", "type_mismatch")]


@lines("""
(map (fn [[status n]] (inc status)) (frequencies (map :status data/orders)))
(loop [os data/orders n 0] (if (empty? os) n (recur (rest os) (+ n (:status (first os))))))
(let [x (if data/limit 1 "a")] (if (number? x) x (inc x)))
(let [x (if data/limit 1 "a")] (when (string? x) (inc x)))
(if-let [limit data/limit] limit (inc data/limit))
""")
def test_a_wrong_type_that_a_run_may_go_past_is_a_warning(case):
    assert findings(case) == [("warning", "type_mismatch")]


@lines("""
(sort-by :amout > data/orders)
(for [{:keys [amout]} data/orders] amout)
(map #(get-in % [:address :citty]) data/orders)
(map #(select-keys % [:id :amout]) data/orders)
(map :status (map #(select-keys % [:id]) data/orders))
(map :amount (map #(dissoc % :amount) data/orders))
(map (juxt :id :amout) data/orders)
(map (fn [[_ group]] (sum-by :amout group)) (group-by :status data/orders))
(:amout (get (into {} (map (juxt :id identity) data/orders)) 1))
(->> data/orders (mapcat :items) (sort-by :qty) reverse (take 3) (map :price))
(->> data/orders (map :items) flatten (map :price))
(->> data/orders (map :items) (apply concat) (map :price))
(apply max-key :amout data/orders)
(:amout (apply max-key :amount data/orders))
(->> data/orders (map (fn [o] {:total (:amount o)})) (sort-by :totl))
(pmap #(:nmae (tool/get-user {:id (:id %)})) data/orders)
""")
def test_a_missing_field_is_found_wherever_the_record_went(case):
    assert findings(case) == [("warning", "unknown_field")]


@lines("""
(inc data/limit)
(take data/limit data/orders)
(filter #(> (:discount %) 10) data/orders)
(map #(when (:amount %) (inc (:discount %))) data/orders)
(map (fn [{:keys [amount discount] :as o}] (when (:amount o) (inc discount))) data/orders)
(do (when data/limit (println data/limit)) (inc data/limit))
(tool/get-user {:id data/limit})
(map :discount data/orders) => [:float]
""")
def test_an_optional_value_that_was_not_tested_may_be_nil(case):
    assert findings(case) == [("warning", "possibly_nil")]


@lines("""
(when false (inc "a"))
(when (string? data/limit) (inc "a"))
(defn unused [] (inc "a")) 1
(do (return 1) (inc "a"))
(try (inc "a") (catch Exception _ 0))
(try (inc "a") (finally (return 0)))
""")
def test_a_fault_that_cannot_end_the_run_is_only_a_warning(case):
    source, signature = parts(case)
    assert findings(case) == [("warning", "type_mismatch")]
    assert ptcc.run(source, CONTEXT, TOOLS, signature).ok


@lines(r"""
(reduce + (keep :discount data/orders))
(reduce + (remove nil? (map :discount data/orders)))
(->> data/orders (filter :discount) (map #(* 2 (:discount %))))
(->> data/orders (remove (comp nil? :discount)) (map #(* 2 (:discount %))))
(defn cut? [o] (some? (:discount o))) (for [o data/orders :when (cut? o)] (* 2 (:discount o)))
(for [{:keys [discount] :or {discount 0}} data/orders] (* 2 discount))
(for [o data/orders :let [d (:discount o)] :when d] (* 2 d))
(for [{:keys [discount] :as o} data/orders :when discount] (* 2 (:discount o)))
(for [{:keys [discount] :as o} data/orders :when (:discount o)] (* 2 discount))
(map #(cond-> % (:discount %) (update :discount * 2)) data/orders)
(def user (tool/get-user {:id 1})) (cond-> user (:age user) (update :age inc))
(map #(update % :discount (fnil inc 0)) data/orders)
(map #(some-> % :discount (* 2)) data/orders)
(filter #(or (nil? (:discount %)) (> (:discount %) 5)) data/orders)
(filter #(> (or (:discount %) 0) 5) data/orders)
(when (every? :discount data/orders) (map #(* 2 (:discount %)) data/orders))
(map #(* 2 (:discount %)) (get (group-by #(some? (:discount %)) data/orders) true))
(cond->> data/orders data/limit (take data/limit))
(when-not data/limit (return 0)) (inc data/limit)
(let [given (some? data/limit)] (if given (inc data/limit) 0))
(let [o (first data/orders)] (when (contains? o :notes) (:notes o)))
(defn size [x] (cond (string? x) (count x) (number? x) (inc x) :else 0)) [(size "a") (size 1)]
(defn f [x] (if (= x "a") 1 2)) [(f 1) (f "a")]
(defn f [a & {:keys [k] :or {k 1}}] (+ a k)) [(f 1) (f 1 :k 2)]
(def x "a") (def x 1) (inc x)
(map :customer-id data/orders)
(map :vip (map #(if (> (:amount %) 5) (assoc % :vip true) %) data/orders))
(map :anything (map #(merge % data/options) data/orders))
(reduce (fn [best o] (if (or (nil? best) (> (:amount o) (:amount best))) o best)) nil data/orders)
(reduce (fn [m o] (update m (:status o) (fnil + 0) (:amount o))) {} data/orders)
(loop [acc nil i 0] (if (< i 3) (recur (conj acc i) (inc i)) (count acc)))
(let [[status n] (apply max-key val (frequencies (map :status data/orders)))] (str status (inc n)))
(tool/get-user {:id "42"})
(tool/send (merge {:to "a"} data/options))
(tool/send (cond-> {:to "a" :body "b"} data/limit (assoc :cc ["c"])))
(defn fact [n] (if (< n 2) 1 (* n (fact (dec n))))) (fact 5) => :int
{:order-count (count data/orders) :extra :x} => {order_count :int, note :string?}
(set (map :id data/orders)) => [:int]
(cond data/limit 1 (seq data/orders) 2) => :int
(if (empty? data/orders) (fail "none") (:id (first data/orders))) => :int
""")
def test_sound_code_gets_no_word_and_runs(case):
    source, signature = parts(case)
    assert findings(case) == []
    assert ptcc.run(source, CONTEXT, TOOLS, signature, optimize=False).fail is None


def test_what_is_unknown_is_never_a_complaint():
    assert ptcc.check("(+ (:a data/x) (first (tool/anything {:b data/y})))") == []


def test_all_faults_come_at_once_in_the_order_of_the_source():
    source = '(inc data/name)\n(map :amout data/orders)\n(tool/send {:to "a"})\n(dec totl)'
    found = [(each.line, each.code) for each in ptcc.check(*parts(source), TOOLS)]
    assert found == [(1, "type_mismatch"), (2, "unknown_field"), (3, "missing_argument"), (4, "unbound_var")]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("(+ 1 (:receipt paid))", "type_error"),
        ("(inc 1 2)", "arity_error"),
        ("(count piad)", "unbound_var"),
        ("(try (count piad) (catch Exception _ 0))", "unbound_var"),
        ("(tool/refund {:cents 1})", "unknown_tool"),
        ("(tool/charge {})", "validation_error"),
        ("(tool/charge {:cents [1]})", "validation_error"),
        ("(:receipt paid)", "validation_error"),
    ],
)
def test_a_fault_after_a_side_effect_is_refused_before_it(fault, reason, run_unchecked):
    charged = []

    def charge(cents):
        charged.append(cents)
        return {"receipt": "r-1"}

    source = f"(let [paid (tool/charge {{:cents 500}})] {fault})"
    given = {"tools": {"charge": ptcc.Tool(charge, "(cents :int) -> {receipt :string}")}, "signature": ":int"}
    step = ptcc.run(source, **given)
    assert (step.fail.reason, list(step.tool_calls), charged) == (reason, [], [])
    # Without the checker, the same fault comes too late.
    assert (run_unchecked(source, **given).fail.reason, charged) == (reason, [500])
