"""Hand-made ASTs, each of which breaks one rule of the policy."""

import ast
import sys

import pytest

from ptcc.compiler.policy import UnsafeCode, compile_checked

ALLOWED = """
inc = builtin("inc")

def program(type=type, len=len):
    found = {"a": [1, 2.5, None, True]}
    for item, other in each(found.get("a"), 0):
        try:
            found[item] = f"{field(item, 'k')}"
        except TypeError:
            continue
        for part in other if type(other) is list and len(other) <= 8 else each(other, 0):
            try:
                found[part] = part[1:]
            except KeyError:
                pass
    return inc(*found) if type(found) is dict and not len(found) < 2 else (-1 + 2 * 3 / 4 // 5 % 6, 0)
"""

NODES = {
    "import os": "Import",
    "from os import path": "ImportFrom",
    "while True: pass": "While",
    "class C: pass": "ClassDef",
    "async def f(): pass": "AsyncFunctionDef",
    "def f(): yield 1": "Yield",
    "def f():\n global x": "Global",
    "x = lambda: 1": "Lambda",
    "x = [1 for y in list]": "ListComp",
    "x = (1 for y in list)": "GeneratorExp",
    "x = {1}": "Set",
    "x = list[1:2:3]": "Slice",
    "for y in list if len(list) <= 17 else each(list): pass": "For",
    "for y in list if len(dict) <= 8 else each(list): pass": "For",
    "for y in list if len(list) >= 8 else each(list): pass": "For",
    "for y in list if dict or len(list) <= 8 else each(list): pass": "For",
    "x = 1; x += 1": "AugAssign",
    "x = 1; del x": "Delete",
    "with list: pass": "With",
    "raise TypeError": "Raise",
    "assert 1": "Assert",
    "match 1:\n case int(): pass": "Match",
    "x = dict(a=1)": "keyword",
    "x = {**dict}": "Module",
    "x = b'bytes'": "Constant",
    "x = ...": "Constant",
    "x = 9 ** 9": "BinOp",
    "x = 1 << 9": "BinOp",
    "x = str.format": "Attribute",
    "x = str.__class__": "Attribute",
    "Function.get = 1": "Attribute",
    "x = f'{1:9999}'": "FormattedValue",
    "x = f'{list!r}'": "FormattedValue",
    "try: pass\nexcept: pass": "ExceptHandler",
    "try: pass\nexcept type: pass": "ExceptHandler",
    "try: pass\nexcept (TypeError, type): pass": "ExceptHandler",
    "try: pass\nexcept TypeError as error: pass": "ExceptHandler",
    "try: pass\nexcept* TypeError: pass": "TryStar",
    "def f():\n try: pass\n finally: return 1": "Try",
    "@list\ndef f(): pass": "FunctionDef",
    "def f() -> list: pass": "FunctionDef",
    "def f(x: list): pass": "FunctionDef",
    "def f(*x: list): pass": "FunctionDef",
    "def f(x, /): pass": "FunctionDef",
    "def f(*, x): pass": "FunctionDef",
    "def f(**x): pass": "FunctionDef",
    "def f(type=type): pass": "FunctionDef",
    "def program(type=list): pass": "FunctionDef",
    "def program(each=each): pass": "FunctionDef",
    **({"def f[T](): pass": "FunctionDef"} if sys.version_info >= (3, 12) else {}),
}

NAMES = {
    "open": '"open" is not a granted name',
    "def f(): return __import__": '"__import__" is not a granted name',
    "_hidden = 1": 'starts with "_"',
    "def f(__builtins__): pass": 'starts with "_"',
    "def f(): (each := list)": '"each" is granted by the runtime',
    "def f(): (_hidden := 1)": 'starts with "_"',
    "each = list": '"each" is granted by the runtime',
    "def spin(): pass": '"spin" is granted by the runtime',
    "def f(BEAT): pass": '"BEAT" is granted by the runtime',
    "def f(*TypeError): pass": '"TypeError" is granted by the runtime',
    "for strained in list: pass": '"strained" is granted by the runtime',
}

# Each place in which a node can stand, so that no field of an allowed node goes unvisited.
PLACES = [
    "HOLE", "x = HOLE", "x = {}; x[HOLE] = 1", "HOLE[0]", "HOLE.get", "HOLE()", "len(HOLE)",
    "len(*HOLE)", "[HOLE]", "(1, HOLE)", "list[HOLE:]", "list[1:HOLE]",
    "{HOLE: 1}", "{1: HOLE}", "f'{HOLE}'", "-HOLE", "HOLE + 1",
    "1 + HOLE", "1 and HOLE", "HOLE < 1", "1 < HOLE", "HOLE if 1 else 2", "1 if HOLE else 2",
    "1 if 2 else HOLE", "def f(): return HOLE", "if HOLE: pass", "if 1: HOLE", "if 1: pass\nelse: HOLE",
    "for x in HOLE: pass", "for HOLE[0] in list: pass", "for x in list: HOLE",
    "for x in list: pass\nelse: HOLE", "try: HOLE\nexcept TypeError: pass",
    "try: pass\nexcept TypeError: HOLE", "try: pass\nexcept TypeError: pass\nelse: HOLE",
    "def f(): return (x := HOLE), x",
]  # fmt: skip


def test_what_the_compiler_writes_is_compiled_unchanged():
    assert compile_checked(ast.parse(ALLOWED)).co_code == compile(ALLOWED, "", "exec").co_code


@pytest.mark.parametrize(("text", "node"), NODES.items())
def test_a_node_outside_the_list_is_refused(text, node):
    with pytest.raises(UnsafeCode, match=f"{node} statements are not allowed"):
        compile_checked(ast.parse(text))


@pytest.mark.parametrize("target", ["list", "list[0]"])
def test_an_assignment_expression_stores_to_a_name(target):
    module = ast.parse("(x := 1)")
    module.body[0].value.target = ast.parse(target, mode="eval").body
    with pytest.raises(UnsafeCode, match="NamedExpr statements are not allowed"):
        compile_checked(module)


@pytest.mark.parametrize(("text", "complaint"), NAMES.items())
def test_a_name_must_be_granted_or_the_codes_own(text, complaint):
    with pytest.raises(UnsafeCode, match=complaint):
        compile_checked(ast.parse(text))


@pytest.mark.parametrize("place", PLACES)
def test_every_place_is_looked_at(place):
    compile_checked(ast.parse(place.replace("HOLE", "list")))
    with pytest.raises(UnsafeCode, match='"open" is not a granted name'):
        compile_checked(ast.parse(place.replace("HOLE", "open")))
