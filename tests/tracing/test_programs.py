"""Spans of programs that no agent runs."""

import asyncio
import json
import subprocess
import sys

import pytest

import ptcc

SOURCE = "(first (pmap #(tool/double {:n %}) [2]))"


def double(n: int) -> int:
    return 2 * n


def spans_of(work, tmp_path):
    """Each as its parent's kind, its own kind and name, its fields, and its failure."""
    with ptcc.trace(path := tmp_path / "trace.jsonl"):
        work()
    records = [json.loads(line) for line in path.read_text().splitlines()]
    starts, ends = (
        {each["span"]: each for each in records if each["event"] == at} for at in ("start", "end")
    )
    return [
        (
            each["parent"] and starts[each["parent"]]["kind"],
            f"{each['kind']} {each['name']}",
            each["fields"] | ends[key]["fields"],
            ends[key]["error"] and ends[key]["error"]["reason"],
        )
        for key, each in starts.items()
    ]


WAYS = {
    "run": lambda: ptcc.run(SOURCE, tools=[double], prelude="(ns p) (def limit 3)"),
    "arun": lambda: asyncio.run(ptcc.arun(SOURCE, tools=[double])),
    "isolated": lambda: ptcc.run(SOURCE, tools=[double], limits=ptcc.Limits(isolation="process")),
    "Program": lambda: ptcc.compile(SOURCE, tools=[double]).run({}),
    "Session": lambda: ptcc.Session([double]).eval(SOURCE),
    "CodeMode": lambda: ptcc.CodeMode([double]).run(SOURCE),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_program_is_a_span_that_holds_its_calls(way, tmp_path):
    assert spans_of(WAYS[way], tmp_path) == [
        (None, "program run", {"program": SOURCE, "value": 4, "prints": []}, None),
        ("program", "tool double", {"args": {"n": 2}, "value": 4}, None),
    ]


def test_a_program_that_is_refused_fails_its_span(tmp_path):
    [(_, _, _, reason)] = spans_of(lambda: ptcc.run("(+ 1"), tmp_path)
    assert reason == "parse_error"


def test_a_compiled_agent_has_its_name_and_a_turn_has_no_second_span(tmp_path):
    child = ptcc.SubAgent("Double", name="twice", signature="() -> :int", tools=[double])
    compiled = child.compile(llm=ptcc.ScriptedLLM(SOURCE))
    parent = ptcc.SubAgent("Ask", tools={"child": compiled}, llm=ptcc.ScriptedLLM("(return (tool/child {}))"))
    assert [span[:2] for span in spans_of(parent.run, tmp_path)][3:] == [
        ("turn", "tool child"),
        ("tool", "program twice"),
        ("program", "tool double"),
    ]


def test_tracing_is_imported_only_once_something_records():
    script = """
import sys, ptcc
ptcc.run("1")
assert "opentelemetry" not in sys.modules
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
ptcc.run("1")
assert "ptcc.tracing" not in sys.modules
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.SimpleSpanProcessor(exporter := InMemorySpanExporter()))
ptcc.run('(fail "private")')
print([(span.name, dict(span.attributes)) for span in exporter.get_finished_spans()])
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said == "[('program run', {'ptcc.program': 'run', 'error.type': 'failed'})]\n"
