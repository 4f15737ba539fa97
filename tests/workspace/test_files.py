import os
import shutil
import subprocess

import pytest

import ptcc
from ptcc.workspace import files, text


def value(workspace, name, **args):
    return workspace.tool(name, args).unwrap()


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({}, "one\ntwo\nthree\n"),
        ({"offset": 1}, "two\nthree\n"),
        ({"offset": 1, "limit": 1}, "two\n"),
        ({"limit": 0}, ""),
        ({"offset": 9}, ""),
    ],
)
def test_read_gives_plain_lines(workspace, args, expected):
    assert value(workspace, "read", path="notes.md", **args) == expected


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"pattern": "src/**/*.ts"}, ["src/app.ts", "src/lib/sum.ts"]),
        ({"pattern": "./src/*.{ts,tsx}"}, ["src/app.ts", "src/view.tsx"]),
        ({"pattern": "*"}, ["notes.md"]),
        ({"pattern": "{src/lib,none}/s?m.[a-z]s"}, ["src/lib/sum.ts"]),
        ({"pattern": "**/sum.ts", "path": "src"}, ["src/lib/sum.ts"]),
        ({"pattern": "src/app.ts"}, ["src/app.ts"]),
        ({"pattern": "none/**"}, []),
    ],
)
def test_glob(workspace, args, expected):
    assert value(workspace, "glob", **args) == expected


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"pattern": "TODO|FIXME"}, [("src/app.ts", 2), ("src/lib/sum.ts", 1)]),
        ({"pattern": "TODO", "ignore-case": True}, [("src/app.ts", 2), ("src/view.tsx", 1)]),
        ({"pattern": "^export", "glob": "sum.*"}, [("src/lib/sum.ts", 1), ("src/lib/sum.ts", 2)]),
        ({"pattern": "^export", "glob": "src/*"}, [("src/app.ts", 3)]),
        ({"pattern": "e$", "path": "notes.md"}, [("notes.md", 1), ("notes.md", 3)]),
        ({"pattern": "^$"}, []),
    ],
)
def test_grep(workspace, root, args, expected):
    assert value(workspace, "grep", **args) == [
        {"path": path, "line": line, "text": (root / path).read_text().splitlines()[line - 1]}
        for path, line in expected
    ]


def test_brackets_in_a_name_can_be_escaped(workspace, write):
    write("app/[id]/page.tsx")
    assert value(workspace, "glob", pattern=r"app/\[id\]/*") == ["app/[id]/page.tsx"]


def test_ls(workspace, root):
    (root / "link").symlink_to("../secret.txt")
    assert value(workspace, "ls") == [
        {"name": "link", "kind": "link", "size": 0},
        {"name": "notes.md", "kind": "file", "size": 14},
        {"name": "src", "kind": "dir", "size": 0},
    ]


@pytest.mark.parametrize(
    ("name", "args", "mentions"),
    [
        ("read", {"path": "none.txt"}, "`none.txt`: No such file"),
        ("read", {"path": "src"}, "directory"),
        ("read", {"path": "pipe"}, "not a regular file"),
        ("read", {"path": "logo.png"}, "binary"),
        ("read", {"path": "notes.md", "offset": -1}, "negative"),
        ("read", {"path": "notes.md", "encoding": "klingon"}, "klingon"),
        ("grep", {"pattern": "(a"}, "(a"),
        ("grep", {"pattern": "a", "path": "none"}, "No such file"),
        ("grep", {"pattern": "a", "path": "logo.png"}, "binary"),
        ("glob", {"pattern": "*", "path": "none"}, "no folder"),
        ("glob", {"pattern": "{1..9999999}"}, "limit"),
        ("ls", {"path": "notes.md"}, "Not a directory"),
    ],
)
def test_a_failure_is_an_error_that_does_not_say_where_the_root_is(
    workspace, root, write, name, args, mentions
):
    write("logo.png", b"\x89PNG\0a")
    os.mkfifo(root / "pipe")
    fail = workspace.tool(name, args).fail
    assert fail.reason == "tool_error" and mentions in fail.message and str(root) not in fail.message


def test_grep_passes_over_what_is_not_text(workspace, root, write):
    write("logo.png", b"\0FIXME")
    write("stray.log", "\n" * 9000 + "\0FIXME")
    os.mkfifo(root / "pipe")
    (root / "dangling").symlink_to("none")
    (root / "loop").symlink_to("loop")
    assert [hit["path"] for hit in value(workspace, "grep", pattern="FIXME")] == [
        "src/lib/sum.ts",
        "stray.log",
    ]


@pytest.mark.parametrize(
    ("encoding", "line", "ending"),
    [
        ("utf-8", "// naïve\fcafé", "\r"),
        ("utf-8-sig", "// café", "\n"),
        ("utf-16", "// café", "\r\n"),
        ("utf-32", "// café", "\n"),
        ("cp1252", "// Größe ändern, naïve São Paulo", "\r\n"),
        ("cp1251", "// Эта функция читает файл и возвращает все его строки, если он есть на диске", "\r"),
        ("shift_jis", "// これは日本語のコメントです。この関数はファイルを読み込みます", "\r\n"),
        ("koi8-r", "// coding: koi8-r, да", "\n"),
        ("cp1252", "// encoding='utf-16' café", "\n"),
        ("cp1252", "// charset=hex café", "\n"),
    ],
)
def test_other_encodings_and_line_endings(workspace, write, encoding, line, ending):
    write("old.c", f"int x;{ending}{line}{ending}".encode(encoding))
    assert value(workspace, "read", path="old.c", offset=1, limit=1) == line + "\n"
    assert value(workspace, "grep", pattern=f"^{line}$") == [{"path": "old.c", "line": 2, "text": line}]


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1251", "тест"), ("gbk", "中文注释"), ("cp1250", "zgłasza")]
)
def test_a_doubtful_guess_is_never_silent(workspace, write, encoding, word):
    write("old.c", f"// old {word}\nint old;".encode(encoding))
    assert "give its `encoding`" in workspace.tool("read", {"path": "old.c"}).fail.message
    assert value(workspace, "read", path="old.c", encoding=encoding, limit=1) == f"// old {word}\n"
    doubtful, plain = (hit["text"] for hit in value(workspace, "grep", pattern="old"))
    assert "[encoding guessed: " in doubtful and plain == "int old;"


def test_a_stray_byte_does_not_garble_utf8(workspace, write):
    write("torn.txt", "déjà 日本".encode() + b"\xff")
    assert value(workspace, "read", path="torn.txt") == "déjà 日本\ufffd"


def test_an_encoding_can_be_given(workspace, write):
    write("bare.txt", "žluť".encode("utf-16-le"))
    assert value(workspace, "read", path="bare.txt", encoding="utf-16-le") == "žluť"


def test_a_file_longer_than_a_block_keeps_its_lines(workspace, write, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 16)
    lines = [f"{'é' * (n % 9)} {n}\n" for n in range(1, 100)]
    write("long.txt", "".join(lines))
    assert value(workspace, "read", path="long.txt", offset=40, limit=30) == "".join(lines[40:70])
    assert [hit["line"] for hit in value(workspace, "grep", pattern="7$")] == list(range(7, 100, 10))


def test_nothing_is_cut_without_a_word(workspace, write, monkeypatch):
    write("min.js", "needle" + "x" * 5000)
    assert value(workspace, "grep", pattern="needle")[0]["text"].endswith("[truncated from 5,006 characters]")
    monkeypatch.setattr(files, "_MOST_RESULTS", 2)
    monkeypatch.setattr(files, "_LONGEST_READ", 100)
    assert "more than 2 lines" in workspace.tool("grep", {"pattern": "e"}).fail.message
    assert "more than 2 files" in workspace.tool("glob", {"pattern": "**"}).fail.message
    assert "`limit`" in workspace.tool("read", {"path": "min.js"}).fail.message


IGNORES = {
    ".gitignore": "# a\r\n*.log\r\n!keep.log\n/top.txt\nbuild/\nout/**\n!out/kept.txt\n!\ntmp/*\n!tmp/sub/",
    "src/.gitignore": "\ufeffgen\n!*.log\n/local.txt\n",
    "build/.gitignore": "!*\n",
    "only/.gitignore": "*\n!*/\n!*.c  \n",
    "back/.gitignore": "!deep\n\\#x\n{a,b}\n",
}
OTHERS = [
    *("a.log", "keep.log", "top.txt", ".hidden", "mine.txt", "build/x.js", "lib/build/y.js", "out/x"),
    *("out/kept.txt", "tmp/x", "tmp/sub/y", "tmp/sub/z.log", "src/top.txt", "src/b.log", "src/gen/x.ts"),
    *("src/lib/gen", "src/local.txt", "src/lib/local.txt", "src/build"),
    *("only/a/b.c", "only/a/b.o", "back/deep/a.log", "back/#x", "back/a", "back/{a,b}"),
]


@pytest.mark.skipif(shutil.which("git") is None, reason="git is the reference")
def test_searches_leave_out_what_git_does(workspace, root, write):
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    for name, content in (IGNORES | dict.fromkeys(OTHERS, "x\n") | {".git/info/exclude": "mine.txt"}).items():
        write(name, content)
    command = ["git", "-c", f"core.excludesFile={os.devnull}", "ls-files", "--others", "--exclude-standard"]
    expected = sorted(subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.split())
    assert value(workspace, "glob", pattern="**") == expected
    assert value(workspace, "glob", pattern="src/lib/*") == [p for p in expected if p.startswith("src/lib/")]
    assert [hit["path"] for hit in value(workspace, "grep", pattern="^x$")] == [
        p for p in expected if p in OTHERS
    ]


def test_ignored_files_can_be_asked_for(workspace, write):
    write(".gitignore", "dist/")
    write("dist/a.js", "made")
    assert value(workspace, "glob", pattern="dist/*") == []
    assert "`ignored`" in workspace.tool("grep", {"pattern": "made", "path": "dist"}).fail.message
    assert value(workspace, "glob", pattern="dist/*", ignored=True) == ["dist/a.js"]
    assert len(value(workspace, "grep", pattern="made", path="dist/a.js")) == 1


def test_a_search_ends_of_itself_in_a_run_with_no_wall_time(workspace, write, monkeypatch):
    monkeypatch.setattr(files, "_LONGEST_SEARCH", 0.05)
    write("slow.txt", "a" * 200 + "b")
    step = ptcc.run('(tool/grep {:pattern "(a|aa)+$"})', tools=workspace.tools)
    assert "took more than 0.05 s" in step.fail.message


def test_many_stars_do_not_backtrack(workspace, write):
    write("a" * 200 + "b")
    assert value(workspace, "glob", pattern="*a" * 30 + "*[cd]") == []
