from math import inf

import pytest

from support import check_failure, check_value

VALUES = [
    ("(map round [2.5 -2.5 0.49999999999999994 7 ##Inf])", [3, -3, 0, 7, inf]),
    ("((juxt floor ceil trunc abs) -1.5)", [-2, -1, -1, 1.5]),
    ("[(int -2.9) (long 5e12) (long \\b) (byte -128) (num 2)]", [-2, 5000000000000, 98, -128, 2]),
    ("[(.intValue 1e20) (.intValue 4294967299) (.longValue -2.5) (.doubleValue 2)]", [2**31 - 1, 3, -2, 2.0]),
    ('[(bigint 1e20) (bigint "-012") (bigdec "1.50") (bigdec 2)]', [10**20, -12, 1.5, 2.0]),
    ('(= (bigint (apply str "1" (repeat 700 "0"))) (apply * (repeat 700 10)))', True),
    ("(double (bit-shift-left 1 2000))", inf),
    ('(map parse-long ["+7" "007" " 7" "1_0" "" "-" "--1" "1a1" :7])', [7, 7] + [None] * 7),
    ('(map #(Long/parseLong % 16) ["-fF" "0x1" "g"])', [-255, None, None]),
    ('(map parse-double ["-.5e1" "2f" "1_0" "inf" "." "-Infinity"])', [-5.0, 2.0, None, None, None, -inf]),
    ('[(Integer/valueOf "8") (Long/valueOf 8) (Double/valueOf 8) (Integer. "x")]', [8, 8, 8.0, None]),
    ("[(Long/toString -71 36) (Integer/toString 0) (Integer/toHexString -2)]", ["-1z", "0", "fffffffe"]),
    ("[Long/MIN_VALUE Integer/MAX_VALUE Double/MIN_VALUE]", [-(2**63), 2**31 - 1, 5e-324]),
    ("[(Long/signum -4) (Double/compare 2 1) (Integer/max 1 2) (Long/sum 1 2)]", [-1, 1, 2, 3]),
]
FAILURES = [
    ("(int 3e9)", "arithmetic_error", "use `long`"),
    ("(long ##-Inf)", "arithmetic_error", "infinity"),
    ('(int "12")', "type_error", "parse-long"),
    ('(bigint "1.5")', "runtime_error", "cannot read"),
    ('(bigdec "abc")', "runtime_error", "cannot read"),
    ('(Long/parseLong "1" 99)', "type_error", "radix"),
    ("(floor (first [true]))", "type_error", "a number"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)
