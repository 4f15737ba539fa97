import decimal
import random
from decimal import ROUND_HALF_UP, Decimal

import pytest

import ptcc
from support import both_ways, check_failure, check_value

PRINTED = [
    ("[1.10M -2M 1e3M -0.0M 010M]", "[1.10M -2M 1E+3M 0.0M 10M]"),
    ('[(bigdec "19.90") (bigdec 0.1) (bigdec 7) (read-string "1.50M")]', "[19.90M 0.1M 7M 1.50M]"),
    ("[(+ 0.1M 0.2M) (- 1 0.10M) (* 1.10M 1.1) (- 1.50M) (inc 1.50M)]", "[0.3M 0.90M 1.210M -1.50M 2.50M]"),
    ("[(/ 10M 4) (/ 2 3M) (/ 8M)]", "[2.5M 0.6666666666666666666666666666666667M 0.125M]"),
    ("(* 12345678901234567890.12M 98765432109876543210.5M)", "1219326311370217952255488492415065996030.260M"),
    ("[(mod -7.5M 2) (mod 7.5M -2) (rem -7.5M 2) (quot -7.5M 2) (mod 1 0.3M)]", "[0.5M -0.5M -1.5M -3 0.1M]"),
    ("[(+ 1M ##Inf) (* ##NaN 1M) (< 1e400M ##Inf) (< 1M ##NaN)]", "[##Inf ##NaN true false]"),
    ("[(sum [0.10M nil 0.2 1]) (avg [1.00M 2.00M]) (max 1 1.50M) (abs -1.50M)]", "[1.30M 1.50M 1.50M 1.50M]"),
    ("[(round 2.5M) (round -2.5M) (floor -0.1M) (ceil 0.1M) (math/round -2.5M)]", "[3 -3 -1 1 -2]"),
    ("[(round 0.49999999999999999999M) (long 9007199254740993M) (double 0.1M)]", "[0 9007199254740993 0.1]"),
    ("[(= 1M 1 1.0 1.00M) (== 0.1M 0.1) (= 0.10000000000000000001M 0.1)]", "[true true false]"),
    ("[(get {0.1 :a} 0.10M) ({1.0M :a} 1) (#{[0.1M]} [0.1]) ([:a :b] 1M)]", "[:a :a [0.1] :b]"),
    ("[(frequencies [1.10M 1.1M 1.1]) (distinct [2M 2 2.0])]", "[{1.10M 3} [2M]]"),
    ("(sort [2 0.10000000000000000001M 1.5 0.1])", "[0.1 0.10000000000000000001M 1.5 2]"),
    ("(range 0M 0.3M 0.1M)", "[0M 0.1M 0.2M]"),
    (
        "((juxt decimal? number? rational? float? int? even? type) 2M)",
        "[true true true false false true :number]",
    ),
    (
        '(format "%.2f %,.0f %d %s %.1e" 2.675M 9007199254740993M 3.0M 1.50M 1E-7M)',
        '"2.68 9,007,199,254,740,993 3 1.50 1.0e-07"',
    ),
    ('(.format (DecimalFormat. "#,##0.00") -12345678901234567.125M)', '"-12,345,678,901,234,567.12"'),
    ("(json/generate-string [19.90M 0.10000000000000000001M])", '"[19.90,0.10000000000000000001]"'),
    ("[(with-precision 3 (/ 20M 3)) (with-precision 2 :rounding FLOOR (* 1.99M 1))]", "[6.67M 1.9M]"),
    ("(let [f #(/ % 3)] [(with-precision 2 (pmap f [1M 2M])) (f 3M)])", "[[0.33M 0.67M] 1M]"),
    (
        "[(.setScale 1.005 2 RoundingMode/HALF_UP) (.setScale 0.125M 2 RoundingMode/HALF_EVEN)]",
        "[1.01M 0.12M]",
    ),
    (
        "[(.setScale -0.001 1 BigDecimal/ROUND_DOWN) (.setScale 1250 -2 RoundingMode/CEILING)]",
        "[0.0M 1.3E+3M]",
    ),
    ('[(.setScale (BigDecimal. "1.5") 3) (BigDecimal/valueOf 1999 2) BigDecimal/TEN]', "[1.500M 19.99M 10M]"),
    (
        "[(.add 0.1 0.2) (.multiply 1.11M 1.11M (MathContext. 3)) (.round 2.55M (MathContext. 2))]",
        "[0.3M 1.23M 2.6M]",
    ),
    ("[(.divide 1M 8 2 RoundingMode/HALF_EVEN) (.divide 1.0M 3 RoundingMode/UP)]", "[0.12M 0.4M]"),
    ("(.divide 1.0000000000000000000000000000000000000001M 8 2 RoundingMode/HALF_EVEN)", "0.13M"),
    ("[(.divide 1M 3 MathContext/DECIMAL32) (.pow 1.05M 2) (.pow 2M -2)]", "[0.3333333M 1.1025M 0.25M]"),
    ("[(.movePointRight 1.5M 2) (.movePointLeft 150 2) (.stripTrailingZeros 1.500M)]", "[150M 1.50M 1.5M]"),
    ("((juxt .scale .precision .unscaledValue .toPlainString) 1.20E-7M)", '[9 3 120 "0.000000120"]'),
    (
        "[(.remainder -7M 2) (.divideToIntegralValue 7.5M 2) (.intValueExact 2.0M) (.max 1.0M 1M)]",
        "[-1M 3.0M 2 1.0M]",
    ),
]

FAILURES = [
    ("(/ 1M 0)", "arithmetic_error", "division by zero"),
    ("(/ 1.5 0M)", "arithmetic_error", "division by zero"),
    ("(.setScale 1.25 1)", "arithmetic_error", "RoundingMode/HALF_UP"),
    ("(with-precision 2 :rounding UNNECESSARY (/ 1M 3))", "arithmetic_error", "lose digits"),
    ("(.longValueExact 1.5M)", "arithmetic_error", "lose digits"),
    ('(.setScale 1.25 1 "NEAR")', "type_error", "RoundingMode/HALF_UP"),
    ('(bigdec "1,5")', "runtime_error", "cannot read"),
    ("(bigdec ##NaN)", "arithmetic_error", "no decimal"),
    ("1e999999999M", "parse_error", "not a number"),
    ('(bigdec "1e99999999999999999999")', "arithmetic_error", "50,000 digits"),
    ("(+ 1e40000M 1e-40000M)", "arithmetic_error", "50,000 digits"),
    ("(loop [x 1.1M] (recur (* x x)))", "arithmetic_error", "50,000 digits"),
    ("(.pow 1.1M 999999999)", "arithmetic_error", "50,000 digits"),
    ("(.setScale 1M 999999999)", "arithmetic_error", "50,000 digits"),
    ("(mod 1e40000M 3e-40000M)", "arithmetic_error", "50,000 digits"),
]


@pytest.fixture
def host_context():
    """One in which any use would round, raise or leave a flag."""
    signals = list(decimal.getcontext().flags)
    with decimal.localcontext(decimal.Context(1, decimal.ROUND_UP, -1, 1, 0, 1, [], signals)) as context:
        yield
        assert decimal.getcontext() is context
        assert not any(context.flags.values())


@pytest.mark.parametrize(("source", "printed"), PRINTED)
def test_values(source, printed, host_context):
    check_value(f"(pr-str {source})", printed)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failures(source, reason, mentions, host_context):
    check_failure(source, reason, mentions)


def test_the_callers_decimals(host_context):
    xs = [Decimal(text) for text in ("10.25", "-0.00", "10.125", "1E+3")]
    context = {"xs": xs, "odd": [Decimal("sNaN"), Decimal("-Inf")], "rates": {Decimal("0.1"): "low"}}
    source = """(pr-str (sort > data/xs) (apply max (concat data/xs data/xs data/xs))
                        (sort data/odd) (get data/rates 0.1))"""
    check_value(source, '[1E+3M 10.25M 10.125M 0.00M] 1E+3M [##-Inf ##NaN] "low"', context=context)


def test_long_decimals_are_metered():
    source = "(let [x (.pow 1.1M 20000)] (last (sort (map #(+ x %) (range 100000)))))"
    for step in both_ways(source, limits=ptcc.Limits(timeout=120, max_memory=2**22)):
        assert step.fail.reason == "memory_exceeded"


INVOICES = """
(for [{:keys [lines discount]} data/invoices
      :let [cents #(.setScale % 2 RoundingMode/HALF_UP)
            net (sum-by #(cents (* (:price %) (:quantity %) (- 1 (/ discount 100)))) lines)]]
  (+ net (cents (* net 0.075))))
"""


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_invoices_agree_with_python(isolation):
    chance = random.Random(15)

    def line():
        return {"price": Decimal(chance.randrange(10**5)).scaleb(-3), "quantity": chance.randint(1, 9)}

    def cents(amount):
        return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)

    def total(lines, discount):
        net = sum(cents(line["price"] * line["quantity"] * (1 - discount / 100)) for line in lines)
        return net + cents(net * Decimal("0.075"))

    invoices = [
        {"lines": [line() for _ in range(5)], "discount": Decimal(chance.choice(["0", "10", "12.5"]))}
        for _ in range(200)
    ]
    check_value(
        INVOICES,
        [total(**invoice) for invoice in invoices],
        context={"invoices": invoices},
        signature="[:decimal]",
        limits=ptcc.Limits(timeout=120, isolation=isolation),
    )
