import json

import pytest

from ptcc.compiler.diagnostics import START, warning

FILES = {"good.lisp": "(inc 1)", "bad.lisp": "(inc 1)\n(mapp inc [1])\n(nope)"}


@pytest.fixture
def doubtful(monkeypatch):
    """Makes the type checker warn about every program."""
    monkeypatch.setattr(
        "ptcc.compiler.pipeline.check_types", lambda *_: [warning("doubt", "are you sure?", START)]
    )


def test_every_error_is_reported(ptcc):
    assert ptcc("check", "good.lisp", files=FILES) == (0, "", "")
    status, out, _ = ptcc("check", "good.lisp", "bad.lisp")
    assert status == 1
    assert out.startswith("bad.lisp:2:2: error[unbound_var]: `mapp` is not defined")
    assert "bad.lisp:3:2: error[" in out


def test_json_for_editors(ptcc):
    assert ptcc("check", "--json", "-", stdin="1") == (0, "[]\n", "")
    status, out, _ = ptcc("check", "--json", "bad.lisp", files=FILES)
    first = json.loads(out)[0]
    assert status == 1
    assert first.pop("hint").startswith("did you mean")
    assert first == {
        "file": "bad.lisp", "severity": "error", "code": "unbound_var", "message": "`mapp` is not defined",
        "line": 2, "column": 2, "end_line": 2, "end_column": 6,
    }  # fmt: skip


@pytest.mark.parametrize("command", ["check", "build"])
def test_a_warning_fails_only_when_strict(ptcc, doubtful, tmp_path, command):
    for flags, expected in ((["--strict"], 1), ([], 0)):
        status, out, err = ptcc(command, "good.lisp", *flags, files=FILES)
        assert status == expected
        assert "good.lisp:1:1: warning[doubt]: are you sure?" in out + err
        assert (tmp_path / "good.py").exists() == (command == "build" and not flags)


def test_data_brings_out_a_field_that_no_row_has(ptcc):
    program, files = "(sum-by :qty data/rows)", {"rows.csv": "ID,Qty\n1,2\n2,3\n"}
    assert ptcc("check", "-e", program, "--strict", files=files) == (0, "", "")
    status, out, _ = ptcc("check", "-e", program, "--strict", "--data", "rows=rows.csv")
    assert status == 1
    assert out.startswith("<expr>:1:9: warning[unknown_field]: no item of `data/rows` has the field `qty`")
    assert "did you mean `Qty`?" in out
    assert ptcc("run", "-e", program, "--data", "rows=rows.csv") == (0, "0\n", out)


def test_a_run_does_not_warn_of_the_fault_that_ended_it(ptcc):
    status, _, err = ptcc("run", "-e", '(when (< (rand) 2) (inc "a"))')
    assert (status, err.count("<expr>")) == (1, 1)
