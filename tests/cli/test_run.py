import json
import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_program_comes_from_a_file_an_expression_or_standard_input(ptcc):
    assert ptcc("run", "größe.lisp", files={"größe.lisp": "(+ 1 2)"}) == (0, "3\n", "")
    assert ptcc("run", "-e", "(+ 1 2)", "--no-optimize") == (0, "3\n", "")
    assert ptcc("run", "-", stdin="(+ 1 2)") == (0, "3\n", "")
    assert ptcc("run", "-e", "-1") == (0, "-1\n", "")


def test_prints_go_to_standard_error(ptcc):
    assert ptcc("run", "-e", '(println "hi") {:a "é"}') == (0, '{"a": "é"}\n', "hi\n")


def test_prints_stay_out_of_the_result_when_standard_error_is_closed(ptcc, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.stderr", None)
        assert ptcc("run", "-e", "(println 1) 2").out == "2\n"


def test_a_failure_follows_the_prints_and_names_its_place(ptcc):
    status, out, err = ptcc("run", "p.lisp", files={"p.lisp": '(println "so far")\n  (inc data/x)'})
    assert (status, out) == (1, "")
    assert err.startswith("so far\np.lisp:2:8: warning[missing_input]")
    assert "\np.lisp:2:3: error[type_error]" in err
    assert "      (inc data/x)\n      ^" in err


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('{[1 "a"] 1, 2 2, nil 3, 1.5 4, false 5}', {'[1, "a"]': 1, "2": 2, "null": 3, "1.5": 4, "false": 5}),
        ("[##NaN ##Inf ##-Inf {##Inf 1}]", ["NaN", "Infinity", "-Infinity", {"Infinity": 1}]),
        (
            '{(LocalDate/parse "2025-03-01") #inst "2025-03-01T10:00:00Z"}',
            {"2025-03-01": "2025-03-01T10:00:00Z"},
        ),
        ('(map Duration/parse ["PT10S" "PT0S" "-PT1.5S"])', ["PT10S", "PT0S", "PT-1.5S"]),
        ("[#{2 1} :a 'b inc]", [[1, 2], "a", "b", "#fn[inc]"]),
    ],
)
def test_every_result_is_valid_json(ptcc, source, expected):
    assert strict_json(ptcc("run", "-e", source).out) == expected


def test_huge_integers_and_lone_surrogates_pass_through(ptcc):
    content = f'[{"9" * 5000}, "\\ud800"]\n'
    assert ptcc("run", "-e", "data/x", "--data", "x=-", stdin=content) == (0, content, "")


def test_the_deepest_result_can_be_written(ptcc):
    assert (
        ptcc("run", "-e", "(reduce (fn [v _] [v]) 1 (range 480))").out == "[" * 480 + "1" + "]" * 480 + "\n"
    )


def test_keys_that_json_would_merge_are_refused(ptcc):
    status, out, err = ptcc("run", "-e", '{1 :a "1" :b}')
    assert (status, out) == (1, "")
    assert 'both "1" in JSON' in err


def test_a_limit_is_set_and_named_by_its_flag(ptcc):
    status, _, err = ptcc("run", "-e", '(println "0123456789")', "--max-output", "5")
    assert status == 1
    assert "output_limit_exceeded" in err
    assert err.endswith("raise --max-output\n")


@pytest.mark.parametrize(
    ("arguments", "mentions"),
    [
        ("run", "give one program"),
        ("run p.lisp -e 1", "give one program"),
        ("run missing.lisp", "cannot read missing.lisp"),
        ("run .", "cannot read ."),
        ("run --bogus p.lisp", "--bogus"),
        ("run p.lisp --bogus", "--bogus"),
        ("run -e 1 --timeout soon", "--timeout"),
        ("run -e 1 --max-memory 0", "--max-memory must be above zero"),
        ("run -e 1 --data orders.json", "NAME=FILE"),
        ("run -e 1 --data a-b=x.json --data a_b=y.json", "twice"),
        ("run - --data a=-", "only once"),
        ("launch", "launch"),
    ],
)
def test_misuse_gets_one_line(ptcc, arguments, mentions):
    assert ptcc(*arguments.split()).is_misuse(mentions)


def test_what_tools_print_stays_out_of_the_result(ptcc):
    shop = "print('loading')\nTOOLS = {'double': lambda n: print('called') or 2 * n}"
    outcome = ptcc("run", "-e", "(tool/double {:n 4})", "--tools", "shop:TOOLS", files={"shop.py": shop})
    assert outcome == (0, "8\n", "loading\ncalled\n")


@pytest.mark.parametrize(
    ("reference", "shop", "mentions"),
    [
        ("shop", "", "module:attribute"),
        ("absent.inner:TOOLS", "", "no module `absent.inner`"),
        ("shop:TOOLS", "", "has no `TOOLS`"),
        ("shop:TOOLS", "TOOLS = [len]", "must map names to functions"),
        ("shop:TOOLS", "import absent", "importing `shop` raised ModuleNotFoundError"),
    ],
)
def test_tools_that_cannot_be_loaded(ptcc, reference, shop, mentions):
    assert ptcc("run", "-e", "1", "--tools", reference, files={"shop.py": shop}).is_misuse(mentions)


def test_the_examples(ptcc):
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    report = strict_json(ptcc("run", "report.lisp", "--data", "orders=orders.json").out)
    assert report["revenue"] == 1048.75
    assert report["top"][0] == {"customer": "Cedar Labs", "orders": 2, "total": 515.0}
    reminded = ptcc("run", "reminders.lisp", "--data", "orders=orders.json", "--tools", "shop:TOOLS")
    assert reminded == (0, '["dogwood@example.com"]\n', "reminded Dogwood Bikes\n")
    assert ptcc("check", "--strict", "report.lisp", "reminders.lisp") == (0, "", "")
