"""The text must mean just what the checked AST means."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptcc.builder.literals import scalar
from ptcc.builder.python_text import write_statements
from ptcc.compiler.lower.py import LOAD, Py
from ptcc.compiler.policy import _CHILDREN

py = Py()
texts = st.text(st.characters() | st.sampled_from("'\"\\{}#\n\r\0\ud800\u202e"), max_size=6)
numbers = st.integers(min_value=0) | st.floats(min_value=0.0, allow_infinity=False)
names = st.sampled_from(["a", "b", "long_" * 9]).map(py.name)


def compounds(inner):
    several = st.lists(inner, min_size=2, max_size=3)
    comparisons = st.sampled_from(["==", "!=", "<", "<=", ">", ">=", "is", "is not", "in", "not in"])
    return st.one_of(
        st.builds(py.binary, inner, st.sampled_from(["+", "-", "*", "/", "//", "%"]), inner),
        st.builds(py.compare, inner, comparisons, inner),
        st.builds(py.compare, inner, comparisons, inner, comparisons, inner),
        st.builds(ast.UnaryOp, st.sampled_from([ast.Not(), ast.USub()]), inner),
        st.builds(ast.BoolOp, st.sampled_from([ast.And(), ast.Or()]), several),
        st.builds(ast.IfExp, inner, inner, inner),
        st.builds(ast.NamedExpr, st.just(ast.Name("a", ast.Store())), inner),
        st.builds(py.call, inner, inner, st.builds(ast.Starred, inner, st.just(LOAD))),
        st.builds(py.method, inner, st.just("get")),
        st.builds(py.item, inner, inner),
        st.builds(ast.List, st.lists(inner, max_size=3), st.just(LOAD)),
        st.builds(ast.Tuple, st.lists(inner, max_size=3), st.just(LOAD)),
        several.map(lambda items: ast.Dict(items, items)),
    )


expressions = st.recursive(names | (texts | numbers | st.booleans() | st.none()).map(py.const), compounds)


def written(module):
    return "\n".join(write_statements(ast.fix_missing_locations(module).body).lines)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(expressions)
def test_expressions_read_back(expression):
    module = ast.Module([py.do(expression)], [])
    assert ast.dump(ast.parse(written(module).encode())) == ast.dump(module)


EVERY_NODE = """\
def f(a, len=len, *b):
    for x in each(a):
        if (y := x) is None:
            break
        elif not x:
            continue
        else:
            (a, b) = (b, a)
    else:
        return a
    try:
        a[1] = {"k": [f"{a}-{b.get(x)}"]}
    except TypeError:
        pass
    f(*b, a[1:], a[1:2])
    return -a * (b + 1) if a and (b or x) else None"""


def test_every_node_that_the_policy_allows_can_be_written():
    module = ast.parse(EVERY_NODE)
    assert {type(node) for node in ast.walk(module)} >= _CHILDREN.keys()
    assert written(module) == EVERY_NODE


@pytest.mark.parametrize(
    ("python", "expected"),
    [
        (r'''f"{{\"\n{a}{a if a else None}\\"''', r'''f"{{\"\n{a}{a if a else None}\\"'''),
        ("""f"{{{a}{f('x')}" """, '"{{{}{}".format(a, f("x"))'),
        ('f"{(a := b)}"', 'f"{(a := b)}"'),
        ("""f"<{f'{a}'}>" """, '"<{}>".format(f"{a}")'),
    ],
)
def test_f_strings_are_those_of_the_oldest_python(python, expected):
    assert written(ast.parse(python)) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("é李", '"é李"'),
        ("\U0001fae8\u202e\xa0", r'"\U0001fae8\u202e\u00a0"'),
        (-(2**2400), f"-0x1{'0' * 600}"),
        (-0.0, "-0.0"),
    ],
    ids=["old letters", "new and unseen characters", "huge", "zero"],
)
def test_literals_do_not_depend_on_the_python(value, expected):
    assert scalar(value) == expected
