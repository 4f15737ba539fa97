"""The single values that services hand over, at the top of an input, inside plain rows, and from tools."""

import enum
import ipaddress
import itertools
import random
import uuid
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pydantic

import ptcc
from ptc_runtime.registry import REGISTRY, Builtin
from support import typed


class Answer(enum.Enum):
    NO = False
    UNKNOWN = None
    OTHER = "other"


READ_AS = [
    (np.False_, False),
    (np.True_, True),
    (np.int64(3), 3),
    (np.uint8(0), 0),
    (np.float32(1.5), 1.5),
    (np.longdouble(2.5), 2.5),
    (np.str_("a"), "a"),
    (np.datetime64("2024-03-09"), date(2024, 3, 9)),
    (np.datetime64("2024-03-09T10:00:00.000001000"), datetime(2024, 3, 9, 10, 0, 0, 1)),
    (np.datetime64("NaT", "ns"), None),
    (np.timedelta64(5_000_000_000, "ns"), timedelta(seconds=5)),
    (np.ma.masked, None),
    (np.array(False), False),
    (pd.NA, None),
    (pd.NaT, None),
    (pd.Timestamp("2024-03-09T10:00Z"), datetime(2024, 3, 9, 10, tzinfo=UTC)),
    (pd.Timedelta(days=-2, hours=1), timedelta(days=-2, hours=1)),
    (pa.scalar(None, pa.int64()), None),
    (pa.scalar(False), False),
    (pa.scalar({"a": [1]}), {"a": [1]}),
    (Answer.NO, False),
    (Answer.UNKNOWN, None),
    (Answer.OTHER, "other"),
    (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    (pydantic.HttpUrl("https://example.com/a"), "https://example.com/a"),
    (pydantic.RootModel[bool](False), False),
]
LEAVE_AS_THEMSELVES = [
    (Fraction(3, 4), 0.75),
    (Fraction(4, 2), 2),
    (PurePosixPath("a/b.txt"), "a/b.txt"),
    (ipaddress.ip_address("10.0.0.1"), "10.0.0.1"),
    (ipaddress.ip_network("10.0.0.0/8"), "10.0.0.0/8"),
    (pd.Period("2024-03"), "2024-03"),
]
PROBE = """(let [probe (fn [x] [(if x 1 0) (nil? x) (false? x) (= x data/plain) (pr-str x) (type x)
                                (if (and x 1) 1 0) (count (keep identity [x]))])]
             [(probe data/top) (first (for [row data/rows] (probe (:x row)))) (probe (:x (tool/row)))])"""


def test_each_acts_as_its_python_value(run):
    def probe(given, plain):
        context = {"top": given, "rows": [{"x": given}], "plain": plain}
        step = run(PROBE, context, tools={"row": lambda: {"x": given}})
        return step.unwrap(), step.warnings

    for given, plain in READ_AS + LEAVE_AS_THEMSELVES:
        assert probe(given, plain) == probe(plain, plain), given


def test_what_each_leaves_as(value):
    given, plain = map(list, zip(*READ_AS))
    assert typed(value("data/xs", {"xs": given})) == typed(plain)
    for given, _ in LEAVE_AS_THEMSELVES:
        assert value("(tool/same {:x data/x})", {"x": given}, tools={"same": lambda x: x}) is given


def test_one_missing_value_among_many_plain_rows(value):
    rows = [{"paid": True, "total": 2} for _ in range(3000)]
    rows[1234] = {"paid": np.False_, "total": pd.NA}
    source = """[(count (filter :paid data/rows)) (sum-by :total data/rows) (avg-by :total data/rows)
                 (:total (min-by :total data/rows)) (reduce + (map #(or (:total %) 0) data/rows))
                 (reduce (fn [m r] (update m :n (fnil + 0 0) (:total r))) {} data/rows)]"""
    assert value(source, {"rows": rows}) == [2999, 5998, 2.0, 2, 5998, {"n": 5998}]
    assert rows[1234]["total"] is pd.NA


def test_a_signature_reads_them_too(run):
    signature = "(rows [{ok :bool, n :int?, at :datetime}]) -> [:int?]"
    row = {"ok": np.False_, "n": pd.NA, "at": pd.Timestamp("2024-03-09")}
    assert run("(map :n data/rows)", {"rows": [row]}, signature=signature).unwrap() == [None]
    fail = run("(map :n data/rows)", {"rows": [row | {"at": pd.NaT}]}, signature=signature).fail
    assert "rows[0].at: expected :datetime, got nil" in fail.message


def _as_libraries_have_it(plain):
    if type(plain) is list:
        return list(map(_as_libraries_have_it, plain))
    if type(plain) is dict:
        return {key: _as_libraries_have_it(item) for key, item in plain.items()}
    return pd.NA if plain is None else {bool: np.bool_, int: np.int64}.get(type(plain), str)(plain)


def test_no_pure_builtin_tells_them_from_pythons_own():
    values = [None, False, True, 1, "a", [None, False, 2], [None, 3], {"a": None}, [{"a": None}, {"a": 1}]]
    chance = random.Random(1)
    calls = {1: ["{0}"], 2: ["{0} {1}", "identity {0}", ":a {0}"], 3: ["{0} {1} {2}", "{0} :a {1}"]}
    for name, builtin in REGISTRY.items():
        if type(builtin) is not Builtin or name != builtin.name or name[0] == "#" or not builtin.pure:
            continue
        for count in filter(lambda count: builtin.arities >> count & 1, calls):
            for written in calls[count]:
                arguments = written.format(*(f"(nth data/xs {n})" for n in range(3)))
                try:
                    program = ptcc.compile(f"(let [r ({name} {arguments})] (if (seq? r) (take 5 r) r))")
                except ptcc.CompileError:
                    continue
                choices = list(itertools.product(values, repeat=written.count("{")))
                for xs in map(list, chance.sample(choices, min(len(choices), 9))):
                    if (expected := program.run({"xs": xs})).ok:
                        step = program.run({"xs": _as_libraries_have_it(xs)})
                        assert repr(step) == repr(expected), (name, written, xs)
