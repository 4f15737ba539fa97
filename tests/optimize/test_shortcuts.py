"""Where optimised code does less than the program says, the answer is that of the whole work."""

import datetime
from collections import Counter, OrderedDict

import pytest

import ptcc
from equivalence import compare
from ptc_runtime.values import Stream

MANY = 6000  # several chunks, and more texts than a table of results takes


def day(number):
    return datetime.date(2000, 1, 1) + datetime.timedelta(number)


@pytest.mark.parametrize("period", [1, 7, 700, MANY])
def test_texts_that_repeat_or_do_not(period):
    rows = [{"on": None if n % 11 == 0 else str(day(n % period))} for n in range(MANY)]
    source = "(map #(some-> (:on %) LocalDate/parse .getDayOfYear) data/rows)"
    expected = [None if n % 11 == 0 else day(n % period).timetuple().tm_yday for n in range(MANY)]
    assert ptcc.run(source, {"rows": rows}).unwrap() == expected


@pytest.mark.parametrize(
    "source",
    [
        '(map #(format "%s" (:x %)) data/rows)',
        '(map #(str/split (str (:x %)) #"a") data/rows)',
        '(map-indexed #(format "%s %s" %1 (:x %2)) data/rows)',
        '(for [r data/rows s ["p" "q"]] (format "%s%s" s (:x r)))',
        '(reduce #(str/replace (str %1 (:x %2)) #"1+" "") "" data/rows)',
        '(map #(do (println (format "%s" (:x %))) (format "%s" (:x %))) data/rows)',
        "(map #(when (string? (:x %)) (str/capitalize (subs (:x %) 1))) data/rows)",
        '(def n 0) (defn tag [s] (format "%s%d" s n)) (mapv #(do (def n (inc n)) (tag (:x %))) data/rows)',
    ],
)
def test_an_earlier_result_stands_only_for_the_same_text(source):
    values = ["a", "ba", "a", None, "1", 1, True, 1.0, "1", [1], "a"]
    assert compare(source, {"rows": [{"x": value} for value in values * 3]})


def test_a_tool_may_change_what_a_text_is_looked_up_in():
    names = {"a": "first"}
    source = '(mapv (fn [k] (tool/rename {}) (str/capitalize (get data/names k))) ["a" "a"])'
    tools = {"rename": lambda: names.update(a=names["a"] + "+")}
    assert ptcc.run(source, {"names": names}, tools).unwrap() == ["First+", "First++"]


def test_a_table_of_results_does_not_take_the_programs_memory():
    rows = [{"s": f"{n // 2:0200}"} for n in range(20_000)]
    source = "(count (filter #(str/blank? (:s %)) (map (fn [r] {:s (str/reverse (:s r))}) data/rows)))"
    assert ptcc.run(source, {"rows": rows}, limits=ptcc.Limits(max_memory=2**19)).unwrap() == 0


KEYS = {
    "text": ["c", "a", "d", "b"],
    "mixed": ["b", 2, None, 1.5, True, False],
    "vectors": [[2, "a"], [1, "b"], [1, None], [1]],
}


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize(
    "walk",
    [
        "(for [[k n] m :when (> n 1)] k)",
        "(filter #(> (val %) 1) m)",
        "(keep #(when (> % 1) (- %)) (vals m))",
        "(count (remove (fn [[_ n]] (= n 2)) m))",
        "(first (for [[k n] m :when (> n 1)] k))",
        "(keep-indexed #(when (> (val %2) 1) [%1 %2]) m)",
        "(for [x [1 2] [k n] m :when (> n x)] k)",
        "(take 2 (sort-by (fn [[_ n]] (mod n 2)) m))",
    ],
)
@pytest.mark.parametrize("label", ["%", '(if (= % "b") :b %)'])
def test_a_map_gives_its_entries_in_the_order_of_their_keys(keys, walk, label):
    xs = [key for times, key in enumerate(keys, 1) for _ in range(times)]
    assert compare(f"(let [m (frequencies (map #(identity {label}) data/xs))] {walk})", {"xs": xs})


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("(let [s #{1 nil :user-id}] (map #(get s % :no) [1 1.0 true nil 2]))", [1, 1.0, "no", None, "no"]),
        (
            "(let [s (set (map identity [false true 0]))] [(count s) (filter s [false true 0 1])])",
            [3, [True, 0]],
        ),
        ("(count (set (map identity [:a_b :a-b])))", 2),
        ("(let [s (set (map inc [1 2]))] [(contains? s 2) (set? s)])", [True, True]),
        ("(let [s (if (first data/xs) #{1} {1 :one})] (get s 1))", "one"),
        ("(count (reduce #(if (%1 %2) (disj %1 %2) (conj %1 %2)) #{} [1 2 1]))", 1),
    ],
)
def test_a_set_that_is_only_asked_is_still_a_set(source, expected):
    assert ptcc.run(source, {"xs": []}).unwrap() == expected


@pytest.mark.parametrize("period", [2, 9, 100, 2500])
@pytest.mark.parametrize("odd", [{"id": -1}, OrderedDict(id=-1, k="odd", n=1)])
def test_each_row_is_taken_once_however_many_leave_the_fast_version(period, odd):
    rows = [{"id": n, "k": n % 150, "n": 1} if n % period else odd for n in range(MANY)]
    source = """[(map :id data/rows)
                 (frequencies (map :k data/rows))
                 (reduce #(update %1 (:k %2) (fnil + 0) (or (:n %2) 1)) {} data/rows)
                 (loop [[r & more] data/rows n 0] (if r (recur more (+ n (:id r))) n))
                 (count (take-while #(< (:id %) 5001) data/rows))
                 (reduce (fn [n i] (+ n (:id (nth data/rows i)))) 0 (range (count data/rows)))]"""
    ids, counts = [row["id"] for row in rows], Counter(row.get("k") for row in rows)
    assert ptcc.run(source, {"rows": rows}).unwrap() == [ids, counts, counts, sum(ids), 5001, sum(ids)]


def test_a_key_error_in_the_runtime_is_not_taken_for_a_missing_field():
    def rows():
        yield from [{"n": 1}] * 3
        raise KeyError("n")

    step = ptcc.run("(sum-by :n data/rows)", {"rows": Stream(rows)})
    assert not step.ok


@pytest.mark.parametrize(
    ("step", "seen"),
    [
        ("(let [a (:a m)] (-> m (update :a conj x) (update :seen conj (count a))))", [0, 1, 2]),
        ("(let [a (:a m)] (-> m (update :seen conj (count a)) (update :a conj x)))", [0, 1, 2]),
        ("(let [a (:a m)] (-> m (update :seen conj a) (update :a conj x)))", [[], [1], [1, 2]]),
        ("(let [a (val (first m))] (-> m (update :a conj x) (update :seen conj (count a))))", [0, 1, 2]),
        ("(let [a (second (first m))] (-> m (update :a conj x) (update :seen conj (count a))))", [0, 1, 2]),
        ("(let [e (first m)] (-> m (update :a conj x) (update :seen conj (count (second e)))))", [0, 1, 2]),
        ("(let [s (:seen m)] (update m :seen #(-> % (conj x) (conj (count s)))))", [1, 0, 2, 2, 3, 4]),
        (
            "(let [s (:seen m)] (reduce (fn [m _] (update m :seen conj (count s))) m [1 2]))",
            [0, 0, 2, 2, 4, 4],
        ),
        (
            "(let [a (:a m) f #(count a) m (update m :a conj x)] (update m :seen conj (apply f [])))",
            [0, 1, 2],
        ),
    ],
)
@pytest.mark.parametrize("start", ["{:a [] :seen []}", "data/start"])
def test_a_part_of_an_accumulator_stays_as_it_was_read(step, seen, start):
    source = f"(reduce (fn [m x] {step}) {start} [1 2 3])"
    assert ptcc.run(source, {"start": {"a": [], "seen": []}}).unwrap()["seen"] == seen


@pytest.mark.parametrize("source", ["(frequencies (mapcat :t data/rows))", "(set (mapcat :t data/rows))"])
@pytest.mark.parametrize(("first", "second"), [(1, 1.0), (1.0, 1)])
def test_of_equal_keys_the_first_stays_whichever_version_meets_it(source, first, second):
    rows = [{"t": [first]}, OrderedDict(t=[second]), *[{"t": [5]}] * MANY]
    assert repr(min(ptcc.run(source, {"rows": rows}).unwrap())) == repr(first)


def test_a_sorted_set_gives_its_own_member():
    source = '(let [s (set (sorted-set-by #(compare (str %1) (str %2)) 1 2))] [(s "1") (string? (s "1"))])'
    assert ptcc.run(source).unwrap() == [1, False]


def test_select_keys_refuses_a_set_that_is_otherwise_only_asked():
    step = ptcc.run("(let [s #{:a :b}] (select-keys (or data/none s) [:a]))", {"none": None})
    assert step.fail.reason == "type_error"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("(count (for [a data/rows b data/rows :when (and (not= a b) (< (:v a) (:v b)))] 1))", 2),
        ('(map #(if (= (:p %) "none") 0 (inc (:v (:p %)))) data/rows)', [0, 6, 0]),
        ("(let [t (first data/rows)] (count (filter #(and (not= % t) (= (:v %) (:v t))) data/rows)))", 1),
        ("(reduce (fn [m x] (let [u (= m (:v m))] (assoc m x u))) data/start [1])", {1: False}),
    ],
)
def test_a_map_may_be_compared_and_then_read(source, expected):
    rows = [{"v": 1, "p": "none"}, {"v": 1, "p": {"v": 5}}, {"v": 2, "p": "none"}]
    assert ptcc.run(source, {"rows": rows, "start": {}}).unwrap() == expected


@pytest.mark.parametrize("optimize", [True, False])
def test_numerals_among_nils_are_still_ranked_as_text(optimize):
    step = ptcc.run("(apply max data/xs)", {"xs": ["9", None, "10"]}, optimize=optimize)
    assert [warning.code for warning in step.warnings] == ["number_as_text"]


@pytest.mark.parametrize(
    "function",
    [
        *(
            "#{1 :b nil false}",
            '{1 :one "a" false :user_id 2 true 3}',
            "[5 6]",
            ":a",
            '"a"',
            "nil",
            "5",
            "str",
        ),
        *("(sorted-set 1 2)", "(fn [] 1)", "#(do (println %) %)", "data/table", "data/members"),
    ],
)
@pytest.mark.parametrize("name", ["map", "filter", "keep", "some", "not-any?", "take-while", "partition-by"])
@pytest.mark.parametrize("items", ["[]", "[1 0]", '[1 1.0 true "a" "b" :b :user-id nil false [1] {:a 7}]'])
def test_a_function_that_is_known_only_at_run_time(function, name, items):
    data = {"table": OrderedDict({1: None, "a": 2}), "members": {1, "a"}}
    compare(f"({name} (peek (conj [] {function})) {items})", data)
    compare(f"(for [f [{function}]] ({name} f (take 11 (cycle {items}))))", data)


@pytest.mark.parametrize(
    "summary",
    [
        "(sum-by #(get-in % [:m :n]) rows)",
        "[(count rows) (keep #(-> % :m :deep :n) rows)]",
        "[(map #(-> % :m :n) rows) (map #(-> % :m :deep) rows)]",
        "[(map #(-> % :m :n) rows) (map :m rows)]",
        "(map #(get (:m %) :n :none) rows)",
    ],
)
def test_groups_of_nested_fields(summary):
    parts = [{"n": 1, "deep": {"n": 2}}, None, {}, OrderedDict(n=2.5, deep=None), "text", {"n": None}]
    rows = [{"k": n % 4, "m": part} for n, part in enumerate(parts * 3)] + [{"k": 0}]
    assert compare(f"(for [[_ rows] (group-by :k data/rows)] {summary})", {"rows": rows})


def test_a_tally_in_an_inner_loop_does_not_keep_its_keys():
    rows = [{"k": n % 5, "t": [0, 1] * 500} for n in range(250)]
    source = "(count (frequencies (for [a data/rows b (:t a)] [(:k a) b])))"
    assert ptcc.run(source, {"rows": rows}, limits=ptcc.Limits(timeout=120, max_memory=10**7)).unwrap() == 10


def test_a_program_with_many_locals():
    source = "[%s]" % ("(count (filter #(> (:n %) 1) data/rows)) " * 20)
    assert ptcc.run(source, {"rows": [{"n": 1}, {"n": 2}]}).unwrap() == [1] * 20


def test_a_copy_is_not_its_original():
    assert compare("(= data/xs (mapv identity data/xs))", {"xs": [float("nan")]})


def test_a_group_that_is_never_read_draws_no_warning():
    rows = [{"k": 1, "m": {"n": 2}}, {"k": 2, "m": object()}]
    step = ptcc.run("(sum-by #(:n (:m %)) (get (group-by :k data/rows) 1))", {"rows": rows})
    assert (step.unwrap(), step.warnings) == (2, [])
