from math import inf, nan

import pytest

from support import check_failure, check_value

VALUES = [
    ("[(math/floor 2) (math/ceil -0.5) (math/rint 2.5) (Math/floor 2.5)]", [2.0, -0.0, 2.0, 2]),
    ("(map math/round [-2.5 2.5 0.49999999999999994 ##NaN ##Inf])", [-2, 3, 0, 0, 2**63 - 1]),
    ("[(math/log 0) (Math/log -1) (math/log1p -1) (Math/log10 1000)]", [-inf, nan, -inf, 3.0]),
    ("[(math/exp 1000) (math/sinh -1000) (math/cosh -1000) (math/asin 2)]", [inf, -inf, inf, nan]),
    ("[(math/cbrt 27) (Math/hypot 3 4) (Math/toDegrees Math/PI) (math/signum -9)]", [3.0, 5.0, 180.0, -1.0]),
    ("[(pow -8 0.5) (pow -10 401) (pow 0 -2) (math/pow 4 0.5)]", [nan, -inf, inf, 2.0]),
    ("[(math/floor-div -7 2) (Math/floorMod -7 2) (math/IEEE-remainder 1 0)]", [-4, 1, nan]),
    (
        "[(math/get-exponent 10) (math/get-exponent 0) (math/scalb 3 2) (math/scalb -1 9999)]",
        [3, -1023, 12.0, -inf],
    ),
    ("[(math/add-exact 1 2) (unchecked-inc Long/MAX_VALUE) (unchecked-multiply 2 0.5)]", [3, -(2**63), 1.0]),
]
FAILURES = [
    ("(math/floor-div 1 0)", "arithmetic_error", "division by zero"),
    ("(math/multiply-exact Long/MAX_VALUE 2)", "arithmetic_error", "64 bits"),
    ("(Math/sin (first [nil]))", "type_error", "a number"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)
