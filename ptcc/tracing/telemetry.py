"""Spans in OpenTelemetry's terms. They carry names, counts and reasons, and never content."""

from collections.abc import Mapping
from typing import Any, Final
from urllib.parse import urlsplit

from opentelemetry import trace

from ptcc.tracing.secrets import redact

_TRACER: Final = trace.get_tracer("ptcc")

_OPERATIONS: Final = {
    "run": ("invoke_agent", "gen_ai.agent.name"),
    "model": ("chat", "gen_ai.request.model"),
    "tool": ("execute_tool", "gen_ai.tool.name"),
}
_PROVIDER: Final = "gen_ai.provider.name"
_WELL_KNOWN: Final = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "google": "gcp.gemini",
    "google-cloud": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
"""The conventions' names for providers, where they differ from ours or pydantic-ai's."""
_ATTRIBUTES: Final = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cached_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cost": "ptcc.cost",
    "stop_reason": "ptcc.stop_reason",
    "attempt": "ptcc.attempt",
    "turns": "ptcc.turns",
}


def start(kind: str, name: str) -> trace.Span:
    operation, name_attribute = _OPERATIONS.get(kind, (kind, f"ptcc.{kind}"))
    span = _TRACER.start_span(operation, kind=trace.SpanKind["CLIENT" if kind == "model" else "INTERNAL"])
    if span.is_recording():
        name = redact(name)
        span.update_name(f"{operation} {name}")
        span.set_attribute(name_attribute, name)
        if kind in _OPERATIONS:
            span.set_attribute("gen_ai.operation.name", operation)
        if kind in ("run", "model"):
            span.set_attribute(_PROVIDER, "custom")  # it is required, and a function has no provider
    return span


def name_provider(span: trace.Span, provider: str) -> None:
    span.set_attribute(_PROVIDER, _WELL_KNOWN.get(provider, provider))


def name_model(span: trace.Span, model: str, url: str | None) -> None:
    if span.is_recording():
        span.update_name(f"chat {(model := redact(model))}")
        span.set_attribute("gen_ai.request.model", model)
        if (server := urlsplit(url or "")).hostname:
            port = server.port or (443 if server.scheme == "https" else 80)
            span.set_attributes({"server.address": server.hostname, "server.port": port})


def end(span: trace.Span, fields: Mapping[str, Any], reason: str | None) -> None:
    if span.is_recording():
        span.set_attributes(
            {key: fields[name] for name, key in _ATTRIBUTES.items() if fields.get(name) is not None}
        )
        if reason is not None:
            span.set_attribute("error.type", reason := redact(reason))
            span.set_status(trace.StatusCode.ERROR, reason)
    span.end()
