import asyncio
import shutil
import subprocess
import sys
import time

import pytest

import ptcc
from processes import ends

GRANT = {"allow": ["bash", "git"]}
LINGER = "sleep 60 & echo $! > pid.tmp; mv pid.tmp pid"

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def test_bash_runs_in_the_root(call):
    step = call("bash", {"command": "head -1 notes.md; echo aside >&2; cat"}, policy=GRANT)
    assert step.value == {"stdout": "one\n", "stderr": "aside\n", "exit_code": 0, "truncated": False}


def test_a_bad_status_is_an_error_unless_it_is_asked_for(call):
    step = call("bash", {"command": "echo why >&2; exit 3"}, policy=GRANT)
    assert step.fail.reason == "tool_error" and "status 3:\nwhy" in step.fail.message
    assert call("bash", {"command": "exit 3", "check": False}, policy=GRANT).value["exit_code"] == 3


def test_long_output_is_cut_with_a_mark(root):
    result = ptcc.Workspace(root, GRANT).tool("bash", {"command": "yes | head -c 3000000"}).value
    assert result["truncated"] and result["stdout"] == "y\n" * 2**19 + "\n[truncated from 3,000,000 bytes]"


@needs_proc
@pytest.mark.parametrize("reason", ["tool_error", "wall_timeout"])
def test_a_timeout_kills_the_whole_process_group(call, root, reason):
    for seconds in (0.1, 0.5, 2, 8, 25):  # on a busy machine the time can be up before the command has begun
        args = {"command": f"{LINGER}; wait", "timeout": seconds if reason == "tool_error" else 60}
        limits = {"timeoutMs": 1000 * (seconds if reason == "wall_timeout" else 60)}
        assert call("bash", args, limits, policy=GRANT).fail.reason == reason
        if (root / "pid").exists():
            break
    assert ends(int((root / "pid").read_text()))


def test_a_timeout_must_leave_some_time(root):
    assert "above 0" in ptcc.Workspace(root, GRANT).tool("bash", {"command": "", "timeout": 0}).fail.message


@needs_proc
def test_nothing_is_left_in_the_background(root):
    assert ptcc.Workspace(root, GRANT).tool("bash", {"command": LINGER}).ok
    assert ends(int((root / "pid").read_text()))


@needs_proc
@pytest.mark.parametrize("stall", [0, 0.1], ids=["once it runs", "while its pipes are being connected"])
def test_cancelling_kills_the_whole_process_group(root, stall):
    async def main():
        workspace, args = ptcc.Workspace(root, GRANT), {"command": f"{LINGER}; wait"}
        # Called directly, the tool hears of a cancellation at the very next turn of the loop.
        task = asyncio.create_task(
            workspace.tools["bash"].fn(**args) if stall else workspace.atool("bash", args)
        )
        while not (root / "pid").exists() and not task.done():
            await asyncio.sleep(0 if stall else 0.01)
            time.sleep(stall)
        task.cancel()
        # Awaiting the task first would wait for the child to end by itself.
        assert await asyncio.to_thread(ends, int((root / "pid").read_text()))
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())


@pytest.fixture
def repository(root, monkeypatch):
    if shutil.which("git") is None:
        pytest.skip("git is not installed")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)


def test_git_runs_with_no_shell_and_no_hooks(call, root, write, repository):
    write(".git/hooks/pre-commit", "#!/bin/sh\ntouch made\n")
    (root / ".git/hooks/pre-commit").chmod(0o755)
    assert call("git", {"command": "git add notes.md"}, policy=GRANT).ok
    assert call("git", {"command": "commit -m", "args": ["it's $(touch made)"]}, policy=GRANT).ok
    assert call("git", {"command": "log --format=%s"}, policy=GRANT).value["stdout"] == "it's $(touch made)\n"
    assert not call("git", {"command": "status; touch made"}, policy=GRANT).ok
    assert not (root / "made").exists()


@pytest.mark.parametrize(
    ("command", "mentions"),
    [
        ("-C .. status", "must start with"),
        ("-c alias.x=!true x", "must start with"),
        ("config core.pager cat", "must start with"),
        ("diff --no-index ../secret.txt notes.md", "outside"),
        ("blame --contents=../secret.txt notes.md", "outside"),
        ("commit -aF../secret.txt", "outside"),
        ("diff --no-index -- --grep=/../../secret.txt notes.md", "outside"),
        ("commit -m -F../secret.txt", "outside"),
        ("log --output=.git/config", "not allowed"),
    ],
)
def test_git_stays_inside(root, command, mentions):
    assert mentions in ptcc.Workspace(root, GRANT).tool("git", {"command": command}).fail.message


def test_git_does_not_see_a_repository_above_the_root(root, repository):
    assert not ptcc.Workspace(root / "src", GRANT).tool("git", {"command": "status"}).ok


def test_rules_for_git_are_about_words_and_a_message_is_no_path(root, repository):
    policy = {"allow": ["git(commit:*)", "git(git log --grep=/api --format=%s HEAD~0)"]}
    workspace, message = ptcc.Workspace(root, policy), "/api is back\n\nAt last."
    assert workspace.tool("git", {"command": "commit --allow-empty -m", "args": [message]}).ok
    step = workspace.tool("git", {"command": "log --grep=/api --format=%s HEAD~0"})
    assert step.value["stdout"] == "/api is back\n"


def test_a_rule_for_git_sees_its_arguments_too(root, repository):
    workspace = ptcc.Workspace(root, {"allow": ["git(status:*)"], "deny": ["git(status -v:*)"]})
    assert workspace.tool("git", {"command": "git status -s"}).value["stdout"] == "?? notes.md\n?? src/\n"
    assert not workspace.tool("git", {"command": "status", "args": ["-v"]}).ok
    assert not workspace.tool("git", {"command": "add ."}).ok
    workspace = ptcc.Workspace(root, {"allow": ["git"], "deny": ["git(git status:*)"]})
    assert "policy" in workspace.tool("git", {"command": "status"}).fail.message
