import subprocess
import sys

import pytest

from ptcc import SubAgent


@pytest.mark.parametrize(
    ("options", "mentions"),
    [
        ({"max_turns": 0}, "max_turns"),
        ({"max_turns": "3"}, "max_turns must be an integer, not '3'"),
        ({"limits": {}}, "limits must be a Limits, not {}"),
        ({"model": "haiku"}, "did you mean `llm`"),
        ({"context": {}}, "give the context to `run`"),
        ({"max_turns": True}, "max_turns"),
        ({"retry_turns": -1}, "retry_turns"),
        ({"max_turn": 3}, "did you mean `max_turns`"),
        ({"timeout": 0}, "timeout"),
        ({"output": "json"}, "'ptc_lisp' or 'text'"),
        ({"ptc_transport": "auto"}, "ptc_transport"),
        ({"output": "text", "ptc_transport": "content"}, "ptc_transport"),
        ({"output": "text", "compaction": True}, "compaction"),
        ({"compaction": {"strategy": "summarize"}}, "compaction.strategy"),
        ({"compaction": {"trigger": {}}}, "turns or tokens"),
        ({"signature": "{a :nope}"}, "nope"),
        ({"tools": {"lisp-eval": print}}, "reserved"),
        ({"tools": {"again": "self"}}, "needs a signature"),
        ({"builtin_tools": ["sed"]}, "builtin_tools"),
        ({"system_prompt": 3}, "system_prompt"),
        ({"system_prompt": {"prefx": "a"}}, "prefx"),
        ({"system_prompt": {"language_spec": "explicit_retrun"}}, "no language spec"),
        ({"system_prompt": {"language_spec": ("profile", "single_shot", {"journal": True})}}, "journal"),
        ({"format_options": {"colour": True}}, "colour"),
        ({"plan": ["a", ("1", "b")]}, "step 2"),
        ({"budget": 5}, "budget"),
        ({"memory": [1]}, "memory"),
        ({"llm_retry": {"max_attempts": 0}}, "max_attempts"),
        ({"prompt": " "}, "empty"),
        ({"prompt": None}, "prompt"),
        ({"prompt": "{{#a}}"}, "Mustache"),
        ({"prompt": "{{b}}", "signature": "(a :int) -> :int"}, "`b`"),
    ],
)
def test_bad_options_are_refused_when_the_agent_is_made(options, mentions):
    with pytest.raises(ValueError, match=mentions):
        SubAgent(**{"prompt": "Go"} | options)


@pytest.mark.parametrize(
    "options", [{"max_turns": "3"}, {"tools": {1: print}}, {"tools": {"a": 1}}, {"llm": 3}, {"runtime": "x"}]
)
def test_wrong_types_are_type_errors(options):
    with pytest.raises(TypeError):
        SubAgent("Go", **options)


@pytest.mark.parametrize(
    ("options", "meant"),
    [({"llm_retry": {"attempts": 2}}, "max_attempts"), ({"tools": {"t": (print, {"cach": True})}}, "cache")],
)
def test_a_misspelt_key_in_a_dict_of_options(options, meant):
    with pytest.raises(TypeError, match=f"has no option .* did you mean `{meant}`"):
        SubAgent("Go", **options)


def test_options_for_a_run_are_checked_and_leave_the_agent_as_it_was():
    agent = SubAgent("Go", max_turns=1, llm=lambda _: "(tool/t)")
    assert agent.run(tools={"t": lambda: 1}, signature=":int").value == 1
    assert agent.run(output="text").value == "(tool/t)"
    assert (agent.max_turns, agent.output, agent.tools, agent.retry_turns) == (1, "ptc_lisp", None, 0)
    with pytest.raises(ValueError, match="max_turns"):
        agent.run(max_turns=0)
    with pytest.raises(TypeError, match="context"):
        agent.run([1])
    with pytest.raises(TypeError, match="sample must be a mapping"):
        agent.compile(sample=[1])
    with pytest.raises(TypeError, match="message must be a string"):
        agent.chat(1)


def test_a_function_as_the_model_needs_no_provider_library():
    code = (
        "import sys, ptcc\n"
        "assert 'ptcc.agent' not in sys.modules\n"
        "sys.modules['pydantic_ai'] = None\n"
        "assert ptcc.SubAgent.run('Go', llm=lambda _: '(return 1)').value == 1\n"
        "print(ptcc.SubAgent.run('Go', llm='haiku').fail.message)"
    )
    env = {"ANTHROPIC_API_KEY": "stand-in"}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, env=env)
    assert "`llm` extra" in done.stdout
