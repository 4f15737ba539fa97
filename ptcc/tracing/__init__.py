"""What agents did: spans for OpenTelemetry, a trace file and the terminal. Only `ptcc.trace` is public."""

from ptcc.tracing.recording import trace
from ptcc.tracing.secrets import REDACTED, keep_secret, redact, without_keys
from ptcc.tracing.spans import TraceSpan, model_span, run_span, span, tool_span, turn_span
from ptcc.tracing.tools import tracing_hooks

__all__ = [
    "REDACTED",
    "TraceSpan",
    "keep_secret",
    "model_span",
    "redact",
    "run_span",
    "span",
    "tool_span",
    "trace",
    "tracing_hooks",
    "turn_span",
    "without_keys",
]
