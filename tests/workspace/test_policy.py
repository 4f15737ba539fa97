import asyncio
import pickle

import pytest

import ptcc


@pytest.mark.parametrize("name", ["bash", "git"])
def test_commands_need_a_grant(call, root, name):
    step = call(name, {"command": "touch made"})
    assert (step.fail.reason, step.tool_calls) == ("unknown_tool", [])
    assert "policy does not allow" in step.fail.message and not (root / "made").exists()


def test_allowed_tools_narrows_and_never_grants(workspace, either):
    source = either('(tool/bash {:command "true"})', 'return ctx.bash("true")')
    assert "policy" in workspace.program(source, allowed_tools=["bash"]).fail.message
    source = either("(count (tool/ls))", "return (await ctx.ls()).length")
    assert "allowed tools" in workspace.program(source, allowed_tools=[]).fail.message
    assert workspace.program(source, allowed_tools=["ls"]).value == 2


@pytest.mark.parametrize(
    "use",
    ["(tool/ls)", "(try (tool/ls) (catch Exception e 1))", "(when data/x (tool/ls))", "(map tool/ls [])"],
)
def test_lisp_that_names_another_tool_is_refused_before_it_runs(workspace, use):
    step = workspace.program(f'(tool/read {{:path "notes.md"}})\n{use}', allowed_tools=["read"])
    assert (step.fail.reason, step.fail.details["line"], step.tool_calls) == ("unknown_tool", 2, [])


def test_a_name_in_a_string_or_a_comment_is_no_use(workspace):
    assert workspace.program('; tool/bash\n"tool/git"').value == "tool/git"


@pytest.mark.parametrize(
    "command",
    [
        "echo a; touch made",
        "echo a && touch made",
        "echo a | touch made",
        "echo a & touch made",
        "echo a\ntouch made",
        "echo a # '\ntouch made #'",
        "echo $(touch made)",
        'echo "`touch made`"',
        'echo "\\\\"; touch made #"',
        "echo a > made",
        "echo <(touch made)",
        "echoes",
        "echo 'open",
    ],
)
def test_a_prefix_admits_one_plain_command(root, command):
    step = ptcc.Workspace(root, {"allow": ["bash(echo:*)"]}).tool("bash", {"command": command})
    assert "policy does not allow" in step.fail.message and not (root / "made").exists()


@pytest.mark.parametrize(
    ("policy", "command", "allowed"),
    [
        ({"allow": ["bash(echo:*)"]}, """echo 'a; b' "c|d" e\\&f""", True),
        ({"allow": ["Bash(echo a *)"]}, "echo  'a' b", True),
        ({"allow": ["bash(echo a:*)"]}, "echo ab", False),
        ({"allow": ["bash(true && true)"]}, "true && true", True),
        ({"allow": ["bash(true)"]}, "true x", False),
        ({"defaultDecision": "allow"}, "true", True),
        ({"allow": ["bash"], "deny": ["bash(touch:*)"]}, "true;/usr/bin/'touch' made", False),
        ({"allow": ["bash"], "deny": ["bash(touch:*)"]}, "echo untouched", True),
        ({"allow": ["*"], "deny": ["ba*"]}, "true", False),
        ({"ask": ["bash"]}, "true", False),
    ],
)
def test_rules_for_commands(root, policy, command, allowed):
    assert ptcc.Workspace(root, policy).tool("bash", {"command": command}).ok is allowed


@pytest.mark.parametrize("decision", ["deny", "ask"])
def test_a_forbidden_file_is_out_of_reach_by_any_road(call, root, decision):
    (root / "alias").symlink_to("src/lib/sum.ts")
    policy = {decision: ["read(src/lib)"]}
    for path in ("src/lib/sum.ts", "./src/../src/lib/sum.ts", "alias", str(root / "src/lib/sum.ts")):
        assert "policy" in call("read", {"path": path}, policy=policy).fail.message
    assert "policy" in call("grep", {"pattern": "FIXME", "path": "alias"}, policy=policy).fail.message
    assert [hit["path"] for hit in call("grep", {"pattern": "export"}, policy=policy).value] == ["src/app.ts"]


@pytest.mark.parametrize(
    ("rule", "path"),
    [
        ("read(sum.ts)", "src/lib/sum.ts"),
        ("read(lib/)", "src/lib/sum.ts"),
        ("read( *.TS )", "src/lib/sum.ts"),
        ("read(.)", "notes.md"),
        ("read(./)", "notes.md"),
        ("read(app/[id])", "app/[id]/page.tsx"),
        ("read(.env)", ".env"),
        ("read(linked)", "src/../linked/sum.ts"),
    ],
)
def test_a_denial_covers_what_its_writer_meant(root, write, rule, path):
    write("app/[id]/page.tsx", "x")
    (root / ".env").symlink_to("notes.md")
    (root / "linked").symlink_to("src/lib")
    workspace = ptcc.Workspace(root, {"deny": [rule]})
    assert "policy" in workspace.tool("read", {"path": path}).fail.message
    assert "policy" in workspace.tool("grep", {"pattern": ".", "path": path}).fail.message
    assert path not in [hit["path"] for hit in workspace.tool("grep", {"pattern": "."}).value]


def test_a_denial_can_be_tied_to_the_root_and_a_grant_always_is(root):
    args = {"path": "src/app.ts"}
    assert ptcc.Workspace(root, {"deny": ["read(./*.ts)"]}).tool("read", args).ok
    assert not ptcc.Workspace(root, {"default": "deny", "allow": ["read(*.ts)"]}).tool("read", args).ok


def test_a_forbidden_file_is_not_run_as_a_program(root):
    step = ptcc.Workspace(root, {"deny": ["read(*.md)"]}).program(path="notes.md")
    assert step.fail.reason == "program_not_found" and "one" not in step.output


def test_an_allowed_folder_is_all_that_can_be_searched(root):
    (root / "src/alias").symlink_to("../notes.md")
    workspace = ptcc.Workspace(root, {"default": "deny", "allow": ["grep(src/**)"]})
    assert list(workspace.tools) == ["grep"]
    assert workspace.tool("grep", {"pattern": "two", "path": "src"}).value == []
    assert not workspace.tool("grep", {"pattern": "two"}).ok
    assert not workspace.tool("grep", {"pattern": "two", "path": "src", "glob": "../*"}).ok


def test_listings_leave_out_what_is_denied(root):
    workspace = ptcc.Workspace(root, {"deny": ["ls(src)", "glob(src)"]})
    assert [entry["name"] for entry in workspace.tool("ls").value] == ["notes.md"]
    assert workspace.tool("glob", {"pattern": "**"}).value == ["notes.md"]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("answer", [True, False, "no"])
def test_ask_calls_a_function(call, is_async, answer):
    asked, sent = [], []

    def on_ask(name, args):
        asked.append((name, args))
        return asyncio.sleep(0, answer) if is_async else answer

    policy = ptcc.WorkspacePolicy(ask=["send_mail"], on_ask=on_ask)
    step = call("send-mail", {"to": "x"}, policy=policy, tools={"send-mail": lambda to: sent.append(to)})
    assert asked == [("send-mail", {"to": "x"})]
    assert (step.ok, sent) == ((True, ["x"]) if answer is True else (False, []))


def test_the_policy_goes_with_the_tools(root):
    tools = ptcc.Workspace(root, {"deny": ["read(*.md)"]}).tools
    model = ptcc.ScriptedLLM('(tool/read {:path "notes.md"})', '(return (tool/glob {:pattern "*"}))')
    step = ptcc.SubAgent("Look around", tools=tools, llm=model).run()
    assert step.value == ["notes.md"] and "policy" in step.tool_calls[0].error
    assert "ignore_case" in model.requests[0].system.replace("-", "_")
    program = pickle.loads(pickle.dumps(ptcc.compile('(tool/read {:path "notes.md"})', tools=tools)))
    assert "policy" in program.run().fail.message


@pytest.mark.parametrize(
    ("policy", "error", "mentions"),
    [
        ({"allow": "bash"}, TypeError, "list of rules"),
        ({"alow": []}, ValueError, "alow"),
        ({"deny": ["raed"]}, ValueError, "did you mean `read`"),
        ({"deny": ["read(/etc)"]}, ValueError, "from the root"),
        ({"deny": ["read(secrets:*)"]}, ValueError, "a glob"),
        ({"deny": ["read({1..999})"]}, ValueError, "limit"),
        ({"deny": ["bash(rm * -rf)"]}, ValueError, "first words"),
        ({"deny": ["generate_object(x)"]}, ValueError, "take a pattern"),
        ({"deny": ["read("]}, ValueError, "a rule is"),
        ({"default": "yes"}, ValueError, "default"),
        ({"on_ask": True}, TypeError, "on_ask"),
        ("allow", TypeError, "policy"),
    ],
)
def test_a_bad_policy_is_refused(root, policy, error, mentions):
    with pytest.raises(error, match=mentions):
        ptcc.Workspace(root, policy)
