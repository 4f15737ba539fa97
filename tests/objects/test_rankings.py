"""The greatest of a column, as files and data frames give columns."""

import pandas as pd
import pytest

from ptcc.compiler.diagnostics import SLIPS

TOPS = [
    "(:n (max-by :n data/rows))",
    "(:n (apply max-key :n data/rows))",
    "(:n (first (sort-by :n > data/rows)))",
    "(:n (first (take 1 (sort-by :n :desc data/rows))))",
    "(first (sort > (map :n data/rows)))",
]


def slips(step):
    assert step.ok
    return [each.code for each in step.warnings if each.code in SLIPS]


@pytest.mark.parametrize("source", TOPS)
def test_a_missing_value_that_pandas_left_as_nan(run, source):
    rows = pd.DataFrame({"n": [*range(100), None]}).to_dict("records")
    assert slips(run(source, {"rows": rows})) == ["nil_is_greatest"]


@pytest.mark.parametrize("source", [*TOPS, "(apply max (map :n data/rows))"])
def test_numbers_that_are_still_text(run, value, source):
    assert slips(run(source, {"rows": [{"n": str(n)} for n in range(101)]})) == ["number_as_text"]
    assert value(source, {"rows": [{"n": f"{n:03}"} for n in range(101)]}) == "100"


@pytest.mark.parametrize(
    ("source", "chosen"),
    [('(Math/max "a" 1)', "a"), ('(Math/min "a" 1)', 1), ('(:n (max-by :n [{:n "5"} {:n 9}]))', "5")],
)
def test_kinds_with_no_order_between_them(run, source, chosen):
    step = run(source)
    assert (step.value, slips(step)) == (chosen, ["constant_comparison"])
