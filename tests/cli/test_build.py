import importlib
import os
import sys
from pathlib import Path

import pytest


@pytest.fixture
def value_of(monkeypatch):
    """Imports a module as a user would, and calls `main`."""

    def call(name, directory="."):
        monkeypatch.syspath_prepend(Path(directory).absolute())
        monkeypatch.setattr(sys, "dont_write_bytecode", False)
        try:
            return importlib.import_module(name).main()
        finally:
            sys.modules.pop(name, None)

    return call


@pytest.mark.parametrize("emit", ["py", "pyc"])
def test_a_module_is_written_and_can_be_replaced_at_once(ptcc, value_of, emit):
    for number in (1, 2, 3):
        outcome = ptcc("build", "p.lisp", "-o", "out/deep", "--emit", emit, files={"p.lisp": str(number)})
        assert outcome == (0, f"p.lisp -> {Path(f'out/deep/p.{emit}')} (import p)\n", "")
        assert value_of("p", "out/deep") == number
    assert set(os.listdir("out/deep")) <= {f"p.{emit}", "__pycache__"}


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("top-customers.lisp", "top_customers"),
        ("2025 report (v2).final.clj", "_2025_report_v2_final"),
        ("class.lisp", "class_"),
        ("json.lisp", "json_"),
        ("gro\u0308ße.lisp", "größe"),
        ("!.lisp", "_"),
    ],
)
def test_any_file_name_becomes_a_module_name(ptcc, value_of, file, name):
    assert ptcc("build", file, files={file: "7"}).out.endswith(f"(import {name})\n")
    assert value_of(name) == 7


def test_a_failed_build_changes_nothing(ptcc):
    ptcc("build", "a.lisp", "b.lisp", files={"a.lisp": "1", "b.lisp": "2"})
    before = {path: path.read_bytes() for path in Path().glob("*.py")}
    status, out, err = ptcc("build", "a.lisp", "b.lisp", files={"a.lisp": "3", "b.lisp": "(inc"})
    assert (status, out) == (1, "")
    assert err.startswith("b.lisp:1:1: error[parse_error]")
    assert len(before) == 2
    assert {path: path.read_bytes() for path in Path().glob("*.py")} == before


@pytest.mark.parametrize("emit", ["py", "pyc"])
@pytest.mark.parametrize("mine", ["", "print('mine')"])
def test_a_file_that_ptcc_did_not_write_is_kept(ptcc, emit, mine):
    outcome = ptcc("build", "p.lisp", "--emit", emit, files={"p.lisp": "1", f"p.{emit}": mine})
    assert outcome.is_misuse("ptcc did not write it")
    assert Path(f"p.{emit}").read_text() == mine


def test_builds_that_cannot_be_carried_out(ptcc):
    files = {"a-b.lisp": "1", "a_b.lisp": "2", "plain": ""}
    assert ptcc("build", "a-b.lisp", "a_b.lisp", files=files).is_misuse("would both be built as a_b.py")
    assert ptcc("build", "a-b.lisp", "-o", "plain/in").is_misuse("cannot write")
    assert ptcc("build", "-").is_misuse("standard input")
    assert sorted(os.listdir()) == sorted(files)


def test_bytecode_that_text_would_hide_gets_a_warning(ptcc):
    ptcc("build", "p.lisp", files={"p.lisp": "1"})
    assert ptcc("build", "p.lisp", "--emit", "pyc").err == "warning: Python will import p.py, not p.pyc\n"


def test_how_a_source_was_saved_makes_no_difference(ptcc):
    source = '; é\n(str "a\nb")\n'
    files = {"a.lisp": source, "b.lisp": source.replace("\n", "\r\n").encode("utf-16")}
    ptcc("build", *files, files=files)
    assert Path("a.py").read_bytes() == Path("b.py").read_bytes()
