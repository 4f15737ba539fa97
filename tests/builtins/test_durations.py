import pytest

from support import check_failure, check_value


def day(text):
    return f'(LocalDate/parse "{text}")'


EVE = '(ZonedDateTime/parse "2024-03-30T12:00:00+01:00[Europe/Oslo]")'  # the clocks go forward that night
SPAN = '(Duration/parse "-P1DT2H3M4.5S")'
VALUES = [
    (f"(str (.minusYears {day('2024-02-29')} 1) (.plusWeeks {day('2024-02-29')} 1))", "2023-02-282024-03-07"),
    (f"(str (.plus {day('2024-01-31')} (Period/of 0 1 1)))", "2024-03-01"),
    ("(str (.minus Instant/EPOCH 90 ChronoUnit/MINUTES))", "1969-12-31T22:30:00Z"),
    ("(str (.plus Instant/EPOCH (Duration/ofDays 2)))", "1970-01-03T00:00:00Z"),
    ("(str (.minusMonths (YearMonth/of 2024 1) 2))", "2023-11"),
    (f"[(.getHour (.plusDays {EVE} 1)) (.getHour (.plusHours {EVE} 24))]", [12, 13]),
    (f"(.toHours (Duration/between {EVE} (.plusDays {EVE} 1)))", 23),
    (f"(.between ChronoUnit/DAYS {EVE} (.plusDays {EVE} 1))", 1),
    (f"(.between ChronoUnit/MONTHS {day('2024-01-31')} {day('2024-02-29')})", 0),
    (f"(.until {day('2024-03-10')} {day('2022-03-11')} ChronoUnit/YEARS)", -1),
    (f"(.between ChronoUnit/WEEKS {day('2024-03-14')} {day('2024-03-01')})", -1),
    (f"(str (Period/between {day('2024-01-31')} {day('2025-03-01')}))", "P1Y1M1D"),
    (f"(str (Period/between {day('2025-03-01')} {day('2024-01-31')}))", "P-1Y-1M-1D"),
    (f"(.getYears (.until {day('2000-02-29')} {day('2023-02-28')}))", 22),
    ("(str (.truncatedTo (Instant/ofEpochSecond 7300) ChronoUnit/HOURS))", "1970-01-01T02:00:00Z"),
    (
        f"[(.toHours {SPAN}) (.toMinutesPart {SPAN}) (.getSeconds {SPAN}) (.isNegative {SPAN})]",
        [-26, -3, -93785, True],
    ),
    (f"(.toMillis (.dividedBy (.multipliedBy (.abs {SPAN}) 2) 3))", 62523000),
    ("(.dividedBy (Duration/ofHours 1) (Duration/ofMinutes 25))", 2),
    (f'(.isEqual {EVE} (Instant/parse "2024-03-30T11:00:00Z"))', True),
    ("(.isBefore (YearMonth/of 2023 12) (YearMonth/of 2024 1))", True),
]
FAILURES = [
    (f"(.plusHours {day('2024-01-01')} 1)", "type_error", "without a time"),
    (f"(.plusYears {day('2024-01-01')} 9000)", "arithmetic_error", "9999"),
    (f"(Duration/between {day('2024-01-01')} {day('2024-01-02')})", "type_error", "ChronoUnit/DAYS"),
    (f"(.isBefore {day('2024-01-01')} Instant/EPOCH)", "type_error", "toLocalDate"),
    ("(.truncatedTo Instant/EPOCH ChronoUnit/MONTHS)", "type_error", "withDayOfMonth"),
    ('(Duration/parse "PT")', "runtime_error", "cannot read"),
    ("(.dividedBy Duration/ZERO 0)", "arithmetic_error", "division by zero"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)
