import json

import pytest

ROWS = '[{:a "李" :n 1.5} {:n 20 :z [:x]}]'


@pytest.mark.parametrize(
    ("format", "source", "expected"),
    [
        ("json", ROWS, '[{"a": "李", "n": 1.5}, {"n": 20, "z": ["x"]}]\n'),
        ("jsonl", ROWS, '{"a": "李", "n": 1.5}\n{"n": 20, "z": ["x"]}\n'),
        ("jsonl", "{:a 1}", '{"a": 1}\n'),
        ("jsonl", "[]", ""),
        ("csv", ROWS, 'a,n,z\n李,1.5,\n,20,"[""x""]"\n'),
        ("csv", "{:a true :b nil}", "a,b\ntrue,\n"),
        ("csv", "[{:a 1 :b 2} nil]", "a,b\n1,2\n,\n"),
        ("csv", "[[1 2] [3]]", "1,2\n3,\n"),
        ("csv", "[1 {:a 2}]", 'value\n1\n"{""a"": 2}"\n'),
        ("csv", r'["a\rb" "a\nb" "a,b"]', 'value\n"a\rb"\n"a\nb"\n"a,b"\n'),
        ("csv", "[]", ""),
        ("csv", r'{"=h" -1}', "'=h\n-1\n"),
        ("csv", r'[["=A1" "+1" "-x" "@a" " =1" "\tx" "a=b" -2.5]]', "'=A1,'+1,'-x,'@a,' =1,'\tx,a=b,-2.5\n"),
        ("table", ROWS, 'a     n  z\n--  ---  -----\n李  1.5\n     20  ["x"]\n'),
        ("table", r'["a\nb\u001b"]', "value\n--------\na\\nb\\x1b\n"),
        ("table", "[]", ""),
        ("lisp", '{:a #{:x} "b" [nil 1.0]}', '{:a #{:x} "b" [nil 1.0]}\n'),
        ("lisp", "nil", "nil\n"),
        ("lisp", "[(take 2 (iterate inc 1)) (eduction (map inc) [1])]", "[[1 2] [2]]\n"),
    ],
)
def test_formats(ptcc, format, source, expected):
    assert ptcc("run", "-e", source, "--format", format) == (0, expected, "")


@pytest.mark.parametrize("format", ["jsonl", "csv", "table"])
def test_nothing_is_written_if_an_entry_would_be_lost(ptcc, format):
    status, out, err = ptcc("run", "-e", '[{:a 1} {1 :x "1" :y}]', "--format", format)
    assert (status, out) == (1, "")
    assert "two keys" in err


def test_csv_reads_back(ptcc):
    rows = [
        {"id": "007", "note": 'a "b",\nc', "n": 1e-7, "ok": True},
        {"id": "1", "note": None, "n": -2.0, "ok": False},
    ]
    written = ptcc("run", "-e", "data/t", "--data", "t=-", "--format", "csv", stdin=json.dumps(rows)).out
    assert ptcc("run", "-e", "data/t", "--data", "t=-", stdin=written) == (0, json.dumps(rows) + "\n", "")
