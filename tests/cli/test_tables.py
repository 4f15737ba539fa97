"""CSV and TSV as people save them. In a case, options follow the content."""

import json
import shlex
from pathlib import Path

import pytest

CLEAN = 'name,zip,price\nZoë,01234,1250.5\n"Doe, J",90210,\nÉva,10001,-7.25\n'
ROWS = [
    {"name": "Zoë", "zip": "01234", "price": 1250.5},
    {"name": "Doe, J", "zip": "90210", "price": None},
    {"name": "Éva", "zip": "10001", "price": -7.25},
]
EUROPEAN = "name;zip;price\nZoë;01234;1.250,5\nDoe, J;90210;\nÉva;10001;-7,25\n"
TABS = "name\tzip\tprice\nZoë\t01234\t1250.5\nDoe, J\t90210\t\nÉva\t10001\t-7.25\n"


@pytest.fixture
def read(ptcc):
    def reading(content, options="", name="t.csv", declared=None):
        source = (f";; signature: (t {declared}) -> :any\n" if declared else "") + "data/t"
        files = {} if name == "-" else {name: content}
        return ptcc(
            "run", "-e", source, "--data", f"t={name}", *shlex.split(options), files=files, stdin=content
        )

    return reading


def gives(outcome, expected, warning=None):
    """Compares JSON, in which 1, 1.0 and true differ."""
    assert outcome.out == json.dumps(expected, ensure_ascii=False) + "\n", outcome.err
    assert warning in outcome.err if warning else not outcome.err, outcome.err
    return True


SAME_AS_CLEAN = {
    "clean": (CLEAN, ""),
    "byte-order mark": (CLEAN.encode("utf-8-sig"), ""),
    "byte-order mark over the option": (CLEAN.encode("utf-16"), "--encoding cp1252"),
    "Excel's Unicode text": (TABS.replace("\n", "\r\n").encode("utf-16"), ""),
    "another encoding": (CLEAN.encode("mac-roman"), "--encoding macroman"),
    "old Mac lines": (CLEAN.replace("\n", "\r"), ""),
    "doubled line ends": (CLEAN.replace("\n", "\r\r\n"), ""),
    "semicolons": (EUROPEAN, ""),
    "bars": (TABS.replace("\t", "|"), ""),
    "another delimiter": (TABS.replace("\t", "="), "--delimiter ="),
    "sep line": ("sep=:\n" + TABS.replace("\t", ":"), ""),
    "blank rows": ("\n" + CLEAN.replace("\nÉ", "\n  \n,,\nÉ") + ",,\n\n", ""),
    "padding": (TABS.replace("\t", " ; "), ""),
    "space before a quote": (CLEAN.replace("\n", "\n "), ""),
    "empty last column": (CLEAN.replace("\n", ",\n"), ""),
    "delimiter after each row": (CLEAN.replace("\n", ",\n").replace("price,", "price"), ""),
    "title": ("Prices,,\n\n" + CLEAN, "--header-row 3"),
    "units": (CLEAN.replace("price\n", "price\n,,EUR\n"), "--skip-line 2"),
    "totals": (CLEAN + "Total,,1243.25\n", "--footer-rows 1"),
    "short row": (CLEAN.replace("90210,", "90210"), "--short-rows pad"),
    "a word for nil": (CLEAN.replace("90210,", "90210,-"), "--nil n/a --nil -"),
}


@pytest.mark.parametrize("case", SAME_AS_CLEAN)
def test_a_file_gives_what_the_clean_one_does(read, case):
    assert gives(read(*SAME_AS_CLEAN[case]), ROWS)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (EUROPEAN.encode("cp1252"), 'Windows-1252, which gives "Zoë;01234'),
        ("Prices, March\n\n" + CLEAN, "--header-row 3"),
        ("Prices;;\n" + EUROPEAN, "--header-row 2"),
        ("Report\nBy,Ada\nOn,2025-03-01\n\n" + CLEAN, "--header-row 5"),
        (CLEAN.replace("Éva", "\ufeffname,zip,price\nÉva"), "line 4, repeats the header"),
    ],
)
def test_an_assumption_is_stated(read, content, warning):
    assert gives(read(content), ROWS, warning)


@pytest.mark.parametrize(
    ("content", "options", "expected", "warning"),
    [
        ('a,b\r\n"x\r\n""y""",1', "", [{"a": 'x\r\n"y"', "b": 1}], None),
        (
            '" a ",b ,c\n" ""x"" ", y ," 1 "\n  " ",z\t," "',
            "",
            [{" a ": ' "x" ', "b": "y", "c": 1}, {" a ": " ", "b": "z", "c": None}],
            None,
        ),
        ('a,b\n"1\n2",x\n', "", [{"a": "1\n2", "b": "x"}], None),
        ('a;b, c;d\n1;"x";"-1,50"\n', "", [{"a": 1, "b, c": "x", "d": -1.5}], None),
        ('a\tb\n"Big" Al\t5"\n', "", [{"a": '"Big" Al', "b": '5"'}], None),
        ("a,b\n", "", [], None),
        ("a\nx;y\nz\nw\n", "", [{"a": "x;y"}, {"a": "z"}, {"a": "w"}], None),
        ("1,x\n2,y\n", "--header-row 0 --text-column 1", [["1", "x"], ["2", "y"]], None),
        ("a,2024,2025\nx,1,2\n", "", [{"a": "x", "2024": 1, "2025": 2}], None),
        ("a,n\nBP,1\nTotal,2\n", "--footer-rows 0", [{"a": "BP", "n": 1}, {"a": "Total", "n": 2}], None),
        ("a,n\nx,1\nSum,1\nend,\n", "--footer-rows 1", [{"a": "x", "n": 1}, {"a": "Sum", "n": 1}], "totals"),
        ('a,b\n"1,2",0.5\n', "", [{"a": "1,2", "b": 0.5}], "all of the column is text"),
        ("a;b\n1.234;0,5\n", "", [{"a": 1234, "b": 0.5}], None),
        ('a,b\n"1,234",0.5\n', "", [{"a": 1234, "b": 0.5}], None),
        ("a,b\n1.234,x\n", "", [{"a": 1.234, "b": "x"}], None),
        (",a\n0,x\n", "", [{"index": 0, "a": "x"}], "no name for the first column"),
        ("Title\n\na\nx\n", "", [{"Title": "a"}, {"Title": "x"}], 'line 3 ("a") could be'),
        pytest.param(f"a,b\n{'x' * 200_000},1", "", [{"a": "x" * 200_000, "b": 1}], None, id="long cell"),
    ],
)
def test_shapes(read, content, options, expected, warning):
    assert gives(read(content, options), expected, warning)


def column(cells):
    return "k;v\n" + "".join(f"row;{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1", "", "-2", "+3", "0"], "", [1, None, -2, 3, 0]),
        (["1", "2.5", "1e3", ".5", "−1"], "", [1.0, 2.5, 1000.0, 0.5, -1.0]),
        (["1,234.5", "12,34,567.5", "1'000"], "", [1234.5, 1234567.5, 1000.0]),
        (["1 234,5", "1\u00a0000", "1.000.000", "0,125"], "", [1234.5, 1000.0, 1000000.0, 0.125]),
        (["1,234,567", "12"], "", [1234567, 12]),
        (["(7.25)", "7.25-", "１２.５"], "", [-7.25, -7.25, 12.5]),
        (["1.234"], "--decimal point", [1.234]),
        (["1.234"], "--decimal comma", [1234]),
        (["1 234"], "--decimal comma", [1234]),
        (["12345678901234567890123", "0.5"], "", [12345678901234567890123, 0.5]),
        (["TRUE", "false", ""], "", [True, False, None]),
        (["1.10", "1.2"], "--text-column v", ["1.10", "1.2"]),
        (["007", "12"], "", ["007", "12"]),
        (["+4930123456", "12"], "", ["+4930123456", "12"]),
        (["12E3", "1_000", "nan", "1e999"], "", ["12E3", "1_000", "nan", "1e999"]),
        (["2025-03-01", "yes"], "", ["2025-03-01", "yes"]),
    ],
)
def test_a_column_has_one_type(read, cells, options, expected):
    assert gives(read(column(cells), options), [{"k": "row", "v": value} for value in expected])


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["1", "n/a", "3"], 'line 3, has "n/a" in the column "v", so all of the column is text'),
        (["-", "-", "-", "3"], "--nil"),
        (["Ada", "Amount", "3", "4"], "--header-row 3"),
        (["$5", "$6.50", "$7"], '"$5"'),
        (["5 kg", "6 kg", "7 kg"], '"5 kg"'),
        (["1,5", "2.5"], "--decimal"),
        (["192.168.100.200"], "--decimal"),
        (["555 123 456"], "--decimal"),
        (["31/01/2025", "1.2.2025"], "will not sort by date"),
        (["22.02.18", "01.03.18"], "will not sort by date"),
        (["22-02-18", "1-Mar-18 10:00"], "will not sort by date"),
    ],
)
def test_text_that_could_pass_for_more_is_pointed_out(read, cells, warning):
    rows = [{"k": "row", "v": cell} for cell in cells]
    assert gives(read(column(cells)), rows, warning)
    assert gives(read(column(cells), "--text-column v"), rows)


def test_an_identifier_that_a_spreadsheet_shortened_is_pointed_out(read):
    assert gives(read(column(["4.00638E+12"])), [{"k": "row", "v": 4.00638e12}], "dropped digits")


@pytest.mark.parametrize(
    ("content", "mentions"),
    [
        ("", "t.csv is empty"),
        (column(["1.234"]), "could be 1.234 or 1234: give --decimal"),
        ('a,b\nx,"1,234"\n', "could be 1234 or 1.234: give --decimal"),
        ('a,b\nx,"1,2"\n', "a number or a list"),
        ("a;b,c\nx;y,z\n", "--delimiter"),
        (CLEAN.replace('"', ""), "line 3, has 4 cells, but the header on line 1 has 3"),
        ("a,b\nx,1,5\n", "line 2, has 3 cells"),
        (CLEAN.replace("90210,", "90210"), "--short-rows pad"),
        (CLEAN.replace('J"', "J"), "line 3, opens a quote that is never closed"),
        (CLEAN.replace("Doe", 'D\\"oe'), "line 3, has text after a closing quote"),
        ("a,b,a\nx,y,z\n", 'names two columns "a"'),
        ("a,,c\nx,y,\nz,,w\n", "no name for column 2"),
        ("Ada,36\nBob,41\n", "--header-row 0"),
        ("2025-03-01,in\n2025-03-02,out\n", "--header-row 0"),
        ("Who,,Sums,\na,b,c,d\nx,y,1,2\nz,w,3,4\n", "could be line 1"),
        ("Of,Ada\nSum,5\n\nLog\nday,what,out,in\n" + ",tea,1\n,,shop\n" * 4, "give --header-row 5"),
        (
            "".join(f"Note {n},x,\n" for n in range(9)) + "day,what,n\nMon,tea,1\n",
            "give --header-row 10",
        ),
        (CLEAN + "Grand total,,1243.25\n", "line 5, looks like a row of totals"),
        (CLEAN + "All,,1243.25\n", "--footer-rows 1"),
        (CLEAN + "\nMade by Shop,,\n", "looks like a footer"),
        (CLEAN + "(3 rows)\n", "looks like a footer"),
        (
            "a\nИван\n".encode("cp1251"),
            "line 2, is not UTF-8 text (byte 0xC8): name its encoding with --encoding",
        ),
        (CLEAN.encode() + "Zoë,1,1\n".encode("cp1252"), "though other parts of it are"),
        (b"PK\x03\x04\x14\x00", "save or unpack it as CSV"),
        ("<!DOCTYPE html>\n<p>Sign in", "holds HTML"),
        ('[{"a": 1,\n"b": 2}]', "--data-format json"),
        ("| a | b |\n|---|---|\n| x | y |\n", "Markdown table"),
    ],
)
def test_what_is_in_doubt_is_refused(read, content, mentions):
    outcome = read(content)
    assert outcome.is_misuse(mentions), outcome


@pytest.mark.parametrize(
    ("content", "declared", "expected"),
    [
        ("a,b\n12,007", "[{a :string, b :int}]", [{"a": "12", "b": 7}]),
        ("a,b\n3,yes", "[{a :float, b :bool}]", [{"a": 3.0, "b": True}]),
        ("a,b\n12.0,true", "[{a :int?, b :string, c :int?}]?", [{"a": 12, "b": "true"}]),
        ("Unit Price,Other Name\n2,3", "[{unit_price :any}]", [{"unit_price": 2, "Other Name": 3}]),
        ("a;b\n1.500;x", "[{a :int}]", [{"a": 1500, "b": "x"}]),
        ('a,b\n"1,5",x', "[{a :float}]", [{"a": 1.5, "b": "x"}]),
        ("a,b\n2025-03-01T10:00:00Z,x", "[{a :datetime}]", [{"a": "2025-03-01T10:00:00Z", "b": "x"}]),
    ],
)
def test_a_signature_decides(read, content, declared, expected):
    assert gives(read(content, declared=declared), expected)


@pytest.mark.parametrize(
    ("content", "mentions"),
    [
        ("a,b\n1,x\n2.5,y", 'line 3, has "2.5" in the column "a", which the signature declares :int'),
        ("b,c\n1,2", 'no column for the signature\'s `a`, only "b", "c"'),
        ("A,a_\n1,2", "either could be"),
    ],
)
def test_a_file_that_does_not_fit_the_signature(read, content, mentions):
    assert read(content, declared="[{a :int}]").is_misuse(mentions)


def test_a_decimal_column_keeps_its_digits(ptcc):
    source = ";; signature: (t [{a :decimal}]) -> [:decimal]\n(map :a data/t)"
    files = {"t.csv": "a;b\n19,90;x\n1.000,000000000000000001;y\n7;z\n"}
    outcome = ptcc("run", "-e", source, "--data", "t=t.csv", files=files)
    assert gives(outcome, ["19.90", "1000.000000000000000001", "7"])


@pytest.mark.parametrize(
    ("name", "content", "options", "declared", "expected", "warning"),
    [
        ("t.tsv", TABS, "", None, ROWS, None),
        ("-", CLEAN, "", None, ROWS, None),
        ("-", EUROPEAN.encode("utf-16"), "", None, ROWS, None),
        ("t.dat", CLEAN, "--data-format csv", None, ROWS, None),
        ("t.txt", TABS, "--delimiter tab", None, ROWS, None),
        ("t.txt", TABS, "", "[{name :string}]", ROWS, None),
        ("t.txt", TABS, "", None, TABS, "--data-format tsv"),
        ("t.txt", "a, b\r\n\r\n 1\r\n", "", None, "a, b\n\n 1\n", None),
        ("t.log", "a\n\nb\n", "--data-format lines", None, ["a", "", "b"], None),
        ("t.txt", "a\nb", "", "[:string]", ["a", "b"], None),
        ("-", "Hello, world\n", "", None, "Hello, world\n", None),
        ("-", "n\n1\n", "", None, "n\n1\n", "read as one text"),
        ("-", "n\n1\n", "", "[{n :int}]", [{"n": 1}], None),
        ("-", "1\n2\n", "", "[:string]", ["1", "2"], None),
        ("-", "1\n2\n", "--header-row 0", None, [[1], [2]], None),
        ("-", "[warn] a,b\n", "", ":string", "[warn] a,b\n", None),
        ("-", "42", "", ":string", "42", None),
        ("-", '"a"', "", ":string", "a", None),
        ("-", '["a"]', "", "[:string]", ["a"], None),
        ("t.json", '["é"]'.encode("cp1252"), "", None, ["é"], "Windows-1252"),
    ],
)
def test_formats(read, name, content, options, declared, expected, warning):
    assert gives(read(content, options, name, declared), expected, warning)


@pytest.mark.parametrize(
    ("content", "mentions"),
    [("Hello, world\nBye, now\n", "a table or prose"), ("[warn] a\n", "--data-format"), ("", "is empty")],
)
def test_standard_input_is_not_guessed_at(read, content, mentions):
    assert read(content, name="-").is_misuse(mentions)


@pytest.mark.parametrize(
    ("options", "mentions"),
    [
        ("--encoding klingon", "--encoding takes the name of an encoding"),
        ("--encoding base64", "--encoding takes the name of an encoding"),
        ("--encoding ascii", "line 2, is not ASCII text"),
        ("--delimiter ';;'", "one character"),
        ("--decimal other=comma", "--data gives no input `other`"),
        ("--header-row -1", "the number of a line"),
        ("--header-row 9", "no row of t.csv starts on that line"),
        ("--footer-rows 4", "leaves nothing"),
        ("--text-column cost", 'no column "cost"'),
        ("--data-format xml", "one of json, jsonl, csv"),
        ("--format xml", "--format"),
    ],
)
def test_a_bad_option_gets_one_line(read, options, mentions):
    assert read(CLEAN, options).is_misuse(mentions)


def test_an_option_can_be_for_one_input(ptcc):
    options = shlex.split("--data a=t.csv --data b-c=t.csv --decimal b_c=comma --decimal point")
    outcome = ptcc(
        "run", "-e", "(map :v (concat data/a data/b-c))", *options, files={"t.csv": column(["1.234"])}
    )
    assert gives(outcome, [1.234, 1234])


def test_an_option_needs_a_file(ptcc):
    assert ptcc("run", "-e", "1", "--nil", "x").is_misuse("--nil is for the files of --data")


def test_the_repl_reads_tables(ptcc):
    outcome = ptcc("repl", "--data", "t=t.csv", stdin="(map :price data/t)", files={"t.csv": EUROPEAN})
    assert outcome == (0, "[1250.5 nil -7.25]\n", "")


def test_the_example_gives_the_same_report_from_either_file(ptcc, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2] / "docs/examples")
    from_json, from_csv = (
        ptcc("run", "report.lisp", "--data", f"orders=orders.{kind}") for kind in ("json", "csv")
    )
    assert gives(from_csv, json.loads(from_json.out))


def test_ask_reads_a_table_by_its_signature_and_writes_any_format(ptcc, monkeypatch):
    monkeypatch.setattr("ptcc.cli.ask.Model", lambda name: lambda request: "(return data/stock)")
    options = ["--data", "stock=-", "--signature", "(stock [{sku :string}]) -> :any", "--format", "jsonl"]
    outcome = ptcc("ask", "List it", "--llm", "any", "--quiet", *options, stdin="SKU;kg\n7;1,5\n")
    assert gives(outcome, {"sku": "7", "kg": 1.5})
