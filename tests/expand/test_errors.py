"""A failure points at its form, names what the program wrote, and never speaks Python."""

import re

import pytest

import ptcc
from ptc_runtime.registry import FORMS, REGISTRY, Builtin
from ptcc.compiler.expand.unsupported import _BY_NAME
from support import both_ways

# The checker knows nothing of an input, so these faults wait for the run.
CONTEXT = {"none": None, "text": "a", "zero": 0, "mixed": [1, "a"], "thing": object()}
PYTHON = re.compile(r"Traceback|\b(None|True|False)|[a-z]Error\b|object (is|has|at)|<class|'(str|int|list)'")

# `‸` marks where the caret goes. A second one is where it goes once the optimiser has inlined the function.
FAILURES = [
    ("(let [a 1]\n  (str a ‸(inc data/none)))", "`inc`: expected a number, got nil"),
    ('(str "é😀"\t‸(inc data/text))', '`inc`: expected a number, got the string "a"'),
    ("(defn f [x]\r\n  ‸(quot 1 x))\r\n(map f [data/zero])", "`quot`: division by zero"),
    ("(->> data/mixed\n  (map (fn [x] ‸(* x 2)))\n  (reduce +))", "`*`: expected a number"),
    ("(->> data/mixed\n  ‸(map ‸inc)\n  vec)", "`inc`: expected a number"),
    ("‸(apply ‸+ data/mixed)", "`+`: expected a number"),
    ("‸(sum-by identity data/mixed)", "`sum-by`: expected a number"),
    ("(char 65) ‸(Character/isDigit data/none)", "`Character/isDigit`: expected a character"),
    ("‸(mapv ‸Character/isLetter [data/none])", "`Character/isLetter`: expected a character"),
    ("‸(.strip data/mixed)", "`.strip`: expected a string"),
    ("‸(mapv ‸str/trim [data/mixed])", "`str/trim`: expected a string"),
    ("(require '[clojure.string :as s]) ‸(mapv ‸s/trim [data/mixed])", "`s/trim`: expected a string"),
    ("(double 1) ‸(Math/sqrt data/text)", "`Math/sqrt`: expected a number"),
    ("‸(count data/thing)", "`count`: expected a collection"),
    ("‸(data/text 1)", 'the string "a" is not a function'),
    ("(let [‸[a] data/zero] a)", "a vector pattern cannot take apart the integer 0"),
    ("(defn f [a] a)\n‸(apply f data/mixed)", "`f` takes 1 argument, but was given 2"),
    ('(when data/text\n  ‸(throw (ex-info "no stock" {})))', "no stock"),
    ("(map inc\n     (‸fliter odd? []))", "`fliter` is not defined"),
    ("(let [a 1]\n  ‸(if))", "`if` has too few parts"),
]

HINTS = [
    ("(let [total 1] totl)", "did you mean `total`?"),
    ("(let [chunks 1] chunk)", "did you mean `chunks`?"),
    ("(defn tally []) (taly)", "did you mean `tally`?"),
    ("(frequencys [])", "did you mean `frequencies`?"),
    ("(when-lett [a 1])", "did you mean `when-let`?"),
    ('(str/uper-case "")', "did you mean `str/upper-case`?"),
    ("(subset? #{} #{})", "did you mean `clojure.set/subset?`?"),
    ('(.toUppercase "")', "did you mean `.toUpperCase`?"),
    ("(Math/sqr 1)", "did you mean `Math/sqrt`?"),
    ("(java.net.Socket. 1)", "only the listed Java-shaped"),
    ("invoices", "`data/invoices`"),
    ("(inc %)", "inside `#(...)`"),
    ("(clojure.core/swap! 1 inc)", "`reduce` or `loop`"),
    ("(defmacro m [])", "`defn`"),
    ('(clojure.java.io/reader "")', "`data/` inputs"),
    ("(.setGroupingUsed 1 true)", "format"),
    ("(require '[clojure.pprint :as pp]) (pp/cl-format nil 1)", "`format`"),
    ("*out*", "no dynamic vars"),
]


@pytest.mark.parametrize(("marked", "start"), FAILURES)
def test_a_failure_shows_its_place(marked, start):
    source, pieces = marked.replace("‸", ""), marked.split("‸")
    places = ["".join(pieces[:count]).split("\n") for count in range(1, len(pieces))]
    for step in both_ways(source, context=CONTEXT):
        line, column = step.fail.details["line"], step.fail.details["column"]
        message, place, shown, carets, *_ = step.fail.message.split("\n")
        assert message.startswith(start)
        assert (line, column) in [(len(before), len(before[-1]) + 1) for before in places]
        assert place == f"  at line {line}, column {column}"
        assert shown == "    " + source.splitlines()[line - 1].replace("\t", " ")
        assert carets.index("^") == 3 + column


@pytest.mark.parametrize(("source", "hint"), HINTS)
def test_an_unknown_name_gets_a_hint(source, hint):
    assert hint in ptcc.run(source).fail.details["hint"]


def test_no_advice_is_about_a_name_that_exists():
    assert not _BY_NAME.keys() & {*REGISTRY, *FORMS}


def test_every_builtin_given_nonsense_fails_in_lisp_terms():
    failed, wrong = 0, []
    for name, record in REGISTRY.items():
        if not isinstance(record, Builtin) or record.hidden or name != record.names[-1]:
            continue
        count = max(len(arity.params) + bool(arity.rest) for arity in record.signatures)
        step = ptcc.run(f"({name}{' data/thing' * count})", CONTEXT, optimize=False)
        if not step.ok and step.fail.reason != "failed":
            failed += 1
            message = step.fail.message
            blamed = re.match(r"`(\S+)`:", message)
            if step.fail.reason == "internal_error" or PYTHON.search(message) or "at line 1" not in message:
                wrong.append(message)
            if blamed and blamed[1] != name:
                wrong.append(message)
    assert failed > 300
    assert not wrong, "\n".join(wrong)
