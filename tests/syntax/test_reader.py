import pytest

import ptcc
from ptcc.compiler.diagnostics import Refusal
from ptcc.compiler.syntax.forms import write
from ptcc.compiler.syntax.reader import MAX_NESTING, Unfinished, read

READ_AS = [
    ("", ""),
    ("\ufeff#!/usr/bin/env ptcc\n1 ; note\r\n,2", "1 2"),
    ("nil true false ##Inf ##-Inf ##NaN", "nil true false ##Inf ##-Inf ##NaN"),
    ("+1 -0 0x1f 017 36rZ 7N 08", "1 0 31 15 35 7 8"),
    ("1. 1e2 -1.5E-1 3/4 2M", "1.0 100.0 -0.15 0.75 2M"),
    ("- + -a .b a.b/c +' *x* a#", "- + -a .b a.b/c +' *x* a#"),
    (":a :a/b ::c :1 :a.b? :é", ":a :a/b :c :1 :a.b? :é"),
    (r'"a\"\\\n\t" "\u00e9\101" "\ud83d\ude00"', r'"a\"\\\n\t" "éA" "😀"'),
    (r'"\d" "a;b"', r'"\\d" "a;b"'),
    (r"\a \newline \u0041 \o101 \( \\ \, \;", r'"a" "\n" "A" "A" "(" "\\" "," ";"'),
    (r'#"\d+\""', r'#"\d+\""'),
    ('(a[b]{c d}#{e}"f")', '(a [b] {c d} #{e} "f")'),
    ("'a '(b) #'c", "(quote a) (quote (b)) (var c)"),
    ("#_a b [#_ #_ c d e] {f #_g h} [#_i]", "b [e] {f h} []"),
    ("^:private a ^{:doc 1} ^String b", "a b"),
    ("#(+ % %3) #(f %&) #()", "(fn* [%1 %2 %3] (+ %1 %3)) (fn* [& %&] (f %&)) (fn* [] ())"),
]

# `‸` marks where the error points.
REFUSED = [
    ("(a [b‸)", "expected `]` for the `[` at line 1, column 4, got `)`"),
    ("(a)\n  ‸)", "closes nothing"),
    ("[‸{:a}]", "key with no value"),
    ("(+ ‸1x 2)", "`1x` is not a number"),
    ("‸1/0", "not a number"),
    ("‸2r2", "not a number"),
    ("(f ‸2024-01-01)", "not a number"),
    (r"(f ‸\abc)", "not a character"),
    ("(f ‸:)", "neither a name nor a value"),
    ("#(a ‸#(b))", "cannot be nested"),
    ("‸#(%21)", "at most 20"),
    ("(inc ‸@a)", "no atoms"),
    ("‸`(a ~b)", "macro syntax"),
    ("'‸@a", "no atoms"),
    ("(a ‸')", "must follow"),
    ("‸#:a[:b 1]", "needs a namespace and a map"),
    ("‸#::{:b 1}", "needs a namespace and a map"),
    ("‸#?(:clj 1)", "reader conditionals"),
    ("‸#foo 1", "cannot start a form"),
    ("é\r\n😀 ‸]", "closes nothing"),
]
UNFINISHED = ["‸(a", "(a ‸[b ; ]", "‸#{", '(a ‸"b)', '‸#"a', "‸'", "(a ‸#_ ", "'‸\"a"]


def refusal_of(marked):
    with pytest.raises(Refusal) as refused:
        read(marked.replace("‸", ""))
    before, found = marked.partition("‸")[0].split("\n"), refused.value.diagnostic
    assert (found.code, found.line, found.column) == ("parse_error", len(before), len(before[-1]) + 1)
    assert found.hint
    return refused.value


@pytest.mark.parametrize(("source", "written"), READ_AS)
def test_reads(source, written):
    assert " ".join(map(write, read(source))) == written


@pytest.mark.parametrize(("marked", "mentions"), REFUSED)
def test_refuses_what_no_more_input_can_mend(marked, mentions):
    refusal = refusal_of(marked)
    assert mentions in refusal.diagnostic.message
    assert not isinstance(refusal, Unfinished)


@pytest.mark.parametrize("marked", UNFINISHED)
def test_says_when_the_input_is_unfinished(marked):
    assert isinstance(refusal_of(marked), Unfinished)


def test_forms_know_where_they_start_and_end():
    _, call = read('1\n (f "a\nb"\r\n  x)')
    assert call.at == (2, 2, 4, 5)
    assert [item.at for item in call.items] == [(2, 3, 2, 4), (2, 5, 3, 3), (4, 3, 4, 4)]


def test_nesting_works_up_to_its_bound():
    assert ptcc.run("(inc " * MAX_NESTING + "0" + ")" * MAX_NESTING).value == MAX_NESTING


@pytest.mark.parametrize("source", ["[" * 5000, "'" * 5000 + "a", "a" * 1001, "1" * 601], ids=lambda s: s[:3])
def test_refuses_what_is_too_large(source):
    assert ptcc.run(source).fail.reason == "source_limit_exceeded"
