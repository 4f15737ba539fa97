"""What only a real process shows: locales, pipes, signals and imports."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX locales and signals")


def start(*arguments, **options):
    command = [sys.executable, "-m", "ptcc", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def test_text_is_utf8_under_an_ascii_locale():
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    process = start("run", "-e", '(println "ß") [(count "é") "é"]'.encode(), env=ascii_only)
    assert process.communicate() == ('[1, "é"]\n'.encode(), "ß\n".encode())


def test_a_closed_pipe_is_quiet():
    with start("run", "-e", "1") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_an_interrupt_is_quiet(tmp_path):
    (tmp_path / "shop.py").write_text("TOOLS = {'begun': lambda: print('begun', flush=True)}")
    with start(
        "run", "-e", "(tool/begun) (count (repeat 1))", "--tools", "shop:TOOLS", cwd=tmp_path
    ) as process:
        assert process.stderr.readline() == b"begun\n"
        process.send_signal(signal.SIGINT)
        assert (process.communicate(), process.returncode) == ((b"", b""), 130)


@pytest.mark.parametrize("command", [["-m", "ptcc"], ["bin/ptcc"]])
def test_an_interrupt_during_the_imports_is_quiet(command, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ptcc").write_text("from ptcc.cli import main; main()")
    assert interrupted_while_importing(command, tmp_path) == (130, "")


def test_an_application_keeps_its_own_interrupts(tmp_path):
    (tmp_path / "shop.py").write_text("import ptcc")
    _, said = interrupted_while_importing(["-m", "shop", "ptcc"], tmp_path)
    assert said.endswith("KeyboardInterrupt\n")


def interrupted_while_importing(command, folder):
    (folder / "parsimonious.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    ended = subprocess.run(
        [sys.executable, *command, "run", "-e", "1"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )
    return ended.returncode, ended.stderr


def test_run_imports_nothing_that_it_does_not_need():
    script = "import sys; from ptcc.cli import main; main(['run', '-e', '1']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "ptcc.cli.run" in loaded
    assert {"pydantic", "rich", "prompt_toolkit", "asyncio", "ptcc.builder", "ptcc.cli.data"}.isdisjoint(
        loaded
    )
