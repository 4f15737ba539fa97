"""Reading CSV text."""

import pytest

import ptcc
from support import check_failure, check_value

TEXT = '\ufeffuser_id,note\r\n1,"a, ""b""\r\nc"\r\n\r\n2\r\n'
NOTE = 'a, "b"\r\nc'


@pytest.mark.parametrize(
    "source",
    [
        "(clojure.data.csv/read-csv data/text)",
        "(require '[clojure.data.csv :as c]) (c/read-csv (java.io.StringReader. data/text))",
        "(ns report (:require [clojure-csv.core :refer [parse-csv]])) (parse-csv data/text)",
        "(csv/parse data/text {:header false})",
    ],
)
def test_rows(source):
    check_value(source, [["user_id", "note"], ["1", NOTE], [""], ["2"]], context={"text": TEXT})


@pytest.mark.parametrize("source", ["(csv/read-maps data/text)", "(csv/read-csv data/text :headers true)"])
def test_maps(source):
    expected = [{"user_id": "1", "note": NOTE}, {"user_id": "2", "note": None}]
    check_value(source, expected, context={"text": TEXT})
    check_value(f"(map :user-id {source})", ["1", "2"], context={"text": TEXT})


def test_options():
    check_value('(csv/read-csv "a;\'b;c\'" :separator \\; :quote "\'")', [["a", "b;c"]])
    check_value(
        '(csv/read-maps "A\\tB\\n1\\t2" {:delimiter \\tab :key-fn str/lower-case})', [{"a": "1", "b": "2"}]
    )
    check_value('[(csv/read-csv "") (csv/read-maps "") (csv/read-maps "a,b")]', [[], [], []])


@pytest.mark.parametrize(
    ("source", "reason", "mentions"),
    [
        ('(csv/read-csv "a\\n\\"b,c\\nd")', "runtime_error", "row at line 2"),
        ('(csv/read-maps "a,b\\n1,2\\n1,2,3")', "runtime_error", "line 3 has 3 fields"),
        ('(csv/read-maps "a,a\\n1,2")', "runtime_error", "twice"),
        ('(csv/read-csv "a" :seperator ";")', "type_error", "did you mean `separator`"),
        ('(csv/read-csv "a" :separator "||")', "type_error", "characters"),
        ('(csv/read-csv "a" :header [:x])', "type_error", "zipmap"),
    ],
)
def test_bad_input_names_its_cause(source, reason, mentions):
    check_failure(source, reason, mentions)


@pytest.mark.parametrize(
    "text",
    ["," * 500_000, "a\n" * 250_000, ",".join(map(str, range(999))) + "\n1" * 9999],
    ids=["wide", "long", "short rows"],
)
def test_reading_is_metered(text):
    limits = ptcc.Limits(max_memory=2**22, timeout=60)
    step = ptcc.run("(count (csv/read-maps data/text))", {"text": text}, limits=limits)
    assert step.fail.reason == "memory_exceeded"
