"""Builtins take short cuts for values of Python's exact types. Subclasses of those go the general way."""

import random
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from math import inf, nan, nextafter
from zoneinfo import ZoneInfo

import pytest

import ptcc
from support import PATIENT

ROUNDS = 300
SUBCLASSES = {kind: type(kind.__name__, (kind,), {}) for kind in (int, float, str, list, dict)}
NAMES = ["a", "b", "c", "user_id", "user-id", "9", "10", "", "é"]


def disguised(value):
    kind = type(value)
    if kind is list:
        value = [*map(disguised, value)]
    elif kind is dict:
        value = {key: disguised(item) for key, item in value.items()}
    return SUBCLASSES[kind](value) if kind in SUBCLASSES else value


def number(chance):
    half = (chance.randrange(-(10 ** chance.randint(1, 16)), 10 ** chance.randint(1, 16)) * 10 + 5) / 10
    half = float(f"{half}e-{chance.randint(0, 4)}") if abs(half) < 1e15 else half
    odd = [0.0, -0.0, nan, inf, -inf, 1e-3, 1e7, nextafter(0.5, 0), 2.0**52 + 1, 2**63, 10**400, -1e-9]
    usual = [half, half, nextafter(half, 0), chance.randint(-3, 3), chance.uniform(-2000, 2000)]
    return chance.choice(odd if chance.random() < 0.15 else usual)


def numbers(chance):
    return [number(chance) for _ in range(size(chance))]


def words(chance):
    return "".join(
        chance.choices("ab,B= 1\t\x1f\x85é"[: chance.choice([9, 11])], k=chance.choice([0, 2, 9, 150]))
    )


def spaced(chance):
    blanks = chance.choice([" ", " \t\n\v\f\r", " \x1c\x1f", " \x85\xa0\u2003"])
    return "".join(chance.choices("a#1" + blanks, k=chance.choice([0, 1, 2, 9, 150])))


def numeral(chance):
    return "".join(chance.choices("0123456789" * 2 + "--..+e_ ²٣", k=chance.choice([0, 1, 2, 3, 18, 19])))


def iso(chance):
    times = ["2023-12-31T23:04:59", "2024-03-09T14:30:00Z", "2024-03-09 04:30:00.123+02:30"]
    whole = chance.choice(["2024-02-29", "0001-01-01", *times])
    at = chance.randrange(2 * len(whole))
    return whole[:at] + chance.choice("01249-:TWZ +٣") * (at < len(whole)) + whole[at + 1 :]


def instant(chance):
    return datetime(2024, 3, 30, tzinfo=UTC) + timedelta(
        hours=chance.randint(0, 60), milliseconds=chance.randint(0, 2)
    )


def column(chance):
    """A source of values, mostly of one kind."""
    pools = [[1, 2, 2.0, 2.5, -1], NAMES, [True, False], [None], [date(2024, 1, 1), date(2023, 1, 1)]]
    pools += [[instant(chance), instant(chance)], [nan, 10**400], [[1], [0, 1]]]
    pool = [*chain(*chance.choices(pools, [6, 6, 2, 6, 1, 1, 1, 1], k=chance.randint(1, 3)))]
    return lambda: float("nan") if (value := chance.choice(pool)) is nan else value


def size(chance):
    return chance.choice([0, 1, 2, 3, 9, 20, 70])


def scalars(chance):
    draw = column(chance)
    return [draw() for _ in range(size(chance))]


def rows(chance):
    a, b = column(chance), column(chance)
    return [{"id": index, "a": a(), "b": b()} for index in range(size(chance))]


def record(chance):
    keys = chance.choice([NAMES, NAMES, [1, 2, 2.5, None], [True, False], [(1, "a"), (0, "b")], range(80)])
    return {key: chance.choice([1, 2.5, None, {"a": 1}]) for key in keys if chance.random() < 0.8}


def tree(chance, depth=3):
    if not depth or chance.random() < 0.3:
        return column(chance)()
    shape = chance.choice([list, list, dict, record])
    if shape is record:
        return [record(chance) for _ in range(size(chance) // 4)]
    parts = [tree(chance, depth - 1) for _ in range(chance.choice([0, 2, 2, 10]))]
    return parts if shape is list else dict(zip(map(str, range(99)), parts))


def count(chance):
    return chance.choice([-1, 0, 1, 2, 65, 1.5, 2**64])


def template(chance):
    flags = "".join(chance.sample("-+0, (", chance.choice([0, 0, 1, 2])))
    conversion = chance.choice(["s", "d", "f", ".0f", ".1f", ".2f", ".3f", ".9f", ".2s"])
    return f"{{%{flags}{chance.choice(['', '', 3, 12])}{conversion}}}%%"


KEYWORDS = "(update-keys x #(if (string? %) (keyword %) %))"
CASES = [
    *(
        (f"({name} x)", number)
        for name in [
            "str",
            "round",
            "Math/round",
            "math/round",
            "floor",
            "ceil",
            "double",
            "Math/log",
            "int",
            "long",
        ]
    ),
    *((f"({name} x y)", number, number) for name in ["max", "min", "compare", "=", "Math/pow"]),
    *((f"({name} x)", iso) for name in ("LocalDate/parse", "Instant/parse")),
    *((f"({name} x)", numeral) for name in ("parse-long", "parse-double", "Long/valueOf")),
    *((f"({name} x)", words) for name in ("trim", "blank?", "capitalize")),
    ("(format x y)", template, number),
    ("(format x y)", template, words),
    ('(format "%.1f %,.2f %s" x x y)', number, scalars),
    ('(format "%.1f %,.2f %.0f" x x x)', number),
    ('[(compare x y) (index-of x "B") (str/replace x "a" y) (split x #",")]', words, words),
    ("x", tree),
    (f"(repeat 9 (assoc {KEYWORDS} :k :v))", record),
    (f"[(keys x) (vals x) (seq x) (keys (merge {KEYWORDS} y)) (= x y)]", record, record),
    (f"[(merge y {KEYWORDS}) (merge-with vector x y)]", record, record),
    ("[(dissoc x :user-id 1 true [1 :a]) (get-in x [:user-id :a] 0) (get-in x [1.0])]", record),
    (f"[(into y (seq {KEYWORDS})) (into (set (keys y)) (keys {KEYWORDS}))]", record, record),
    ("[(take y x) (take-last y x) (drop-last y x) (subvec x y 2) (seq x) (last x)]", scalars, count),
    ("[(concat x y) (into x y) (into #{} x) (distinct x) (flatten [x y])]", scalars, scalars),
    (
        "[(conj x 1 2) (get x 1) (get x -1 0) (join x) (join y x) (frequencies (partition 2 x))]",
        scalars,
        words,
    ),
    ("(apply max nil x)", scalars),
    ("[(partition y x) (partition 3 y x) (partition-all y 2 x) (partition-all 2 y x)]", scalars, count),
    ("[(reductions + x) (reductions + y x)]", numbers, number),
    ("[(max-by :a x) (min-by :b x)]", rows),
    ("(last (sort x))", scalars),
    *(
        (f"(map :id (sort-by {key} {order} x))", rows)
        for key in (":a", "(juxt :a :b)", "#(vector (nil? (:a %)) (:b %))")
        for order in ("", "<", ">")
    ),
]

DAYS, OSLO = "ChronoUnit/DAYS", '"Europe/Oslo"'
TWINS = [
    (
        "(try (LocalDateTime/parse x) (catch Exception _ nil))",
        """(try (LocalDateTime/parse (if (= 10 (count x)) (str x " 00:00") (str/replace x "T" " ")))
             (catch Exception _ nil))""",
        iso,
    ),
    ("(map :id (sort-by (juxt :a :b) x))", "(map :id (sort-by (juxt :a :b) #(compare [%1] [%2]) x))", rows),
    ("(sort x)", "(sort #(compare [%1] [%2]) x)", scalars),
    (
        f"(set/intersection (set (keys {KEYWORDS})) (set (keys y)))",
        f"(set/intersection (vec (keys {KEYWORDS})) (vec (keys y)))",
        record,
        record,
    ),
    (
        '(str/replace x #"(a)|(B+)" "<$2$1>")',
        '(str/replace x #"(a)|(B+)" (fn [[_ a b]] (str "<" b a ">")))',
        words,
    ),
    (r'(str/replace x #"\s*,\s*" ";")', r'(str/replace x #"\s*,\s*" (constantly ";"))', words),
    (
        r"""[(split x #"\s+") (str/replace x #"\s+" "-") (replace-first x #"\s+" "-")]""",
        r"""[(split x #"(\s+)") (str/replace x #"(\s+)" "-") (replace-first x #"(\s+)" "-")]""",
        spaced,
    ),
    (
        r"""(map #(str/replace x % "") [#"#\d" #"a$" #"|a"])""",
        r"""(map #(str/replace x % (constantly "")) [#"#\d" #"a$" #"|a"])""",
        spaced,
    ),
    (
        '(try (.toInstant (.atZone (OffsetDateTime/parse x) "UTC")) (catch Exception _ nil))',
        """(try (.toInstant (OffsetDateTime/parse (str/replace x #"(?<=:\\d\\d)\\.(?=\\d)" ",")))
             (catch Exception _ nil))""",
        iso,
    ),
    (
        "[(.toMinutes (Duration/between x y)) (.getEpochSecond x) (Instant/ofEpochMilli (- (inst-ms x)))]",
        "[(quot (- (inst-ms y) (inst-ms x)) 60000) (quot (inst-ms x) 1000)"
        " (.minusMillis Instant/EPOCH (inst-ms x))]",
        instant,
        instant,
    ),
    ("(apply max 0 x)", "(reduce max 0 x)", numbers),
    (r'(re-seq #"(\w+)=(1)?" x)', r'(re-seq #"(\w+)=(1)?" (str x (.repeat " " 4096)))', words),
    (
        "[(.isBefore x y) (.toMillis (Duration/between x y)) (.between ChronoUnit/HOURS x y)]",
        f"(let [x (.atZone x {OSLO}) y (.atZone y {OSLO})] [(.isBefore x y) (- (inst-ms y) (inst-ms x))"
        " (quot (- (inst-ms y) (inst-ms x)) 3600000)])",
        instant,
        instant,
    ),
    (
        "(let [a (.toLocalDate x) b (.toLocalDate y)]"
        f" [(.between {DAYS} a b) (.isAfter a b) (.plusDays a 7)])",
        "(let [a (.toLocalDate x) n (- (.toEpochDay (.toLocalDate y)) (.toEpochDay a))]"
        " [n (neg? n) (.plusWeeks a 1)])",
        instant,
        instant,
    ),
]


def samples(makers):
    chance = random.Random(19)
    return [[make(chance) for make in makers] for _ in range(ROUNDS)]


def runner(source):
    program = ptcc.compile(f"(let [x data/x y data/y] {source})", optimize=False)

    def outcome(x, y=None):
        step = program.run({"x": x, "y": y}, limits=PATIENT)
        return repr(step.value), step.fail and step.fail.message, [w.message for w in step.warnings]

    return outcome


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_subclasses_give_the_same(case):
    outcome = runner(case[0])
    for sample in samples(case[1:]):
        assert outcome(*sample) == outcome(*map(disguised, sample)), sample


@pytest.mark.parametrize("case", TWINS, ids=lambda case: case[0])
def test_a_longer_way_gives_the_same(case):
    quick, general = runner(case[0]), runner(case[1])
    for sample in samples(case[2:]):
        assert quick(*sample)[:2] == (general(*sample)[0], None), sample


def test_a_duration_counts_the_hour_that_the_clocks_skip():
    x, y = (datetime(2024, 3, 31, hour, tzinfo=ZoneInfo("Europe/Oslo")) for hour in (1, 4))
    assert runner("(.toHours (Duration/between x y))")(x, y)[0] == "2"


def test_a_result_shares_no_collection_with_the_input():
    def collections(value):
        if type(value) in (list, dict):
            yield id(value)
            for part in value.values() if type(value) is dict else value:
                yield from collections(part)

    for (given,) in samples([tree]):
        assert {*collections(given)}.isdisjoint(collections(ptcc.run("data/x", {"x": given}).value))
