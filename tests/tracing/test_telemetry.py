"""Spans as OpenTelemetry's SDK receives them."""

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode, format_trace_id

from tracing.shop import run_shop


@pytest.fixture
def recorded(monkeypatch):
    """The step of a run inside a span of the application, and all the spans as they started."""
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # The global provider can be set only once in a process. docs/tracing.md does that.
    monkeypatch.setattr("ptcc.tracing.telemetry._TRACER", provider.get_tracer("ptcc"))
    with provider.get_tracer("app").start_as_current_span("request"):
        step = run_shop()
    return step, sorted(exporter.get_finished_spans(), key=lambda span: span.start_time)


def test_spans_nest_under_the_applications_own(recorded):
    step, spans = recorded
    names = {span.context.span_id: span.name for span in spans}
    assert [(names[span.parent.span_id], span.name) for span in spans[1:]] == [
        ("request", "invoke_agent shop"),
        ("invoke_agent shop", "turn 1"),
        ("turn 1", "chat ScriptedLLM"),
        ("turn 1", "chat ScriptedLLM"),
        ("turn 1", "execute_tool price"),
        ("invoke_agent shop", "turn 2"),
        ("turn 2", "chat ScriptedLLM"),
        ("turn 2", "execute_tool price"),
        ("turn 2", "execute_tool doubler"),
        ("execute_tool doubler", "invoke_agent doubler"),
        ("invoke_agent doubler", "turn 1"),
        ("turn 1", "chat ScriptedLLM"),
    ]
    assert {format_trace_id(span.context.trace_id) for span in spans} == {step.trace_id}


def test_spans_carry_tokens_and_reasons_and_no_content(recorded):
    step, spans = recorded
    assert (
        sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in spans) == step.usage.input_tokens
    )
    failed = [span.attributes["error.type"] for span in spans if span.status.status_code is StatusCode.ERROR]
    assert failed == ["tool_error", "rate_limit", "tool_error"]
    written = str([(dict(span.attributes), span.status.description, span.events) for span in spans])
    assert not [content for content in ("tea", "ale", "slow down", "pricing") if content in written]
