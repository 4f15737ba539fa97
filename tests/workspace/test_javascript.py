from datetime import date

import pytest

import ptcc
from ptcc.workspace import programs

pytest.importorskip("quickjs_rs")


def run(workspace, body, **options):
    return workspace.program(f"export default async function run(ctx, inputs) {{\n{body}\n}}", **options)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('return ctx.read("notes.md", { offset: 2 })', "three\n"),
        ('return ctx.glob("src/*.ts")', ["src/app.ts"]),
        (
            'return ctx.grep("todo", { ignoreCase: true })',
            "src/app.ts:2:// TODO: name it\nsrc/view.tsx:1:<p>todo</p>",
        ),
        ('return ctx.grep("absent")', ""),
        (r"return ctx.grep(/todo<\/P>/i)", "src/view.tsx:1:<p>todo</p>"),
        ('return (await ctx.ls("src/lib")).map((entry) => entry.name)', ["sum.ts"]),
        (
            'return ctx.readFile("none").catch((error) => [error.name, error.reason])',
            ["ToolError", "tool_error"],
        ),
        ('return [new Set([1]), new Map([["a", 2]]), undefined, "\\ud800"]', [[1], {"a": 2}, None, "\ud800"]),
        ("", None),
        ("return [typeof fetch, typeof require, typeof process, typeof std]", ["undefined"] * 4),
    ],
)
def test_values(workspace, body, expected):
    assert run(workspace, body).unwrap() == expected


@pytest.mark.parametrize(
    ("body", "reason", "mentions", "line"),
    [
        ("let x = ;", "parse_error", "SyntaxError", 2),
        ('\nthrow new RangeError("no")', "runtime_error", "RangeError: no", 3),
        ('JSON.parse("{")', "runtime_error", "SyntaxError", 2),
        ('\nawait ctx.read("none")', "tool_error", "`none`", 3),
        ("await ctx.read({ path: 1 })", "validation_error", "path", 2),
        ('await ctx.tool("ls", 1)', "invalid_tool_args", "named arguments", 2),
        ("throw { code: 7 }", "runtime_error", '{"code":7}', None),
        ("return 10n ** 5000n", "runtime_error", "as a string", None),
        ("throw null", "runtime_error", "null", None),
        ('await import("fs")', "runtime_error", "fs", None),
        ("await new Promise(() => {})", "runtime_error", "nothing can settle", None),
        ("const a = []; a.push(a); return a", "runtime_error", "circular", None),
    ],
)
def test_failures(workspace, body, reason, mentions, line):
    fail = run(workspace, body).fail
    assert (fail.reason, fail.details.get("line")) == (reason, line) and mentions in fail.message


def test_inputs_stay_data(workspace):
    text = '"); throw 1; // \u2028 ${x} \0 \udc80'
    assert run(workspace, "return inputs", inputs={"t": text, "d": date(2024, 1, 2)}).value == {
        "t": text,
        "d": "2024-01-02",
    }
    assert run(workspace, "", inputs={"x": object()}).fail.reason == "type_error"


def test_large_integers_keep_every_digit(root):
    workspace = ptcc.Workspace(root, tools={"next": lambda n: n + 1})
    body = """const all = await Promise.all([1, inputs.id].map((n) => ctx.tool("next", { n })));
              return [all, [...all, ...inputs.others].map((n) => typeof n)]"""
    step = run(workspace, body, inputs={"id": 2**60, "others": [2**53 - 1, -(2**53), 1e300, "9" * 20]})
    assert step.unwrap() == [[2, 2**60 + 1], ["number", "bigint", "number", "bigint", "number", "string"]]


@pytest.mark.parametrize("body", ["for (let all; ; ) all = { all }", "for (const all = []; ; ) all.push({})"])
def test_a_heap_with_no_room_for_an_error_is_out_of_memory(workspace, body):
    step = run(workspace, body, limits=ptcc.Limits(max_memory=2**21, timeout=60))
    assert step.fail.reason == "memory_exceeded"


def test_runs_share_nothing(workspace):
    body = "return globalThis.count = (globalThis.count ?? 0) + 1"
    assert [run(workspace, body).value for _ in range(2)] == [1, 1]


def test_a_private_tool_stays_private(root):
    workspace = ptcc.Workspace(root, tools={"key": ptcc.Tool(lambda: "k", private=True)})
    assert run(workspace, 'return ctx.tool("key")').fail.reason == "private_tool_unauthorized"


@pytest.mark.parametrize(
    "source",
    [
        "// a comment\nexport default (ctx) => 1",
        "\ufeff/* a comment */ async function run() { return 1 }",
        "#!/usr/bin/env node\nconst one = 1; export function run() { return one }",
        ";; export default\n1",
        "(let [export 1] export)",
    ],
)
def test_the_language_is_told_from_the_source(workspace, source):
    assert workspace.program(source).unwrap() == 1


def test_the_language_can_be_named_or_told_from_the_extension(workspace, write):
    source = "(() => {})(); function run() { return 1 }"
    write("odd.mjs", source.encode("utf-16"))
    assert workspace.program(path="odd.mjs").value == workspace.program(source, language="js").value == 1
    assert not workspace.program(path="odd.mjs", language="lisp").ok
    assert "must define" in workspace.program("const x = 1").fail.message


def test_a_missing_extra_is_named(workspace, monkeypatch):
    monkeypatch.setattr(programs, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match="`js` extra"):
        run(workspace, "")
