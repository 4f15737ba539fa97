import pytest

from support import check_failure, check_value

VALUES = [('(map #(.format (DecimalFormat. "0.0%") %) [##NaN ##-Inf 1])', ["NaN", "-∞%", "100.0%"])]
FAILURES = [
    ('(DecimalFormat. "0.0E0")', "runtime_error", "as a number pattern"),
    ('(DecimalFormat. (.repeat "0" 101))', "runtime_error", "as a number pattern"),
    ('(.format (DecimalFormat. "0") "1")', "type_error", "a number"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)
