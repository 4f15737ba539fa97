"""What a program reads is looked for in its real data."""

import gc
import pickle
import sqlite3
import weakref
from collections import namedtuple
from dataclasses import dataclass

import pandas as pd
import pytest

import ptcc
from ptcc.compiler.diagnostics import SLIPS

ORDERS = [
    {"id": 1, "status": "paid", "total": 5, "pay_method": "card", "vip": True, "lines": [], "buyer": None},
    {"id": 2, "status": "open", "total": 7, "lines": [{"sku": "a", "qty": 2}], "buyer": {"name": "Ada"}},
]
CONTEXT = {
    "orders": ORDERS,
    "by_id": {"1": ORDERS[0], "2": ORDERS[1]},
    "replies": [{"ok": True, "value": 1}, {"ok": True, "value": 2}],
    "reply": {"ok": True, "value": 1, "count": 2, "text": ""},
    "csv": [{"ID": "1", "Unit Price": "2.5"}],
    "flags": [{"sent": "TRUE", "seen": 0, "tag": "new"}, {"sent": "FALSE", "seen": 1, "tag": "New"}],
    "none": [],
}


def lines(text):
    return pytest.mark.parametrize("case", text.strip().splitlines())


def said(found):
    return [(each.code, f"{each.message}; {each.hint}") for each in found]


@lines("""
(sum-by :totl data/orders) => total
(sum-by "totl" data/orders) => total
(sum-by :amount data/orders) => `id`, `status`, `total`
(group-by :Status data/orders) => status
(sort-by :totl > data/orders) => total
(sort-by [:buyer :nam] data/orders) => name
(map (juxt :id :totl) data/orders) => total
(map #(get-in % [:buyer :nam]) data/orders) => name
(map #(select-keys % [:id :totl]) data/orders) => total
(map #(% :totl) data/orders) => total
(map (fn [{:keys [id amount]}] [id amount]) data/orders) => total
(for [{{who :nam} :buyer} data/orders] who) => name
(for [o data/orders :when (= "paid" (:status o))] (:amount o)) => total
(for [o data/orders line (:lines o)] (:quantity line)) => qty
(sum-by :quantity (mapcat #(or (:lines %) []) data/orders)) => qty
(defn cost [o] (:amount o)) (defn all [os] (map cost os)) (all data/orders) => total
(def paid (filter #(= "paid" (:status %)) data/orders)) (sum-by :amount paid) => total
(sum-by :amount (filter :vip data/orders)) => total
(if (empty? data/orders) 0 (sum-by :amount data/orders)) => total
(update-vals (group-by :status data/orders) #(sum-by :amount %)) => total
(for [[status os] (group-by :status data/orders)] (sum-by :amount os)) => total
(sum-by :amount (vals data/by-id)) => total
(for [[id order] data/by-id] (:amount order)) => total
(:amount (get data/by-id (str (count data/orders)))) => total
(->> data/orders (map #(assoc % :n 1)) (map #(merge % {:m 2})) (sum-by :amount)) => total
(->> data/orders (sort-by :total) reverse (take 1) first :amount) => total
(reduce (fn [all o] (conj all (:amount o))) [] data/orders) => total
(loop [os data/orders all []] (if (empty? os) all (recur (rest os) (conj all (:amount (first os)))))) => total
(count (filter :VIP data/orders)) => vip
(map #(if (= "paid" (:status %)) (:totl %) 0) data/orders) => total
(count (filter #(= "paid" (:state %)) data/orders)) => status
(into [] (comp (filter :vip) (map :amount)) data/orders) => total
(transduce (map :amount) (fnil + 0 0) 0 data/orders) => total
(filter (every-pred :vip #(= 5 (:amount %))) data/orders) => total
(map :unit-price data/csv) => (get row "Unit Price")
(map :id data/csv) => ID
(:total data/orders) => (map :total
(map :total data/by-id) => vals
""")
def test_a_field_that_no_row_has_is_named_with_the_nearest(case):
    source, nearest = case.split(" => ")
    step = ptcc.run(source, CONTEXT)
    [(code, text)] = said(step.warnings)
    assert step.ok
    assert code == "unknown_field"
    assert nearest in text
    assert ptcc.check(source, context=CONTEXT) == step.warnings
    assert ptcc.check(source) == []


@lines("""
(filter #(= :paid (:status %)) data/orders) => "paid"
(remove (fn [{:keys [status]}] (not= status :paid)) data/orders) => "paid"
(map #(case (:status %) :paid 1 0) data/orders) => "paid"
(defn is [wanted o] (= wanted (:status o))) (filter (partial is :paid) data/orders) => "paid"
(filter #(= :ok %) (keys data/reply)) => "ok"
(for [[k v] data/reply :when (= k :ok)] v) => "ok"
(filter #(= 1 (:ID %)) data/csv) => "1"
(filter #(= "1" (:id %)) data/orders) => compare with 1
(filter #(= "5.0" (:total %)) data/orders) => compare with 5.0
(filter #(= 2.5 (get % "Unit Price")) data/csv) => "2.5"
(filter #(= "Open" (:status %)) data/orders) => compare with "open"
(filter #(not= "paid " (:status %)) data/orders) => compare with "paid"
(filter #(#{"PAID" "void"} (:status %)) data/orders) => compare with "paid"
(filter #(contains? #{"1"} (:id %)) data/orders) => compare with 1
(filter #(= "true" (:vip %)) data/orders) => compare with true
(filter #(true? (:seen %)) data/flags) => compare with 1
(filter :seen data/flags) => can be 0, which counts as true
(for [{:keys [sent tag]} data/flags :when (not sent)] tag) => can be "FALSE", which counts as true
(filter #(= "Paid" (str/lower-case (:status %))) data/orders) => compare with "paid"
(filter #(= 1 (:vip %)) data/orders) => compare with true
(filter #(= true (:sent %)) data/flags) => compare with "TRUE"
(filter #(= false (:seen %)) data/flags) => compare with 0
""")
def test_a_constant_that_no_value_of_a_column_can_equal(case):
    source, remedy = case.split(" => ")
    [(code, text)] = said(ptcc.run(source, CONTEXT).warnings)
    assert code == "constant_comparison"
    assert remedy in text


@lines("""
(map :pay-method data/orders)
(map (comp :name :buyer) data/orders)
(sum-by :anything data/none)
(map #(get % :totl 0) data/orders)
(map #(:totl % 0) data/orders)
(map #(get-in % [:seller :name] "") data/orders)
(map #(or (:totl %) (:total %)) data/orders)
(map #(or (:name (:seller %)) "") data/orders)
(map #(some-> % :seller :name str/trim) data/orders)
(map (fn [{:keys [id tax] :or {tax 0}}] (+ id tax)) data/orders)
(map (fn [{:keys [id unused]}] id) data/orders)
(map #(let [tax (:tax %)] (if (nil? tax) 0 tax)) data/orders)
(map #(when-let [note (:note %)] (str/trim note)) data/orders)
(defn or-zero [x] (or x 0)) (map #(or-zero (:tax %)) data/orders)
(defn deleted? [o] (:deleted o)) (remove deleted? data/orders)
(->> data/orders (filter #(contains? % :tax)) (sum-by :tax))
(->> data/orders (filter #(some? (:tax %))) (sum-by :tax))
(->> data/orders (filter (comp some? :totl)) count)
(remove nil? (map :note data/orders))
(keep :note data/orders)
(map #(update % :seen (fnil inc 0)) data/orders)
(map #(dissoc % :password) data/orders)
(->> data/orders (map #(assoc % :tax 1)) (sum-by :tax))
(->> data/orders (map #(merge {:tax 1} %)) (sum-by :tax))
(->> data/orders (map #(merge % (first data/replies))) (sum-by :value))
(->> data/orders (map #(assoc % (keyword "tax") 1)) (sum-by :tax))
(->> data/orders (map #(clojure.set/rename-keys % {:total :amount})) (sum-by :amount))
(sum-by :value (concat data/orders data/replies))
(sum-by :tax (conj data/orders {:tax 1}))
(->> data/orders (filter #(= "refunded" (:status %))) (sum-by :refund))
(->> data/replies (remove :ok) (map :error))
(if (:ok data/reply) (:value data/reply) (:error data/reply))
(when (:next data/reply) (:discount data/reply))
(defn walk [x] (if (map? x) (:name x) x)) (map walk (map :status data/orders))
(filter #(#{:paid} (:status %)) data/orders)
(filter #(= :paid (keyword (:status %))) data/orders)
(filter #(or (= :paid (:status %)) (= "paid" (:status %))) data/orders)
(filter #(= :none (or (:status %) :none)) data/orders)
(filter #(= "" (:total %)) data/orders)
(or data/limit 10)
(def label (comp str (some-fn :nick :status))) (map label data/orders)
(into [] (remove :deleted) data/orders)
(let [m {:count (count data/orders)}] (or (:discount m) 0))
(:n (reduce (fn [acc o] (assoc acc :n (str (:n acc) (:id o)))) {:m 1} data/orders))
""")
def test_a_sound_program_draws_nothing(case):
    step = ptcc.run(case, CONTEXT)
    assert (step.fail, step.warnings) == (None, [])


@lines("""
(filter #(= "void" (:status %)) data/orders)
(filter #(= "New" (:tag %)) data/flags)
(filter #(#{"Paid" "paid"} (:status %)) data/orders)
(filter #(#{:paid} (:status %)) data/orders)
(filter #(or (= true (:seen %)) (= 1 (:seen %))) data/flags)
(sum (keep :seen data/flags))
(sum-by :seen (filter :seen data/flags))
(map #(when-let [n (:seen %)] (inc n)) data/flags)
(filter :total data/orders)
(filter #(= true (:total %)) data/orders)
(filter #(= true (:vip %)) data/orders)
""")
def test_a_comparison_that_allows_for_how_the_column_is_written(case):
    assert ptcc.run(case, CONTEXT).warnings == []


@pytest.mark.parametrize("read", ["(some? (:note data/o))", "(or (:note data/o) 1)", "(:note data/o 1)"])
def test_an_optional_read_of_an_undeclared_field_warns_unless_the_data_has_it(read):
    program = ptcc.compile(read, "(o {id :int}) -> :any")
    assert [each.code for each in program.run({"o": {"id": 1}}).warnings] == ["unknown_field"]
    assert program.run({"o": {"id": 1, "note": 2}}).warnings == []


def test_an_input_that_the_run_lacks():
    [found] = ptcc.run("(count data/order)", CONTEXT).warnings
    assert (found.code, found.hint) == ("missing_input", "did you mean `data/orders`?")
    assert found.code in SLIPS
    assert ptcc.run("[data/limit]", {}, signature="(limit :int?) -> :any").warnings == []


def test_only_the_whole_data_confirms_a_suspicion():
    rows = [{"total": 1, "status": "paid"}] * 10_000
    source = "[(sum-by :totals data/rows) (count (filter #(= 1 (:status %)) data/rows))]"
    assert ptcc.run(source, {"rows": [*rows, {"totals": 2}]}).warnings == []
    assert [found.column for found in ptcc.run(source, {"rows": rows}).warnings] == [10]


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_the_results_of_an_untyped_tool_are_judged_after_the_run(isolation):
    tools = {"get_page": lambda n: {"rows": [{"total": 1} if n else {"total": 1, "tax": 1}]}}
    source = (
        "(let [rows (mapcat #(:rows (tool/get-page {:n %})) [1 0])] [(sum-by :tax rows) (sum-by :totl rows)])"
    )
    step = ptcc.run(source, tools=tools, limits=ptcc.Limits(isolation=isolation))
    assert [found.message for found in step.warnings] == [
        "no item of `rows` in the result of `tool/get_page` has the field `totl`"
    ]
    assert ptcc.check(source, tools=tools, context={}) == []


def test_the_data_has_the_last_word_over_a_signature():
    signature = "(orders [{total :int, tax :int?}]) -> :any"
    source = "[(sum-by :id data/orders) (sum-by :tax data/orders) (sum-by :totl data/orders)]"
    assert len(ptcc.check(source, signature)) == 2
    [found] = ptcc.run(source, CONTEXT, signature=signature).warnings
    assert found.message == "no item of `data/orders` has the field `totl`"


def test_definitions_and_results_of_earlier_runs():
    session = ptcc.Session(context=CONTEXT)
    session.eval("(def rows (mapv (fn [o] {:sum (:total o) :kind :a}) data/orders)) rows")
    for source in ("(sum-by :total *1)", "(def rows (take 1 rows)) (map :total rows)"):
        assert [found.code for found in session.eval(source).warnings] == ["unknown_field"]
    assert session.eval("(filter #(= :a (:kind %)) rows)").warnings == []
    assert [found.code for found in ptcc.check("(map :sums rows)", memory=session.memory)] == [
        "unknown_field"
    ]


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_data_is_followed_through_the_functions_of_earlier_runs(isolation):
    session = ptcc.Session(context=CONTEXT, limits=ptcc.Limits(isolation=isolation))
    session.eval(
        "(defn cost [o] (:amount o)) (defn paid [] (filter :vip data/orders)) (defn zero [x] (or x 0))"
    )
    session.eval("(defn revenue [os] (sum-by cost os))")
    assert [found.column for found in session.eval("(inc (revenue (paid)))").warnings] == [6]
    assert session.eval("(map #(zero (:tax %)) (paid))").warnings == []
    session.eval("(defn cost [o] (:total o))")
    assert session.eval("(inc (revenue (paid)))").warnings == []


def test_data_is_followed_through_a_prelude_but_not_from_a_private_tool():
    prelude = "(ns shop) (defn- all [] (tool/orders {})) (defn orders [] (map #(assoc % :n (:note %)) (all)))"
    for private, count in ((False, 1), (True, 0)):
        tools = {"orders": ptcc.Tool(lambda: ORDERS, private=private)}
        step = ptcc.run("(sum-by :amount (shop/orders))", tools=tools, prelude=prelude)
        assert (step.value, len(step.warnings)) == (0, count)


def test_a_field_that_the_rows_which_the_program_built_lack():
    step = ptcc.run("(->> data/orders (map #(select-keys % [:id])) (sum-by :total))", CONTEXT)
    assert said(step.warnings) == [("unknown_field", "this map has no field `total`; its fields are `id`")]


def test_records_are_looked_into_and_a_closed_object_is_named_once():
    @dataclass
    class Order:
        total: int

    class Closed:
        total = 1

    assert "`total`" in ptcc.run("(sum-by :totl data/rows)", {"rows": (Order(1),)}).warnings[0].hint
    [(code, text)] = said(ptcc.check("(sum-by :total data/rows)", context={"rows": [Closed(), Closed()]}))
    assert code == "closed_object"
    assert "Closed" in text
    assert "expose" in text


def test_a_run_names_a_closed_object_once():
    step = ptcc.run("(sum-by :total data/rows)", {"rows": [object(), object()]})
    assert [found.code for found in step.warnings] == ["closed_object"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: [namedtuple("Row", "total")(1)],
        lambda: pd.DataFrame({"total": [1]}),
        lambda: ({"total": n} for n in [1]),
    ],
)
def test_named_rows_frames_and_what_a_run_has_read_of_a_generator(make):
    assert ptcc.run("(sum-by :total data/rows)", {"rows": make()}).warnings == []
    [found] = ptcc.run("(sum-by :totl (tool/rows))", tools={"rows": make}).warnings
    assert found.hint == "did you mean `total`?"


def test_a_check_uses_up_no_generator_or_cursor():
    rows, cursor = iter(ORDERS), sqlite3.connect(":memory:").execute("select 1")
    context = {"a": rows, "b": {"rows": cursor}}
    assert ptcc.check("[(map :x data/a) (map :x (:rows data/b))]", context=context) == []
    assert (list(rows), list(cursor)) == (ORDERS, [(1,)])
    cursor.connection.close()


def test_cyclic_and_huge_data_take_bounded_work(monkeypatch):
    monkeypatch.setattr("ptc_runtime.run.review._MOST_ITEMS", 1000)
    node = {"name": "a"}
    node["children"] = [node] * 100
    assert ptcc.check("(map :nam (:children data/n))", context={"n": node}) != []
    deep = f"(->> [data/n] {'(mapcat :children) ' * 6} (map :nam))"
    assert ptcc.check(deep, context={"n": node}) == []


def test_a_step_is_judged_on_the_data_that_it_ran_on():
    rows = [{"total": 1}]
    sound, slip = (ptcc.run(f"(sum-by {key} data/rows)", {"rows": rows}) for key in (":total", ":totl"))
    rows[0]["totl"] = rows[0].pop("total")
    assert (len(sound.warnings), len(slip.warnings)) == (0, 1)
    context = {"rows": rows}
    step = ptcc.compile("(sum-by :totl data/rows)").run(context)
    context["rows"] = ORDERS
    assert step.warnings == []


def test_a_step_lets_go_of_the_data_and_pickles_without_it():
    class Rows(list):
        pass

    rows = Rows(ORDERS)
    held, step = weakref.ref(rows), ptcc.compile("(sum-by :totl data/rows)").run({"rows": rows})
    del rows
    assert [found.code for found in pickle.loads(pickle.dumps(step)).warnings] == ["unknown_field"]
    gc.collect()
    assert held() is None
