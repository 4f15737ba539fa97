import json

import pytest

ROWS = [{"name": "Zoë\u2028", "n": 1}, {"name": "李", "n": 2}]
AS_JSON = json.dumps(ROWS, ensure_ascii=False, indent=1)
AS_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def read(ptcc, name, content):
    files = {} if name == "-" else {name: content}
    return ptcc("run", "-e", "data/rows", "--data", f"rows={name}", files=files, stdin=content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_any_system_saves_them(ptcc, encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    files = {
        "p.lisp": saved('; é\n["a\nß" data/a data/b]'),
        "ä.json": saved(AS_JSON),
        "b.jsonl": saved(AS_LINES),
    }
    outcome = ptcc("run", "p.lisp", "--data", "a=ä.json", "--data", "b=b.jsonl", files=files)
    assert json.loads(outcome.out) == ["a\nß", ROWS, ROWS]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("-", AS_JSON, ROWS),
        ("-", AS_LINES, ROWS),
        ("-", '{"a": 1}\n', {"a": 1}),
        ("a=b.JSON", AS_JSON, ROWS),
        ("one.ndjson", '{"a": 1}\n', [{"a": 1}]),
        ("none.jsonl", "", []),
        ("joined.jsonl", f"\ufeff{AS_LINES}\n \n\ufeff{AS_LINES}", ROWS * 2),
    ],
)
def test_the_suffix_says_what_a_file_holds(ptcc, name, content, expected):
    assert json.loads(read(ptcc, name, content).out) == expected


@pytest.mark.parametrize(
    ("name", "content", "mentions"),
    [
        ("a.yaml", "1", "unknown suffix .yaml: say what it holds with --data-format"),
        ("a.json", " \n", "a.json is empty"),
        ("a.json", '[\n"Иван"]'.encode("cp1251"), "line 2, is not UTF-8 text (byte 0xC8)"),
        ("a.json", "[1,\n2,\n]", "a comma stands before a closing bracket"),
        ("a.json", '{"a": 1, }', "a comma stands before a closing bracket"),
        ("a.json", "[1,", "it ends too early"),
        ("a.json", '["a', "no closing quote"),
        ("a.json", "[\n // one\n 1]", "line 2, column 2, is not JSON: JSON has no comments"),
        ("a.json", "{'a': 1}", "double quotes"),
        ("a.json", "[True]", 'did not expect "True]"'),
        ("a.json", AS_LINES, "give --data a .jsonl file"),
        ("a.json", '{"a": 1, "a": 2}', 'the key "a" twice'),
        pytest.param("a.json", "[" * 500_000, "nested too deeply", id="deep"),
        ("a.json", "```json\n1\n```", "Markdown fence"),
        ("a.jsonl", AS_JSON, "as only a .json file's can"),
        ("a.jsonl", "1\n\n[2", "line 3, column 3, is not JSON Lines"),
    ],
)
def test_what_cannot_be_read_is_named(ptcc, name, content, mentions):
    assert read(ptcc, name, content).is_misuse(mentions)


def test_data_takes_the_place_of_an_input_in_the_context(ptcc):
    files = {"c.json": '{"a": 1, "b-c": 2}', "b.json": "30"}
    outcome = ptcc(
        "run", "-e", "(+ data/a data/b-c)", "--context", "c.json", "--data", "b_c=b.json", files=files
    )
    assert outcome == (0, "31\n", "")


def test_a_context_must_be_an_object(ptcc):
    assert ptcc("run", "-e", "1", "--context", "-", stdin="[1]").is_misuse("--data NAME=-")
