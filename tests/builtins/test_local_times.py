import pytest

from support import check_failure, check_value

VALUES = [
    ('[(LocalTime/parse "09:00:00") LocalTime/MAX]', ["09:00", "23:59:59.999999"]),
    ("(.minusMinutes LocalTime/MIDNIGHT 1)", "23:59"),
    ('(.format LocalTime/NOON (DateTimeFormatter/ofPattern "[yyyy ]HH"))', "12"),
    ("(count (set [LocalTime/NOON (LocalTime/of 12 0)]))", 1),
]
FAILURES = [
    ('(LocalTime/parse "9am")', "runtime_error", "as a time of day"),
    ("(LocalTime/of 24 0)", "runtime_error", "no valid date or time"),
    ("(.plusDays LocalTime/NOON 1)", "type_error", "cannot be counted in days"),
    ("(.format LocalTime/NOON DateTimeFormatter/ISO_LOCAL_DATE)", "runtime_error", "has no date"),
    ("(.isBefore LocalTime/NOON LocalDate/EPOCH)", "type_error", "cannot compare"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)
