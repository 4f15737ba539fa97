import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptc_runtime.signatures import types
from ptc_runtime.signatures.types import SCALAR_NAMES, ListOf, Optional, Record, Scalar
from ptcc import Signature


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        (":int", ":int"),
        ("-> :boolean", ":bool"),
        ("()->:any", "() -> :any"),
        ("(a :int b :map?,) -> {}", "(a :int, b :map?) -> {}"),
        ("(\n\t_id :keyword\r\n)\n->\n[ :datetime? ]", "(_id :keyword) -> [:datetime?]"),
        ("[:int]?", "[:int]?"),
        ("{a {b :int}?}", "{a {b :int}?}"),
        ("{:a :int :user-id :string}", "{a :int, user-id :string}"),
        ("{a: :int, b:float, c: [:int]}", "{a :int, b :float, c [:int]}"),
        ("{:int :int, valid? :bool, größe :int}", "{int :int, valid? :bool, größe :int}"),
        ('{"content type" :string, "a" :int}!?', '{"content type" :string, a :int}!?'),
        ('{"m²" :float, "½" :int}', '{"m²" :float, "½" :int}'),
        ("(a :int ...) -> :int", "(a :int, ...) -> :int"),
        ("(...) -> :int", ":int"),
    ],
)
def test_reads_what_people_write(text, printed):
    assert str(Signature.parse(text)) == printed


def test_a_lone_type_says_nothing_about_inputs():
    assert not Signature.parse(":int").declares_inputs
    assert Signature.parse("() -> :int").declares_inputs


@pytest.mark.parametrize(
    ("text", "line", "column", "mentions"),
    [
        ("", 1, 1, "expected a type, got the end"),
        ("[]", 1, 2, "expected a type"),
        ("[:int :string]", 1, 7, "one type for all its items"),
        ("(a :integer) -> :int", 1, 4, "did you mean `:int`?"),
        ("{a :strng}", 1, 4, "did you mean `:string`?"),
        (":list", 1, 1, "[:any]"),
        ("(a int) -> :int", 1, 4, "did you mean `:int`?"),
        ("(:int) -> :int", 1, 2, "expected a name"),
        ("(a :int,\r\n  a :int) -> :int", 2, 3, "declared twice"),
        ("(a :int)", 1, 9, "expected `->`"),
        ("(a :int -> :int", 1, 9, "a name or `)`"),
        ("{a :int", 1, 8, "a name or `}`"),
        (":int? | :string", 1, 7, "after the last"),
        (":int|", 1, 6, "expected a type"),
        (":int!", 1, 5, "only a record"),
        (":int??", 1, 6, "the end of the signature"),
        ("\x00", 1, 1, "\\x00"),
        ("[" * 5000, 1, 33, "nested more than 32"),
        (" " * 100_001, 1, 1, "longer than"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_says_what_is_wrong_and_where(text, line, column, mentions):
    with pytest.raises(ValueError, match=f"line {line}, column {column}\n(?s:.*)hint: ") as raised:
        Signature.parse(text)
    assert mentions in str(raised.value)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_the_deepest_signature_parses_on_a_deep_stack():
    text = "{deep " * 32 + ":int" + "}" * 32

    def descend(levels):
        return descend(levels - 1) if levels else Signature.parse(text)

    assert str(descend(700)) == text


NAMES = st.text('aZ_-1?!:." \\\n\x00ß²½٣中\u0301\ud800😀', max_size=4)


def fields(of):
    return st.dictionaries(NAMES, of, max_size=3).map(lambda named: tuple(named.items()))


TYPES = st.recursive(
    st.sampled_from(SCALAR_NAMES).map(Scalar),
    lambda of: of.map(ListOf) | of.map(Optional) | st.builds(Record, fields(of), st.booleans()),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.builds(Signature, fields(TYPES), TYPES, st.booleans()))
def test_str_parses_back_and_repr_evaluates_back(signature):
    assert Signature.parse(str(signature)) == signature
    assert eval(repr(signature), vars(types)) == signature
