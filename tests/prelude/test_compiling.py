import pytest

import ptcc
from ptcc import Prelude

FAULTS = [
    ("(ns a) (defn f [", "parse_error", "never closed"),
    ("", "missing_namespace", "(ns name)"),
    ("(defn f [] 1)", "missing_namespace", "open a namespace"),
    ("(ns)", "invalid_namespace", "needs a name"),
    ('(ns "a")', "invalid_namespace", "needs a name"),
    ("(ns a 1)", "invalid_namespace", "cannot take"),
    ("(ns a) (ns b) (ns a)", "invalid_namespace", "`a` is declared twice"),
    *[
        (f"(ns {name})", "reserved_namespace", name)
        for name in ("tool", "data", "budget", "mcp", "ptc.core", "core")
    ],
    ("(ns a) (defn f [] 1) (defn- f [] 2)", "duplicate_ref", "`a/f`"),
    ("(ns a) (defn f)", "invalid_signature", "`a/f`"),
    ("(ns a) (defn f x)", "invalid_signature", "[params]"),
    ("(ns a) (def x)", "invalid_signature", "`a/x`"),
    ("(ns a) (def x 1 2)", "invalid_signature", "`a/x`"),
    ("(ns a) (def b/x 1)", "invalid_signature", "without `/`"),
    ('(ns a) (defn f {"effect" :read} [] 1)', "invalid_metadata", "keywords"),
    ("(ns a) (defn f {:provider-ref 1} [] 1)", "invalid_metadata", "string"),
    ("(ns a) (defn f {:requires [] :requires []} [] 1)", "invalid_metadata", "twice"),
    ("(ns a) (defn ^{:private true} f [] 1)", "invalid_metadata", "after the name"),
    ("(ns a {:visibility :secret})", "invalid_visibility", ":discoverable"),
    ('(ns a) (defn f {:requires "tool:x"} [] 1)', "invalid_requires", "vector of strings"),
    ("(ns a) (defn f {:requires [:x]} [] 1)", "invalid_requires", "vector of strings"),
    ("(ns a) (println 1)", "compile_error", "top of a prelude"),
    ("(ns a) (defn- f [] (fn [] (frist [])))", "compile_error", "did you mean `first`?"),
    ('(ns a) (defn f [x] (+ x "1"))', "compile_error", "`+`"),
    ("(ns a) (defn f [x] (g x 1)) (defn- g [x] x)", "compile_error", "`a/g` takes 1 argument"),
    ("(ns a) (defn f [x] (let [x]))", "compile_error", "`let`"),
    ("(ns a) (defn f ([x] 1) ([y] 2))", "compile_error", "two arities"),
    ("(ns a) (defn- g [] 1) (ns b) (defn f [] (a/g))", "compile_error", "`a` has no export `g`"),
    ("(ns a) (defn f [] (def x 1))", "compile_error", "keeps no state"),
    ("(ns a) (def x (f)) (defn f [] x)", "compile_error", "`a/x` depends on itself"),
    ("(ns a) (def x (tool/t))", "compile_error", "no tools or inputs"),
    ("(ns a) (def x [data/y])", "compile_error", "reads an input"),
    ('(ns a) (def x (fail "no"))', "compile_error", "cannot be evaluated: no"),
    ("(ns a) (def f (memoize inc))", "compile_error", "all runs would share"),
    ("(ns a) (def f (let [xs (map #(tool/t {:n %}) (range))] #(nth xs %)))", "compile_error", "would share"),
]


@pytest.mark.parametrize(("source", "reason", "mentions"), FAULTS)
def test_fault(source, reason, mentions):
    with pytest.raises(ptcc.CompileError) as refused:
        Prelude.compile(source)
    assert refused.value.reason == reason
    assert mentions in refused.value.message


def test_faulty_source_is_a_failure_where_failures_are_values():
    assert ptcc.run("1", prelude="(ns tool)").fail.reason == "reserved_namespace"
    assert [found.code for found in ptcc.check("1", prelude="(ns tool)")] == ["reserved_namespace"]


@pytest.mark.parametrize("given", [1, b"(ns a)", [None], {"source": "(ns a)"}])
def test_misuse_raises(given):
    with pytest.raises(TypeError, match="a prelude must be"):
        ptcc.run("1", prelude=given)


def test_constants_are_held_to_limits():
    with pytest.raises(ptcc.CompileError) as refused:
        Prelude.compile("(ns a) (def x (loop [] (recur)))", limits=ptcc.Limits(timeout=0.05))
    assert refused.value.diagnostics[0].code == "timeout"


def test_the_records_of_exports(crm):
    exports = {export.ref: export for export in crm.exports}
    assert list(exports)[:4] == ["crm/page-size", "crm/get-user", "crm/name-of", "crm/name-of!"]
    assert dict(crm.namespaces) == {"crm": "Customers.", "util": "Small things."}
    user, size = exports["crm/get-user"], exports["crm/page-size"]
    assert (user.namespace, user.name, user.kind, user.doc) == (
        "crm",
        "get-user",
        "function",
        "A customer by id.",
    )
    assert (size.kind, size.doc, size.arglists) == ("constant", "Rows in a page.", ())
    assert exports["util/span"].arglists == ("(util/span to)", "(util/span from to)")
    assert [exports[ref].visibility for ref in ("crm/get-user", "crm/name-of", "util/twice")] == [
        "prompt", "discoverable", "discoverable",
    ]  # fmt: skip


def test_a_string_or_a_map_can_be_the_value_of_a_constant():
    prelude = '(ns a) (def s "text") (def m {:private true}) (def hidden "doc" {:private true} 1)'
    assert ptcc.run("[a/s a/m (dir a)]", prelude=prelude).value == ["text", {"private": True}, ["m", "s"]]


CALL = '(tool/call {:server "s" :tool "t" :args {:id x}})'
NEEDS = [
    ("[x] x", (), None, "unknown"),
    ("[x] (map #(vector #{(tool/a {:n %})}) (tool/b))", ("tool:a", "tool:b"), None, "read"),
    ("[x] (map tool/a x)", ("tool:a",), None, "read"),
    ("[x] (outer x)", ("tool:deep",), None, "read"),
    ("[x] (map outer x)", ("tool:deep",), None, "read"),
    ("[x] (declared)", ("tool:told",), None, "read"),
    ("[{:keys [outer]}] (outer)", (), None, "unknown"),
    ("[x] (comment (tool/a)) 'tool/b", (), None, "unknown"),
    (f"[x] {CALL}", ("upstream:s/t",), "upstream:s/t", "read"),
    (f'[x] {CALL} (tool/call :server "s" :tool "u")', ("upstream:s/t", "upstream:s/u"), None, "read"),
    ('[x] (tool/call {:server "s" :tool x})', (), None, "unknown"),
    ('{:requires ["tool:z"] :effect :write} [x] (tool/a)', ("tool:a", "tool:z"), None, "write"),
    (f'{{:provider-ref "mine" :effect :odd}} [x] {CALL}', ("upstream:s/t",), "mine", "read"),
]
HELPERS = """(defn- outer [x] (inner x)) (defn- inner [x] (if x (outer nil) (tool/deep)))
(defn- declared {:requires ["tool:told"]} [] 1)"""


@pytest.mark.parametrize(("rest", "requires", "provider", "effect"), NEEDS)
def test_requirements_are_declared_and_inferred(rest, requires, provider, effect):
    (export,) = Prelude.compile(f"(ns a) (defn f {rest}) {HELPERS}").exports
    assert (export.requires, export.provider_ref, export.effect) == (requires, provider, effect)


def test_preludes_combine_and_keep_their_helpers_apart():
    one = Prelude.compile("(ns a) (defn- h [] 1) (defn f [] (h))")
    both = Prelude.compile([one, "(ns b) (defn- h [] 2) (defn f [] (h))"])
    assert ptcc.run("[(a/f) (b/f)]", prelude=both).value == [1, 2]
    with pytest.raises(ptcc.CompileError, match="invalid_namespace: the namespace `a` is declared twice"):
        Prelude.compile([both, "(ns a)"])


def test_a_long_chain_of_helpers_in_any_order():
    helpers = [f"(defn- f{n} [x] (if (neg? x) (f{n} (- x)) (f{n + 1} (inc x))))" for n in range(60)]
    prelude = f"(ns a) (defn f [x] (f0 x)) {' '.join(helpers)} (def f60 identity)"
    assert ptcc.run("(a/f -1)", prelude=prelude).unwrap() == 61
