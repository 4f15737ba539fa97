"""Modules that earlier releases built. Once its format is released, a fixture is never built again."""

from pathlib import Path

import pytest

from ptc_runtime import built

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
