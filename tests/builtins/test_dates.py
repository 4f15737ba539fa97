from datetime import UTC, date, datetime

import pytest

from support import check_failure, check_value


def written(value, pattern):
    return f'(.format {value} (DateTimeFormatter/ofPattern "{pattern}"))'


def read(kind, text, pattern):
    return f'(str ({kind}/parse "{text}" (DateTimeFormatter/ofPattern "{pattern}")))'


NOON = '(ZonedDateTime/parse "2024-12-30T12:04:05.120-03:30")'
VALUES = [
    ("(LocalDate/of 2024 Month/MARCH 9)", date(2024, 3, 9)),
    ('(Instant/parse "2024-03-09T01:00:00+02:00")', datetime(2024, 3, 8, 23, tzinfo=UTC)),
    ('(LocalDateTime/parse "2024-03-09T01:02")', datetime(2024, 3, 9, 1, 2)),
    ('(str (Instant/parse "2024-03-09T01:02:03.123456789Z"))', "2024-03-09T01:02:03.123456Z"),
    (
        f"(str (.toLocalDate {NOON}) (.getOffset {NOON}) (.toInstant {NOON}))",
        "2024-12-30-03:302024-12-30T15:34:05.120Z",
    ),
    ('(.getHour (.atZone (Instant/parse "2024-07-01T10:00:00Z") (ZoneId/of "Europe/Oslo")))', 12),
    ('(str (.getZone (ZonedDateTime/parse "2024-07-01T10:00:00+02:00[Europe/Oslo]")))', "Europe/Oslo"),
    ("(.toEpochSecond (.atStartOfDay (LocalDate/ofEpochDay 1) (ZoneOffset/ofHours 1)))", 82800),
    ("(.toEpochSecond (LocalDateTime/of 1970 1 1 2 0) (ZoneOffset/ofHours -1))", 10800),
    ("[(inst-ms (Instant/ofEpochMilli -1)) (.getEpochSecond (Instant/ofEpochMilli -1))]", [-1, -1]),
    ("(map #(.getTime (java.util.Date. %)) [5 5000000000000])", [5, 5000000000000]),
    ('(str (java.util.Date. "Sat, 9 Mar 2024 14:30:00 +0100"))', "2024-03-09T13:30:00Z"),
    ('(str (.atEndOfMonth (YearMonth/parse "2024-02")) (YearMonth/of 987 6))', "2024-02-290987-06"),
    ("(.isAfter (LocalDate/now) (LocalDate/of 2024 1 1))", True),
    ("(< -9000 (- (System/currentTimeMillis) (inst-ms (Instant/now))) 9000)", True),
    (written(NOON, "EEE, d MMM yy 'at' h:mm a"), "Mon, 30 Dec 24 at 12:04 PM"),
    (written(NOON, "EEEE MMMM D QQQ YYYY-ww"), "Monday December 365 Q4 2025-01"),
    (written(NOON, "HH''ss.SSSS X XXX Z"), "12'05.1200 -0330 -03:30 -0330"),
    (f"(.format DateTimeFormatter/ISO_OFFSET_DATE_TIME {NOON})", "2024-12-30T12:04:05.12-03:30"),
    (f"(.format DateTimeFormatter/ISO_INSTANT {NOON})", "2024-12-30T15:34:05.120Z"),
    ("(.format (LocalDateTime/of 2024 1 2 3 4 10) DateTimeFormatter/ISO_DATE_TIME)", "2024-01-02T03:04:10"),
    ("(.format (LocalDate/of 2024 1 2) DateTimeFormatter/ISO_DATE)", "2024-01-02"),
    (
        '(.format (.withZone (DateTimeFormatter/ofPattern "HH:mm") (ZoneId/of "+05:30")) Instant/EPOCH)',
        "05:30",
    ),
    (read("LocalDate", "20240309", "yyyyMMdd"), "2024-03-09"),
    (read("LocalDate", "March 9, 24", "MMMM d, yy"), "2024-03-09"),
    (read("LocalDate", "31/04/2024", "dd/MM/yyyy"), "2024-04-30"),
    (read("LocalDateTime", "3/9/2024 12:05:06 AM", "M/d/yyyy h:mm:ss a"), "2024-03-09T00:05:06"),
    (
        read("ZonedDateTime", "09/Mar/2024:10:00:01 -0700", "dd/MMM/yyyy:HH:mm:ss Z"),
        "2024-03-09T10:00:01-07:00",
    ),
    ('(.getTime (.parse (java.text.SimpleDateFormat. "yyyy-MM-dd") "1970-01-02"))', 86400000),
]
FAILURES = [
    ('(LocalDate/parse "2023-02-29")', "runtime_error", "cannot read"),
    ('(LocalDate/parse "20230228")', "runtime_error", "ofPattern"),
    ("(LocalDate/of 2024 13 1)", "runtime_error", "[2024 13 1]"),
    ("(Instant/ofEpochMilli 1e18)", "arithmetic_error", "9999"),
    ('(ZoneId/of "Mars/Olympus")', "runtime_error", "no time zone"),
    ('(ZoneId/of "../UTC")', "runtime_error", "no time zone"),
    ("(.getTime (LocalDate/of 2024 1 1))", "type_error", "atStartOfDay"),
    (written("(LocalDate/of 2024 1 1)", "HH"), "runtime_error", "no time of day"),
    (written(NOON, "yyyyTHH"), "runtime_error", "single quotes"),
    (read("LocalDate", "2024-01-02 x", "yyyy-MM-dd"), "runtime_error", "the pattern is"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)


def test_the_callers_dates_pass_through_and_a_naive_one_is_utc():
    context = {"local": datetime(1970, 1, 1, 0, 0, 2), "day": date(2024, 1, 31)}
    check_value("[(inst-ms data/local) (.plusMonths data/day 1)]", [2000, date(2024, 2, 29)], context=context)
