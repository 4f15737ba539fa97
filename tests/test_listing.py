import pytest

from ptcc.compiler import ir
from ptcc.compiler.diagnostics import START
from ptcc.compiler.listing import list_forms, list_ir
from ptcc.compiler.pipeline import Compilation, CompileRequest
from ptcc.compiler.syntax.reader import read


@pytest.mark.parametrize(
    ("source", "listing"),
    [
        ('[nil :a "b" inc]', '(vector nil :a "b" inc)'),
        ("(let [x 1 x (inc x)] (println x) x)", "(let [x 1 x.2 (inc x)] (let [_ (println x.2)] x.2))"),
        ("(def f (fn [a & b] (a b))) f", "(let [_ (def f (fn [a & b] (call a b)))] (global f))"),
        ("(loop [] (if (and 1 (or 2 3)) (recur) 4))", "(loop [] (if (and 1 (or 2 3)) (recur) 4))"),
        ("(letfn [(f [] (f))] f)", "(letfn [f (fn f [] (call f))] f)"),
    ],
)
def test_core_nodes(source, listing):
    assert list_ir(Compilation(CompileRequest(source)).core) == listing


def test_the_optimisers_nodes():
    item, total, old = ir.Variable("x"), ir.Variable("total", mutable=True), ir.Variable("old")
    update = ir.Update(
        START,
        ir.Local(START, total),
        ir.Local(START, item),
        ir.Const(START, 0),
        old,
        ir.Local(START, old),
        True,
    )
    body = ir.If(START, ir.Local(START, item), ir.Assign(START, update, total), ir.Break(START))
    assert list_ir(ir.Each(START, [item], ir.Const(START, None), body)) == (
        "(each [x nil] (if x (assign !total (#update! !total x [old 0] old)) (break)))"
    )


def test_guards_and_a_driven_loop():
    source = "(loop [xs data/xs n 0] (if (empty? xs) n (recur (rest xs) (+ n (:n (first xs))))))"
    listing = " ".join(list_ir(Compilation(CompileRequest(source)).optimized).split())
    assert "(loop [item :in (#walked xs) n 0] (versions (let [_ (guard map item)]" in listing
    assert '(+ n (guard num (#field first "n")))' in listing


def test_long_forms_are_indented():
    a, b = "a" * 50, "b" * 50
    expected = f"(let [x {a}\n      y {b}]\n  {{:k {a}\n   :l {b}}})\n1"
    assert list_forms(read(" ".join(expected.split()))) == expected


def test_depth_is_no_obstacle():
    listing = list_ir(Compilation(CompileRequest(f"(-> data/x {'inc ' * 1500})")).core)
    assert listing.count("(inc") == 1500
