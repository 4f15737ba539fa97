import pytest

from ptcc import Signature

INT, TEXT, NULL = {"type": "integer"}, {"type": "string"}, {"type": "null"}


def record(required=None, **properties):
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required}


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": "number", "minimum": 0}, ":float"),
        (TEXT | {"format": "date-time"}, ":datetime"),
        (TEXT | {"format": "email"}, ":string"),
        ({"enum": ["a", "b"]}, '"a"|"b"'),
        (TEXT | {"enum": ["a", None], "nullable": True}, '"a"?'),
        (INT | {"enum": ["1", "2"]}, ":int"),
        (TEXT | {"allOf": [{"enum": ["a"]}]}, '"a"'),
        ({"anyOf": [{"const": "a"}, TEXT]}, ":string"),
        ({"anyOf": [{"const": "all"}, {"items": {"enum": [1, 2]}}]}, '"all"|[1|2]'),
        ({"enum": [1, 2.5, None]}, "1|2.5?"),
        ({"enum": [1, True]}, "1|true"),
        ({"const": True}, "true"),
        ({"type": ["string", "null"]}, ":string?"),
        (INT | {"nullable": True}, ":int?"),
        ({"anyOf": [{"type": "array", "items": INT}, NULL]}, "[:int]?"),
        ({"oneOf": [INT, TEXT]}, ":int|:string"),
        ({"anyOf": [record(a=INT, b=INT), record(a={"type": "number"})]}, "{a :float, b :any?}"),
        ({"allOf": [record(a=INT), record([], b=TEXT)]}, "{a :int, b :string?}"),
        (record([], a=INT) | {"allOf": [record(a=INT)]}, "{a :int}"),
        (record(["a", "c"], a=INT, b=INT), "{a :int, b :int?, c :any}"),
        (record(a=INT) | {"additionalProperties": False}, "{a :int}!"),
        ({"type": "object", "additionalProperties": INT}, ":map"),
        ({"properties": {"a b": INT}}, '{"a b" :int?}'),
        ({"type": "array"}, "[:any]"),
        ({"type": "array", "prefixItems": [TEXT], "items": INT}, "[:any]"),
        ({"$ref": "#/$defs/a~1b", "$defs": {"a/b": record(n=INT)}}, "{n :int}"),
        (record(a={"anyOf": [INT]}, b={"$ref": "#/properties/a/anyOf/0"}), "{a :int, b :int}"),
        (record(kids={"type": "array", "items": {"$ref": "#"}}), "{kids [:map]}"),
        ({"$ref": "#"}, ":any"),
        ({"$ref": "#/nowhere"}, ":any"),
        ({"$ref": "other.json#/a"}, ":any"),
        (NULL, ":any?"),
        ({"type": {"odd": 1}, "anyOf": 3, "enum": 4, "$ref": 5}, ":any"),
        ({"type": "object", "properties": [], "required": "a"}, ":map"),
        (True, ":any"),
        (None, ":any"),
    ],
)
def test_reads_a_schema(schema, expected):
    assert str(Signature.from_json_schema(schema)) == expected


def test_reads_parameters():
    schema = record(["q"], q=TEXT, limit=INT)
    assert str(Signature.from_json_schema(INT, input=schema)) == "(q :string, limit :int?, ...) -> :int"
    closed = schema | {"additionalProperties": False}
    assert str(Signature.from_json_schema(input=closed)) == "(q :string, limit :int?) -> :any"


def test_a_schema_that_describes_a_huge_type_gives_one_that_parses():
    steps = {
        f"d{n}": record(a={"$ref": f"#/$defs/d{n + 1}"}, b={"$ref": f"#/$defs/d{n + 1}"}) for n in range(99)
    }
    deep = INT
    for _ in range(5000):
        deep = {"type": "array", "items": deep}
    for schema in ({"$ref": "#/$defs/d0", "$defs": steps}, deep):
        signature = Signature.from_json_schema(schema)
        assert Signature.parse(str(signature)) == signature


def test_writes_a_schema():
    signature = Signature.parse("(id :int) -> {tags [:keyword], note :string?, rest :any}")
    assert signature.input_json_schema() == record(id=INT) | {"additionalProperties": False}
    assert signature.to_json_schema() == record(
        ["tags", "rest"], tags={"type": "array", "items": TEXT}, note={"anyOf": [TEXT, NULL]}, rest={}
    )


@pytest.mark.parametrize(
    "text", ["() -> :any", "[[:int?]]?", "(a :datetime, ...) -> {b :map, c {d :bool}!?, e :any?}", "{}"]
)
def test_a_schema_reads_back(text):
    signature = Signature.parse(text)
    assert (
        Signature.from_json_schema(signature.to_json_schema(), input=signature.input_json_schema())
        == signature
    )
