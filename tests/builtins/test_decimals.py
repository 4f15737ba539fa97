import pytest

from support import check_failure, check_value


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("1.005 2 RoundingMode/HALF_UP", 1.01),
        ("0.125 2 RoundingMode/HALF_EVEN", 0.12),
        ("-0.001 1 BigDecimal/ROUND_DOWN", 0.0),
        ("1250 -2 RoundingMode/CEILING", 1300.0),
        ("1e300 400 RoundingMode/UP", 1e300),
        ('(BigDecimal. "1.5") 3', 1.5),
    ],
)
def test_set_scale(arguments, expected):
    check_value(f"(.setScale {arguments})", expected)


def test_set_scale_needs_a_mode_to_lose_digits():
    check_failure("(.setScale 1.25 1)", "arithmetic_error", "RoundingMode/HALF_UP")
    check_failure('(.setScale 1.25 1 "NEAR")', "type_error", "RoundingMode/HALF_UP")
