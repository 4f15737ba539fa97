"""`--upstreams`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

from cyclopts import Parameter

from ptc_runtime.effects.tools import Tools
from ptc_runtime.effects.upstreams import Runtime, with_upstreams
from ptcc.cli.console import as_usage_error
from ptcc.extras import MissingExtra

UpstreamsFile = Annotated[
    str | None, Parameter(help="A JSON file of MCP servers and OpenAPI services, for `tool/call`.")
]


@contextmanager
def open_upstreams(path: str | None, tools: Tools | None) -> Iterator[Runtime | None]:
    """`tools` are those of `--tools`, whose names must not clash."""
    if path is None:
        yield None
        return
    with ExitStack() as opened:
        with as_usage_error(MissingExtra, ValueError, option="--upstreams"):
            from ptcc.upstream import Upstreams

            runtime = opened.enter_context(Upstreams(path))
            with_upstreams(tools, runtime)
        yield runtime
