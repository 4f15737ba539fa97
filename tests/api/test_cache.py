import gc
import weakref
from dataclasses import dataclass

import pytest

import ptcc
from ptcc import api, program
from ptcc.compiler import cache


@pytest.fixture
def compiled(monkeypatch):
    """The sources that miss a cache of this test's own."""
    sources, load, fresh = [], cache.Compilation.load, cache._Cache().unit_for
    monkeypatch.setattr(
        cache.Compilation, "load", lambda self: sources.append(self.request.source) or load(self)
    )
    for user in (api, program):
        monkeypatch.setattr(user, "unit_for", fresh)
    return sources


def giving(value):
    return lambda: value


def test_a_program_is_compiled_once_whatever_its_inputs_functions_and_limits(compiled):
    for n in (1, 2):
        tools, limits = {"u": giving(n)}, ptcc.Limits(timeout=10 + n)
        assert (
            ptcc.run("(+ data/x m (tool/u))", {"x": n}, tools, ":int", {"m": n}, None, limits).value == 3 * n
        )
        assert ptcc.compile("(tool/u)", tools=tools)() == n
    assert len(compiled) == 2


@dataclass
class Point:
    x: int


def takes_int(a: int):
    return a


def takes_list(a: list):
    return a


VARIANTS = [
    ("(inc 1)", {"signature": ":int"}, 2, {"signature": ":string"}, "validation_error"),
    ("{:x 1}", {"signature": "{x :int}"}, {"x": 1}, {"signature": Point}, Point(1)),
    ("(count [1])", {}, 1, {"memory": {"count": {(1,): 7}}}, 7),
    ("(println 1) (tool/t)", {"tools": {"t": lambda: 1}}, 1, {"tools": {}}, "unknown_tool"),
    (
        "(println 1) (tool/t {:a 1})",
        {"tools": {"t": takes_int}},
        1,
        {"tools": {"t": takes_list}},
        "validation_error",
    ),
    (
        "(println 1) (tool/t)",
        {"tools": {"t": lambda: 1}},
        1,
        {"tools": {"t": ptcc.Tool(lambda: 1, private=True)}},
        "private_tool_unauthorized",
    ),
    (
        "(println 1) (inc a/x)",
        {"prelude": "(ns a) (def x 1)"},
        2,
        {"prelude": '(ns a) (def x "")'},
        "type_error",
    ),
]


@pytest.mark.parametrize(("source", "first", "expected", "second", "then"), VARIANTS)
def test_all_that_affects_the_result_is_in_the_key(source, first, expected, second, then):
    assert ptcc.run(source, **first).unwrap() == expected
    step = ptcc.run(source, **second)
    assert (step.value or step.fail.reason, step.prints) == (then, [])


def test_the_optimiser_and_a_session_get_code_of_their_own(compiled):
    session = ptcc.Session()
    assert ptcc.run("[:a]").value == ptcc.run("[:a]", optimize=False).value == session.eval("[:a]").value
    assert len(compiled) == 3
    assert session.eval("(keyword? (first *1))").value is True


def test_the_least_recently_used_program_goes_first(compiled, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_PROGRAMS", 2)
    for source in "1213121":
        assert ptcc.run(source).value == int(source)
    assert "".join(compiled) == "1232"


@pytest.mark.parametrize(("padding", "names"), [(600, 0), (0, 150)])
def test_the_size_of_sources_and_keys_is_bounded(compiled, monkeypatch, padding, names):
    monkeypatch.setattr(cache, "_MOST_WEIGHT", 1000)
    for source in "1121":
        ptcc.run(source + " " * padding, memory={f"x{n}": n for n in range(names)})
    assert [source.strip() for source in compiled] == ["1", "2", "1"]


def test_the_cache_keeps_no_tool_alive():
    def tool():
        return 1

    assert ptcc.run("(tool/short-lived)", tools={"short-lived": tool}).value == 1
    watcher = weakref.ref(tool)
    del tool
    gc.collect()
    assert watcher() is None
