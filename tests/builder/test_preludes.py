import asyncio
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import ptcc
from ptcc.api import static_request
from ptcc.builder.exports import exports_text
from ptcc.builder.module import module_text
from ptcc.compiler.pipeline import Compilation

FIXTURES = Path(__file__).parent / "fixtures"
TILL = (FIXTURES / "format_1_prelude.lisp").read_text("utf-8")
TOOLS = {"net_price": ptcc.Tool(lambda id: 4 * id, private=True)}
PROCESS = ptcc.Limits(isolation="process", timeout=30)


@pytest.fixture
def build(load):
    return lambda source, **options: load(exports_text(ptcc.Prelude.compile(source), **options))


@pytest.mark.parametrize("made", ["in format 1", "optimized", "plain"])
def test_exports_are_python_functions(made, build, load):
    if made == "in format 1":
        till = load((FIXTURES / "format_1_prelude.py").read_text("utf-8"))
    else:
        till = build(TILL, optimize=made == "optimized")
    assert till.__all__ == ["rates", "gross", "price", "help"]
    assert (till.gross(4, country="de"), till.gross.__doc__) == (5.0, "With tax.")
    till.rates.clear()
    for limits in (None, PROCESS):
        assert till.price(2, context={"country": "fr"}, tools=TOOLS, limits=limits) == 12.0
    assert till.help() == ["gross - With tax.", "help", "price", "rates - By country."]
    with pytest.raises(
        ptcc.ProgramError, match=r"prelude_attach_failed.*`till/price` requires `tool:net-price`"
    ):
        till.price(2)
    with pytest.raises(ptcc.ProgramError) as failed:
        till.gross("four", "de")
    assert (
        failed.value.reason,
        failed.value.details["prelude_line"],
        failed.value.details["prelude_column"],
    ) == (
        "type_error",
        10,
        3,
    )


def test_any_name_and_any_parameters_become_python(build):
    module = build(r"""(ns a) (def max-size #{2 1})
        (defn paid? "Say \"\"\" \\ or\nnot." [tools {:keys [x]} _ _ & more] [tools x more])
        (defn class ([] 0) ([x] x)) (defn c->f [from] from) (defn str [] 1)
        (defn _program [] 2) (def + inc)""")
    assert module.__all__ == ["max_size", "paid_", "class_", "c_to_f", "str_", "program", "x"]
    assert list(inspect.signature(module.paid_).parameters)[:5] == ["tools_", "argument", "x", "x_", "more"]
    assert module.paid_.__doc__ == 'Say """ \\ or\nnot.'
    assert module.paid_(1, {"x": 2}, 0, 0, 3, 4) == [1, 2, [3, 4]]
    values = (
        module.max_size,
        module.class_(),
        module.class_(5),
        module.c_to_f(from_=1),
        module.program(),
        module.x(1),
    )
    assert values == ([1, 2], 0, 5, 1, 2, 2)


def test_several_namespaces_give_their_names_to_the_exports(build):
    module = build("(ns a) (defn f [] 1) (ns b.c) (def f 2)")
    assert (module.a_f(), module.b_c_f) == (1, 2)


def test_names_that_python_cannot_tell_apart_are_refused(build):
    with pytest.raises(ptcc.CompileError, match="`a/x-y` and `a/x_y` would both be `x_y`"):
        build("(ns a) (def x-y 1) (def x_y 2)")


def test_a_program_is_built_with_its_preludes(load):
    request = static_request("(+ (till/price data/id) b/one)", None, None, [TILL, "(ns b) (def one 1)"])
    module = load(module_text(Compilation(request)))
    assert module.run({"id": 1, "country": "de"}, TOOLS).value == 6.0
    assert [module.run({}).fail.reason, asyncio.run(module.arun({})).fail.reason] == [
        "prelude_attach_failed"
    ] * 2


def test_a_built_prelude_needs_no_compiler():
    code = "import sys, format_1_prelude as till; print(till.gross(4, 'de'), 'ptcc' in sys.modules)"
    done = subprocess.run([sys.executable, "-Bc", code], cwd=FIXTURES, capture_output=True, text=True)
    assert done.stdout == "5.0 False\n", done.stderr
