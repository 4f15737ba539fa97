import runpy

import pytest

FILES = {
    "a.lisp": "(ns a) (defn twice [x] (* 2 x))",
    "b.lisp": "(ns b) (def three 3)",
    "main.lisp": "(a/twice b/three)",
    "bad.lisp": "(ns bad)\n(defn f [] (frist []))",
    "needy.lisp": "(ns needy) (defn f [] (tool/absent))",
    "shop.py": "TOOLS = {}",
}
BOTH = ("--prelude", "a.lisp", "--prelude", "b.lisp")


def test_each_command_takes_preludes(ptcc):
    assert ptcc("run", *BOTH, "main.lisp", files=FILES) == (0, "6\n", "")
    assert ptcc("repl", *BOTH, stdin="(def x b/three)\n(a/twice x)\n") == (0, "#'x\n6\n", "")
    assert (ptcc("check", *BOTH, "main.lisp").status, ptcc("check", "main.lisp").status) == (0, 1)
    assert '(#prelude "a/twice")' in ptcc("explain", "main.lisp", "--stage", "ir", *BOTH).out
    assert ptcc("build", "main.lisp", *BOTH).status == 0
    assert runpy.run_path("main.py")["main"]() == 6


def test_a_file_of_definitions_is_a_prelude(ptcc):
    assert ptcc("build", "a.lisp", files=FILES).status == 0
    assert runpy.run_path("a.py")["twice"](4) == 8
    assert "def twice(x):" in ptcc("explain", "a.lisp").out
    for command in ("check", "build", "explain"):
        outcome = ptcc(command, "bad.lisp")
        assert outcome.status == 1 and "bad.lisp:2:13: error[unbound_var]" in outcome.out + outcome.err
    assert ptcc("check", "needy.lisp").status == 0
    assert "`needy/f` requires `tool:absent`" in ptcc("check", "needy.lisp", "--tools", "shop:TOOLS").out


def test_a_program_may_still_open_a_namespace(ptcc):
    assert ptcc("build", "p.lisp", files={"p.lisp": "(ns p) (defn f [] 1) (f)"}).status == 0
    assert runpy.run_path("p.py")["main"]() == 1


def test_a_miss_fails_the_run(ptcc):
    outcome = ptcc("run", "-e", "1", "--prelude", "needy.lisp", files=FILES)
    assert outcome.status == 1 and "error[prelude_attach_failed]" in outcome.err


@pytest.mark.parametrize(
    ("second", "mentions"),
    [
        ("bad.lisp", "bad.lisp:2:13: error[unbound_var]"),
        ("a.lisp", "a.lisp:1:5: error[invalid_namespace]"),
        ("absent.lisp", "cannot read absent.lisp"),
    ],
)
def test_a_bad_prelude_is_named(ptcc, second, mentions):
    outcome = ptcc("run", "-e", "1", "--prelude", "a.lisp", "--prelude", second, files=FILES)
    assert (outcome.status, outcome.out) == (2, "") and mentions in outcome.err


@pytest.mark.parametrize("stray", ['(println "here")', "(defonce n 1)"])
def test_a_stray_form_does_not_turn_a_prelude_into_a_program(ptcc, stray):
    outcome = ptcc("build", "p.lisp", files={"p.lisp": f"(ns p)\n{stray}\n(defn f [] 1) (comment (f))"})
    assert outcome.status == 1 and "p.lisp:2:1: error" in outcome.err
