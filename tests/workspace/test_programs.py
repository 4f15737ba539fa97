import asyncio
import json
import pickle
import threading
from pathlib import Path

import pytest

import ptcc
from ptcc.cli import main

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        (
            "find_keyword",
            {"pattern": "src/**/*.ts", "keyword": "TODO"},
            {"matched": 1, "files": [{"file": "src/app.ts", "lines": 3}]},
        ),
        (
            "unused_exports",
            {},
            {
                "total_exports": 3,
                "unused_exports": 2,
                "unused": [
                    {"file": "src/app.ts", "name": "three"},
                    {"file": "src/lib/sum.ts", "name": "Spare"},
                ],
            },
        ),
        (
            "dependencies",
            {},
            {
                "file_count": 2,
                "dependencies": [
                    {"file": "src/app.ts", "imports": ["./lib/sum"]},
                    {"file": "src/lib/sum.ts", "imports": []},
                ],
            },
        ),
        ("count_matches", {"pattern": "TODO|FIXME"}, {"matches": 2}),
    ],
)
def test_the_examples(workspace, name, inputs, expected):
    step = workspace.program((EXAMPLES / f"{name}.lisp").read_text(), inputs=inputs)
    assert json.loads(step.output) == step.value == expected


def test_one_dict_of_options_and_one_log(workspace, write, either):
    source = either(
        '(println "n" 1) (mapv #(count (tool/read {:path %})) (tool/glob {:pattern data/pattern}))',
        """console.log("n", 1);
           const [file] = await ctx.glob(inputs.pattern);
           return [(await ctx.read(file)).length]""",
    )
    write("scripts/scan", source)
    options = {"inputs": {"pattern": "*.md"}, "allowedTools": ["glob", "read"], "limits": {"maxToolCalls": 2}}
    for step in (
        workspace.program({"source": source} | options),
        asyncio.run(workspace.aprogram({"path": "scripts/scan"} | options)),
    ):
        assert (step.output, step.prints) == ("[14]", ["n 1"])
        assert [(call.name, call.args) for call in step.tool_calls] == [
            ("glob", {"pattern": "*.md"}),
            ("read", {"path": "notes.md"}),
        ]
        assert pickle.loads(pickle.dumps(step)).output == "[14]"


def test_calls_overlap(root, either):
    barrier = threading.Barrier(3, timeout=20)
    workspace = ptcc.Workspace(root, tools={"meet": lambda n: (barrier.wait(), n)[1]})
    source = either(
        "(pmap #(tool/meet {:n %}) [1 2 3])",
        'return Promise.all([1, 2, 3].map((n) => ctx.tool("meet", { n })))',
    )
    assert workspace.program(source).value == [1, 2, 3]


@pytest.mark.parametrize(
    ("lisp", "javascript", "limits", "reason"),
    [
        ("(loop [] (recur))", "for (;;) try { for (;;); } catch {}", {"timeoutMs": 50}, "wall_timeout"),
        ("(loop [] (recur))", "for (;;) await 0", ptcc.Limits(timeout=0.05), "timeout"),
        (
            '(tool/grep {:pattern "(a|aa)+$"})',
            'await ctx.grep("(a|aa)+$")',
            {"timeoutMs": 100},
            "wall_timeout",
        ),
        (
            "(loop [] (try (tool/ls) (catch Exception e 0)) (recur))",
            "for (;;) try { await ctx.ls() } catch {}",
            {"maxToolCalls": 3},
            "tool_call_limit_exceeded",
        ),
        (
            '(loop [] (println "line") (recur))',
            'for (;;) try { console.log("line") } catch {}',
            {"maxOutputBytes": 200},
            "output_limit_exceeded",
        ),
        (
            "(loop [all []] (recur (conj all (vec (repeat 9999 0)))))",
            "for (const all = []; ; ) all.push(new Uint8Array(99999))",
            ptcc.Limits(max_memory=2**21, timeout=30),
            "memory_exceeded",
        ),
        ("(defn f [] (inc (f))) (f)", "const f = () => 1 + f(); f()", None, "recursion_limit"),
        ("(+ 1 2 3 4 5 6)", "", ptcc.Limits(max_source=9), "source_limit_exceeded"),
    ],
)
def test_limits(workspace, write, either, lisp, javascript, limits, reason):
    write("slow.txt", "a" * 200 + "b")
    earlier = set(threading.enumerate())
    step = workspace.program(either(lisp, javascript), limits=limits)
    assert step.fail.reason == reason and step.output.startswith(f"error[{reason}]: ")
    assert len(step.tool_calls) <= 3
    for thread in set(threading.enumerate()) - earlier:  # a search that was left behind ends too
        if thread.name == "ptc-tool":
            thread.join(20)
            assert not thread.is_alive()


def test_output_is_cut_between_characters_with_a_mark(workspace, either):
    source = either('(apply str (repeat 30 "é"))', 'return "é".repeat(30)')
    step = workspace.program(source, limits={"maxOutputBytes": 21})
    assert (step.output, step.value) == ('"éééé[truncated]', "é" * 30)
    assert json.loads(workspace.program(source, limits={"max_output_bytes": 62}).output) == step.value


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ('[##NaN (LocalDate/parse "2024-02-29") {[1] :a}]', '["NaN", "2024-02-29", {"[1]": "a"}]'),
        ('{1 :a "1" :b}', "error[runtime_error]"),
    ],
)
def test_output_of_what_json_lacks(workspace, source, output):
    assert workspace.program(source).output.replace("##", "").startswith(output)


@pytest.mark.parametrize(
    ("options", "error", "mentions"),
    [
        ({"source": None}, TypeError, "one program"),
        ({"path": "a.lisp"}, TypeError, "one program"),
        ({"source": 1}, TypeError, "source"),
        ({"source": {"source": "1"}, "inputs": {}}, TypeError, "not both"),
        ({"source": {"source": "1", "tools": []}}, ValueError, "no option `tools`"),
        ({"allowed_tools": "read"}, TypeError, "list of names"),
        ({"allowed_tools": ["reed"]}, ValueError, "did you mean `read`"),
        ({"limits": {"timeout": 1}}, ValueError, "no limit `timeout`"),
        ({"limits": {"timeoutMs": 0}}, ValueError, "timeout_ms"),
        ({"limits": {"maxToolCalls": "9"}}, TypeError, "max_tool_calls"),
        ({"language": "python"}, ValueError, "language"),
    ],
)
def test_misuse_raises(workspace, options, error, mentions):
    with pytest.raises(error, match=mentions):
        workspace.program(**{"source": "1"} | options)


def test_a_workspace_needs_a_folder_and_distinct_names(root):
    with pytest.raises(ValueError, match="not a folder"):
        ptcc.Workspace(root / "notes.md")
    with pytest.raises(ValueError, match="another name"):
        ptcc.Workspace(root, tools={"read": len})


def test_the_command_line(root, either, capsys):
    source = either(
        '(:stdout (tool/bash {:command "head -1 notes.md"}))', 'return ctx.bash("head -1 notes.md")'
    )
    command = ["run", "-e", source, "--workspace", str(root)]
    assert main([*command, "--allow", "bash(head:*)"]) == 0
    assert capsys.readouterr().out == '"one\\n"\n'
    assert main(command) == 1
    assert main([*command[:-1], str(root / "none")]) == 2
    assert main([*command[:-2], "--allow", "bash"]) == 2
