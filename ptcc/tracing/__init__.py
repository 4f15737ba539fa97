"""What agents did: spans for OpenTelemetry, a trace file and the terminal. Only `ptcc.trace` is public."""

from ptcc.tracing.files import trace

__all__ = ["trace"]
