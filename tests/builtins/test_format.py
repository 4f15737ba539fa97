from datetime import datetime

import pytest

import ptcc
from support import check_failure, check_value


@pytest.mark.parametrize(
    ("template", "arguments", "expected"),
    [
        ("%.2f %.2f %.0f %.0f %.1f", "2.675 1.005 0.5 2.5 -0.04", "2.68 1.01 1 3 -0.0"),
        ("%.2f %.2f %.3f %.20f", "9.995 0.0004 0.0005 0.1", "10.00 0.00 0.001 0.10000000000000000000"),
        ("%,.1f|%,d|%,d", "1e21 -9876543 999", "1,000,000,000,000,000,000,000.0|-9,876,543|999"),
        ("%+08.2f|%-7d|%(,9d|% d|%06d", "3.14159 42 -4200 5 -42", "+0003.14|42     |  (4,200)| 5|-00042"),
        ("%e %.1E %.0e", "0.0 99.6 0.00025", "0.000000e+00 1.0E+02 3e-04"),
        ("%g %g %.3g %g", "0.0001 999999.5 1234.0 0.0", "0.000100000 1.00000e+06 1.23e+03 0.00000"),
        ("%05f|%+f|%(f", "##NaN ##Inf ##-Inf", "  NaN|+Infinity|(Infinity)"),
        ("%x %#06X %#o %x", "3054 171 9 -2", "bee 0X00AB 011 fffffffffffffffe"),
        ("%-6.3s|%4S|%s|%s", '"lantern" "ok" :k [1 "a"]', 'lan   |  OK|:k|[1 "a"]'),
        ("%b %b %c%c", '0 false "h" 105', "true false hi"),
        ("%2$s %s %<s %s %1$s", "1 2", "2 1 1 2 1"),
        ("5%%%n", '"unused"', "5%\n"),
        ("%d %.1f %.0f %05s", '4.0 3 12345678901234567891 "a"', "4 3.0 12345678901234567891     a"),
        ("%tF %<tT %<tb", "data/when", "2031-03-09 07:05:00 Mar"),
    ],
)
def test_specifiers(template, arguments, expected):
    check_value(f'(format "{template}" {arguments})', expected, context={"when": datetime(2031, 3, 9, 7, 5)})


@pytest.mark.parametrize(
    ("source", "reason", "mentions"),
    [
        ('(format "%d" 1.5)', "type_error", "%.0f"),
        ('(format "%f" "1")', "type_error", "a number"),
        ('(format "%c" "ab")', "type_error", "a character"),
        ('(format "%tY" 1)', "type_error", "a date"),
        ('(format "%s %5d" 1)', "runtime_error", "%5d"),
        ('(format "%0$s" 1)', "runtime_error", "no argument"),
        ('(format "%q" 1)', "runtime_error", "%q"),
        ('(format "50%")', "runtime_error", "%%"),
        ('(format "%-999999999999s" 1)', "memory_exceeded", "max_memory"),
        ('(format "%.999999999f" 1)', "memory_exceeded", "max_memory"),
        ('(format (.repeat "%1$s" 10000) (.repeat "x" 100000))', "memory_exceeded", "max_memory"),
    ],
)
def test_failures(source, reason, mentions):
    check_failure(source, reason, mentions)


def test_printf_adds_one_line():
    assert ptcc.run('(printf "%d rows%n" 3) (printf "done")').prints == ["3 rows", "done"]
