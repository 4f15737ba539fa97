import json
import pickle

import pytest

import ptcc
from plan.cast import direct, doing, plan_of

TWO = [{"id": "a", "input": "Look"}, {"id": "b", "input": "Tell", "depends_on": ["a"]}]


def faults(source, tools=None):
    with pytest.raises(ptcc.PlanError) as refused:
        ptcc.Plan.parse(source, tools)
    return [issue for issue in refused.value.issues if issue.severity == "error"]


@pytest.mark.parametrize(
    "source",
    [
        TWO,
        {"steps": TWO},
        {"plan": TWO},
        {"plan": {"workflow": TWO}},
        {"tasks": {"a": "Look", "b": {"input": "Tell", "after": "a"}}},
        {"tasks": [{"step_id": "a", "query": "Look"}, {"name": "b", "action": "Tell", "dependsOn": "a"}]},
        {"tasks": [TWO[0] | {"signature": None, "verification": "", "requires": None}, TWO[1]]},
        {
            "phases": [
                {"name": "first", "tasks": TWO[:1]},
                {"after": "first", "tasks": [{"id": "b", "input": "Tell"}]},
            ]
        },
        f"Here is the plan:\n```json\n{json.dumps({'tasks': TWO})}\n```",
    ],
)
def test_layouts_and_aliases_give_one_plan(source):
    assert ptcc.Plan.parse(source).to_dict() == {"agents": {}, "tasks": TWO}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", None])
def test_a_file_as_windows_saves_it(encoding):
    tasks = [direct("größe", '"東京"'), direct("итог", '(get data/results "größe")', "größe")]
    text = json.dumps({"tasks": tasks}, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    plan = ptcc.Plan.parse(text.encode(encoding) if encoding else f"\ufeff{text}")
    assert plan.run().results == {"größe": "東京", "итог": "東京"}


def test_defaults_and_synonyms():
    plan = ptcc.Plan.parse(
        {
            "tasks": [
                "Look",
                {
                    "id": 2,
                    "worker": "w",
                    "type": "Gate",
                    "output": "json",
                    "retries": "4",
                    "critical": "false",
                },
                {"type": "approval", "requires": 2, "after": ["task_1"], "output_signature": ":bool"},
            ],
            "workers": [{"name": "w", "role": "Write", "capabilities": "pen"}],
        }
    )
    first, gate, review = plan.tasks
    assert (first.id, first.agent, first.on_failure, first.on_verification_failure) == (
        "task_1",
        "default",
        "stop",
        "replan",
    )
    assert (gate.id, gate.type, gate.output, gate.max_retries, gate.critical) == (
        "2",
        "synthesis_gate",
        "auto",
        4,
        False,
    )
    assert (review.type, review.depends_on, review.signature) == ("human_review", ("2", "task_1"), ":bool")
    assert (plan.agents["w"].prompt, plan.agents["w"].tools) == ("Write", ("pen",))
    assert ptcc.Plan.parse(plan.to_json()) == plan == pickle.loads(pickle.dumps(plan))


def test_every_fault_is_reported_at_once():
    tasks = [
        {"id": "a", "input": "x", "depends_on": ["b"], "on_failure": "explode"},
        {"id": "b", "input": "{{results.c}}", "signature": "{n :integr}"},
        {"id": "c", "input": "x", "depends_on": ["a", "ghost"], "agent": "reeder"},
        {"id": "d", "input": "x", "agent": "reader", "verification": "(pos? (cuont data/result))"},
        {"id": "d", "input": "x", "depend_on": ["a"]},
        direct("e", "(tool/fetsh {})", "e"),
    ]
    found = faults(
        {"tasks": tasks, "agents": {"reader": {"tools": ["serch"]}}}, {"search": ":any", "fetch": ":any"}
    )
    expected = [
        ("invalid_field", "a", "'stop', 'skip', 'retry' or 'replan', not 'explode'"),
        ("unknown_field", "d", "did you mean `depends_on`?"),
        ("duplicate_id", "d", "has this id"),
        ("invalid_signature", "b", "integr"),
        ("missing_dependency", "c", "`ghost`"),
        ("missing_agent", "c", "did you mean `reader`?"),
        ("invalid_verification", "d", "`cuont`"),
        ("invalid_direct_input", "e", "did you mean `fetch`?"),
        ("cycle_detected", "a", "a -> b -> c -> a"),
        ("cycle_detected", "e", "e -> e"),
        ("unknown_tool", None, "did you mean `search`?"),
    ]
    assert [(issue.category, issue.task_id) for issue in found] == [each[:2] for each in expected]
    assert [issue for issue, (*_, words) in zip(found, expected) if words not in issue.message] == []


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("", "it is empty"),
        ('{"tasks": [\n{"id": "a",}]}', "line 2"),
        ('{"tasks": ["a"], "tasks": ["b"]}', '"tasks" twice'),
        (b'{"tasks": ["caf\xe9"]}', "not UTF-8"),
        ("7", "a JSON object"),
        ({"jobs": ["a"]}, "no tasks"),
        ("plan.json", "give the text of plan.json, not its name"),
        ({"tasks": "a"}, "must be a list"),
        ({"tasks": [7]}, "not 7"),
        ({"tasks": ["a"], "agents": 3}, "`agents` must be"),
        ([{"id": "a"}], "says what to do"),
        ([{"input": "x", "type": "loop"}], "not 'loop'"),
        ([{"input": "x", "output": "xml"}], "not 'xml'"),
        ([{"input": "x", "on_verification_failure": "fail"}], "not 'fail'"),
        ([{"input": "x", "max_retries": -1}], "`max_retries` must be greater"),
        ([{"input": {"a": 1}}], "`input` must be a string"),
        ([{"id": "a-b", "input": "x"}, {"id": "a_b", "input": "x"}], "hyphens and underscores"),
        (
            [direct("a", "{:n 1}", signature="{n :int}", verification="(count (:n data/result))")],
            "expected a collection",
        ),
        ([direct("a", "1", verification="(pos? data/reslt)")], "did you mean `result`?"),
        ([direct("a", "1", verification="(tool/do {})")], "there is no tool"),
        ([direct("a", '"one"', signature=":int")], "must be `:int`"),
        (
            [direct("a", "1", signature=":int"), direct("b", "(count (:a data/results))", "a")],
            "expected a collection",
        ),
    ],
)
def test_a_fault_names_its_cause(source, words):
    assert words in faults(source)[0].message


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (
            {"signature": "{price :float}", "verification": "(some? (:prise data/result))"},
            "did you mean `price`?",
        ),
        ({"signature": "[:int]", "verification": "(count data/result)"}, "only true passes"),
        ({"on_failure": "retry", "max_retries": 1}, "never retries"),
        ({"input": "{{results.a.m}}"}, "not in the signature of `a`"),
        ({"input": "{{results.z}}"}, "names no task"),
        ({"priority": 1}, "`priority` is ignored"),
    ],
)
def test_warnings(task, words):
    [warning] = plan_of(
        direct("a", "{:n 1}", signature="{n :int}"), {"id": "b", "input": "x"} | task
    ).warnings
    assert (warning.task_id, words in warning.message) == ("b", True)


def test_the_critic():
    wide = plan_of(*({"id": f"t{n}", "input": "Fetch it" if n == 0 else "x"} for n in range(11)))
    critique = wide.critique()
    assert [issue.category for issue in critique.issues] == [
        "parallel_explosion",
        "missing_gate",
        "optimism_bias",
    ]
    assert (critique.score, len(critique.recommendations)) == (5, 3)

    loose = plan_of(doing("one"), doing("two"), direct("sum", "1", "one")).critique()
    assert [(issue.severity, issue.task_id) for issue in loose.issues] == [
        ("info", "two"),
        ("warning", "sum"),
    ]
    assert loose.score == 9

    assert plan_of(*map(doing, "abc"), {"type": "gate", "depends_on": [*"abc"]}).critique().score == 10
