import pytest


@pytest.mark.parametrize(
    ("stage", "shown"),
    [
        ("forms", "(when data/a ((fn* [%1] (inc %1)) 1))\n"),
        ("ir", "(if (#input :a) "),
        ("optimized", "(#input :a)"),
        ("python", "def program():"),
        ("bytecode", "Disassembly of <code object program, "),
    ],
)
def test_each_stage(ptcc, stage, shown):
    status, out, err = ptcc("explain", "-e", "(when data/a (#(inc %) 1))", "--stage", stage)
    assert (status, err) == (0, "")
    assert shown in out


def test_a_fault_stops_only_the_stages_after_it(ptcc):
    assert ptcc("explain", "-", "--stage", "forms", stdin="(nope)") == (0, "(nope)\n", "")
    status, out, err = ptcc("explain", "-", "--stage", "ir", stdin="(nope)")
    assert (status, out) == (1, "")
    assert err.startswith("<stdin>:1:2: error[unbound_var]")


def test_a_bug_of_ours_shows_no_traceback(ptcc, monkeypatch):
    monkeypatch.setattr("ptcc.compiler.pipeline.lower", lambda *_, **__: 1 / 0)
    status, _, err = ptcc("explain", "-e", "1")
    assert status == 1
    assert err.startswith("error[internal_error]: ptcc has a bug")
