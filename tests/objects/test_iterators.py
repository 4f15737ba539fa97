"""What gives its items once."""

import csv
import gc
import io
import itertools
import sqlite3
import weakref

import pytest

import ptcc

MAKERS = [lambda: (n for n in (1, 2, 3)), lambda: map(int, "123")]


@pytest.mark.parametrize("make", MAKERS)
def test_it_can_be_read_again_in_this_run_and_the_next(value, make):
    context = {"page": {"xs": make()}}
    for _ in range(2):
        assert value("[(count (:xs data/page)) (sum (:xs data/page)) data/page]", context) == [
            3,
            6,
            {"xs": [1, 2, 3]},
        ]


@pytest.mark.parametrize("make", MAKERS)
def test_a_tool_gets_it_untouched_or_else_its_items(value, run, make):
    xs, tools = make(), {"same": lambda x: x is xs, "total": lambda x: sum(x)}
    assert value("data/xs", {"xs": xs}) is xs
    assert value("[(tool/same {:x data/xs}) (tool/total {:x data/xs})]", {"xs": xs}, tools=tools) == [True, 6]
    assert value("[(count data/xs) (tool/total {:x data/xs})]", {"xs": make()}, tools=tools) == [3, 6]
    fail = run("[(tool/total {:x data/xs}) (count data/xs)]", {"xs": make()}, tools=tools).fail
    assert "was passed to a tool, which may have used it up" in fail.message


def test_one_that_broke_never_passes_for_a_short_one(run):
    def pages():
        yield 1
        raise ConnectionError("reset by peer")

    context = {"xs": pages()}
    assert "ConnectionError: reset by peer" in run("(count data/xs)", context).fail.message
    assert "raised ConnectionError when it was read before" in run("(count data/xs)", context).fail.message


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_an_endless_one_meets_the_limits(isolation):
    limits = ptcc.Limits(timeout=60, max_memory=2**20, isolation=isolation)
    assert (
        ptcc.run("(count data/xs)", {"xs": itertools.count()}, limits=limits).fail.reason == "memory_exceeded"
    )


def test_a_cursor_that_runs_another_query(value, run):
    cursor = sqlite3.connect(":memory:").cursor()
    tools = {"q": lambda n: cursor.execute("select ? as n where ? > 0", (n, n))}
    source = "(let [a (tool/q {:n 1}) _ (count a) b (tool/q {:n 0})] [(map :n b) (map :n a)])"
    assert value(source, tools=tools) == [[], [1]]
    fail = run("(let [a (tool/q {:n 1}) b (tool/q {:n 2})] (map :n a))", tools=tools).fail
    assert "`Cursor` cannot be read: it has run another query since" in fail.message
    assert [value("(map :n data/c)", {"c": tools["q"](n)}) for n in (5, 0, 6)] == [[5], [], [6]]


def test_a_cursor_can_be_a_handle(value):
    cursor = sqlite3.connect(":memory:").cursor()
    tools = {"q": lambda c, n: c.execute("select ? as n", (n,))}
    assert value("(for [n [1 2]] (:n (first (tool/q {:c data/c :n n}))))", {"c": cursor}, tools=tools) == [
        1,
        2,
    ]


def test_a_csv_reader_is_data_and_a_file_is_not(value, run):
    assert value("(map :a data/rows)", {"rows": csv.DictReader(io.StringIO("a\n1\n"))}) == ["1"]
    assert run("(first data/file)", {"file": (file := io.StringIO("secret"))}).fail.reason == "type_error"
    assert file.tell() == 0


@pytest.mark.parametrize("wrap", [lambda items: (item for item in items), iter])
def test_its_items_are_freed_with_it(wrap):
    class Item:
        pass

    items = [Item()]
    alive = weakref.ref(items[0])
    assert ptcc.run("(count data/xs)", {"xs": wrap(items)}).value == 1
    del items
    ptcc.run("1")
    gc.collect()
    assert alive() is None


def test_looking_at_it_uses_nothing_up():
    context = {"xs": (xs := MAKERS[0]())}
    assert ptcc.check("(sum data/xs)", context=context) == []
    step = ptcc.SubAgent("Greet").run(context, llm=ptcc.ScriptedLLM("(return 1)"), collect_messages=True)
    assert "data/xs [:any]" in str(step.messages)
    assert list(xs) == [1, 2, 3]


def test_an_agent_reads_it_in_every_turn():
    llm = ptcc.ScriptedLLM("(count data/xs)", "(return (sum data/xs))")
    assert ptcc.SubAgent("Add up").run({"xs": MAKERS[1]()}, llm=llm).value == 6
