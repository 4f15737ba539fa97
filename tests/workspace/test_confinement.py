import pytest


@pytest.fixture(autouse=True)
def links(root):
    (root / "file-out").symlink_to(root.parent / "secret.txt")
    (root / "src/folder-out").symlink_to("../../root-too")
    (root / "file-in").symlink_to("notes.md")
    (root / "folder-in").symlink_to("src/lib")
    (root / "loop").symlink_to("loop")


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("read", {"path": "../secret.txt"}),
        ("read", {"path": "src/../../root-too/secret.txt"}),
        ("read", {"path": "OUTSIDE/secret.txt"}),
        ("read", {"path": "file-out"}),
        ("read", {"path": "src/folder-out/secret.txt"}),
        ("read", {"path": "src/folder-out/../secret.txt"}),
        ("read", {"path": "loop/../src/folder-out/secret.txt"}),
        ("ls", {"path": ".."}),
        ("ls", {"path": "src/folder-out"}),
        ("glob", {"pattern": "../*"}),
        ("glob", {"pattern": "OUTSIDE/*"}),
        ("glob", {"pattern": "*/../../*"}),
        ("glob", {"pattern": "{..,src}/*"}),
        ("glob", {"pattern": "src/folder-out/*"}),
        ("glob", {"pattern": "*", "path": ".."}),
        ("grep", {"pattern": "TODO", "path": "OUTSIDE"}),
        ("grep", {"pattern": "TODO", "path": "file-out"}),
        ("grep", {"pattern": "TODO", "glob": "../*"}),
    ],
)
def test_no_path_leaves_the_root(call, root, name, args):
    step = call(name, {key: text.replace("OUTSIDE", str(root.parent)) for key, text in args.items()})
    assert step.fail.reason == "tool_error" and "outside the workspace" in step.fail.message


def test_searches_follow_only_links_to_files_inside(call):
    listed = ["file-in", "notes.md", "src/app.ts", "src/lib/sum.ts", "src/view.tsx"]
    assert call("glob", {"pattern": "**", "ignored": True}).value == listed
    assert call("grep", {"pattern": "hidden"}).value == []


def test_paths_that_stay_inside_work(call, root):
    for path in ("file-in", "src/../notes.md", str(root / "notes.md")):
        assert call("read", {"path": path, "limit": 1}).value == "one\n"
    assert call("glob", {"pattern": "folder-in/*"}).value == ["src/lib/sum.ts"]


def test_a_program_cannot_be_loaded_from_outside(workspace):
    step = workspace.program(path="file-out")
    assert step.fail.reason == "program_not_found" and "outside the workspace" in step.fail.message
