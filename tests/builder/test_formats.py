"""Modules that earlier releases built. Once its format is released, a fixture is never built again."""

import decimal
from collections import OrderedDict
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ptcc
from ptc_runtime import Limits, built
from support import typed

FORMAT_1 = (Path(__file__).parent / "fixtures/format_1.py").read_text("utf-8")
ORDERS = [
    {"id": 1, "customer": "ann", "amount": 5, "note": "gift"},
    {"id": 2, "customer": "bob", "amount": 1.5, "note": "none"},
    {"id": 3, "customer": "ann", "amount": 2.5},
]


def test_format_1_opens_and_runs(load):
    module, tools = load(FORMAT_1), {"shout": lambda text: text.upper()}
    step = module.run({"orders": ORDERS, "min-total": 2}, tools)
    assert step.unwrap() == {"top": [{"name": "ann", "total": 7.5}], "label": "É/1:GIFT"}
    assert step.prints == ['{"ann" 2 "bob" 1} symbol']
    fail = module.run({"orders": ORDERS, "min-total": 100}, tools).fail
    assert (fail.reason, fail.details["line"], fail.details["column"]) == ("failed", 21, 5)
    assert module.run({"orders": [{}], "min-total": 2}, tools).fail.reason == "validation_error"


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_format_1_follows_the_rules_for_nil_and_decimals(load, isolation):
    module = load((Path(__file__).parent / "fixtures/format_1_numbers.py").read_text("utf-8"))
    rows = [
        {"id": 1},
        {"id": 2, "name": "b", "price": Decimal("1.10")},
        {"id": 3, "name": "a", "price": Decimal("2.25")},
    ]
    with decimal.localcontext(prec=1, traps=[decimal.Inexact, decimal.FloatOperation]):
        step = module.run({"rows": rows}, limits=ptcc.Limits(timeout=120, isolation=isolation))
    assert typed(step.unwrap()) == typed({
        "dear": [2, 3], "cheap": [2], "top": [3, 2], "named": [3, 2, 1], "by-name": [1, 3, 2], "most": 2.25,
        "total": "3.35", "mean": "1.675", "taxed": ["1.210", "2.475"],
        "changed": [{"less": 1.0, "left": 0.9, "size": 1.1}, {"less": 2.15, "left": 0.75, "size": 2.25}],
        "third": "0." + "3" * 34, "rounded": "20.00", "same": 1,
    })  # fmt: skip
    assert module.run({"rows": [{"price": "5"}]}).fail.reason == "type_error"


@pytest.mark.parametrize("isolation", ["inline", "process"])
@pytest.mark.parametrize("kind", [dict, OrderedDict])
def test_format_2_runs_both_versions_of_its_loops(load, kind, isolation):
    module = load((Path(__file__).parent / "fixtures/format_2_loops.py").read_text("utf-8"))
    rows = [kind(id=n, status=["paid", "open"][n % 2], amount=n % 50, note=f"n{n * 7}") for n in range(100)]
    tools = {"stock": ptcc.Tool(lambda sku: sku + 100, effect="read", max_parallel=2)}
    assert module.run({"rows": rows}, tools, Limits(timeout=120, isolation=isolation)).unwrap() == {
        "stock": [101, 102],
        "total": 1200,
        "largest": [{"id": 49}, {"id": 99}],
        "by-status": {"open": 49, "paid": 48},
        "counts": {"open": 50, "paid": 50},
        "rises": 98,
        "labels": ["0/0", "1/7"],
        "repeats": 98,
    }


@pytest.mark.parametrize("kind", [dict, OrderedDict])
def test_format_2_runs_its_loops_in_chunks(load, kind):
    module = load((Path(__file__).parent / "fixtures/format_2_chunks.py").read_text("utf-8"))
    rows = [
        kind(id=n, status=["paid", "open"][n % 2], amount=n % 50, day=f"2024-0{n % 4 + 1}-01")
        for n in range(6000)
    ]
    for n in range(0, 6000, 3):
        rows[n]["note"] = f"n{n % 7}"
    assert module.run({"rows": rows}, limits=Limits(timeout=120)).unwrap() == {
        "counts": {"open": 3000, "paid": 3000},
        "first": 49,
        "notes": 7,
        "statuses": ["paid", "open"],
        "largest": 49,
        "march": 1500,
        "common": ["open", "paid"],
        "rest": 147000,
        "pairs": 2,
    }


def test_a_decimal_constant_is_built_exactly(load, text_of):
    module = load(text_of(";; signature: (n :decimal) -> :decimal\n(* data/n 1.10M)"))
    assert repr(module.run({"n": 2}).unwrap()) == "Decimal('2.20')"


@dataclass
class Shop:
    hours: dict


@pytest.mark.parametrize("isolation", ["inline", "process"])
@pytest.mark.parametrize("fixture", ["format_1_conditions", "format_2"])
def test_every_format_knows_the_nil_and_false_of_numpy_and_pandas(load, fixture, isolation):
    module = load((Path(__file__).parent / f"fixtures/{fixture}.py").read_text("utf-8"))
    row = {"paid": np.False_, "at": pd.NaT, "total": pd.NA, "flags": [np.False_, np.True_]}
    context = {"rows": [{"paid": True, "at": 1, "total": 2}, row], "shop": Shop({"open": np.False_})}
    row["flags"] += [row["paid"]] * 1000
    context["rows"][0]["self"] = context["rows"]
    tools = {"more": lambda: {"rows": (each for each in [row])}}
    value = module.run(context, tools, Limits(timeout=120, isolation=isolation)).unwrap()
    assert value == {
        "paid": 1,
        "unpaid": 2,
        "undated": 2,
        "totals": [2, 0, 0],
        "flags": [1, 1],
        "is-open": "no",
    }
    assert row["paid"] is np.False_


WARNS = """;; signature: (rows [:map], flag :bool?) -> :any
(when data/flag (inc "a"))
[(sum-by :totl (filter :vip data/rows)) (filter #(= :paid (:status %)) data/rows)]
"""


def test_a_module_gives_the_warnings_that_its_program_would(load, text_of):
    context = {"rows": [{"total": 1, "status": "paid", "vip": True}, {"total": 2, "status": "open"}]}
    wanted = ptcc.run(WARNS, context).warnings
    assert [found.code for found in wanted] == ["type_mismatch", "unknown_field", "constant_comparison"]
    assert load(text_of(WARNS)).run(context).warnings == wanted
    stored = load((Path(__file__).parent / "fixtures/format_2_warnings.py").read_text("utf-8"))
    assert [found.code for found in stored.run(context).warnings] == [found.code for found in wanted]


def test_a_newer_format_says_so_before_it_imports_anything_else(load):
    newer = FORMAT_1.replace("require_format(1)\n", f"require_format({built.FORMAT + 1})\nimport absent\n")
    with pytest.raises(
        ImportError, match=f"built by a newer ptcc, in format {built.FORMAT + 1}.*upgrade ptcc"
    ):
        load(newer)


def test_a_builtin_of_a_later_release_is_named(load):
    with pytest.raises(ImportError, match=r"builtin `new-println`.*upgrade ptcc"):
        load(FORMAT_1.replace('builtin("println")', 'builtin("new-println")'))


def test_the_frozen_names():
    assert built.__all__ == ["Limits", "Program", "Step", "date", "prelude", "require_format"]
