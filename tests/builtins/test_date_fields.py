import pytest

from support import check_failure, check_value

DAY = "(LocalDate/of 2024 2 29)"
VALUES = [
    (f"[(.getYear {DAY}) (.getMonthValue {DAY}) (.getDayOfYear {DAY})]", [2024, 2, 60]),
    (f"[(.lengthOfMonth {DAY}) (.lengthOfYear {DAY}) (.isLeapYear (YearMonth/of 1900 1))]", [29, 366, False]),
    (
        f"[(.getDayOfWeek {DAY}) (str (.getMonth {DAY})) (.getValue (.getDayOfWeek {DAY}))]",
        ["THURSDAY", "FEBRUARY", 4],
    ),
    (f"(contains? #{{DayOfWeek/THURSDAY}} (.getDayOfWeek {DAY}))", True),
    ("(sort [DayOfWeek/FRIDAY DayOfWeek/MONDAY (DayOfWeek/of 3)])", ["MONDAY", "WEDNESDAY", "FRIDAY"]),
    ("(.getDisplayName (Month/of 9) TextStyle/SHORT Locale/US)", "Sep"),
    ("(.get (LocalDate/of 2021 1 1) IsoFields/WEEK_OF_WEEK_BASED_YEAR)", 53),
    (f"(map str [(.withYear {DAY} 2023) (.withMonth {DAY} 1)])", ["2023-02-28", "2024-01-29"]),
    (f"(map str [(.withDayOfMonth {DAY} 1) (.withDayOfYear {DAY} 366)])", ["2024-02-01", "2024-12-31"]),
    ("(str (.withSecond (.withHour Instant/EPOCH 7) 9))", "1970-01-01T07:00:09Z"),
    (f"(str (.with {DAY} DayOfWeek/MONDAY))", "2024-02-26"),
    (f"(str (.with {DAY} (TemporalAdjusters/next DayOfWeek/THURSDAY)))", "2024-03-07"),
    (f"(str (.with {DAY} (TemporalAdjusters/previousOrSame DayOfWeek/SUNDAY)))", "2024-02-25"),
    (f"(str (.with {DAY} (TemporalAdjusters/firstDayOfNextMonth)))", "2024-03-01"),
]
FAILURES = [
    (f"(.withDayOfMonth {DAY} 30)", "runtime_error", "no valid date"),
    (f"(.withMonth {DAY} 0)", "runtime_error", "from 1 to 12"),
    ('(.getYear "2024-02-29")', "type_error", "LocalDate/parse"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)
