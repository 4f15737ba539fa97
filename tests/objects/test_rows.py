"""Rows from databases, named tuples, data frames and arrays."""

import pickle
import sqlite3
from array import array
from collections import ChainMap
from datetime import datetime
from enum import Enum
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy as sa

import ptcc

ROWS = [{"user_id": "a", "total": 2}, {"user_id": "b", "total": None}, {"user_id": "c", "total": 3}]
QUERY = "select 'a' as user_id, 2 as total union all select 'b', null union all select 'c', 3"


class Order(NamedTuple):
    user_id: str
    total: int | None


def sqlite(factory=None):
    connection = sqlite3.connect(":memory:")
    connection.row_factory = factory
    return connection.execute(QUERY)


def alchemy():
    return sa.create_engine("sqlite://").connect().execute(sa.text(QUERY))


def frame():
    return pd.DataFrame(ROWS).astype({"total": "Int64"})


SOURCES = {
    "named tuples": lambda: [Order(**row) for row in ROWS],
    "mappings": lambda: [MappingProxyType(ROWS[0]), ChainMap(ROWS[1]), ROWS[2]],
    "sqlite rows": lambda: sqlite(sqlite3.Row).fetchall(),
    "sqlite cursor": sqlite,
    "sqlite cursor of rows": lambda: sqlite(sqlite3.Row),
    "sqlalchemy rows": lambda: alchemy().all(),
    "sqlalchemy result": alchemy,
    "sqlalchemy mappings": lambda: alchemy().mappings(),
    "pandas": frame,
    "pandas with NaN": lambda: pd.DataFrame(ROWS),
    "pandas with an index": lambda: frame().set_index("user_id"),
    "pandas itertuples": lambda: frame().itertuples(index=False),
    "pandas iterrows": lambda: (row for _, row in frame().iterrows()),
    "polars": lambda: pl.DataFrame(ROWS),
    "arrow": lambda: pa.Table.from_pylist(ROWS),
    "arrow reader": lambda: pa.Table.from_pylist(ROWS).to_reader(),
    "structured array": lambda: np.array(
        [tuple(r.values()) for r in ROWS], [("user_id", "U1"), ("total", "O")]
    ),
    "generator": lambda: (row for row in ROWS),
    "map": lambda: map(dict, ROWS),
    "dict values": lambda: dict(enumerate(ROWS)).values(),
}
READS = """[(sum-by :total rows) (count rows) (map :user-id (filter :total rows)) (:user_id (last rows))
            (for [{:keys [total]} rows] (nil? total)) (get-in rows [0 "total"]) (keys (first rows))
            (contains? (first rows) :total) (select-keys (first rows) [:total]) (assoc (first rows) :n 1)
            (merge (first rows) (last rows)) (dissoc (first rows) :total) (update (first rows) :total inc)]"""


@pytest.mark.parametrize("source", SOURCES)
def test_rows_are_read_as_plain_ones_are(value, source):
    make, expected = SOURCES[source], ptcc.run(f"(let [rows data/rows] {READS})", {"rows": ROWS}).unwrap()
    assert value(f"(let [rows data/rows] {READS})", {"rows": make()}) == expected
    assert value(f"(let [rows (tool/rows)] {READS})", tools={"rows": make}) == expected
    assert value(f"(let [rows (:page (tool/f))] {READS})", tools={"f": lambda: {"page": make()}}) == expected
    signature = "(rows [{user_id :string, total :float?}]) -> [{total :float?}]"
    assert value("data/rows", {"rows": make()}, signature=signature) == ROWS


@pytest.mark.parametrize("source", SOURCES)
def test_a_tool_that_declares_data_gets_data(value, source):
    def save(rows: list[dict]):
        assert {type(rows), *map(type, rows)} == {list, dict}
        return rows

    assert value("(tool/save {:rows data/rows})", {"rows": SOURCES[source]()}, tools={"save": save}) == ROWS


def test_a_named_tuple_is_still_a_vector(value):
    source = "(def order data/order) (let [[id total] order] [id total (get order 1) (vector? order) order])"
    assert value(source, {"order": Order("a", 2)}) == ["a", 2, 2, True, ["a", 2]]


def test_a_named_tuple_keeps_its_names_as_a_key(value):
    context = {"orders": [Order("a", 2), Order("a", 2), Order("b", 3)], "paid": {Order("b", 3)}}
    source = """(def seen (set data/orders))
                [(sum-by :total seen) (map :total data/paid) (contains? seen ["a" 2])
                 (frequencies data/orders)]"""
    assert value(source, context) == [5, [3], True, {("a", 2): 2, ("b", 3): 1}]


def test_rows_in_memory_keep_their_names(run):
    context = {"a": Order("a", 2), "b": sqlite(sqlite3.Row).fetchone(), "c": sqlite()}
    memory = run("(def rows [data/a data/b (first data/c)])", context).memory
    for kept in (memory, pickle.loads(pickle.dumps(memory))):
        assert run("(sum-by :total rows)", memory=kept).unwrap() == 6


def test_no_column_of_a_join_is_lost(value):
    (connection := sqlite3.connect(":memory:")).row_factory = sqlite3.Row
    row = connection.execute("select 1 as id, 2 as id, 3 as id_1").fetchone()
    assert value("data/row", {"row": row}) == {"id": 1, "id_2": 2, "id_1": 3}


SEQUENCES = [
    (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
    (np.array([True, False]), [True, False]),
    (np.array([], dtype=float), []),
    (np.array(["2024-03-09T10:00", "NaT"], "datetime64[ns]"), [datetime(2024, 3, 9, 10), None]),
    (np.ma.array([1, 2], mask=[False, True]), [1, None]),
    (np.arange(40_000), list(range(40_000))),
    (pd.Series([1.5, np.nan], index=[7, 3]), [1.5, None]),
    (pd.Series(pd.to_datetime(["2024-03-09", None])), [datetime(2024, 3, 9), None]),
    (pd.Series(["a", None], dtype="category"), ["a", None]),
    (pd.Series(["a", "b", "a"]).unique(), ["a", "b"]),
    (
        pd.DataFrame({"a": [1, 2], "b": [3, 4], "n": [5, 6]}).groupby(["a", "b"]).sum()[:1],
        [{"a": 1, "b": 3, "n": 5}],
    ),
    (pd.DataFrame(ROWS).columns, ["user_id", "total"]),
    (pl.Series([1, None]), [1, None]),
    (pa.chunked_array([[1], [None]]), [1, None]),
    (array("i", [1, 2]), [1, 2]),
    ({"a": 1}.items(), [["a", 1]]),
]


def test_arrays_and_columns_are_sequences(value):
    for given, items in SEQUENCES:
        assert value("(map identity data/xs)", {"xs": given}, limits=ptcc.Limits(timeout=120)) == items
        assert value("(count data/xs)", {"xs": given}) == len(items)


def test_a_series_is_also_read_by_its_labels(value):
    sales = pd.DataFrame({"shop": [7, 7, 0], "open": [True, True, False], "n": [1, 2, 4]})
    context = {name: sales.groupby(name)["n"].sum() for name in ("shop", "open")}
    source = "[(get data/shop 7) (get data/shop 1) (sum data/shop) (keys data/shop) (get data/open true)]"
    assert value(source, context) == [3, None, 7, [0, 7], 3]


@pytest.mark.parametrize("source", ["pandas", "polars", "arrow", "structured array", "dict values"])
def test_a_table_that_is_passed_along_arrives_as_itself(value, source):
    table = SOURCES[source]()
    tools = {"get": lambda: table, "same": ptcc.Tool(lambda x: x is table, cache=True)}
    source = "[(count data/t) (tool/same {:x data/t}) (tool/same {:x (tool/get)})]"
    assert value(source, {"t": table}, tools=tools) == [3, True, True]
    assert value("{:table data/t}", {"t": table})["table"] is table


def test_a_row_reaches_a_tool_as_itself_and_the_caller_as_a_map(value):
    row = alchemy().first()
    assert value("[(tool/f {:x data/row}) data/row]", {"row": row}, tools={"f": lambda x: x is row}) == [
        True,
        ROWS[0],
    ]


def test_a_frame_that_a_tool_changes_is_read_again(value):
    table = pd.DataFrame({"n": [1]})

    def doubled():
        table["n"] *= 2
        return {"table": table}

    assert value("(for [_ (range 2)] (sum-by :n (:table (tool/f))))", tools={"f": doubled}) == [2, 4]


def test_a_huge_array_meets_the_limits():
    huge = np.broadcast_to(np.int8(1), (10**6, 10**6))
    step = ptcc.run("(count data/xs)", {"xs": huge}, limits=ptcc.Limits(timeout=60, max_memory=2**22))
    assert step.fail.reason == "memory_exceeded"


def test_flatten_says_that_it_takes_named_rows_apart(run, value):
    step = run("(sum-by :total (flatten data/pages))", {"pages": [[Order("a", 2)], [Order("b", 3)]]})
    assert [each.code for each in step.warnings] == ["fields_lost"]
    assert value("(flatten data/ids)", {"ids": sqlite().connection.execute("select 1 as id")}) == [1]


@pytest.mark.parametrize("walk", ["clojure.walk/keywordize-keys", "postwalk identity", "prewalk identity"])
def test_a_walk_keeps_the_names_of_a_row(value, walk):
    source = f"(let [rows ({walk} data/rows)] [(sum-by :total rows) rows])"
    assert value(source, {"rows": [Order("a", 2)]}) == [2, [["a", 2]]]


def test_a_map_keyed_by_an_enum_has_its_values_for_fields(value):
    assert value("(:paid data/counts)", {"counts": {Enum("Status", {"PAID": "paid"}).PAID: 2}}) == 2
