import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from support import both_ways, check_failure, check_value, typed

CONTEXT = {
    "rows": [{"id": 1, "n": 5, "s": "b"}, {"id": 2, "n": None}, {"id": 3, "n": 20, "s": "a"}, {"id": 4}],
    "day": date(2024, 3, 9),
    "noon": datetime(2024, 3, 9, 12, tzinfo=UTC),
    "text": "5",
}

VALUES = [
    ("(map :id (filter #(> (:n %) 10) data/rows))", [3]),
    ("(map :id (filter #(<= (:n %) 10) data/rows))", [1]),
    ('(some true? [(> nil 1) (< 1 nil) (>= nil nil) (< 1 nil 3) (> nil "a") (> [nil 1] [5 1])])', None),
    ('[(< "a" "b") (< :a :b) (< false true) (< [1 nil 2] [1 nil 3]) (< [1] [1 0])]', [True] * 5),
    ("[(< DayOfWeek/MONDAY DayOfWeek/FRIDAY) (< (Duration/ofHours 9) (Duration/ofDays 1))]", [True] * 2),
    ('[(< "2024-03-08" data/day "2024-03-10") (<= "2024-03-09" data/day "2024-03-09")]', [True] * 2),
    ('[(< "2024-03-09" data/noon "2024-03-10") (> data/noon "2024-03-09T13:00+02:00")]', [True] * 2),
    ("(< data/day data/noon (.plusDays data/day 1))", True),
    ('[(< (YearMonth/of 2024 2) "2024-10") (< "09:30" (LocalTime/of 10 0))]', [True] * 2),
    ("[(max 3 nil) (min nil 3) (max nil nil) (apply max (map :n data/rows))]", [3, 3, None, 20]),
    ("[(reduce min (map :s data/rows)) (apply min nil (range 3 20))]", ["a", 3]),
    ("[(max nil ##NaN 1) (max [nil 1] [2 1]) (min [2 1] [nil 1])]", [float("nan"), [2, 1], [2, 1]]),
    ('(max data/day "2024-04-01")', "2024-04-01"),
    ("(map :id [(max-by (juxt :n :id) data/rows) (min-by (juxt :n :id) data/rows)])", [3, 1]),
    ("(:id (apply min-key :s data/rows))", 3),
    ("(map :id (sort-by :s data/rows))", [2, 4, 3, 1]),
    ("(map :id (sort-by :s compare data/rows))", [2, 4, 3, 1]),
    ("(map :id (sort-by (juxt :n :id) > data/rows))", [3, 1, 4, 2]),
    ('[(sort > ["a" nil 2]) (sort < ["a" nil 2])]', [["a", 2, None], [2, "a", None]]),
    ("(map str (sort [(.plusDays data/day 1) data/noon]))", ["2024-03-09T12:00:00Z", "2024-03-10"]),
    ("(seq (sorted-set-by > 1 nil 3))", [3, 1, None]),
    ("(take 2 (sort-by first > (map vector (cons nil (range 100)))))", [[99], [98]]),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_values(source, expected):
    check_value(source, expected, context=CONTEXT)


@pytest.mark.parametrize(
    "sorting",
    [
        "(sort-by :n > data/rows)",
        "(sort-by :n >= data/rows)",
        "(sort-by :n :desc data/rows)",
        "(sort-by :s < data/rows)",
        "(sort-by :s :asc data/rows)",
        "(sort-by :n #(< %2 %1) data/rows)",
        "(sort-by :n (comparator >) data/rows)",
        "(sort #(> (:n %1) (:n %2)) data/rows)",
        "(sort #(>= (:n %1) (:n %2)) data/rows)",
    ],
)
def test_nil_comes_last(sorting):
    check_value(f"(map :id {sorting})", [3, 1, 2, 4], context=CONTEXT)


@pytest.mark.parametrize(
    ("source", "mentions"),
    [
        ("(> data/text 1000)", "parse-long"),
        ("(apply max [1 data/text])", "parse-long"),
        ("(< [1] [data/text])", "parse-long"),
        ("(< :a data/text)", "one kind"),
        ("(apply < data/rows)", "one kind"),
        ('(< data/day "9 March")', "ISO 8601"),
        ("(< data/day 2024)", "one kind"),
        ("(< (Period/ofDays 10) (Period/ofDays 2))", "one kind"),
    ],
)
def test_kinds_with_no_order_between_them(source, mentions):
    check_failure(source, "type_error", mentions, context=CONTEXT)


@pytest.mark.parametrize(
    "source", ["(apply max-key :n data/rows)", "(second (sort-by :n #(compare %2 %1) data/rows))"]
)
def test_a_warning_when_nil_wins(source):
    for step in both_ways(f"(:id {source})", context=CONTEXT):
        assert (step.value, [warning.code for warning in step.warnings]) == (4, ["nil_is_greatest"])


@pytest.mark.parametrize("reading", ["reverse", "last", "(take-last 1)"])
@pytest.mark.parametrize(("key", "codes"), [(":n", ["nil_is_greatest"]), (":id", []), (":s", [])])
def test_reading_a_sort_from_its_end_warns_of_nil(reading, key, codes):
    for step in both_ways(f"(->> data/rows (sort-by {key}) {reading})", context=CONTEXT):
        assert [warning.code for warning in step.warnings] == codes


@pytest.mark.parametrize(("text", "codes"), [("2024-03-09", ["constant_comparison"]), ("n/a", [])])
def test_a_date_is_not_its_text(text, codes):
    for step in both_ways(f'(= "{text}" data/day)', context=CONTEXT):
        assert (step.value, [warning.code for warning in step.warnings]) == (False, codes)


NUMBERS = [0, 1, -3, 7, 0.1, 1.1, -2.5, 1e20, *map(Decimal, ["0.10", "1.1", "-2.50", "7", "1E+3", "0.00"])]
COLUMNS = [NUMBERS, [*NUMBERS, None], [*NUMBERS, None, "5", True], [date(2024, 1, 2), "2024-01-03", None]]
ORDERS = ["<", "<=", ">", ">="]
QUERIES = [
    "(map :id (filter (fn [%] ({order} {a} {b})) data/rows))",
    "(map :id (filter (fn [%] ({order} 0 {a} 5)) data/rows))",
    "(map :id (take 2 (sort-by (fn [%] {a}) {order} data/rows)))",
    "(map :id (take 2 (sort-by (fn [%] [{a} {b}]) {order} data/rows)))",
    "(map (fn [%] {{:n {a}}}) data/rows)",
    "(pr-str (apply max 0 (map (fn [%] {a}) data/rows)))",
    "(pr-str (reduce + (map (fn [%] {a}) data/rows)))",
    "(pr-str [(sum-by (fn [%] {a}) data/rows) (avg-by (fn [%] {b}) data/rows)])",
    "(pr-str (frequencies (map (fn [%] {a}) data/rows)))",
    "(map (fn [%] [(= {a} {b}) (str {a}) (pos? {b})]) data/rows)",
]


def operand(chance, depth=2):
    if not depth or chance.random() < 0.4:
        return chance.choice(["(:a %)", "(:b %)"] * 4 + ["2", "1.1", "0.50M"])
    if chance.random() < 0.3:
        return f"({chance.choice(['-', 'abs', 'inc', 'round', 'long'])} {operand(chance, depth - 1)})"
    name = chance.choice(["+", "-", "*", "/", "mod", "rem", "quot", "max", "min"])
    return f"({name} {operand(chance, depth - 1)} {operand(chance, depth - 1)})"


def test_the_optimiser_changes_no_answer_on_untidy_rows():
    chance, answered = random.Random(15), 0
    for _ in range(150):
        column, size = chance.choice(COLUMNS), chance.choice([3, 40])
        rows = [{"id": n, "a": chance.choice(column), "b": chance.choice(column)} for n in range(size)]
        source = chance.choice(QUERIES).format(
            order=chance.choice(ORDERS), a=operand(chance), b=operand(chance)
        )
        plain, optimised = both_ways(source, context={"rows": rows})
        assert (plain.ok, typed(plain.value)) == (optimised.ok, typed(optimised.value)), source
        assert plain.ok or {plain.fail.reason, optimised.fail.reason} <= {"type_error", "arithmetic_error"}
        answered += plain.ok
    assert answered > 40
