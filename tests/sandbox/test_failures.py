"""What a limit leaves behind, and what no program can get around."""

import dataclasses
import time

import pytest

import ptcc

TOOLS = {"echo": lambda **args: args}
PATIENT = ptcc.Limits(timeout=60)

# For each reason: what meets it, the limit, and what its message offers.
LIMITS = {
    "timeout": ("(loop [] (recur))", {"timeout": 0.02}, "Limits(timeout=...)"),
    "wall_timeout": ("(loop [] (recur))", {"wall_timeout": 0.02}, "Limits(wall_timeout=...)"),
    "memory_exceeded": ('(.repeat "a" 1e9)', {"max_memory": 2**20}, "Limits(max_memory=...)"),
    "output_limit_exceeded": ('(while true (println "more"))', {"max_output": 99}, "Limits(max_output=...)"),
    "tool_call_limit_exceeded": (
        "(while true (tool/echo))",
        {"max_tool_calls": 3},
        "Limits(max_tool_calls=...)",
    ),
    "recursion_limit": ("(reduce (fn [s _] #{s}) 1 (range 200))", {}, "this limit is fixed"),
}


@pytest.mark.parametrize("reason", LIMITS)
def test_each_limit_has_its_reason_and_no_handler_sees_it(reason, optimize):
    runaway, limits, advice = LIMITS[reason]
    source = f'(try {runaway} (catch Throwable e (return "caught")) (finally (return "cleaned")))'
    ptcc.compile(source, tools=TOOLS, optimize=optimize)
    step = ptcc.run(source, tools=TOOLS, limits=dataclasses.replace(PATIENT, **limits), optimize=optimize)
    assert step.fail.reason == reason
    assert advice in step.fail.message


@pytest.mark.parametrize("reason", [reason for reason in LIMITS if reason != "wall_timeout"])
def test_a_failed_run_changes_no_memory_and_reports_its_effects(reason, monkeypatch):
    runaway, limits, _ = LIMITS[reason]
    memory, calls = ptcc.run("(def kept (conj (vec (range 99)) 99))").memory, []
    # The clock stands still until the effects are done, however slow the machine is.
    monkeypatch.setattr("ptc_runtime.budget.meter.monotonic", lambda: time.monotonic() if calls else began)
    began, tools = time.monotonic(), {"echo": lambda **args: calls.append(1) or args}
    source = f'(def kept (assoc kept 0 1)) (def more 1) (println "so far") (tool/echo {{:a 1}}) {runaway}'
    step = ptcc.run(source, tools=tools, memory=memory, limits=dataclasses.replace(PATIENT, **limits))
    assert step.fail.reason == reason
    assert (step.prints[0], step.tool_calls[0].result) == ("so far", {"a": 1})
    assert dict(step.memory) == {"kept": list(range(100))}


@pytest.mark.parametrize(("leave", "outcome"), [("return", (7, None)), ("fail", (None, "failed"))])
def test_leaving_passes_through_every_handler(leave, outcome, optimize):
    source = f"(try (try (mapv {leave} [7]) (catch Throwable e 1)) (catch :default e 2) (finally (return 3)))"
    step = ptcc.run(source, optimize=optimize)
    assert (step.value, step.fail and step.fail.reason) == outcome


def test_limits_are_on_by_default():
    assert ptcc.run("(count (vec (range 1000000000)))").fail.reason == "memory_exceeded"
    flood = ptcc.run('(while true (println (.repeat "é" 500)))')
    assert flood.fail.reason == "output_limit_exceeded"
    assert 60 * 1024 < len("\n".join(flood.prints).encode()) <= 64 * 1024


def test_a_tools_error_is_never_a_value_and_loses_no_earlier_call():
    tools = {**TOOLS, "broken": lambda: 1 / 0}
    step = ptcc.run("(tool/echo {:a 1}) (count (str (tool/broken)))", tools=tools)
    assert (step.fail.reason, step.fail.details["tool"]) == ("tool_error", "broken")
    assert [(call.result, call.error) for call in step.tool_calls] == [
        ({"a": 1}, None),
        (None, "division by zero"),
    ]


def test_tools_whose_names_would_be_confused_are_refused():
    assert ptcc.run("(tool/get-it)", tools={"get-it": lambda: 1}).value == 1
    with pytest.raises(ValueError, match=r"get.it"):
        ptcc.run("1", tools={"get-it": lambda: 1, "get_it": lambda: 2})


class Private:
    secret = "hunter2"

    def __call__(self, *_):
        return self.secret

    __str__ = __repr__ = __format__ = __getitem__ = get = lower = __call__


@pytest.mark.parametrize(
    "source",
    [
        "(:secret data/x)",
        "(get-in data/x [:__class__ :secret])",
        "(data/x)",
        "(str data/x)",
        "(lower-case data/x)",
        '(format "%s {0.secret}" data/x)',
        "(json/generate-string data/x)",
        "(describe data/x)",
        "(.secret data/x)",
        "(let [{:keys [secret]} data/x] secret)",
        "(mapv :secret [data/x])",
    ],
)
def test_an_object_that_is_not_data_cannot_be_looked_into(source, optimize):
    step = ptcc.run(source, {"x": Private()}, optimize=optimize)
    assert "hunter2" not in repr(step)
    assert step.ok or step.fail.reason != "internal_error"


def test_names_of_pythons_are_ordinary_names(optimize):
    source = "(let [__builtins__ 1 each 2 spin 3 BEAT 4] (mapv inc [__builtins__ each spin BEAT]))"
    assert ptcc.run(source, optimize=optimize).value == [2, 3, 4, 5]
    assert ptcc.run('(__import__ "os")', optimize=optimize).fail.reason == "unbound_var"
