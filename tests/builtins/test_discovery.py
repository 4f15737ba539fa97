import pytest

import ptcc
from support import check_failure, check_value

VALUES = [
    ("(:signatures (meta fnil))", ["(fnil f x)", "(fnil f x y)", "(fnil f x y z)"]),
    ('((juxt :namespace :name) (meta "set/union"))', ["clojure.set", "union"]),
    ("(map :kind [(meta when) (meta Math/PI)])", ["special form", "constant"]),
    ('[(meta [1]) (meta "#catch") (let [row {}] (meta row))]', [None] * 3),
    ("[(with-meta [1] {:a 1}) (vary-meta [2] assoc :a 1)]", [[1], [2]]),
    ('(map #(first (split % #" ")) (dir walk {:limit 2 :offset 1}))', ["postwalk", "postwalk-replace"]),
    ('(starts-with? (first (apropos "zipmap")) "local: zipmap - ")', True),
    ('(count (apropos "date" {:limit 3}))', 3),
    ('(some #(starts-with? % "#") (keys (ns-publics clojure.core)))', None),
    ('(:arglists (get (ns-publics clojure.set) "subset?"))', ["(clojure.set/subset? s other)"]),
    ("(ns-name str)", "clojure.string"),
    ("(every? #(seq (dir (str %))) (all-ns))", True),
]
FAILURES = [
    ("(doc zipmapp)", "runtime_error", "zipmap`?"),
    ("(dir clojure.sett)", "runtime_error", "clojure.set`?"),
    ('(apropos "a" {:limit 0})', "runtime_error", "from 1 to 50"),
    ("(tool/servers)", "runtime_error", "none configured"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)


def test_doc_and_source_print():
    step = ptcc.run("[(doc identity) (source identity)]")
    assert step.unwrap() == [None, None]
    assert list(step.prints) == ["identity (function)\n(identity x)\nIts argument.", "no source available"]


def test_tools_are_found_by_either_spelling_and_come_first():
    tools = {"merge_users": lambda: None}
    step = ptcc.run('(doc tool/merge-users) [(first (apropos "merge")) (dir tool)]', tools=tools)
    assert step.unwrap() == ["tool: tool/merge_users", ["merge_users"]]
    assert step.prints[0].startswith("tool/merge_users (tool)")
