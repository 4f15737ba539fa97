import pytest

from support import check_failure, check_value

VALUES = [
    ("((juxt bit-and bit-or bit-xor bit-and-not) 14 7 4)", [4, 15, 13, 8]),
    ("((juxt bit-set bit-clear bit-flip bit-test) 9 3)", [9, 1, 1, True]),
    ("[(bit-shift-left 3 70) (bit-shift-right -9 1) (bit-not 9)]", [3 << 70, -5, -10]),
    ("[(unsigned-bit-shift-right -1 61) (unsigned-bit-shift-right -1 0)]", [7, -1]),
    ("[(Long/bitCount -1) (Integer/bitCount -2)]", [64, 31]),
]
FAILURES = [
    ("(bit-set 0 99999999999)", "arithmetic_error", "bits"),
    ("(bit-shift-right 1 -1)", "type_error", "0 or more"),
    ("(bit-or 1 (first [true]))", "type_error", "an integer"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)
