"""What agents did: spans for OpenTelemetry, a trace file and the terminal."""

from ptcc.tracing.secrets import keep_secret, redact
from ptcc.tracing.spans import Span, model_span, run_span, span, tool_span, traced, turn_span

__all__ = [
    "Span",
    "keep_secret",
    "model_span",
    "redact",
    "run_span",
    "span",
    "tool_span",
    "traced",
    "turn_span",
]
