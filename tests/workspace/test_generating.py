import pytest

import ptcc

SCHEMA = {
    "type": "object",
    "required": ["code", "tags"],
    "properties": {"code": {"type": "string", "pattern": "^[A-Z]+$"}, "tags": {"$ref": "#/$defs/tags"}},
    "$defs": {"tags": {"type": "array", "items": {"enum": ["a", "b"]}, "minItems": 1}},
}


def generate(root, model, schema=SCHEMA, **args):
    return ptcc.Workspace(root, llm=model).tool(
        "generate_object", {"schema": schema, "prompt": "Fill it"} | args
    )


def test_an_answer_is_repaired_until_it_fits_the_whole_schema(call):
    model = ptcc.ScriptedLLM(
        "Well...", '{"code": "x", "tags": ["c"]}', '```json\n{"code": "X", "tags": ["a"]}\n```'
    )
    args = {"schema": SCHEMA, "prompt": "Keep {{this}}", "schema_name": "label", "system": "Be brief."}
    assert call("generate_object", args, llm=model).unwrap() == {"code": "X", "tags": ["a"]}
    first, _, last = model.requests
    assert first.schema == SCHEMA | {"title": "label"} and "Be brief." in first.system
    assert first.messages[0]["content"] == "Keep {{this}}"
    assert "$.code" in last.messages[-1]["content"] and "$.tags[0]" in last.messages[-1]["content"]


def test_repairs_run_out(root):
    model = ptcc.ScriptedLLM("{}", "{}", "{}")
    step = generate(root, model, max_repair_attempts=1)
    assert (step.fail.reason, model.remaining) == ("tool_error", 1) and "required" in step.fail.message


@pytest.mark.parametrize(
    ("schema", "reply", "expected"),
    [
        ({"type": "array", "items": {"type": "integer"}}, "[1, 2]", [1, 2]),
        ({"type": "string"}, '"text"', "text"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "type": "number"}, "2.5", 2.5),
    ],
)
def test_the_root_can_be_of_any_type(root, schema, reply, expected):
    assert generate(root, ptcc.ScriptedLLM(reply), schema).unwrap() == expected


@pytest.mark.parametrize(
    ("schema", "mentions"),
    [
        ({"type": "thing"}, "not valid at $.type"),
        ({"items": {"$ref": "other.json"}}, "its own parts"),
        ({"patternProperties": {"a": {}}}, "not supported"),
        ({"items": {"$schema": "http://json-schema.org/draft-07/schema#"}}, "only at the top"),
    ],
)
def test_a_bad_schema_costs_no_request(root, schema, mentions):
    model = ptcc.ScriptedLLM()
    assert mentions in generate(root, model, schema).fail.message and not model.requests


def test_it_needs_a_model(root):
    assert "llm=" in generate(root, None).fail.message
