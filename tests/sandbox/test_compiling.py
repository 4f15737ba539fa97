"""The compiler's own limits."""

import itertools
import sys
import time

import pytest

import ptcc
from ptc_runtime.budget.meter import spend
from ptcc.compiler.syntax.reader import read

PATIENT = ptcc.Limits(timeout=60)


def nested(opening, inner, closing, levels):
    return opening * levels + inner + closing * levels


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("(inc ", ")"),
        ("(if data/x (inc ", ") 0)"),
        ("(let [a 1] (+ a ", "))"),
        ("(loop [i 0] (if (< i 1) (recur (inc i)) (+ i ", ")))"),
    ],
)
def test_150_levels_work(opening, closing, optimize):
    levels = 150 // len(closing.replace(" 0", ""))
    source = nested(opening, "data/x", closing, levels)
    assert ptcc.run(source, {"x": 1}, limits=PATIENT, optimize=optimize).unwrap() == levels + 1


@pytest.mark.parametrize(
    ("source", "mentions"),
    [
        ("1 " * 200_000, "Limits(max_source="),
        ('"' + "é" * 150_000 + '"', "262,144 bytes"),
        (nested("(inc ", "1", ")", 20_000), "nested more than 400 deep"),
        ("'" * 20_000 + "a", "nested more than 400 deep"),
        ("(-> 1 " + "inc " * 2500 + ")", "2,000 levels"),
        ("9" * 100_000, "at most 600 characters"),
        ("a" * 100_000, "at most 1,000 characters"),
        ("(fn [" + " ".join(f"a{n}" for n in range(300)) + "])", "255"),
    ],
    ids=lambda text: text[:20],
)
def test_a_source_past_a_limit_is_refused(source, mentions):
    failure = ptcc.run(source, limits=PATIENT).fail
    assert failure.reason == "source_limit_exceeded"
    assert mentions in failure.message
    assert len(failure.message) < 500


def test_a_short_function_cannot_ask_for_a_billion_parameters():
    assert "at most 20 arguments" in ptcc.run("#(inc %999999999)").fail.message


def doubling(first, step, times=30):
    steps = " ".join(f"a{n + 1} " + step.replace("@", f"a{n}") for n in range(times))
    return f"(let [a0 {first} {steps}] a{times})"


@pytest.mark.parametrize(
    "source",
    [
        doubling('"ab"', "(str @ @)"),
        doubling("3", "(* @ @)"),
        doubling("[1]", "[@ @]"),
        doubling("[1]", "(concat @ @)"),
        doubling("inc", "(fn [x] (@ (@ x)))"),
        doubling("inc", "(comp @ @)"),
        '(.repeat "a" 1000000000000)',
        "(reduce + (range 1000000000000))",
    ],
    ids=lambda source: source[:45],
)
def test_folding_and_inlining_stop_early(source):
    assert len(ptcc.compile(source).python) < 100 * len(source)


def test_compiling_counts_as_time(monkeypatch):
    monkeypatch.setattr("ptc_runtime.budget.meter.monotonic", itertools.count().__next__)
    failure = ptcc.run("(+ data/only-here 1) " * 100).fail
    assert (failure.reason, "compiling took too long" in failure.message) == ("timeout", True)


def calls_to_compile(source):
    """A measure of work that the load on the machine does not change."""
    calls = itertools.count()
    sys.setprofile(lambda *_: next(calls))
    try:
        ptcc.compile(source)
    finally:
        sys.setprofile(None)
    return next(calls)


@pytest.mark.parametrize(
    ("whole", "part"),
    [
        ("(defn f0 [x] x) {}", "(defn f{next} [x] (f{n} (inc x)))"),
        ("(let [a0 data/x {}] a0)", "a{next} (assoc a{n} :k{n} 1)"),
        ("{{{}}}", ":k{n} (:k{next} data/x)"),
    ],
)
def test_the_work_grows_in_line_with_the_source(whole, part):
    _, short, long = (
        calls_to_compile(whole.format(" ".join(part.format(n=n, next=n + 1) for n in range(count))))
        for count in (1, 6, 24)
    )
    assert long < 5 * short


def test_inline_forms_stop_once_the_module_is_large(monkeypatch):
    monkeypatch.setattr("ptcc.compiler.lower.prims._MOST_NODES", 1000)
    source = "(let [n data/n] [" + ("(str " + "n " * 16 + ")") * 20 + "])"
    program = ptcc.compile(source)
    assert program.run({"n": 1}, limits=PATIENT).value == ["1" * 16] * 20
    assert 0 < program.python.count("piece(") < 100


def test_a_long_source_is_given_longer(monkeypatch):
    delay = [0]

    def slow_read(source):
        delay[0] += 700
        spend()
        return read(source)

    monkeypatch.setattr("ptcc.compiler.pipeline.read", slow_read)
    monkeypatch.setattr("ptc_runtime.budget.meter.monotonic", lambda: time.monotonic() + delay[0])
    monkeypatch.setattr("ptcc.compiler.pipeline.monotonic", lambda: time.monotonic() + delay[0])
    short, limits = "(count [:given :longer])", ptcc.Limits(timeout=500)
    assert ptcc.run(short, limits=limits).fail.reason == "timeout"
    assert ptcc.run(short + " " * 250_000, limits=limits).value == 2
