"""MCP servers and OpenAPI services, as tools for programs."""

from ptcc.extras import needs_extra

with needs_extra("mcp", "ptcc.Upstreams"):
    from ptcc.upstream.runtime import Upstreams

__all__ = ["Upstreams"]
