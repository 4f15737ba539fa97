"""What a source declares about itself in its leading comments."""

from collections.abc import Mapping
from typing import Any

from ptc_runtime.tools import Toolbox
from ptcc.pipeline import Request


def request_for(
    source: str, signature: Any, tools: Mapping[str, Any] | Toolbox | None, **options: Any
) -> Request:
    """What the caller gives takes the place of what the source declares."""
    toolbox = None if tools is None else Toolbox.of(tools)
    return Request(source, None, toolbox, toolbox and toolbox.interface, **options)
