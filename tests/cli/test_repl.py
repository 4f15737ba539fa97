import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from ptcc.cli.prompt import completer, typed_entries
from ptcc.cli.repl import is_finished


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_piped_entries_keep_definitions_and_print_as_lisp(ptcc, encoding):
    lines = [
        "(defn twice [x] ; (",
        "  (* 2 x))",
        "",
        "; nothing",
        "(twice 4)",
        '[*1 #{:a} "é',
        ')" {:b nil}]',
    ]
    outcome = ptcc("repl", stdin="\r\n".join(lines).encode(encoding))
    assert outcome == (0, "#'twice\n8\n" + '[8 #{:a} "é\\n)" {:b nil}]\n', "")


def test_a_failure_is_reported_and_the_session_goes_on(ptcc):
    status, out, err = ptcc("repl", stdin="(println 1)\n(nope)\n)\n2\n(inc")
    assert (status, out) == (1, "1\nnil\n2\n")
    assert all(cause in err for cause in ("`nope` is not defined", "closes nothing", "never closed"))


def test_inputs_and_tools(ptcc):
    files = {"n.json": "4", "shop.py": "TOOLS = {'double': lambda n: 2 * n}"}
    arguments = "repl", "--data", "n=n.json", "--tools", "shop:TOOLS"
    assert ptcc(*arguments, stdin="(tool/double {:n data/n})", files=files) == (0, "8\n", "")
    assert ptcc("repl", "--data", "n=-").is_misuse("only once")


@pytest.mark.parametrize("entry", ["(a", "[{", '"a', '(a #"b', "'", "#_", '(a ")"', "(a ; )", "(a \\)"])
def test_unfinished_entries(entry):
    assert not is_finished(entry)


def typed(keys, defined=()):
    with create_pipe_input() as keyboard, create_app_session(keyboard, DummyOutput()):
        keyboard.send_text(keys + "\x04")
        return list(typed_entries(lambda: defined, is_finished))


def test_enter_waits_for_the_closing_bracket_and_history_outlives_the_session(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert typed("(+ 1\r2)\rdropped\x033\r") == ["(+ 1\n2)", "3"]
    assert "+(+ 1\n+2)\n" in (tmp_path / "ptcc/history").read_text()


def test_the_words_that_newcomers_try(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert typed("help\r1\r(exit)\r2\r") == ["1"]
    assert capsys.readouterr().out.count("Ctrl-D leaves") == 2
    assert typed("(quit)\r", defined=["quit"]) == ["(quit)"]


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        ("(frequ", "frequencies"),
        ("(when-l", "when-let"),
        ("#(str/upper", "str/upper-case"),
        ("[tool/g", "tool/get-user"),
        ("(inc my-", "my-total"),
    ],
)
def test_completion(text, offered):
    names = completer(lambda: ["tool/get-user", "my-total"])
    assert [found.text for found in names.get_completions(Document(text), CompleteEvent())] == [offered]
